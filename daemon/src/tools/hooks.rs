//! Runs the user's hooks, and reads what they decide.

use std::collections::HashSet;

use autohand_shared::{resolve_existing_part, text_of};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, RequestContext, decision::HookAnswer};
use crate::{
    config::{Config, Hook, HookEvent, HookTarget, Say},
    diagnostic::shorten,
    process::{self, Finished, Launch, Output},
};

/// Linux refuses to start a process with a longer variable. Standard input still has it all.
const VARIABLE_LIMIT: usize = 100_000;
/// Each variable that a hook may get, and the field that it repeats.
const VARIABLES: [(&str, &str); 9] = [
    ("HOOK_EVENT", "hook_event_name"),
    ("HOOK_SESSION_ID", "session_id"),
    ("HOOK_WORKSPACE", "cwd"),
    ("HOOK_TOOL", "tool_name"),
    ("HOOK_ARGS", "tool_input"),
    ("HOOK_PATH", "file_path"),
    ("HOOK_SUCCESS", "tool_success"),
    ("HOOK_OUTPUT", "tool_response"),
    ("HOOK_INSTRUCTION", "instruction"),
];
/// The exit code with which a hook blocks.
const BLOCK: i32 = 2;

/// The user's hooks, ready to run for one request.
pub struct Hooks<'a> {
    request: &'a RequestContext,
    hooks: &'a [Hook],
}

/// What one hook said.
#[derive(Debug, Default)]
pub struct Verdict {
    pub decision: Option<HookDecision>,
    pub reason: Option<String>,
    /// Arguments that take the place of those of the same name.
    pub updated_input: Map<String, Value>,
    pub additional_context: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HookDecision {
    Allow,
    Ask,
    #[serde(alias = "block")]
    Deny,
}

/// What hooks have said about one call. It lasts through the changes that they make to its input.
#[derive(Default)]
pub(super) struct HookState {
    /// The answers about the present input.
    answers: Vec<(HookEvent, HookAnswer)>,
    /// The hooks that changed the input. Each may do so once, which bounds the rounds.
    have_changed_input: HashSet<usize>,
    /// The decision that came with the latest change.
    with_change: Option<(HookEvent, HookAnswer)>,
    /// A hook's wish to ask outlasts other hooks' changes.
    must_ask: bool,
    any_ran: bool,
    objection: Option<String>,
    context: Vec<String>,
}

pub(super) enum HookOutcome {
    /// The state now holds the event's answer.
    Answered,
    ChangedInput(Value),
}

impl<'a> Hooks<'a> {
    pub fn new(request: &'a RequestContext, config: &'a Config) -> Self {
        Self { request, hooks: &config.hooks }
    }

    pub fn has_any(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    /// Runs every hook of an event that is about no tool call.
    pub async fn run(&self, event: HookEvent, fields: &Value) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for hook in self.hooks {
            if hook.say(event, &HookTarget::default()) != Say::Nothing {
                verdicts.push(self.run_one(hook, fields).await);
            }
        }
        verdicts
    }

    /// Runs the `post-tool` hooks of a call.
    pub(super) async fn after(&self, call: &Call, success: bool, response: Value) -> Vec<Verdict> {
        let mut fields = fields_of(call);
        fields["tool_response"] = response;
        fields["tool_success"] = success.into();
        let mut verdicts = Vec::new();
        for hook in self.hooks {
            if self.say(hook, HookEvent::PostTool, call) != Say::Nothing {
                verdicts.push(self.run_one(hook, &fields).await);
            }
        }
        verdicts
    }

    fn say(&self, hook: &Hook, event: HookEvent, call: &Call) -> Say {
        if hook.event != event {
            return Say::Nothing;
        }
        let given = call.given_path().map(|path| self.request.caller.workspace.join(path));
        let given = match given {
            // Only a built-in tool has had its path resolved.
            Some(path) if call.real_path().is_none() => Some(resolve_existing_part(&path)),
            given => given.map(|path| path.components().collect()),
        };
        let target = HookTarget {
            tool: Some(&call.tool),
            given_path: given.as_deref(),
            real_path: call.real_path(),
        };
        hook.say(event, &target)
    }

    /// Runs an event's hooks on a call, until one denies it or changes its input.
    pub(super) async fn judge(
        &self,
        event: HookEvent,
        call: &Call,
        state: &mut HookState,
    ) -> HookOutcome {
        let mut answer = match state.with_change {
            Some((of, answer)) if of == event => answer,
            _ => HookAnswer::Silent,
        };
        for (index, hook) in self.hooks.iter().enumerate() {
            let say = self.say(hook, event, call);
            if say == Say::Nothing || state.have_changed_input.contains(&index) {
                continue;
            }
            let verdict = self.run_one(hook, &fields_of(call)).await;
            let said = match verdict.answer() {
                HookAnswer::Allow if say == Say::CanObject => HookAnswer::Silent,
                said => said,
            };
            state.any_ran = true;
            answer = answer.max(said);
            if said == HookAnswer::Deny {
                state.objection = verdict.reason;
                break;
            }
            state.must_ask |= said == HookAnswer::Ask;
            if let Some(added) = verdict.additional_context
                && !state.context.contains(&added)
            {
                state.context.push(added);
            }
            let mut changed = call.input.clone();
            if let Some(input) = changed.as_object_mut() {
                input.extend(verdict.updated_input);
            }
            if changed != call.input {
                state.have_changed_input.insert(index);
                state.with_change = Some((event, said));
                state.answers.clear();
                return HookOutcome::ChangedInput(changed);
            }
        }
        if event == HookEvent::PreTool && state.must_ask {
            answer = answer.max(HookAnswer::Ask);
        }
        state.answers.push((event, answer));
        HookOutcome::Answered
    }

    /// Runs one hook with the event's own `fields`. A `pre-tool` hook is a guard, so one that fails
    /// blocks. Any other is reported, and decides nothing.
    async fn run_one(&self, hook: &Hook, fields: &Value) -> Verdict {
        let event = json!(hook.event);
        let event = event.as_str().unwrap_or_default();
        let mut payload = json!({
            "hook_event_name": event,
            "cwd": self.request.caller.workspace.to_string_lossy(),
            "session_id": self.request.session,
        });
        for (key, value) in fields.as_object().into_iter().flatten() {
            payload[key] = value.clone();
        }
        let input = payload.to_string() + "\n";
        let launch = self.launch(hook, &payload);
        let running =
            async move { process::run(&launch, Some(input.as_bytes()), Output::Capture).await };
        if hook.asynchronous {
            tokio::spawn(running);
            return Verdict::default();
        }
        let verdict = match running.await {
            Ok(finished) => Verdict::of(hook, &finished),
            Err(error) => Err(format!("could not start: {error}")),
        };
        let command = shorten(&hook.command, 80);
        match verdict {
            Ok(verdict) => verdict,
            Err(failure) if hook.event == HookEvent::PreTool => {
                Verdict::denial(format!("`{command}` {failure}"))
            }
            Err(failure) => {
                let notice = format!("The {event} hook `{command}` {failure}");
                self.request.console.notice(notice).await;
                Verdict::default()
            }
        }
    }

    fn launch(&self, hook: &Hook, payload: &Value) -> Launch {
        let mut launch =
            Launch::shell(&self.request.caller, &hook.command).time_limit(hook.timeout);
        for (name, field) in VARIABLES {
            let text = match &payload[field] {
                Value::Null => None,
                value => Some(text_of(value).replace('\0', "")),
            };
            launch = match text {
                Some(text) if text.len() <= VARIABLE_LIMIT => launch.env(name, text),
                // One that is inherited would be about some other call.
                _ => launch.without_env(name),
            };
        }
        launch
    }
}

/// What a hook is told about a call.
fn fields_of(call: &Call) -> Value {
    let known_path = call.real_path().map(|_| call.summary());
    json!({
        "tool_name": call.tool,
        "tool_input": call.input,
        "command": call.launch().map(|launch| &launch.script),
        "file_path": known_path.or(call.given_path()),
    })
}

impl HookState {
    pub fn answer(&self, event: HookEvent) -> HookAnswer {
        let found = self.answers.iter().find(|(of, _)| *of == event);
        found.map_or(HookAnswer::Pending, |(_, answer)| *answer)
    }

    pub fn any_ran(&self) -> bool {
        self.any_ran
    }

    /// Why a hook denied the call.
    pub fn objection(&self) -> String {
        match self.objection.as_deref() {
            None | Some("") => "it gave no reason".to_owned(),
            Some(reason) => shorten(reason, 1_000),
        }
    }

    /// What hooks added for a model to read.
    pub fn into_context(self) -> Vec<String> {
        self.context
    }
}

impl Verdict {
    fn denial(reason: String) -> Self {
        Self { decision: Some(HookDecision::Deny), reason: Some(reason), ..Self::default() }
    }

    /// The error says how the hook failed.
    fn of(hook: &Hook, finished: &Finished) -> Result<Self, String> {
        if finished.timed_out {
            return Err(format!("timed out after {} ms", hook.timeout.as_millis()));
        }
        let stderr = shorten(String::from_utf8_lossy(&finished.stderr).trim(), 1_000);
        match finished.exit_code {
            0 if finished.truncated => Err("printed more than can be read".to_owned()),
            0 => Self::read(&String::from_utf8_lossy(&finished.stdout))
                .map_err(|error| format!("printed JSON that cannot be used: {error}")),
            BLOCK => Ok(Self::denial(stderr)),
            code => Err(format!("exited with code {code}: {stderr}")),
        }
    }

    /// Reads each JSON object that starts a line, so that no other output can hide a denial.
    fn read(stdout: &str) -> serde_json::Result<Self> {
        let mut all = Self::default();
        let mut first_failure = None;
        let mut rest = stdout.trim_start_matches('\u{feff}').trim_start();
        while !rest.is_empty() {
            if rest.starts_with('{') {
                let mut objects = serde_json::Deserializer::from_str(rest).into_iter();
                if let Some(Err(error)) = objects.next().map(|object| all.add(object?)) {
                    first_failure.get_or_insert(error);
                }
                rest = &rest[objects.byte_offset()..];
            }
            rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
        }
        match first_failure {
            Some(error) if all.answer() < HookAnswer::Ask => Err(error),
            _ => Ok(all),
        }
    }

    fn add(&mut self, object: Value) -> serde_json::Result<()> {
        let field = |key: &str| Some(&object[key]).filter(|value| !value.is_null());
        let mut decision = Option::<HookDecision>::deserialize(&object["decision"]);
        if object["continue"] == false || object["continue"] == "false" {
            decision = Ok(Some(HookDecision::Deny));
        }
        // A hook that was written for Claude Code may object here. Its approval is not taken.
        let claude = &object["hookSpecificOutput"];
        let objection = Option::<HookDecision>::deserialize(&claude["permissionDecision"])?
            .filter(|decision| *decision != HookDecision::Allow);
        self.decision = self.decision.max(decision?).max(objection);
        let reason =
            field("stopReason").or(field("reason")).or(claude.get("permissionDecisionReason"));
        if let Some(reason) = reason {
            self.reason = Some(text_of(reason));
        }
        if let Some(input) = field("updatedInput") {
            self.updated_input.extend(Map::deserialize(input)?);
        }
        if let Some(context) = field("additionalContext") {
            self.additional_context = Some(text_of(context));
        }
        Ok(())
    }

    fn answer(&self) -> HookAnswer {
        match self.decision {
            None => HookAnswer::Silent,
            Some(HookDecision::Allow) => HookAnswer::Allow,
            Some(HookDecision::Ask) => HookAnswer::Ask,
            Some(HookDecision::Deny) => HookAnswer::Deny,
        }
    }
}
