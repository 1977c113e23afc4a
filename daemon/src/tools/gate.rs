//! The one authorization function. Every call of every tool, from any interface, passes here.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    Call, Grant, LogEntry, Permissions, Subject, hooks::Decision, permissions::SessionApproval,
};
use crate::{
    approval::{Choice, Console},
    caller::{Caller, Mode},
    config::{Action, Config, HookEvent},
    diagnostic::shorten,
    error::{Error, ErrorCode, Result, blocking},
    registry::{ActiveTool, Registry},
    tree::Digest,
};

/// One caller's way to the tools.
#[derive(Clone)]
pub struct Gate {
    pub permissions: Arc<Permissions>,
    pub registry: Arc<Registry>,
    pub caller: Arc<Caller>,
    pub console: Console,
    /// What "this session" means, and the id that hooks are given.
    pub session: String,
    /// The sub-agent that is calling, if one is.
    pub agent: Option<String>,
}

/// A call that may go ahead. Its result is logged even if it is dropped.
pub struct Cleared {
    pub call: Call,
    /// What hooks added for a model to read.
    pub context: Vec<String>,
    pub config: Config,
    unfinished: Option<(Arc<Permissions>, LogEntry)>,
}

/// Why a call may run, and what that rests on.
struct Consent {
    reason: &'static str,
    /// The content that was approved.
    content: Option<Grant>,
    choice: Option<Choice>,
}

enum Judgement {
    Run(Consent),
    /// A hook changed the input, which must be judged afresh.
    Changed(Value),
}

/// What hooks have said across the rounds of one call.
#[derive(Default)]
struct Hearing {
    /// The hooks that changed the input. Each may do so once, which bounds the rounds.
    spent: HashSet<usize>,
    /// The decision that came with the latest change.
    carried: Option<(HookEvent, Decision)>,
    /// A hook's wish to ask outlasts other hooks' changes.
    must_ask: bool,
    context: Vec<String>,
}

impl Gate {
    /// An id that no other session has.
    pub fn new_session() -> String {
        format!("{:032x}", fastrand::u128(..))
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let gate = self.clone();
        blocking(move || work(&gate)).await
    }

    pub fn config(&self) -> Result<Config> {
        Config::load(&self.permissions.home, &self.caller)
    }

    /// Decides whether a call may run. `prepare` checks the input and makes the call, with
    /// whatever its tool needs to carry it out; it runs again if a hook changes the input.
    pub async fn authorize<P: Send + 'static>(
        &self,
        mut input: Value,
        prepare: impl Fn(&Self, Value) -> Result<(Call, P)> + Send + Sync + 'static,
    ) -> Result<(Cleared, P)> {
        let (prepare, mut hearing) = (Arc::new(prepare), Hearing::default());
        loop {
            let prepare = prepare.clone();
            let ((call, plan), config) =
                self.blocking(move |gate| Ok((prepare(gate, input)?, gate.config()?))).await?;
            let consent = match self.judge(&call, &config, &mut hearing).await {
                Ok(Judgement::Changed(changed)) => {
                    input = changed;
                    continue;
                }
                Ok(Judgement::Run(consent)) => Ok(consent),
                Err(refusal) => Err(refusal),
            };
            let cleared = self.blocking(move |gate| {
                let about = gate.log_entry(&call);
                let reason = consent.and_then(|consent| gate.confirm(&call, consent));
                let audit = &gate.permissions.audit;
                audit.record(
                    &about,
                    "allowed",
                    reason.inspect_err(|error| audit.record(&about, "refused", &error.message))?,
                );
                Ok(Cleared {
                    call,
                    context: hearing.context,
                    config,
                    unfinished: Some((gate.permissions.clone(), about)),
                })
            });
            return Ok((cleared.await?, plan));
        }
    }

    /// Logs a call's result and runs the `post-tool` hooks. Returns all that hooks added.
    pub async fn finish(
        &self,
        mut cleared: Cleared,
        success: bool,
        exit_code: Option<i32>,
        response: impl FnOnce() -> Value,
    ) -> Vec<String> {
        if let Some((permissions, about)) = cleared.unfinished.take() {
            let reason = if success { "succeeded" } else { "failed" };
            let _ = tokio::task::spawn_blocking(move || {
                permissions.audit.record(&LogEntry { exit_code, ..about }, "finished", reason)
            })
            .await;
        }
        let mut context = std::mem::take(&mut cleared.context);
        if cleared.config.hooks.iter().any(|hook| hook.event == HookEvent::PostTool) {
            let Call { tool, input, .. } = &cleared.call;
            let fields = json!({"tool_name": tool, "tool_input": input, "tool_response": response(), "tool_success": success});
            for verdict in self.fire(&cleared.config, HookEvent::PostTool, &fields).await {
                let objection = verdict.reason.filter(|_| verdict.decision == Some(Decision::Deny));
                context.extend(objection.into_iter().chain(verdict.additional_context));
            }
        }
        context
    }

    /// The rows of the table in `docs/permissions.md`, in order.
    async fn judge(
        &self,
        call: &Call,
        config: &Config,
        hearing: &mut Hearing,
    ) -> Result<Judgement> {
        let run = |reason| Ok(Judgement::Run(Consent { reason, content: None, choice: None }));
        call.check_not_forbidden(&config.rules)?;
        let by_hook = match self.hear(HookEvent::PreTool, call, config, hearing).await? {
            Ok(decision) => decision,
            Err(changed) => return Ok(Judgement::Changed(changed)),
        };
        if call.is_harmless() {
            return run("it only reads");
        }
        match config.mode {
            Mode::Restricted => return Err(call.refusal("the permission mode is restricted")),
            Mode::Unrestricted => return run("unrestricted mode"),
            Mode::Interactive => {}
        }
        let must_ask = hearing.must_ask || call.caught_by(&config.rules, Action::Prompt).is_some();
        match by_hook {
            _ if must_ask => {}
            _ if self.caller.yes => return run("--yes"),
            Some(Decision::Allow) => return run("a pre-tool hook"),
            _ if call.is_covered_by(&config.rules) => return run("allow rules"),
            _ => {}
        }

        let standing = self.standing(call).await;
        if let (Ok((content, grants)), false) = (&standing, must_ask) {
            let consent = |reason| {
                Ok(Judgement::Run(Consent { reason, content: content.clone(), choice: None }))
            };
            if content.as_ref().is_some_and(|needed| grants.contains(needed)) {
                return consent("a grant");
            }
            if self.permissions.session_has(&self.session_approval(call, content.as_ref())) {
                return consent("approved for this session");
            }
        }
        match self.hear(HookEvent::PermissionRequest, call, config, hearing).await? {
            Err(changed) => return Ok(Judgement::Changed(changed)),
            Ok(Some(Decision::Allow)) => return run("a permission-request hook"),
            Ok(_) => {}
        }
        let (content, grants) = standing?;
        let has_lapsed = content.as_ref().is_some_and(|needed| {
            grants.iter().any(|old| old.is_for_same_tool(needed) && old != needed)
        });
        let choice = self.ask(call, has_lapsed, must_ask).await?;
        Ok(Judgement::Run(Consent {
            reason: "approved at a prompt",
            content,
            choice: Some(choice),
        }))
    }

    /// Consults an event's hooks. The inner error is changed input.
    async fn hear(
        &self,
        event: HookEvent,
        call: &Call,
        config: &Config,
        hearing: &mut Hearing,
    ) -> Result<Result<Option<Decision>, Value>> {
        let mut decision =
            hearing.carried.filter(|(of, _)| *of == event).map(|(_, decision)| decision);
        for (index, hook) in config.hooks.iter().enumerate() {
            if !hook.applies(event, Some(&call.tool)) || hearing.spent.contains(&index) {
                continue;
            }
            let verdict = self
                .consult(hook, &json!({"tool_name": call.tool, "tool_input": call.input, "command": call.command()}))
                .await;
            if verdict.decision == Some(Decision::Deny) {
                let reason = verdict
                    .reason
                    .filter(|reason| !reason.is_empty())
                    .unwrap_or_else(|| "it gave no reason".into());
                return Err(
                    call.refusal(&format!("a hook blocked it: {}", shorten(&reason, 1_000)))
                );
            }
            hearing.must_ask |= verdict.decision == Some(Decision::Ask);
            hearing.context.extend(
                verdict.additional_context.filter(|added| !hearing.context.contains(added)),
            );
            if let Some(changed) = verdict.updated_input.filter(|changed| *changed != call.input) {
                hearing.spent.insert(index);
                hearing.carried = verdict.decision.map(|decision| (event, decision));
                return Ok(Err(changed));
            }
            decision = decision.max(verdict.decision);
        }
        Ok(Ok(decision))
    }

    /// The grant that a contributed tool needs, and those that exist.
    async fn standing(&self, call: &Call) -> Result<(Option<Grant>, Vec<Grant>)> {
        let Some(tool) = call.contributed.clone() else { return Ok((None, Vec::new())) };
        self.blocking(move |gate| {
            Ok((
                Some(Grant::needed_by(&tool, &gate.caller.workspace)?),
                gate.permissions.grants.read()?,
            ))
        })
        .await
    }

    async fn ask(&self, call: &Call, has_lapsed: bool, asks_every_time: bool) -> Result<Choice> {
        const LAPSED: &str = "its grant has lapsed, because the package changed";
        let mut prompt = call.prompt(&self.caller, self.agent.as_deref());
        if has_lapsed {
            prompt.notes.push(format!("You allowed this tool before, but {LAPSED}."));
        }
        if asks_every_time {
            prompt.notes.push("A prompt rule or a hook asks about this every time.".to_owned());
            prompt.choices = vec![Choice::Once];
        }
        match self.console.ask(prompt).await {
            Some(Choice::No) => Err(call.refusal("the user declined")),
            Some(choice) => Ok(choice),
            None => {
                let hint = match (&call.contributed, &call.subject) {
                    _ if asks_every_time => {
                        "a prompt rule or a hook asks every time, so run it where you can answer"
                            .to_owned()
                    }
                    (Some(_), _) => {
                        format!("run `autohand permissions allow {}` in the workspace", call.tool)
                    }
                    (None, Subject::Command(_)) => {
                        "pass --yes, or add the command to `permissions.allowList`".to_owned()
                    }
                    (None, Subject::Path { .. }) => {
                        format!(
                            "pass --yes, or add `{}:{}` to `permissions.allowList`",
                            call.tool,
                            call.summary()
                        )
                    }
                    (None, _) => {
                        format!("pass --yes, or add `{}:*` to `permissions.allowList`", call.tool)
                    }
                };
                let reason = format!(
                    "{}, and nobody can be asked",
                    if has_lapsed { LAPSED } else { "it needs approval" }
                );
                Err(Error { code: ErrorCode::ApprovalRequired, ..call.refusal(&reason).hint(hint) })
            }
        }
    }

    /// Checks that time has not voided the consent, then keeps it for as long as was asked.
    fn confirm(
        &self,
        call: &Call,
        Consent { reason, content, choice }: Consent,
    ) -> Result<&'static str> {
        if let Some(tool) = &call.contributed {
            // Without a prompt, the digest was taken a moment ago.
            self.check_unchanged(tool, content.as_ref().filter(|_| choice.is_some()))?;
        }
        if choice.is_some() {
            call.check_not_forbidden(&self.config()?.rules)?;
        }
        match (choice, &content) {
            (Some(Choice::Always), Some(grant)) => self.permissions.grant(grant)?,
            (Some(Choice::Session), _) => {
                self.permissions.remember(self.session_approval(call, content.as_ref()))
            }
            _ => {}
        }
        Ok(reason)
    }

    /// What was approved must be what runs.
    pub(super) fn check_unchanged(&self, tool: &ActiveTool, content: Option<&Grant>) -> Result<()> {
        let workspace = &self.caller.workspace;
        let is_same = self.registry.tool(workspace, &tool.name).is_ok_and(|now| {
            let (old, new) = (&tool.owner.package, &now.owner.package);
            (&old.root, old.fingerprint) == (&new.root, new.fingerprint)
                && content.is_none_or(|approved| {
                    Grant::needed_by(&now, workspace).is_ok_and(|needed| needed == *approved)
                })
        });
        if is_same {
            return Ok(());
        }
        let message = format!(
            "the package {} changed in the meantime, so the approval of {} is void",
            tool.owner.id, tool.name
        );
        Err(Error::new(ErrorCode::Changed, message).hint("try again, to see what it does now"))
    }

    fn session_approval(&self, call: &Call, content: Option<&Grant>) -> SessionApproval {
        let approved = content.map_or(call.summary(), |grant| grant.digest.as_str());
        let subject = Digest::of_fields([
            self.caller.workspace.as_os_str().as_encoded_bytes(),
            approved.as_bytes(),
        ]);
        SessionApproval {
            session: self.session.clone(),
            tool: call.tool.clone(),
            subject: subject.to_string(),
        }
    }

    fn log_entry(&self, call: &Call) -> LogEntry {
        LogEntry {
            tool: call.tool.clone(),
            extension_id: call.contributed.as_ref().map(|tool| tool.owner.id.clone()),
            workspace: Some(self.caller.workspace.display().to_string()),
            command: shorten(call.summary(), 2_000),
            ..LogEntry::default()
        }
    }
}

impl Drop for Cleared {
    fn drop(&mut self) {
        if let (Some((permissions, about)), Ok(runtime)) =
            (self.unfinished.take(), tokio::runtime::Handle::try_current())
        {
            runtime
                .spawn_blocking(move || permissions.audit.record(&about, "finished", "cancelled"));
        }
    }
}
