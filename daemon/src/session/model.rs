//! One request to a provider: streaming, retries, and a plain name for each way it can fail.

use std::{
    error::Error as _,
    time::{Duration, SystemTime},
};

use futures_util::StreamExt;
use genai::{
    Client, ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd},
    resolver::{AuthData, Endpoint},
};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::provider::Provider;
use crate::{
    approval::{Activity, Console},
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
};

const RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How the providers word a request that is too long.
const FULL_CONTEXT: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "exceeds the maximum number of tokens",
];

pub struct Model {
    pub provider: Provider,
    client: Client,
}

pub struct Failure {
    pub cause: Cause,
    pub error: Error,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// It may work later. The provider may have said when.
    Passing(Option<Duration>),
    FullContext,
    UnknownModel,
    Other,
}

/// Where a reply's text goes as it arrives.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Shown,
    Hidden,
}

impl Model {
    pub fn new(provider: Provider, http: reqwest::Client) -> Result<Self> {
        let options = ChatOptions::default()
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_usage(true)
            .with_capture_reasoning_content(true);
        let client = Client::builder().with_reqwest(http).with_chat_options(options).build();
        Ok(Self {
            provider,
            client: client.map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?,
        })
    }

    /// Gets one whole reply. `request` is called for each attempt.
    pub async fn complete(
        &self,
        model: &str,
        request: impl Fn() -> ChatRequest,
        console: &Console,
        text: Text,
    ) -> Result<StreamEnd, Failure> {
        let mut retries = 0;
        loop {
            let mut has_spoken = false;
            let failure = match self.attempt(model, request(), console, text, &mut has_spoken).await
            {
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
        console: &Console,
        text: Text,
        has_spoken: &mut bool,
    ) -> Result<StreamEnd, Failure> {
        let Provider { adapter, base_url, key, patience, .. } = &self.provider;
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(base_url.as_str()),
            auth: AuthData::Key(key.clone().unwrap_or_default()),
            model: ModelIden::new(*adapter, model),
        };
        let mut stream = self
            .client
            .exec_chat_stream(target, request, None)
            .await
            .map_err(|error| self.explain(&error))?
            .stream;
        loop {
            let Ok(event) = timeout(*patience, stream.next()).await else {
                let what = format!("timed out: it sent nothing for {} s", patience.as_secs());
                return Err(self.failure(
                    Cause::Other,
                    &what,
                    "AUTOHAND_MODEL_TIMEOUT sets the limit, in seconds",
                ));
            };
            match event.transpose().map_err(|error| self.explain(&error))? {
                Some(ChatStreamEvent::Chunk(chunk)) if text == Text::Shown => {
                    *has_spoken = true;
                    console.send(Activity::Text(chunk.content)).await;
                }
                // For these two, the library makes up an end when the stream stops short.
                Some(ChatStreamEvent::End(end))
                    if end.captured_stop_reason.is_none()
                        && matches!(adapter, AdapterKind::Gemini | AdapterKind::Ollama) =>
                {
                    return Err(self.cut());
                }
                Some(ChatStreamEvent::End(end)) => return Ok(end),
                Some(_) => {}
                None => return Err(self.cut()),
            }
        }
    }

    fn cut(&self) -> Failure {
        self.failure(
            Cause::Passing(None),
            "cut its stream before the reply was complete",
            "the conversation is kept; ask again",
        )
    }

    fn explain(&self, error: &genai::Error) -> Failure {
        let check_address = "check the base URL, and that the server is running";
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                self.rejection(Some(status.as_u16()), body, retry_after(headers))
            }
            genai::Error::ChatResponse { body, .. } => {
                self.rejection(None, &body.to_string(), None)
            }
            genai::Error::WebStream { error, .. } => {
                match (error.downcast_ref(), error.downcast_ref::<reqwest::Error>()) {
                    (Some(inner), _) => self.explain(inner),
                    (_, Some(inner)) if inner.is_connect() || inner.is_builder() => {
                        let cause =
                            std::iter::successors(inner.source(), |cause| (*cause).source()).last();
                        let what = format!(
                            "cannot be reached at {}: {}",
                            self.provider.base_url.origin().ascii_serialization(),
                            cause.map(ToString::to_string).unwrap_or_default()
                        );
                        self.failure(
                            if inner.is_connect() { Cause::Passing(None) } else { Cause::Other },
                            &what,
                            check_address,
                        )
                    }
                    _ => self.cut(),
                }
            }
            genai::Error::SerdeJson(cause) => self.failure(
                Cause::Other,
                &format!("sent malformed tool arguments: {cause}"),
                "the conversation is kept; ask again",
            ),
            other => self.failure(
                Cause::Other,
                &format!("sent a reply that cannot be read: {other}"),
                check_address,
            ),
        }
    }

    /// An error with no status came in the middle of a stream.
    fn rejection(&self, status: Option<u16>, body: &str, wait: Option<Duration>) -> Failure {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let said = ["/error/message", "/error", "/message", "/0/error/message"]
            .iter()
            .find_map(|path| parsed.pointer(path)?.as_str());
        let lower = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let (cause, what, hint) = match status {
            Some(401 | 403) => (
                Cause::Other,
                "rejected the API key",
                "check the key in config.json or the environment",
            ),
            Some(400) if mentions(&["api key not valid"]) => (
                Cause::Other,
                "rejected the API key",
                "check the key in config.json or the environment",
            ),
            Some(413) => (
                Cause::FullContext,
                "says that the model's context is full",
                "ask something shorter, or start afresh with /clear",
            ),
            _ if mentions(FULL_CONTEXT) => (
                Cause::FullContext,
                "says that the model's context is full",
                "ask something shorter, or start afresh with /clear",
            ),
            Some(404) => (
                Cause::UnknownModel,
                "does not know the model or the address",
                "check the model's name and the base URL",
            ),
            Some(400)
                if mentions(&[
                    "valid model",
                    "invalid model",
                    "unknown model",
                    "model_not_found",
                ]) =>
            {
                (Cause::UnknownModel, "does not know the model", "check the model's name")
            }
            Some(429) if mentions(&["insufficient_quota"]) => (
                Cause::Other,
                "says that the account's quota is used up",
                "check the account's billing",
            ),
            Some(429) => (
                Cause::Passing(wait),
                "is limiting the rate of requests",
                "the conversation is kept; ask again later",
            ),
            Some(408 | 500..) | None => {
                (Cause::Passing(wait), "failed", "the conversation is kept; ask again later")
            }
            Some(_) => (Cause::Other, "refused the request", "the conversation is kept"),
        };
        let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        self.failure(cause, &format!("{what}{status}: {}", said.unwrap_or(body).trim()), hint)
    }

    /// A server may echo the key that it was sent.
    fn failure(&self, cause: Cause, what: &str, hint: &str) -> Failure {
        let what = self
            .provider
            .key
            .as_ref()
            .filter(|key| key.len() > 3)
            .map_or_else(|| what.to_owned(), |key| what.replace(key, "***"));
        Failure {
            cause,
            error: Error::new(
                ErrorCode::Provider,
                format!("{} {}", self.provider.name, shorten(&what, 500)),
            )
            .hint(hint),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        Some(
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or_else(until_date)
}
