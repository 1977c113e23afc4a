//! What is installed, and what of it is in effect.
//!
//! Every query checks the disk's metadata and parses only what changed. The watcher only wakes
//! subscribers; no answer depends on it.

mod extent;
mod frozen;
mod installation;
mod resolve;
mod root;
mod scan;
mod snapshot;
mod state;
mod version;
pub mod watch;
mod watched;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use installation::{Installation, check_project_link};
pub use resolve::{Entry, Status};
pub use root::{Root, Roots};
pub use scan::Scan;
pub use snapshot::{ActiveTool, Snapshot};
pub use state::{STATE_FOLDER, State};

use self::{extent::Extent, watch::Seen};
use crate::{diagnostic::Diagnostic, error::Result, lock, names::Scope, tree::Digest};

/// How long an unused workspace stays cached.
const RETENTION: Duration = Duration::from_secs(600);
const WORKSPACE_LIMIT: usize = 128;

/// How often a read is repeated when a writer gets in its way.
const ATTEMPTS: usize = 50;

pub struct Registry {
    home: PathBuf,
    /// Whether project scope is left out.
    isolated: bool,
    user: Mutex<Option<Look<Scan>>>,
    workspaces: Mutex<HashMap<PathBuf, Workspace>>,
}

struct Workspace {
    latest: Arc<Latest>,
    last_used: Instant,
}

type Latest = Mutex<Option<Look<Snapshot>>>;

/// What the last look at the disk found. Queries that waited for it share it, if they can.
struct Look<T> {
    found: Arc<T>,
    /// It shows every write that had finished by then. Absent if it is partial or in doubt.
    as_of: Option<Instant>,
}

impl<T> Look<T> {
    fn began_after(&self, moment: Instant) -> bool {
        self.as_of.is_some_and(|began| began > moment)
    }
}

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

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn roots(&self, workspace: &Path) -> Roots {
        Roots::locate(&self.home, if self.isolated { None } else { Some(workspace) })
    }

    /// The registry as it is on disk now. It never shows half of a transaction.
    pub fn snapshot(&self, workspace: &Path) -> Arc<Snapshot> {
        self.look(workspace, &Extent::All)
    }

    /// Finds an active tool.
    pub fn tool(&self, workspace: &Path, name: &str) -> Result<ActiveTool> {
        let owner = |snapshot: &Snapshot| Some(snapshot.tool(name)?.owner);
        self.snapshot_about(workspace, owner).require_tool(name)
    }

    /// An installation together with the digest of that same content, if it has one.
    pub fn with_digest(
        &self,
        workspace: &Path,
        id: &str,
        scope: Option<Scope>,
    ) -> Result<(Entry, Option<Digest>)> {
        let find = |snapshot: &Snapshot| Some(snapshot.find(id, scope)?.installation.clone());
        loop {
            let entry = self.snapshot_about(workspace, find).require(id, scope)?.clone();
            let digest = entry.digest().ok();
            let is_same = |now: &Entry| now.revision() == entry.revision();
            if entry.is_current(None)
                || self.snapshot(workspace).find(id, scope).is_some_and(is_same)
            {
                return Ok((entry, digest));
            }
        }
    }

    /// A snapshot that is fresh for the installation that `find` picks, and maybe for no other.
    fn snapshot_about(
        &self,
        workspace: &Path,
        find: impl Fn(&Snapshot) -> Option<Arc<Installation>>,
    ) -> Arc<Snapshot> {
        if let Some(expected) = self.last_known(workspace).and_then(|known| find(&known)) {
            let extent = Extent::Through(expected);
            let snapshot = self.look(workspace, &extent);
            if find(&snapshot).is_some_and(|found| extent.covers(&found)) {
                return snapshot;
            }
        }
        self.snapshot(workspace)
    }

    fn look(&self, workspace: &Path, extent: &Extent) -> Arc<Snapshot> {
        let arrived = Instant::now();
        let roots = self.roots(workspace);
        let latest = self.latest(workspace);
        let mut seen_before = None;
        let mut attempt = 1;
        loop {
            let before = roots.stamps();
            let problem = roots.settle().err();
            let mut latest = lock(&latest);
            if let Some(other) = latest.as_ref()
                && other.began_after(arrived)
                && other.found.is_of(&roots)
            {
                return other.found.clone();
            }

            let began = Instant::now();
            let previous = latest.as_ref().map(|look| &look.found);
            let snapshot = self.scan(&roots, previous, extent, problem.as_deref());
            let is_settled = problem.is_none() && roots.stamps() == before;
            let as_of = if is_settled && extent.is_all() { Some(began) } else { None };
            *latest = Some(Look { found: snapshot.clone(), as_of });
            drop(latest);
            if is_settled || problem.is_some() || attempt == ATTEMPTS {
                return snapshot;
            }
            // Staging stirs a root too. Two scans that agree show the settled moment between them.
            let seen = Some(Seen::of(&snapshot, None));
            if seen == seen_before {
                return snapshot;
            }
            seen_before = seen;
            attempt += 1;
        }
    }

    /// Returns `previous` itself if nothing differs.
    fn scan(
        &self,
        roots: &Roots,
        previous: Option<&Arc<Snapshot>>,
        extent: &Extent,
        problem: Option<&Diagnostic>,
    ) -> Arc<Snapshot> {
        let refresh = |root: &Root, previous: Option<&Arc<Scan>>| match problem {
            Some(problem) if problem.scope == Some(root.scope) => {
                Scan::with_error(root, problem.clone())
            }
            _ => Scan::refresh(root, previous, extent),
        };
        let arrived = Instant::now();
        let user = match &mut *lock(&self.user) {
            // A query from another workspace has just looked.
            Some(other)
                if problem.is_none()
                    && other.began_after(arrived)
                    && other.found.root == roots.user =>
            {
                other.found.clone()
            }
            user => {
                let began = Instant::now();
                let found = refresh(&roots.user, user.as_ref().map(|look| &look.found));
                let as_of = if problem.is_none() && extent.is_all() { Some(began) } else { None };
                user.insert(Look { found, as_of }).found.clone()
            }
        };
        let previous_project = previous.and_then(|snapshot| snapshot.project.as_ref());
        let project = roots.project.as_ref().map(|root| refresh(root, previous_project));
        if let Some(snapshot) = previous
            && Arc::ptr_eq(&snapshot.user, &user)
            && previous_project.map(Arc::as_ptr) == project.as_ref().map(Arc::as_ptr)
        {
            return snapshot.clone();
        }
        Arc::new(Snapshot::resolve(user, project))
    }

    /// Forgets the workspaces that nobody has asked about lately.
    pub fn evict(&self) {
        lock(&self.workspaces).retain(|_, workspace| workspace.last_used.elapsed() < RETENTION);
    }

    fn last_known(&self, workspace: &Path) -> Option<Arc<Snapshot>> {
        lock(&self.latest(workspace)).as_ref().map(|look| look.found.clone())
    }

    fn latest(&self, path: &Path) -> Arc<Latest> {
        let mut workspaces = lock(&self.workspaces);
        if let Some(workspace) = workspaces.get_mut(path) {
            workspace.last_used = Instant::now();
            return workspace.latest.clone();
        }
        if workspaces.len() >= WORKSPACE_LIMIT {
            let oldest = workspaces.values().map(|workspace| workspace.last_used).min();
            workspaces.retain(|_, workspace| Some(workspace.last_used) != oldest);
        }
        let latest = Arc::<Latest>::default();
        let workspace = Workspace { latest: latest.clone(), last_used: Instant::now() };
        workspaces.insert(path.to_owned(), workspace);
        latest
    }
}
