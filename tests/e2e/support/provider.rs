//! A scripted model provider on loopback. It speaks the stream format that the request's path implies.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, Uri},
    response::Response,
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;

pub struct Provider {
    address: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub text: String,
}

#[derive(Clone)]
pub enum Reply {
    Text(&'static str),
    /// Each tool's name, and its arguments as the text that a model wrote.
    Calls(Vec<(String, String)>),
    /// A status, a `Retry-After` value and a body.
    Error(u16, Option<&'static str>, Value),
    /// Some text, and then the connection closes.
    Cut(&'static str),
    /// Some text, and then silence.
    Stall(&'static str),
    /// A whole event stream.
    Raw(String),
}

impl Reply {
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Calls(
            calls
                .into_iter()
                .map(|(name, arguments)| (name.to_owned(), arguments.to_string()))
                .collect(),
        )
    }
}

impl Provider {
    pub fn scripted(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        let over = || Reply::Error(400, None, json!({"error": "the script has ended"}));
        Self::new(move |_| replies.lock().unwrap().pop_front().unwrap_or_else(over))
    }

    pub fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (requests, answer) = (Arc::<Mutex<Vec<Request>>>::default(), Arc::new(answer));
        let received = requests.clone();
        let handle = move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let request = Request {
                path: uri.path().to_owned(),
                headers,
                text: String::from_utf8(body.into()).unwrap(),
            };
            let (reply, path) = (answer(&request), request.path.clone());
            let mut received = received.lock().unwrap();
            received.push(request);
            std::future::ready(respond(&path, reply, received.len()))
        };
        let router = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        runtime.spawn(
            axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap()), router)
                .into_future(),
        );
        Self { address, requests, _runtime: runtime }
    }

    /// The options that make a session talk to it as to the named provider.
    pub fn options(&self, name: &str) -> String {
        format!("--provider {name} --model scripted --base-url {}", self.url(name))
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}{}", self.address, if name.starts_with("open") { "/v1" } else { "" })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Request {
    pub fn body(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    /// The names of the tools on offer, in the OpenAI or Anthropic format.
    pub fn tools(&self) -> Vec<String> {
        let name = |tool: &Value| {
            tool.get("function").unwrap_or(tool)["name"].as_str().unwrap().to_owned()
        };
        self.body()["tools"].as_array().into_iter().flatten().map(name).collect()
    }

    /// The results of calls, oldest first, in the OpenAI, Ollama or Anthropic format.
    pub fn results(&self) -> Vec<String> {
        let body = self.body();
        let messages = body["messages"].as_array().unwrap().iter();
        let parts = messages.flat_map(|message| {
            message["content"].as_array().map_or(std::slice::from_ref(message), Vec::as_slice)
        });
        let results = parts.filter(|part| part["role"] == "tool" || part["type"] == "tool_result");
        results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
    }
}

/// Every reply counts 10 tokens in and 5 out. `serial` keeps the ids of calls apart.
fn respond(path: &str, reply: Reply, serial: usize) -> Response {
    let (text, calls) = match &reply {
        Reply::Error(status, wait, body) => {
            let response = wait
                .iter()
                .fold(Response::builder(), |response, wait| response.header("retry-after", *wait));
            return response.status(*status).body(body.to_string().into()).unwrap();
        }
        Reply::Text(text) | Reply::Cut(text) | Reply::Stall(text) => (*text, &[][..]),
        Reply::Raw(text) => {
            return Response::builder()
                .header("content-type", "text/event-stream")
                .body(text.clone().into())
                .unwrap();
        }
        Reply::Calls(calls) => ("", &calls[..]),
    };
    let calls: Vec<_> = calls
        .iter()
        .enumerate()
        .map(|(index, (name, arguments))| (format!("call_{serial}_{index}"), &**name, &**arguments))
        .collect();
    let words: Vec<_> = text.split_inclusive(' ').collect();
    let (mut events, ending) = match path {
        "/v1/chat/completions" => openai(&words, &calls),
        "/v1/messages" => anthropic(&words, &calls),
        "/api/chat" => ollama(&words, &calls),
        "/v1beta/models/scripted:streamGenerateContent" => gemini(&words, &calls),
        other => panic!("no provider serves {other}"),
    };
    events.extend(matches!(reply, Reply::Text(_) | Reply::Calls(_)).then_some(ending));
    let events = tokio_stream::iter(events).map(Ok::<_, Infallible>);
    let body = match reply {
        Reply::Stall(_) => Body::from_stream(events.chain(tokio_stream::pending())),
        _ => Body::from_stream(events),
    };
    let kind = if path == "/api/chat" { "application/x-ndjson" } else { "text/event-stream" };
    Response::builder().header("content-type", kind).body(body).unwrap()
}

/// An id, a name and arguments.
type Call<'a> = (String, &'a str, &'a str);
/// The events of a reply, and the text that ends its stream.
type Events = (Vec<String>, String);

fn openai(words: &[&str], calls: &[Call]) -> Events {
    let event = |delta: Value, finish: Option<&str>| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        )
    };
    let mut events: Vec<_> =
        words.iter().map(|word| event(json!({"content": word}), None)).collect();
    for (index, (id, name, arguments)) in calls.iter().enumerate() {
        let (start, rest) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let first = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": start}});
        let second = json!({"index": index, "function": {"arguments": rest}});
        events.extend([first, second].map(|piece| event(json!({"tool_calls": [piece]}), None)));
    }
    let finish = event(json!({}), Some(if calls.is_empty() { "stop" } else { "tool_calls" }));
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}});
    (events, format!("{finish}data: {usage}\n\ndata: [DONE]\n\n"))
}

fn anthropic(words: &[&str], calls: &[Call]) -> Events {
    let event = |kind: &str, mut data: Value| {
        data["type"] = json!(kind);
        format!("event: {kind}\ndata: {data}\n\n")
    };
    let message = json!({"id": "msg", "role": "assistant", "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}});
    let mut events = vec![event("message_start", json!({"message": message}))];
    let text = (
        json!({"type": "text", "text": ""}),
        words.iter().map(|word| json!({"type": "text_delta", "text": word})).collect(),
    );
    let uses = calls.iter().map(|(id, name, arguments)| {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        (block, vec![json!({"type": "input_json_delta", "partial_json": arguments})])
    });
    for (index, (block, deltas)) in
        calls.is_empty().then_some(text).into_iter().chain(uses).enumerate()
    {
        events.push(event("content_block_start", json!({"index": index, "content_block": block})));
        events.extend(
            deltas
                .iter()
                .map(|delta| event("content_block_delta", json!({"index": index, "delta": delta}))),
        );
        events.push(event("content_block_stop", json!({"index": index})));
    }
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    let finish = event(
        "message_delta",
        json!({"delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}),
    );
    (events, finish + &event("message_stop", json!({})))
}

fn ollama(words: &[&str], calls: &[Call]) -> Events {
    let texts = words.iter().map(|word| json!({"content": word}));
    let calls = calls.iter().map(|(id, name, arguments)| {
        json!({"content": "", "tool_calls": [{"id": id, "function": {"name": name, "arguments": parse(arguments)}}]})
    });
    let events = texts
        .chain(calls)
        .map(|message| format!("{}\n", json!({"message": message, "done": false})));
    let end = json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5});
    (events.collect(), format!("{end}\n"))
}

fn gemini(words: &[&str], calls: &[Call]) -> Events {
    let texts = words.iter().map(|word| json!({"text": word}));
    let calls = calls.iter().map(
        |(_, name, arguments)| json!({"functionCall": {"name": name, "args": parse(arguments)}}),
    );
    let event = |part| {
        format!(
            "data: {}\n\n",
            json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})
        )
    };
    let last =
        json!({"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"});
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15});
    (
        texts.chain(calls).map(event).collect(),
        format!("data: {}\n\n", json!({"candidates": [last], "usageMetadata": usage})),
    )
}

fn parse(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap()
}
