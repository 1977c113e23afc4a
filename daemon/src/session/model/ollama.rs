//! Ollama's `/api/chat`.
//!
//! The library's adapter cannot stop Ollama from dropping, in silence, what overflows the context,
//! and it sends only the last result of a step that made several calls.

use futures_util::{StreamExt, stream};
use genai::chat::{
    ChatMessage, ChatRequest, ChatStreamEvent, ContentPart, StreamChunk, StreamEnd, ToolCall, Usage,
};
use reqwest::{Client, Response, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{Declared, Events, Failure};
use crate::session::provider::Provider;

/// A reply that is arriving as one JSON object a line.
struct Reply<'a> {
    provider: &'a Provider,
    response: Response,
    unread: Vec<u8>,
    text: String,
    calls: Vec<ContentPart>,
    end: Option<StreamEnd>,
}

pub async fn send<'a>(
    http: &Client,
    provider: &'a Provider,
    model: &str,
    request: ChatRequest,
    tools: &Declared,
) -> Result<Events<'a>, Failure> {
    let system = request.system.map(|text| json!({"role": "system", "content": text}));
    let body = json!({
        "model": model,
        "messages": Value::from_iter(system.into_iter().chain(request.messages.iter().flat_map(messages))),
        "tools": tools.options.extra_body.as_ref().map(|body| &body["tools"]),
        "truncate": false,
        "shift": false,
    });
    let mut post = http
        .post(format!("{}api/chat", provider.base_url))
        .header(CONTENT_TYPE, "application/json");
    if let Some(key) = &provider.key {
        post = post.bearer_auth(key);
    }
    let response =
        post.body(body.to_string()).send().await.map_err(|error| provider.disconnection(&error))?;
    if !response.status().is_success() {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        return Err(provider.rejection(
            Some(status),
            &response.text().await.unwrap_or_default(),
            &headers,
        ));
    }
    let reply = Reply {
        provider,
        response,
        unread: Vec::new(),
        text: String::new(),
        calls: Vec::new(),
        end: None,
    };
    Ok(stream::unfold(reply, async |mut reply| Some((reply.next().await, reply))).boxed())
}

/// Each tool result is a message of its own.
fn messages(message: &ChatMessage) -> Vec<Value> {
    let content = &message.content;
    let results = content.tool_responses();
    if !results.is_empty() {
        let convert = |result: &genai::chat::ToolResponse| json!({"role": "tool", "tool_name": result.fn_name, "tool_call_id": result.call_id, "content": result.content});
        return results.into_iter().map(convert).collect();
    }
    let calls = content.tool_calls().into_iter().map(
        |call| json!({"id": call.call_id, "function": {"name": call.fn_name, "arguments": call.fn_arguments}}),
    );
    let role = message.role.to_string().to_lowercase();
    vec![
        json!({"role": role, "content": content.texts().concat(), "tool_calls": Value::from_iter(calls)}),
    ]
}

impl Reply<'_> {
    async fn next(&mut self) -> Result<ChatStreamEvent, Failure> {
        if let Some(end) = self.end.take() {
            return Ok(ChatStreamEvent::End(end));
        }
        let line = self.line().await?;
        let piece: Value =
            serde_json::from_slice(&line).map_err(|error| self.provider.unreadable(error))?;
        if piece.get("error").is_some() {
            return Err(self.provider.rejection(None, &piece.to_string(), self.response.headers()));
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let content = text(&piece["message"]["content"]);
        self.text.push_str(&content);
        for call in piece["message"]["tool_calls"].as_array().into_iter().flatten() {
            self.calls.push(ContentPart::ToolCall(ToolCall {
                call_id: text(&call["id"]),
                fn_name: text(&call["function"]["name"]),
                fn_arguments: call["function"]["arguments"].clone(),
                thought_signatures: None,
            }));
        }
        if piece["done"] == true {
            let count = |key: &str| piece[key].as_i64().map(|count| count as i32);
            let said = Some(std::mem::take(&mut self.text)).filter(|text| !text.is_empty());
            let parts: Vec<_> =
                said.map(ContentPart::Text).into_iter().chain(self.calls.drain(..)).collect();
            self.end = Some(StreamEnd {
                captured_usage: Some(Usage {
                    prompt_tokens: count("prompt_eval_count"),
                    completion_tokens: count("eval_count"),
                    ..Usage::default()
                }),
                captured_stop_reason: Some(text(&piece["done_reason"]).into()),
                captured_content: Some(parts.into()),
                ..StreamEnd::default()
            });
        }
        Ok(ChatStreamEvent::Chunk(StreamChunk { content }))
    }

    async fn line(&mut self) -> Result<Vec<u8>, Failure> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Ok(self.unread.drain(..=end).collect());
            }
            let chunk = self.response.chunk().await.ok().flatten();
            self.unread.extend_from_slice(&chunk.ok_or_else(|| self.provider.cut())?);
        }
    }
}
