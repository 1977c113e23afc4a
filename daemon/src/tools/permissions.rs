//! All the consent that the daemon holds, and the commands that manage it.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{Gate, Grant, LogEntry, audit::Audit, call::describe_owner, grants::Grants};
use crate::{
    approval::Prompt,
    error::{Error, ErrorCode, Result},
    lock,
};

/// Sessions need not say goodbye, so the oldest approvals make room for new ones.
const SESSION_APPROVAL_LIMIT: usize = 4_096;

pub struct Permissions {
    pub home: PathBuf,
    pub(super) grants: Grants,
    pub(super) audit: Audit,
    for_sessions: Mutex<VecDeque<SessionApproval>>,
}

#[derive(Clone, PartialEq)]
pub(super) struct SessionApproval {
    pub session: String,
    pub tool: String,
    /// A digest of what was approved: a package's content, or else one command or path.
    pub subject: String,
}

impl Permissions {
    pub fn new(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            grants: Grants::new(home),
            audit: Audit::new(home),
            for_sessions: Mutex::default(),
        }
    }

    pub fn log(&self, limit: usize) -> Result<Vec<LogEntry>> {
        self.audit.latest(limit)
    }

    /// Ends a tool's grants and its approvals in running sessions, and says how many grants it had.
    pub fn revoke(&self, tool: &str) -> Result<usize> {
        let in_sessions = {
            let mut approvals = lock(&self.for_sessions);
            let before = approvals.len();
            approvals.retain(|approval| approval.tool != tool);
            before - approvals.len()
        };
        match self.grants.revoke(tool)? + in_sessions {
            0 => Err(Error::new(
                ErrorCode::NotFound,
                format!("`{}` has no grant", crate::diagnostic::shorten(tool, 120)),
            )
            .hint("`autohand permissions list` shows them")),
            count => {
                self.audit.record(
                    &LogEntry { tool: tool.to_owned(), ..LogEntry::default() },
                    "revoked",
                    "by the user",
                );
                Ok(count)
            }
        }
    }

    pub(super) fn grant(&self, grant: &Grant) -> Result<()> {
        self.grants.add(grant.clone())?;
        let about = LogEntry {
            tool: grant.tool.clone(),
            extension_id: Some(grant.extension_id.clone()),
            workspace: grant.workspace.as_ref().map(|workspace| workspace.display().to_string()),
            ..LogEntry::default()
        };
        self.audit.record(&about, "granted", grant.digest.as_str());
        Ok(())
    }

    pub(super) fn session_has(&self, approval: &SessionApproval) -> bool {
        lock(&self.for_sessions).contains(approval)
    }

    pub(super) fn remember(&self, approval: SessionApproval) {
        let mut approvals = lock(&self.for_sessions);
        if approvals.len() == SESSION_APPROVAL_LIMIT {
            approvals.pop_front();
        }
        approvals.push_back(approval);
    }
}

impl Gate {
    /// Every grant, and whether it lets its tool run in this workspace now.
    pub fn list_grants(&self) -> Result<Vec<(Grant, bool)>> {
        let snapshot = self.registry.snapshot(&self.caller.workspace);
        let is_in_effect = |grant: &Grant| {
            snapshot.tool(&grant.tool).is_some_and(|tool| {
                Grant::needed_by(&tool, &self.caller.workspace).is_ok_and(|needed| needed == *grant)
            })
        };
        Ok(self
            .permissions
            .grants
            .read()?
            .into_iter()
            .map(|grant| (grant.clone(), is_in_effect(&grant)))
            .collect())
    }

    /// Shows a tool's handler, and grants the tool once the user agrees.
    pub async fn allow(&self, name: String) -> Result<Grant> {
        let (tool, grant) = self
            .blocking(move |gate| {
                let tool = gate.registry.tool(&gate.caller.workspace, &name)?;
                Grant::needed_by(&tool, &gate.caller.workspace).map(|grant| (tool, grant))
            })
            .await?;
        let mut prompt = Prompt {
            question: format!(
                "Always allow {}, with any arguments, until its package changes?",
                tool.name
            ),
            facts: vec![("Handler", tool.handler.clone())],
            ..Prompt::default()
        };
        describe_owner(&mut prompt, &tool.owner);
        if self.caller.yes {
            self.console.notice(format!("Handler: {}", tool.handler)).await;
        }
        self.console.confirm(&self.caller, &format!("allowing {}", tool.name), prompt).await?;
        self.blocking(move |gate| {
            gate.check_unchanged(&tool, Some(&grant))?;
            gate.permissions.grant(&grant).map(|()| grant)
        })
        .await
    }
}
