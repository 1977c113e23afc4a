//! Tells subscribers when a workspace's registry changes.
//!
//! File events only say "look again". The snapshot that follows is as fresh as any other.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::{
    Entry, Registry, Snapshot,
    watched::{Trigger, Watched},
};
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

/// The snapshot that a subscription begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Fresh,
    /// It spares a look at the disk. No later query sees an older one, so no change is missed.
    LastKnown,
}

pub struct Subscription {
    registry: Arc<Registry>,
    workspace: PathBuf,
    feed: Arc<Feed>,
    latest: watch::Receiver<Option<Arc<Snapshot>>>,
    start: Start,
    /// The generation of the last snapshot that it was given.
    seen: Option<u64>,
}

impl Watches {
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, workspaces: Mutex::default() }
    }

    pub fn subscribe(&self, workspace: PathBuf, start: Start) -> Subscription {
        let mut workspaces = lock(&self.workspaces);
        workspaces.retain(|_, feed| feed.strong_count() > 0);
        let feed = workspaces.get(&workspace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (sender, latest) = watch::channel(None);
            let wake = Arc::new(Notify::new());
            tokio::spawn(follow(self.registry.clone(), workspace.clone(), sender, wake.clone()));
            Arc::new(Feed { latest, wake })
        });
        workspaces.insert(workspace.clone(), Arc::downgrade(&feed));
        Subscription {
            registry: self.registry.clone(),
            workspace,
            latest: feed.latest.clone(),
            feed,
            start,
            seen: None,
        }
    }
}

impl Subscription {
    /// The starting snapshot, the first time; after that, the latest once it may have changed.
    pub async fn next(&mut self) -> Result<Arc<Snapshot>> {
        while let Some(seen) = self.seen
            && self.latest.changed().await.is_ok()
        {
            if let Some(snapshot) = self.latest.borrow_and_update().clone()
                && snapshot.generation > seen
            {
                self.seen = Some(snapshot.generation);
                return Ok(snapshot);
            }
        }
        // The first answer may be newer than what the watches cover.
        self.feed.wake.notify_one();
        let registry = self.registry.clone();
        let workspace = self.workspace.clone();
        let may_be_old = self.start == Start::LastKnown && self.seen.is_none();
        let snapshot = blocking(move || {
            let known = if may_be_old { registry.last_known(&workspace) } else { None };
            Ok(known.unwrap_or_else(|| registry.snapshot(&workspace)))
        })
        .await?;
        self.seen = Some(snapshot.generation);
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
        let registry = registry.clone();
        let workspace = workspace.clone();
        blocking(move || Ok(registry.snapshot(&workspace)))
    };
    let publish = async {
        sleep(HEAD_START).await;
        let mut known_errors = usize::MAX;
        let mut trigger = Trigger::Timer;
        while let Ok(mut snapshot) = look().await {
            if snapshot.errors(None).count() > known_errors {
                sleep(SECOND_LOOK).await;
                snapshot = look().await.unwrap_or(snapshot);
            }
            known_errors = snapshot.errors(None).count();
            let is_new = !sender.borrow().as_ref().is_some_and(|sent| Arc::ptr_eq(sent, &snapshot));
            if is_new {
                sender.send_replace(Some(snapshot.clone()));
            }
            let watched = watched.clone();
            let covered = blocking(move || Ok(lock(&watched).cover(snapshot, trigger))).await;
            let pause = if matches!(covered, Ok(true)) { AUDIT } else { POLL };
            trigger = match timeout(pause, wake.notified()).await {
                Ok(()) => Trigger::Event,
                Err(_) => Trigger::Timer,
            };
            if trigger == Trigger::Event {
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
