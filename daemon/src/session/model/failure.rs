//! A plain name for each way that a provider can fail, and whether trying again could help.

use std::{
    error::Error as _,
    time::{Duration, SystemTime},
};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;

use super::{message::Finish, provider::Provider};
use crate::{
    caller::parse_seconds,
    diagnostic::shorten,
    error::{Error, ErrorCode},
};

// How the providers word these refusals.
const FULL_CONTEXT: &[&str] = &[
    "context_length",
    "context length",
    "context limit",
    "context window",
    "context size",
    "prompt is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
];
const UNKNOWN_MODEL: &[&str] =
    &["valid model", "invalid model", "unknown model", "model_not_found"];
const BAD_KEY: &[&str] = &["api key not valid", "api key expired"];
const STALE_REASONING: &[&str] = &["`thinking` block", "invalid_encrypted_content"];

const ASK_AGAIN: &str = "ask again";
const CHECK_ADDRESS: &str = "check the base URL, and that the server is running";

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// It may work later. The provider may have said when.
    Temporary {
        retry_after: Option<Duration>,
    },
    FullContext,
    UnknownModel,
    /// It cannot read reasoning that it sent, as after a change of account.
    StaleReasoning,
    Other,
}

/// What a provider said in place of a reply.
pub struct Rejection<'a> {
    /// An error in the middle of a stream has none.
    pub status: Option<u16>,
    pub body: &'a str,
    pub headers: &'a HeaderMap,
}

impl Failure {
    pub(super) fn cut(provider: &Provider) -> Self {
        let what = "cut its stream before the reply was complete";
        Self::new(provider, Cause::Temporary { retry_after: None }, what, ASK_AGAIN)
    }

    pub(super) fn silent(provider: &Provider) -> Self {
        let what = format!("timed out: it sent nothing for {} s", provider.timeout.as_secs_f64());
        Self::new(
            provider,
            Cause::Other,
            &what,
            "AUTOHAND_MODEL_TIMEOUT sets the limit, in seconds",
        )
    }

    pub(super) fn unreadable(provider: &Provider, reason: &str) -> Self {
        let what = format!("sent a reply that cannot be read: {reason}");
        Self::new(provider, Cause::Other, &what, CHECK_ADDRESS)
    }

    pub(super) fn disconnected(provider: &Provider, error: &reqwest::Error) -> Self {
        if !error.is_connect() && !error.is_builder() {
            return Self::cut(provider);
        }
        let reason = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let what = format!(
            "cannot be reached at {}: {}",
            provider.base_url.origin().ascii_serialization(),
            reason.map(ToString::to_string).unwrap_or_default()
        );
        let cause =
            if error.is_connect() { Cause::Temporary { retry_after: None } } else { Cause::Other };
        Self::new(provider, cause, &what, CHECK_ADDRESS)
    }

    /// For a reply that arrived, and is of no use. A complete one is of no use when it is empty.
    pub fn unfinished(provider: &Provider, finish: &Finish) -> Self {
        let (what, hint) = match finish {
            Finish::Complete => ("sent an empty reply".to_owned(), ASK_AGAIN),
            Finish::OutputLimit => (
                "cut the reply short at the model's output limit, so none of its calls ran".into(),
                "ask for less at a time, or raise `maxOutputTokens` in the provider's settings",
            ),
            Finish::Filtered(reason) => {
                (format!("blocked the reply with its content filter: {reason}"), "reword the task")
            }
            Finish::Failed(reason) => (format!("failed to finish the reply: {reason}"), ASK_AGAIN),
        };
        Self::new(provider, Cause::Other, &what, hint)
    }

    pub(super) fn rejected(provider: &Provider, rejection: &Rejection) -> Self {
        let parsed: Value = serde_json::from_str(rejection.body).unwrap_or_default();
        let parsed = parsed.get(0).unwrap_or(&parsed);
        let error = error_in(parsed).unwrap_or(parsed);
        // In a stream, OpenRouter and llama.cpp give the status as the error's code.
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = rejection.status.or(code.filter(|code| (400..600).contains(code)));
        let retry_after = retry_after(rejection.headers).or_else(|| retry_delay(error));
        let (cause, what, hint) = classify(status, &rejection.body.to_lowercase(), retry_after);

        let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let message = error["message"].as_str().or(error.as_str()).unwrap_or(rejection.body);
        let mut what = format!("{what}{status}: {}", message.trim());
        // OpenRouter's own message is only "Provider returned error".
        match &error["metadata"]["raw"] {
            Value::Null => {}
            Value::String(raw) => what.extend([": ", raw]),
            raw => what.extend([": ", &raw.to_string()]),
        }
        Self::new(provider, cause, &what, hint)
    }

    fn new(provider: &Provider, cause: Cause, what: &str, hint: &str) -> Self {
        // A server may echo the key that it was sent.
        let what = match &provider.key {
            Some(key) if key.len() > 3 => what.replace(key, "***"),
            _ => what.to_owned(),
        };
        let message = format!("{} {}", provider.name, shorten(&what, 500));
        Self { cause, error: Error::new(ErrorCode::Provider, message).hint(hint) }
    }
}

/// The error that a body or an event reports, in any of the protocols.
pub(super) fn error_in(event: &Value) -> Option<&Value> {
    let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
    match places.into_iter().find(|error| !error.is_null()) {
        None if event["type"] == "error" => Some(event),
        found => found,
    }
}

/// Returns the cause, what to tell the user, and a hint. `body` is in lower case.
fn classify(
    status: Option<u16>,
    body: &str,
    retry_after: Option<Duration>,
) -> (Cause, &'static str, &'static str) {
    let mentions = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
    let temporary = Cause::Temporary { retry_after };
    match status {
        _ if status == Some(401) || mentions(BAD_KEY) => (
            Cause::Other,
            "rejected the API key",
            "check the key in config.json or the environment",
        ),
        Some(403) => (Cause::Other, "refused access", "check the API key, and what it may use"),
        _ if status == Some(413) || mentions(FULL_CONTEXT) => (
            Cause::FullContext,
            "says that the model's context is full",
            "ask something shorter, or choose a model with a larger `contextWindow`",
        ),
        Some(400) | None if mentions(STALE_REASONING) => {
            (Cause::StaleReasoning, "refused its earlier reasoning", "start afresh with /clear")
        }
        Some(404) => (
            Cause::UnknownModel,
            "does not know the model or the address",
            "check the model's name and the base URL",
        ),
        Some(400) if mentions(UNKNOWN_MODEL) => {
            (Cause::UnknownModel, "does not know the model", "check the model's name")
        }
        Some(400) if body.contains("/v1/responses") => (
            Cause::Other,
            "serves this model through its Responses API",
            r#"add "api": "responses" to the provider's settings"#,
        ),
        _ if status == Some(402) || body.contains("insufficient_quota") => (
            Cause::Other,
            "says that the account's credit or quota is used up",
            "check the account's billing",
        ),
        Some(429) => (temporary, "is limiting the rate of requests", ASK_AGAIN),
        Some(408 | 500..) | None => (temporary, "failed", ASK_AGAIN),
        Some(_) => (Cause::Other, "refused the request", "check that the model can use tools"),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    parse_seconds(text).or_else(until_date)
}

/// Gemini gives the wait in the body, as a `google.rpc.RetryInfo`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let mut details = error["details"].as_array()?.iter();
    details.find_map(|detail| parse_seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}
