//! One request to a provider: streaming, time limits and retries.

mod failure;
mod ollama;
mod tools;

use std::time::Duration;

pub use failure::{Cause, Failure};
use futures_util::{StreamExt, stream::BoxStream};
use genai::{
    Client, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd},
    resolver::{AuthData, Endpoint},
};
use tokio::time::{sleep, timeout};
pub use tools::{Declaration, Declared};

use super::provider::Provider;
use crate::{
    approval::{Activity, Console},
    error::{Error, ErrorCode, Result},
};

const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Model {
    pub provider: Provider,
    client: Client,
    http: reqwest::Client,
}

/// Where a reply's text goes as it arrives.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Shown,
    Hidden,
}

type Events<'a> = BoxStream<'a, Result<ChatStreamEvent, Failure>>;

impl Model {
    pub fn new(provider: Provider, http: reqwest::Client) -> Result<Self> {
        let options = ChatOptions::default()
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_usage(true)
            .with_capture_reasoning_content(true);
        let client =
            Client::builder().with_reqwest(http.clone()).with_chat_options(options).build();
        let client = client.map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?;
        Ok(Self { provider, client, http })
    }

    /// Gets one whole reply. `request` is called for each attempt.
    pub async fn complete(
        &self,
        model: &str,
        request: impl Fn() -> ChatRequest,
        tools: &Declared,
        console: &Console,
        text: Text,
    ) -> Result<StreamEnd, Failure> {
        let mut retries = 0;
        loop {
            let mut has_spoken = false;
            let failure =
                match self.attempt(model, request(), tools, console, text, &mut has_spoken).await {
                    Ok(reply) => return Ok(reply),
                    Err(failure) => failure,
                };
            let wait = match failure.cause {
                // Text that was shown cannot be taken back.
                Cause::Passing(wait) if retries < RETRIES && !has_spoken => {
                    wait.unwrap_or(Duration::from_millis(500 << retries))
                }
                _ => return Err(failure),
            };
            if wait > LONGEST_WAIT {
                return Err(Failure {
                    error: failure.error.hint(format!("it asks you to wait {} s", wait.as_secs())),
                    ..failure
                });
            }
            retries += 1;
            console
                .notice(format!("{}; trying again in {:.1} s", failure.error, wait.as_secs_f64()))
                .await;
            sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        model: &str,
        request: ChatRequest,
        tools: &Declared,
        console: &Console,
        text: Text,
        has_spoken: &mut bool,
    ) -> Result<StreamEnd, Failure> {
        let provider = &self.provider;
        let silent = |_| provider.silent();
        let mut events = timeout(provider.patience, self.send(model, request, tools))
            .await
            .map_err(silent)??;
        loop {
            match timeout(provider.patience, events.next()).await.map_err(silent)?.transpose()? {
                Some(ChatStreamEvent::Chunk(chunk))
                    if text == Text::Shown && !chunk.content.is_empty() =>
                {
                    *has_spoken = true;
                    console.send(Activity::Text(chunk.content)).await;
                }
                // For Gemini, the library makes up an end when the stream stops short.
                Some(ChatStreamEvent::End(end))
                    if end.captured_stop_reason.is_some()
                        || provider.adapter != AdapterKind::Gemini =>
                {
                    return Ok(end);
                }
                Some(ChatStreamEvent::End(_)) | None => return Err(provider.cut()),
                Some(_) => {}
            }
        }
    }

    async fn send(
        &self,
        model: &str,
        request: ChatRequest,
        tools: &Declared,
    ) -> Result<Events<'_>, Failure> {
        let provider = &self.provider;
        if provider.adapter == AdapterKind::Ollama {
            return ollama::send(&self.http, provider, model, request, tools).await;
        }
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(provider.base_url.as_str()),
            auth: AuthData::Key(provider.key.clone().unwrap_or_default()),
            model: ModelIden::new(provider.adapter, model),
        };
        let request = ChatRequest { tools: tools.for_library.clone(), ..request };
        let explain = |error| provider.explain(&error);
        let reply = self
            .client
            .exec_chat_stream(target, request, Some(&tools.options))
            .await
            .map_err(explain)?;
        Ok(reply.stream.map(move |event| event.map_err(explain)).boxed())
    }
}
