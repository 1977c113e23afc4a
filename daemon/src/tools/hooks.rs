//! Runs the user's hooks, and reads what they decide.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Gate;
use crate::{
    config::{Config, Hook, HookEvent},
    diagnostic::shorten,
    process::{self, Output},
};

/// Linux refuses to start a process with a longer variable. Standard input still has it all.
const VARIABLE_LIMIT: usize = 100_000;

/// What a hook said.
#[derive(Debug, Default)]
pub struct Verdict {
    pub decision: Option<Decision>,
    pub reason: Option<String>,
    pub updated_input: Option<Value>,
    pub additional_context: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Ask,
    #[serde(alias = "block")]
    Deny,
}

impl Verdict {
    /// Reads each JSON object that starts a line, so that no other output can hide a denial.
    fn read(stdout: &str) -> serde_json::Result<Self> {
        let (mut all, mut failure, mut rest) = (Self::default(), None, stdout.trim_start());
        while !rest.is_empty() {
            if rest.starts_with('{') {
                let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
                let read = objects
                    .next()
                    .transpose()
                    .and_then(|object| all.add(object.unwrap_or_default()));
                failure = failure.or(read.err());
                rest = &rest[objects.byte_offset()..];
            }
            rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
        }
        failure.filter(|_| all.decision < Some(Decision::Ask)).map_or(Ok(all), Err)
    }

    fn add(&mut self, mut object: Value) -> serde_json::Result<()> {
        let mut take = |key: &str| Some(object[key].take()).filter(|value| !value.is_null());
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.decision =
            self.decision.max(take("decision").map(serde_json::from_value).transpose()?);
        self.reason = take("reason").map(text).or(self.reason.take());
        self.updated_input = take("updatedInput").or(self.updated_input.take());
        self.additional_context =
            take("additionalContext").map(text).or(self.additional_context.take());
        Ok(())
    }
}

impl Gate {
    /// Runs every hook of an event that has no say over a tool call.
    pub async fn fire(&self, config: &Config, event: HookEvent, fields: &Value) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for hook in
            config.hooks.iter().filter(|hook| hook.applies(event, fields["tool_name"].as_str()))
        {
            verdicts.push(self.consult(hook, fields).await);
        }
        verdicts
    }

    /// Runs one hook with the event's own `fields`. A hook that fails is reported, and decides nothing.
    pub(super) async fn consult(&self, hook: &Hook, fields: &Value) -> Verdict {
        let event = json!(hook.event);
        let workspace = &self.caller.workspace;
        let mut payload = json!({"hook_event_name": event, "cwd": workspace.to_string_lossy(), "session_id": self.session});
        for (key, value) in fields.as_object().into_iter().flatten() {
            payload[key] = value.clone();
        }
        let event = event.as_str().unwrap_or_default();
        let mut command = process::shell(&self.caller, &hook.command);
        command
            .env("HOOK_EVENT", event)
            .env("HOOK_WORKSPACE", workspace)
            .env_remove("HOOK_TOOL")
            .env_remove("HOOK_ARGS");
        if let Some(tool) = fields["tool_name"].as_str() {
            let arguments =
                Some(fields["tool_input"].to_string()).filter(|text| text.len() <= VARIABLE_LIMIT);
            command.env("HOOK_TOOL", tool).envs(arguments.map(|text| ("HOOK_ARGS", text)));
        }
        let (input, timeout) = (payload.to_string() + "\n", hook.timeout);
        let running = async move {
            process::run(command, Some(input.as_bytes()), timeout, Output::Capture).await
        };
        if hook.asynchronous {
            tokio::spawn(running);
            return Verdict::default();
        }

        let failure = match running.await {
            Err(error) => format!("could not start: {error}"),
            Ok(finished) if finished.timed_out => {
                format!("timed out after {} ms", timeout.as_millis())
            }
            Ok(finished) => {
                let stderr = shorten(String::from_utf8_lossy(&finished.stderr).trim(), 1_000);
                match finished.exit_code {
                    2 => {
                        return Verdict {
                            decision: Some(Decision::Deny),
                            reason: Some(stderr),
                            ..Verdict::default()
                        };
                    }
                    0 => match Verdict::read(&String::from_utf8_lossy(&finished.stdout)) {
                        Ok(verdict) => return verdict,
                        Err(error) => format!("printed JSON that cannot be used: {error}"),
                    },
                    code => format!("exited with code {code}: {stderr}"),
                }
            }
        };
        self.console
            .notice(format!("The {event} hook `{}` {failure}", shorten(&hook.command, 80)))
            .await;
        Verdict::default()
    }
}
