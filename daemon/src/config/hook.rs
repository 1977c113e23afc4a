//! The `hooks` section.

use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::JsonFile;
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Hook {
    pub event: HookEvent,
    pub command: String,
    pub timeout: Duration,
    /// An asynchronous hook is not waited for, and decides nothing.
    pub asynchronous: bool,
    matcher: Option<Regex>,
    tools: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreTool,
    PermissionRequest,
    PostTool,
    SessionStart,
    PrePrompt,
    Stop,
    SessionEnd,
    /// One that only Autohand Code has.
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    enabled: Option<bool>,
    hooks: Vec<Written>,
}

#[derive(Deserialize)]
struct Written {
    event: HookEvent,
    command: String,
    enabled: Option<bool>,
    timeout: Option<u64>,
    #[serde(default, rename = "async")]
    asynchronous: bool,
    matcher: Option<String>,
    #[serde(default)]
    filter: Value,
}

impl Hook {
    pub fn applies(&self, event: HookEvent, tool: Option<&str>) -> bool {
        self.event == event
            && tool.is_none_or(|tool| {
                self.matcher.as_ref().is_none_or(|matcher| matcher.is_match(tool))
                    && (self.tools.is_empty() || self.tools.iter().any(|listed| listed == tool))
            })
    }
}

pub fn read(file: &JsonFile) -> Result<Vec<Hook>> {
    let section: Section = file.section("hooks")?;
    // Other events are Autohand Code's, but a slip in one of these would drop a guard.
    for event in file.value["hooks"]["hooks"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|hook| hook["event"].as_str())
    {
        let letters = event.to_lowercase().replace(['-', '_', ' '], "");
        let mut guards = ["pre-tool", "permission-request"].into_iter();
        if let Some(meant) = guards.find(|guard| {
            *guard != event && letters.trim_end_matches("use") == guard.replace('-', "")
        }) {
            return Err(
                file.invalid(&format!("there is no hook event `{event}`; did you mean `{meant}`?"))
            );
        }
    }
    let is_on = |hook: &Written| {
        section.enabled != Some(false)
            && hook.enabled != Some(false)
            && hook.event != HookEvent::Other
    };
    let convert = |hook: Written| {
        let matcher =
            hook.matcher.as_deref().filter(|matcher| *matcher != "*").map(Regex::new).transpose();
        let matcher = matcher.map_err(|_| {
            file.invalid(&format!(
                "the hook matcher `{}` is not a valid regular expression",
                hook.matcher.unwrap_or_default()
            ))
        })?;
        let tools = match &hook.filter["tool"] {
            Value::String(tool) => vec![tool.clone()],
            tools => file.at("hooks.filter.tool", tools)?.unwrap_or_default(),
        };
        let timeout = Duration::from_millis(hook.timeout.unwrap_or(5_000));
        Ok(Hook {
            event: hook.event,
            command: hook.command,
            timeout,
            asynchronous: hook.asynchronous,
            matcher,
            tools,
        })
    };
    section.hooks.into_iter().filter(is_on).map(convert).collect()
}
