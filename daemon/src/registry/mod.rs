//! What is installed, and what of it is in effect.
//!
//! Every query checks the disk's metadata and parses only what changed. The watcher only wakes
//! subscribers; no answer depends on it.

mod installation;
mod root;
mod snapshot;
mod state;
pub mod watch;
mod watched;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use installation::Installation;
pub use root::{Root, Roots, Scan};
pub use snapshot::{ActiveTool, Entry, Snapshot, Status};
pub use state::{STATE_FOLDER, State};

use crate::{error::Result, lock, names::Scope, tree::Digest};

/// How long an unused workspace stays cached.
const RETENTION: Duration = Duration::from_secs(600);
const WORKSPACE_LIMIT: usize = 128;

pub struct Registry {
    home: PathBuf,
    /// Whether project scope is left out.
    isolated: bool,
    user: Mutex<Option<Arc<Scan>>>,
    workspaces: Mutex<HashMap<PathBuf, (Arc<Cached>, Instant)>>,
}

type Cached = Mutex<Option<Arc<Snapshot>>>;

impl Registry {
    pub fn new(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            isolated: false,
            user: Mutex::default(),
            workspaces: Mutex::default(),
        }
    }

    /// A registry that has only a user scope, under `home`.
    pub fn isolated(home: &Path) -> Self {
        Self { isolated: true, ..Self::new(home) }
    }

    pub fn roots(&self, workspace: &Path) -> Roots {
        Roots::locate(&self.home, Some(workspace).filter(|_| !self.isolated))
    }

    /// The registry as it is on disk now.
    pub fn snapshot(&self, workspace: &Path) -> Arc<Snapshot> {
        let cached = self.cached(workspace);
        // Holding the lock through a scan makes simultaneous first queries parse once.
        let mut cached = lock(&cached);
        let roots = self.roots(workspace);
        let user = {
            let mut user = lock(&self.user);
            let scan = Scan::refresh(&roots.user, user.as_ref());
            user.insert(scan).clone()
        };
        let previous = cached.as_ref().and_then(|snapshot| snapshot.project.as_ref());
        let project = roots.project.as_ref().map(|root| Scan::refresh(root, previous));
        let is_same = |snapshot: &Arc<Snapshot>| {
            Arc::ptr_eq(&snapshot.user, &user)
                && snapshot.project.as_ref().map(Arc::as_ptr) == project.as_ref().map(Arc::as_ptr)
        };
        let snapshot = cached
            .take()
            .filter(is_same)
            .unwrap_or_else(|| Arc::new(Snapshot::resolve(user, project)));
        cached.insert(snapshot).clone()
    }

    /// Finds an active tool. One that is already known costs the same in a registry of any size:
    /// only its own package and the two roots' own entries are checked.
    pub fn tool(&self, workspace: &Path, name: &str) -> Result<ActiveTool> {
        let still_active = self.last_known(workspace).and_then(|snapshot| {
            let (tool, roots) = (snapshot.tool(name)?, self.roots(workspace));
            let project_holds = match (&snapshot.project, &roots.project) {
                (Some(scan), Some(root)) => scan.has_same_entries(root),
                (scan, root) => scan.is_none() && root.is_none(),
            };
            (project_holds
                && snapshot.user.has_same_entries(&roots.user)
                && tool.owner.is_current(None))
            .then_some(tool)
        });
        still_active.map_or_else(|| self.snapshot(workspace).require_tool(name), Ok)
    }

    /// An installation together with the digest of that same content, if it has one.
    pub fn with_digest(
        &self,
        workspace: &Path,
        id: &str,
        scope: Option<Scope>,
    ) -> Result<(Entry, Option<Digest>)> {
        loop {
            let entry = self.snapshot(workspace).require(id, scope)?.clone();
            let digest = entry.digest().ok();
            let is_same = |now: &Entry| now.revision() == entry.revision();
            if entry.is_current(None)
                || self.snapshot(workspace).find(id, scope).is_some_and(is_same)
            {
                return Ok((entry, digest));
            }
        }
    }

    /// Forgets the workspaces that nobody has asked about lately.
    pub fn evict(&self) {
        lock(&self.workspaces).retain(|_, (_, used)| used.elapsed() < RETENTION);
    }

    fn last_known(&self, workspace: &Path) -> Option<Arc<Snapshot>> {
        lock(&self.cached(workspace)).clone()
    }

    fn cached(&self, workspace: &Path) -> Arc<Cached> {
        let mut workspaces = lock(&self.workspaces);
        if let Some((cached, used)) = workspaces.get_mut(workspace) {
            *used = Instant::now();
            return cached.clone();
        }
        if workspaces.len() >= WORKSPACE_LIMIT {
            let oldest = workspaces.values().map(|(_, used)| *used).min();
            workspaces.retain(|_, (_, used)| Some(*used) != oldest);
        }
        workspaces.entry(workspace.to_owned()).or_insert((Arc::default(), Instant::now())).0.clone()
    }
}
