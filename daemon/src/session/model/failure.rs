//! A plain name for each way that a provider can fail, and whether trying again could help.

use std::{
    error::Error as _,
    time::{Duration, SystemTime},
};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::{
    diagnostic::shorten,
    error::{Error, ErrorCode},
    session::provider::Provider,
};

/// How the providers word a request that is too long.
const FULL_CONTEXT: &[&str] = &[
    "context_length",
    "context length",
    "context limit",
    "context window",
    "context size",
    "prompt is too long",
    "exceeds the maximum number of tokens",
];
const UNKNOWN_MODEL: &[&str] =
    &["valid model", "invalid model", "unknown model", "model_not_found"];
const ASK_AGAIN: &str = "ask again";
const CHECK_ADDRESS: &str = "check the base URL, and that the server is running";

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

impl Provider {
    pub(super) fn cut(&self) -> Failure {
        self.failure(
            Cause::Passing(None),
            "cut its stream before the reply was complete",
            ASK_AGAIN,
        )
    }

    pub(super) fn silent(&self) -> Failure {
        let what = format!("timed out: it sent nothing for {} s", self.patience.as_secs_f64());
        self.failure(Cause::Other, &what, "AUTOHAND_MODEL_TIMEOUT sets the limit, in seconds")
    }

    pub(super) fn unreadable(&self, reason: impl std::fmt::Display) -> Failure {
        self.failure(
            Cause::Other,
            &format!("sent a reply that cannot be read: {reason}"),
            CHECK_ADDRESS,
        )
    }

    pub(super) fn explain(&self, error: &genai::Error) -> Failure {
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                self.rejection(Some(status.as_u16()), body, headers)
            }
            genai::Error::ChatResponse { body, .. } => {
                self.rejection(None, &body.to_string(), &HeaderMap::new())
            }
            genai::Error::WebStream { error, .. } => {
                match (error.downcast_ref(), error.downcast_ref()) {
                    (Some(inner), _) => self.explain(inner),
                    (_, Some(inner)) => self.disconnection(inner),
                    _ => self.cut(),
                }
            }
            genai::Error::SerdeJson(cause) => self.failure(
                Cause::Other,
                &format!("sent malformed tool arguments: {cause}"),
                ASK_AGAIN,
            ),
            other => self.unreadable(other),
        }
    }

    pub(super) fn disconnection(&self, error: &reqwest::Error) -> Failure {
        if !error.is_connect() && !error.is_builder() {
            return self.cut();
        }
        let reason = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let what = format!(
            "cannot be reached at {}: {}",
            self.base_url.origin().ascii_serialization(),
            reason.map(ToString::to_string).unwrap_or_default()
        );
        let cause = if error.is_connect() { Cause::Passing(None) } else { Cause::Other };
        self.failure(cause, &what, CHECK_ADDRESS)
    }

    /// An error with no status came in the middle of a stream.
    pub(super) fn rejection(
        &self,
        status: Option<u16>,
        body: &str,
        headers: &HeaderMap,
    ) -> Failure {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let parsed = parsed.get(0).unwrap_or(&parsed);
        let said = ["/error/message", "/error", "/message"]
            .iter()
            .find_map(|path| parsed.pointer(path)?.as_str());
        let lower = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let passing = Cause::Passing(retry_after(headers).or_else(|| retry_delay(parsed)));
        let (cause, what, hint) = match status {
            _ if status == Some(401) || mentions(&["api key not valid", "api key expired"]) => (
                Cause::Other,
                "rejected the API key",
                "check the key in config.json or the environment",
            ),
            Some(403) => (Cause::Other, "refused access", "check the API key, and what it may use"),
            _ if status == Some(413) || mentions(FULL_CONTEXT) => (
                Cause::FullContext,
                "says that the model's context is full",
                if self.name == "ollama" {
                    "ask something shorter, start afresh with /clear, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
                } else {
                    "ask something shorter, or start afresh with /clear"
                },
            ),
            Some(404) => (
                Cause::UnknownModel,
                "does not know the model or the address",
                "check the model's name and the base URL",
            ),
            Some(400) if mentions(UNKNOWN_MODEL) => {
                (Cause::UnknownModel, "does not know the model", "check the model's name")
            }
            Some(400) if parsed["error"]["param"] == "tools" && mentions(&["array too long"]) => (
                Cause::Other,
                "takes fewer tools than are active",
                "disable the packages that this task does not need",
            ),
            _ if status == Some(402) || mentions(&["insufficient_quota"]) => (
                Cause::Other,
                "says that the account's credit or quota is used up",
                "check the account's billing",
            ),
            Some(429) => (passing, "is limiting the rate of requests", ASK_AGAIN),
            Some(408 | 500..) | None => (passing, "failed", ASK_AGAIN),
            Some(_) => (Cause::Other, "refused the request", "check that the model can use tools"),
        };
        let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        self.failure(cause, &format!("{what}{status}: {}", said.unwrap_or(body).trim()), hint)
    }

    /// A server may echo the key that it was sent.
    fn failure(&self, cause: Cause, what: &str, hint: &str) -> Failure {
        let key = self.key.as_ref().filter(|key| key.len() > 3);
        let what = key.map_or_else(|| what.to_owned(), |key| what.replace(key, "***"));
        let message = format!("{} {}", self.name, shorten(&what, 500));
        Failure { cause, error: Error::new(ErrorCode::Provider, message).hint(hint) }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    seconds(text).or_else(until_date)
}

/// Gemini gives the wait in the body, as a `google.rpc.RetryInfo`.
fn retry_delay(body: &Value) -> Option<Duration> {
    let mut details = body["error"]["details"].as_array()?.iter();
    details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
