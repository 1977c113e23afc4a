//! Decides which installations are in effect. A snapshot never changes once it is made.

use std::{collections::HashMap, ops::Deref, sync::Arc, time::Instant};

use super::{Installation, Scan};
use crate::{
    diagnostic::{Code, Diagnostic, closest, shorten},
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::{Kind, Origin, Tool},
    tree::{Digest, map_parallel},
};

#[derive(Debug)]
pub struct Snapshot {
    pub user: Arc<Scan>,
    pub project: Option<Arc<Scan>>,
    /// By id, and for one id the project's first.
    pub entries: Vec<Entry>,
    /// Orders the snapshots of one workspace.
    pub(super) made: Instant,
    tools: HashMap<String, ActiveTool>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub installation: Arc<Installation>,
    pub status: Status,
    pub conflicts: Vec<Conflict>,
}

/// A name that a package could not have.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub diagnostic: Diagnostic,
    /// Such as "tool `x`".
    name: String,
    owner: Arc<Installation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Active,
    Disabled,
    Shadowed,
    Conflicted,
    Invalid,
    Unsupported,
}

/// A tool of an active package.
#[derive(Clone, Debug)]
pub struct ActiveTool {
    pub owner: Arc<Installation>,
    index: usize,
}

impl Snapshot {
    pub(super) fn resolve(user: Arc<Scan>, project: Option<Arc<Scan>>) -> Self {
        let entries = resolve(
            project.iter().chain([&user]).flat_map(|scan| scan.installations.clone()).collect(),
        );
        let active = entries.iter().filter(|entry| entry.status == Status::Active);
        let tools = active.flat_map(|entry| ActiveTool::all_of(&entry.installation));
        Self {
            tools: tools.map(|tool| (tool.name.to_string(), tool)).collect(),
            user,
            project,
            entries,
            made: Instant::now(),
        }
    }

    pub fn scans(&self) -> impl Iterator<Item = &Arc<Scan>> {
        self.project.iter().chain([&self.user])
    }

    /// Every installation of a scope, or of both.
    pub fn entries_in(&self, scope: Option<Scope>) -> impl Iterator<Item = &Entry> {
        let scope = scope.map(|scope| self.actual(scope));
        self.entries.iter().filter(move |entry| scope.is_none_or(|scope| entry.scope == scope))
    }

    pub fn active(&self, scope: Option<Scope>) -> impl Iterator<Item = &Entry> {
        self.entries_in(scope).filter(|entry| entry.status == Status::Active)
    }

    pub fn errors(&self, scope: Option<Scope>) -> impl Iterator<Item = &Diagnostic> {
        let scans = self
            .scans()
            .filter(move |scan| scope.is_none_or(|scope| scan.root.scope == self.actual(scope)));
        scans.flat_map(|scan| &scan.errors).chain(self.entries_in(scope).flat_map(Entry::errors))
    }

    /// That scope's installation, or else the one in effect.
    pub fn find(&self, id: &str, scope: Option<Scope>) -> Option<&Entry> {
        self.entries_in(scope).find(|entry| entry.id == id)
    }

    pub fn require(&self, id: &str, scope: Option<Scope>) -> Result<&Entry> {
        self.find(id, scope).ok_or_else(|| {
            let place = scope.map(|scope| format!(" in {scope} scope")).unwrap_or_default();
            let hint = match (
                self.find(id, None),
                closest(id, self.entries.iter().map(|entry| &*entry.id)),
            ) {
                (Some(other), _) => format!("it is in {} scope", other.scope),
                (None, Some(meant)) => format!("did you mean `{meant}`?"),
                (None, None) => "`autohand extensions list` shows what is".to_owned(),
            };
            let unusable = self.scans().flat_map(|scan| scan.errors.clone()).collect();
            let message = format!("the extension {} is not installed{place}", shorten(id, 120));
            Error::new(ErrorCode::NotFound, message).hint(hint).because(unusable)
        })
    }

    pub fn tool(&self, name: &str) -> Option<ActiveTool> {
        self.tools.get(name).cloned()
    }

    /// The active tools, by name.
    pub fn tools(&self) -> Vec<&ActiveTool> {
        let mut tools: Vec<_> = self.tools.values().collect();
        tools.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        tools
    }

    pub fn require_tool(&self, name: &str) -> Result<ActiveTool> {
        self.tool(name).ok_or_else(|| self.no_such_tool(name))
    }

    pub fn no_such_tool(&self, name: &str) -> Error {
        let declarer = self
            .entries
            .iter()
            .find(|entry| entry.package.tools.iter().any(|tool| *tool.name == *name));
        let hint = match (declarer, closest(name, self.tools.keys().map(String::as_str))) {
            (Some(entry), _) => {
                format!("its package is not active; see `autohand extensions show {}`", entry.id)
            }
            (None, Some(meant)) => format!("did you mean `{meant}`?"),
            (None, None) => "`autohand tools list` shows the active ones".to_owned(),
        };
        Error::new(
            ErrorCode::NotFound,
            format!("there is no active tool named `{}`", shorten(name, 120)),
        )
        .hint(hint)
    }

    /// Covers the ids and content of the active packages, and no paths.
    pub fn digest(&self, scope: Option<Scope>) -> Result<Digest> {
        let active: Vec<_> = self.active(scope).collect();
        let digests = map_parallel(&active, 32, |entry| entry.digest())
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let fields =
            active.iter().zip(&digests).flat_map(|(entry, digest)| [&*entry.id, digest.as_str()]);
        Ok(Digest::of_fields(fields.map(str::as_bytes)))
    }

    /// How things would stand with `added` in, each in place of its namesake, and `removed` out.
    pub fn with(&self, added: &[Arc<Installation>], removed: &[Arc<Installation>]) -> Vec<Entry> {
        let stays =
            |entry: &&Entry| !added.iter().chain(removed).any(|other| other.is_same_entry(entry));
        let staying = self.entries.iter().filter(stays).map(|entry| entry.installation.clone());
        resolve(staying.chain(added.iter().cloned()).collect())
    }

    /// Like [`Self::with`], but refuses to make a conflict, and gives the status of each of `added`.
    pub fn admit(
        &self,
        added: &[Arc<Installation>],
        removed: &[Arc<Installation>],
    ) -> Result<Vec<Status>> {
        let after = self.with(added, removed);
        refuse_new_conflicts(&self.entries, &after, added)?;
        // User packages also meet in workspaces where no project package shadows one of them.
        if added.iter().any(|new| new.scope == Scope::User)
            && after.iter().any(|entry| entry.scope == Scope::Project)
        {
            let alone = Self::resolve(self.user.clone(), None);
            refuse_new_conflicts(&alone.entries, &alone.with(added, removed), added)?;
        }
        let status = |new: &Arc<Installation>| {
            after.iter().find(|entry| new.is_same_entry(entry)).map(|entry| entry.status)
        };
        Ok(added.iter().filter_map(status).collect())
    }

    /// Where both scopes are one folder, it is user scope.
    pub fn actual(&self, scope: Scope) -> Scope {
        if self.project.is_some() { scope } else { Scope::User }
    }
}

fn resolve(mut installations: Vec<Arc<Installation>>) -> Vec<Entry> {
    installations.sort_by(|a, b| (a.scope, &a.id).cmp(&(b.scope, &b.id)));
    let project =
        &installations[..installations.partition_point(|one| one.scope == Scope::Project)];
    let mut owners: HashMap<_, &Arc<Installation>> =
        HashMap::with_capacity(4 * installations.len());
    let mut entries = Vec::with_capacity(installations.len());
    for installation in &installations {
        let Installation { id, scope, package, .. } = &**installation;
        let mut conflicts = Vec::new();
        let status = if *scope == Scope::User
            && project.binary_search_by(|other| other.id.cmp(id)).is_ok()
        {
            Status::Shadowed
        } else if !installation.errors.is_empty() {
            Status::Invalid
        } else if !package.runtime.is_empty() {
            Status::Unsupported
        } else if installation.state.disabled {
            Status::Disabled
        } else {
            conflicts.extend(package.names().filter_map(|(kind, name, origin)| {
                let owner = Arc::clone(owners.get(&(kind, name))?);
                let (diagnostic, name) =
                    (owner.conflict(kind, name, origin).of(id, *scope), format!("{kind} `{name}`"));
                Some(Conflict { diagnostic, name, owner })
            }));
            if conflicts.is_empty() {
                owners.extend(package.names().map(|(kind, name, _)| ((kind, name), installation)));
                Status::Active
            } else {
                Status::Conflicted
            }
        };
        entries.push(Entry { installation: installation.clone(), status, conflicts });
    }
    entries.sort_by(|a, b| (&a.id, a.scope).cmp(&(&b.id, b.scope)));
    entries
}

fn refuse_new_conflicts(
    before: &[Entry],
    after: &[Entry],
    added: &[Arc<Installation>],
) -> Result<()> {
    let is_added = |one: &Installation| added.iter().any(|new| new.is_same_entry(one));
    let was_conflicted = |entry: &Entry| {
        before.iter().any(|old| old.status == Status::Conflicted && old.is_same_entry(entry))
    };
    for loser in after.iter().filter(|entry| entry.status == Status::Conflicted) {
        for Conflict { name, owner, diagnostic } in &loser.conflicts {
            // Whichever would win, the owner to name is the one that was there first.
            let (newcomer, holder, diagnostics) = if is_added(loser) {
                (&loser.id, &owner.id, vec![diagnostic.clone()])
            } else if is_added(owner) && !was_conflicted(loser) {
                let message = format!("{} would take the {name} from {}", owner.id, loser.id);
                (
                    &owner.id,
                    &loser.id,
                    vec![Diagnostic { message, hint: None, ..diagnostic.clone() }],
                )
            } else {
                continue;
            };
            let message =
                format!("{newcomer} conflicts with {holder}, which already contributes the {name}");
            let hint = format!("rename it, or disable or remove {holder} first");
            return Err(Error::new(ErrorCode::Conflict, message).hint(hint).because(diagnostics));
        }
    }
    Ok(())
}

impl Installation {
    /// The error for another package that wants one of this one's names.
    pub fn conflict(&self, kind: Kind, name: &str, wanted_at: &Origin) -> Diagnostic {
        let message = format!(
            "the {kind} `{name}` is already contributed by {} ({} scope)",
            self.id, self.scope
        );
        let diagnostic = Diagnostic::new(Code::ContributionConflict, &wanted_at.file, message);
        diagnostic
            .at(wanted_at.name.clone())
            .hint(format!("rename it, or disable or remove {}", self.id))
    }

    pub fn is_same_entry(&self, other: &Self) -> bool {
        (self.scope, &self.id) == (other.scope, &other.id)
    }
}

impl Entry {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.installation
            .errors
            .iter()
            .chain(self.conflicts.iter().map(|conflict| &conflict.diagnostic))
    }

    /// Whether it is sound and not shadowed, which is what listings count as installed.
    pub fn is_in_effect(&self) -> bool {
        matches!(self.status, Status::Active | Status::Disabled)
    }
}

impl Deref for Entry {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}

impl ActiveTool {
    pub fn all_of(owner: &Arc<Installation>) -> impl Iterator<Item = Self> {
        (0..owner.package.tools.len()).map(|index| Self { owner: owner.clone(), index })
    }
}

impl Deref for ActiveTool {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        &self.owner.package.tools[self.index]
    }
}
