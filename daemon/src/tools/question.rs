//! What a person is asked about a call, and what is said when nobody can be.

use super::{Call, RequestContext, Subject, decision::Asking, grants::GrantState};
use crate::{
    approval::{Choice, Prompt},
    error::{Error, ErrorCode, Result},
    registry::Installation,
};

pub struct Question<'a> {
    pub call: &'a Call,
    pub grant: &'a GrantState,
    pub asking: Asking,
    pub exceeds_standard: bool,
    pub is_ordinary_edit: bool,
}

impl Question<'_> {
    /// Any answer but a yes is an error.
    pub async fn ask(&self, request: &RequestContext) -> Result<Choice> {
        let mut prompt = self.prompt(request);
        if let GrantState::Lapsed(grant) = self.grant
            && let Some(tool) = self.call.contributed.clone()
        {
            let granted = grant.digest.clone();
            let compare = move |request: &RequestContext| {
                Ok(request.permissions.approved_files.changes_since(&granted, &tool.owner))
            };
            prompt.notes.extend(request.blocking(compare).await?);
        }
        match request.console.ask(prompt).await {
            Some(Choice::No) => Err(self.call.refusal("the user declined")),
            Some(Choice::Dismissed) => Err(self.unapproved("the host dismissed the question")),
            Some(Choice::HostDeclined) => {
                let refusal = self.call.refusal("the host declined, for the user or by itself");
                Err(refusal.hint(format!("only if the user wants it: {}", self.remedy())))
            }
            Some(choice) => Ok(choice),
            None => Err(self.unanswered()),
        }
    }

    /// The refusal when nobody is there.
    pub fn unanswered(&self) -> Error {
        self.unapproved("nobody can be asked")
    }

    /// A refusal for want of an answer. It names what would allow the call.
    fn unapproved(&self, cause: &str) -> Error {
        let need = self.why_grant_fails().unwrap_or(if self.exceeds_standard {
            "it needs approval for more than the standard access"
        } else {
            "it needs approval"
        });
        let refusal = self.call.refusal(&format!("{need}, and {cause}"));
        let can_be_granted = self.call.contributed.is_some() && self.asking != Asking::EveryTime;
        Error {
            code: ErrorCode::ApprovalRequired,
            tool_to_allow: can_be_granted.then(|| self.call.tool.clone()),
            ..refusal.hint(self.remedy())
        }
    }

    fn why_grant_fails(&self) -> Option<&'static str> {
        match (self.grant, self.asking) {
            (GrantState::Lapsed(_), _) => Some("its grant has lapsed, because the package changed"),
            (GrantState::Current(_), Asking::UntilApproved) => Some("its grant is for less access"),
            (GrantState::Current(_), Asking::EveryTime) | (GrantState::Absent, _) => None,
        }
    }

    fn remedy(&self) -> String {
        let tool = &self.call.tool;
        if self.asking == Asking::EveryTime {
            return "a prompt rule or a hook asks every time, so run it where you can answer"
                .into();
        }
        if self.call.contributed.is_some() {
            return format!("run `autohand permissions allow {tool}` in the workspace");
        }
        if self.exceeds_standard {
            let ways = "widen `permissions.access` in config.json, or add --unconfined";
            return format!("the user can approve it at a prompt, {ways}");
        }
        let entry = match self.call.subject {
            Subject::Command { .. } => "the command".to_owned(),
            Subject::Path { .. } => format!("`{tool}:{}`", self.call.summary()),
            Subject::Other { .. } => format!("`{tool}:*`"),
        };
        format!("pass --yes, or add {entry} to `permissions.allowList`")
    }

    fn prompt(&self, request: &RequestContext) -> Prompt {
        let call = self.call;
        let label = match call.subject {
            Subject::Command { .. } => "Command",
            Subject::Path { .. } => "Path",
            Subject::Other { label, .. } => label,
        };
        let folder = call.launch().map_or(&request.caller.workspace, |launch| &launch.folder);
        let mut prompt = Prompt {
            question: format!("Run {}?", call.tool),
            facts: vec![
                (label, call.summary().to_owned()),
                ("Folder", folder.display().to_string()),
            ],
            details: call.details.clone(),
            notes: Vec::new(),
            choices: vec![Choice::Once, Choice::Session],
        };
        if let Some(access) = call.access() {
            prompt.facts.push(("Access", access.to_string()));
        }
        if self.exceeds_standard {
            prompt.notes.push("This is more than the standard access.".to_owned());
        }
        if let Some(tool) = &call.contributed {
            describe_owner(&mut prompt, &tool.owner);
            prompt.choices.push(Choice::Always);
        }
        if self.is_ordinary_edit {
            prompt.choices.push(Choice::Edits);
        }
        if let Some(agent) = &request.agent {
            prompt.facts.push(("Agent", agent.clone()));
        }
        if let Some(reason) = self.why_grant_fails() {
            prompt.notes.push(format!("You allowed this tool before, but {reason}."));
        }
        if let GrantState::Current(grant) | GrantState::Lapsed(grant) = self.grant
            && call.access().as_ref() != Some(grant.most())
        {
            prompt.notes.push(format!("Its access then: {}.", grant.most()));
        }
        if self.asking == Asking::EveryTime {
            prompt.notes.push("A prompt rule or a hook asks about this every time.".to_owned());
            prompt.choices = vec![Choice::Once];
        }
        prompt
    }
}

pub fn describe_owner(prompt: &mut Prompt, owner: &Installation) {
    let version = owner.package.version.as_deref().unwrap_or_default();
    prompt.facts.push(("Package", format!("{}@{version} ({} scope)", owner.id, owner.scope)));
    if owner.linked {
        let folder = owner.package.root.display();
        prompt
            .notes
            .push(format!("The package is a link to {folder}. An edit there ends an approval."));
    }
}
