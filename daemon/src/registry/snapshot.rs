//! The registry at one moment. A snapshot never changes once it is made.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    Entry, Installation, Roots, Scan, State, Status,
    resolve::{refuse_new_conflicts, resolve},
};
use crate::{
    diagnostic::{Diagnostic, closest, shorten},
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::{Package, Tool},
    tree::{Digest, map_parallel},
};

#[derive(Debug)]
pub struct Snapshot {
    pub user: Arc<Scan>,
    pub project: Option<Arc<Scan>>,
    /// By id, and for one id the project's first.
    pub entries: Vec<Entry>,
    /// No other snapshot has it, and a later one has a higher one.
    pub generation: u64,
    /// Made on first use, because listing and installing do without.
    tools: OnceLock<HashMap<String, ActiveTool>>,
}

/// One digest over the active packages.
pub struct SnapshotDigest {
    pub digest: Digest,
    /// A line for each package of which it covers only the declared files, with the reason.
    pub gaps: Vec<String>,
}

/// A tool of an active package.
#[derive(Clone, Debug)]
pub struct ActiveTool {
    pub owner: Arc<Installation>,
    index: usize,
}

impl Snapshot {
    pub(super) fn resolve(user: Arc<Scan>, project: Option<Arc<Scan>>) -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(0);
        let scans = project.iter().chain([&user]);
        let entries = resolve(scans.flat_map(|scan| scan.installations.clone()).collect());
        let generation = GENERATIONS.fetch_add(1, Ordering::Relaxed);
        Self { user, project, entries, generation, tools: OnceLock::new() }
    }

    pub(super) fn is_of(&self, roots: &Roots) -> bool {
        self.user.root == roots.user
            && self.project.as_ref().map(|scan| &scan.root) == roots.project.as_ref()
    }

    fn tools_by_name(&self) -> &HashMap<String, ActiveTool> {
        self.tools.get_or_init(|| {
            let tools = self.active(None).flat_map(|entry| ActiveTool::all_of(&entry.installation));
            tools.map(|tool| (tool.name.to_string(), tool)).collect()
        })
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
            let meant = closest(id, self.entries.iter().map(|entry| &*entry.id));
            let hint = match (self.find(id, None), meant) {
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
        self.tools_by_name().get(name).cloned()
    }

    /// The active tools, by name.
    pub fn tools(&self) -> Vec<&ActiveTool> {
        let mut tools: Vec<_> = self.tools_by_name().values().collect();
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
        let hint = match (declarer, closest(name, self.tools_by_name().keys().map(String::as_str)))
        {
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

    /// Covers the ids and content of the active packages, and no paths. A package that cannot be
    /// hashed, such as a link with a stray symlink in it, does not spoil it for the others.
    pub fn digest(&self, scope: Option<Scope>) -> Result<SnapshotDigest> {
        let active: Vec<_> = self.active(scope).collect();
        let digests = map_parallel(&active, 32, |entry| entry.digest());
        let mut fields = Vec::new();
        let mut gaps = Vec::new();
        for (entry, digest) in active.iter().zip(digests) {
            fields.push(entry.id.clone());
            match digest {
                Ok(digest) => fields.push(digest.to_string()),
                Err(error) => {
                    fields.push(format!("declared {}", entry.declared_digest()?));
                    let id = &entry.id;
                    gaps.push(format!("the digest covers only what {id} declares: {error}"));
                }
            }
        }
        Ok(SnapshotDigest { digest: Digest::of_fields(fields.iter().map(String::as_bytes)), gaps })
    }

    /// The installation that a package would become. It keeps its namesake's disabled state.
    pub fn propose(&self, id: &str, scope: Scope, package: &Arc<Package>) -> Arc<Installation> {
        let disabled = self.find(id, Some(scope)).is_some_and(|old| old.state.disabled);
        let state = State { disabled, ..State::default() };
        Arc::new(Installation::proposed(id, scope, package.clone(), state))
    }

    /// How things would stand with `added` in, each in place of its namesake, and `removed` out.
    pub fn with(&self, added: &[Arc<Installation>], removed: &[Arc<Installation>]) -> Vec<Entry> {
        let stays =
            |entry: &&Entry| !added.iter().chain(removed).any(|other| other.is_same_entry(entry));
        let staying = self.entries.iter().filter(stays).map(|entry| entry.installation.clone());
        resolve(staying.chain(added.iter().cloned()).collect())
    }

    /// Like [`Self::with`], but refuses to make a conflict.
    pub fn admit(
        &self,
        added: &[Arc<Installation>],
        removed: &[Arc<Installation>],
    ) -> Result<Vec<Entry>> {
        let after = self.with(added, removed);
        refuse_new_conflicts(&self.entries, &after, added)?;
        // User packages also meet in workspaces where no project package shadows one of them.
        if added.iter().any(|new| new.scope == Scope::User)
            && after.iter().any(|entry| entry.scope == Scope::Project)
        {
            let alone = Self::resolve(self.user.clone(), None);
            refuse_new_conflicts(&alone.entries, &alone.with(added, removed), added)?;
        }
        Ok(after)
    }

    /// Where both scopes are one folder, it is user scope.
    pub fn actual(&self, scope: Scope) -> Scope {
        if self.project.is_some() { scope } else { Scope::User }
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
