//! Tells subscribers when a workspace's registry changes.
//!
//! File events only say "look again". The snapshot that follows is as fresh as any other.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::ModifyKind,
};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::{Entry, Registry, Snapshot};
use crate::{
    error::{Result, blocking},
    lock,
    names::Scope,
};

/// A save is several events. Waiting this long after the first avoids most half-written files.
const SETTLE: Duration = Duration::from_millis(2);
/// The longer wait before reporting a new error, which is often a save that is not finished.
const SECOND_LOOK: Duration = Duration::from_millis(25);
/// Setting up watches waits this long, to stay out of the way of a new client's first queries.
const HEAD_START: Duration = Duration::from_millis(20);
/// How often to look when the system will not give us every watch.
const POLL: Duration = Duration::from_millis(250);
/// How often to look anyway, for what events miss: hard links, and network or container mounts.
const AUDIT: Duration = Duration::from_secs(30);

/// One watch per workspace, shared by its subscribers.
pub struct Watches {
    registry: Arc<Registry>,
    workspaces: Mutex<HashMap<PathBuf, Weak<Feed>>>,
}

struct Feed {
    latest: watch::Receiver<Option<Arc<Snapshot>>>,
    wake: Arc<Notify>,
}

pub struct Subscription {
    registry: Arc<Registry>,
    workspace: PathBuf,
    feed: Arc<Feed>,
    latest: watch::Receiver<Option<Arc<Snapshot>>>,
    seen: Option<Instant>,
}

impl Watches {
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, workspaces: Mutex::default() }
    }

    pub fn subscribe(&self, workspace: PathBuf) -> Subscription {
        let mut workspaces = lock(&self.workspaces);
        workspaces.retain(|_, feed| feed.strong_count() > 0);
        let feed = workspaces.get(&workspace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let ((sender, latest), wake) = (watch::channel(None), Arc::new(Notify::new()));
            tokio::spawn(follow(self.registry.clone(), workspace.clone(), sender, wake.clone()));
            Arc::new(Feed { latest, wake })
        });
        workspaces.insert(workspace.clone(), Arc::downgrade(&feed));
        Subscription {
            registry: self.registry.clone(),
            workspace,
            latest: feed.latest.clone(),
            feed,
            seen: None,
        }
    }
}

impl Subscription {
    /// The registry as it is now, the first time; after that, the latest once it may have changed.
    pub async fn next(&mut self) -> Result<Arc<Snapshot>> {
        while let Some(seen) = self.seen
            && self.latest.changed().await.is_ok()
        {
            if let Some(snapshot) =
                self.latest.borrow_and_update().clone().filter(|latest| latest.made > seen)
            {
                self.seen = Some(snapshot.made);
                return Ok(snapshot);
            }
        }
        // The first answer may be newer than what the watches cover.
        self.feed.wake.notify_one();
        let (registry, workspace) = (self.registry.clone(), self.workspace.clone());
        let snapshot = blocking(move || Ok(registry.snapshot(&workspace))).await?;
        self.seen = Some(snapshot.made);
        Ok(snapshot)
    }
}

/// What someone was last told of a snapshot, in brief.
#[derive(Clone, PartialEq)]
pub struct Seen {
    revisions: HashMap<(String, Scope), u64>,
    root_errors: Vec<String>,
}

impl Seen {
    pub fn of(snapshot: &Snapshot, scope: Option<Scope>) -> Self {
        Self {
            revisions: snapshot
                .entries_in(scope)
                .map(|entry| ((entry.id.clone(), entry.scope), entry.revision()))
                .collect(),
            root_errors: snapshot
                .scans()
                .flat_map(|scan| &scan.errors)
                .map(|error| error.message.clone())
                .collect(),
        }
    }

    /// The ids that differ, in order.
    pub fn changed_since(&self, before: &Self) -> Vec<String> {
        let keys = self.revisions.keys().chain(before.revisions.keys());
        let changed: BTreeSet<_> = keys
            .filter(|key| self.revisions.get(key) != before.revisions.get(key))
            .map(|(id, _)| id.clone())
            .collect();
        changed.into_iter().collect()
    }
}

impl Entry {
    /// Changes whenever a subscriber could see a difference in it.
    pub fn revision(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.status, self.linked, self.state.disabled, self.state.trusted).hash(&mut hasher);
        (self.package.fingerprint, self.package.root.as_os_str()).hash(&mut hasher);
        self.errors().for_each(|error| error.message.hash(&mut hasher));
        hasher.finish()
    }
}

/// Publishes snapshots until the last subscriber has gone.
async fn follow(
    registry: Arc<Registry>,
    workspace: PathBuf,
    sender: watch::Sender<Option<Arc<Snapshot>>>,
    wake: Arc<Notify>,
) {
    let watched = Arc::new(Mutex::new(Watched::new(wake.clone())));
    let look = || {
        let (registry, workspace) = (registry.clone(), workspace.clone());
        blocking(move || Ok(registry.snapshot(&workspace)))
    };
    let publish = async {
        sleep(HEAD_START).await;
        let mut errors = usize::MAX;
        while let Ok(mut snapshot) = look().await {
            if snapshot.errors(None).count() > errors {
                sleep(SECOND_LOOK).await;
                snapshot = look().await.unwrap_or(snapshot);
            }
            errors = snapshot.errors(None).count();
            let is_new = !sender.borrow().as_ref().is_some_and(|sent| Arc::ptr_eq(sent, &snapshot));
            if is_new {
                sender.send_replace(Some(snapshot.clone()));
            }
            let watched = watched.clone();
            let complete =
                blocking(move || Ok(lock(&watched).cover(&snapshot))).await.unwrap_or(false);
            if timeout(if complete { AUDIT } else { POLL }, wake.notified()).await.is_ok() {
                sleep(SETTLE).await;
                // The rest of the burst is covered by the look that comes next.
                let _ = timeout(Duration::ZERO, wake.notified()).await;
            }
        }
    };
    tokio::select! {
        () = publish => {}
        () = sender.closed() => {}
    }
}

/// The folders that the system is watching for us.
struct Watched {
    watcher: Option<RecommendedWatcher>,
    /// Each folder's device and inode, because a watch stays with the folder and not with its path.
    folders: HashMap<PathBuf, (u64, u64)>,
    interest: Arc<Mutex<Interest>>,
    wake: Arc<Notify>,
}

/// What the event handler shares with us.
#[derive(Default)]
struct Interest {
    /// The paths that the snapshot rests on, and all their ancestors.
    paths: HashSet<PathBuf>,
    /// The folders in which any entry matters.
    roots: HashSet<PathBuf>,
    /// Paths that were removed or renamed, and whose watches may have died.
    disturbed: HashSet<PathBuf>,
}

impl Watched {
    fn new(wake: Arc<Notify>) -> Self {
        Self { watcher: None, folders: HashMap::new(), interest: Arc::default(), wake }
    }

    /// Watches what the snapshot rests on, and says whether all of it could be watched.
    fn cover(&mut self, snapshot: &Snapshot) -> bool {
        let roots: HashSet<_> = snapshot.scans().flat_map(|scan| scan.evidence.paths()).collect();
        let files = snapshot.entries.iter().flat_map(|entry| entry.package.evidence.paths());
        let nominal = snapshot.scans().map(|scan| scan.root.nominal.as_path());
        let mut paths = HashSet::new();
        for path in files.chain(nominal).chain(roots.iter().copied()) {
            // Stops at the first ancestor that is known, since all of its own are too.
            path.ancestors().all(|ancestor| paths.insert(ancestor));
        }
        let wanted: HashSet<&Path> =
            paths.iter().filter_map(|path| path.parent()).chain(roots.iter().copied()).collect();
        let disturbed = {
            let mut interest = lock(&self.interest);
            if interest.paths.len() != paths.len()
                || !paths.iter().all(|path| interest.paths.contains(*path))
            {
                interest.paths = paths.iter().map(|path| path.to_path_buf()).collect();
                self.wake.notify_one();
            }
            interest.roots = roots.iter().map(|path| path.to_path_buf()).collect();
            std::mem::take(&mut interest.disturbed)
        };

        self.watcher =
            self.watcher.take().or_else(|| start_watcher(self.interest.clone(), self.wake.clone()));
        let Some(watcher) = &mut self.watcher else { return false };
        let identity = |folder: &Path| {
            folder
                .symlink_metadata()
                .ok()
                .filter(|found| found.is_dir())
                .map(|found| (found.dev(), found.ino()))
        };
        self.folders.retain(|folder, known| {
            let keep = wanted.contains(folder.as_path())
                && !disturbed.contains(folder)
                && identity(folder) == Some(*known);
            if !keep {
                let _ = watcher.unwatch(folder);
            }
            keep
        });
        let mut complete = true;
        for folder in wanted {
            let Some(identity) =
                (!self.folders.contains_key(folder)).then(|| identity(folder)).flatten()
            else {
                continue;
            };
            match watcher.watch(folder, RecursiveMode::NonRecursive) {
                Ok(()) => {
                    self.folders.insert(folder.to_owned(), identity);
                    // It may have changed between the snapshot and the watch.
                    self.wake.notify_one();
                }
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    return false;
                }
                // An ancestor that we may pass through but not read is no reason to poll.
                Err(error) => {
                    complete &= matches!(error.kind, notify::ErrorKind::Io(ref cause) if cause.kind() == std::io::ErrorKind::PermissionDenied)
                }
            }
        }
        complete
    }
}

fn start_watcher(interest: Arc<Mutex<Interest>>, wake: Arc<Notify>) -> Option<RecommendedWatcher> {
    let handle = move |event: notify::Result<Event>| {
        let mut interest = lock(&interest);
        let Some(event) = event.ok().filter(|event| !event.paths.is_empty()) else {
            // The queue overflowed, so any folder may have been replaced unseen.
            interest.disturbed = interest.paths.clone();
            return wake.notify_one();
        };
        for path in event.paths {
            let is_known = interest.paths.contains(&path);
            if is_known || path.parent().is_some_and(|folder| interest.roots.contains(folder)) {
                wake.notify_one();
            }
            if is_known
                && matches!(
                    event.kind,
                    EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
                )
            {
                interest.disturbed.insert(path);
            }
        }
    };
    // Without the mask, our own reads would wake us.
    let config =
        Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
    RecommendedWatcher::new(handle, config)
        .inspect_err(|error| tracing::debug!(%error, "polling in place of watching"))
        .ok()
}
