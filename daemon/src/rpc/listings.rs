//! What is said of a snapshot is worked out once, for all the queries and watchers that want it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock},
};

use autohand_proto::{self as api, Encoded};

use super::reports;
use crate::{
    lock,
    names::Scope,
    registry::{Snapshot, watch::Seen},
};

/// How many results of each kind are kept. A listing of 1,000 packages takes about 200 kB.
const KEPT: usize = 4;

#[derive(Default)]
pub struct Listings {
    listed: Recent<View, Encoded<api::ListResponse>>,
    changes: Recent<[View; 2], Option<Vec<String>>>,
}

/// One snapshot, as someone sees it who asks about one scope or both.
#[derive(PartialEq)]
struct View {
    generation: u64,
    scope: Option<Scope>,
}

/// The last few results of a function.
struct Recent<K, V>(Mutex<VecDeque<(K, Arc<OnceLock<V>>)>>);

impl Listings {
    pub fn list(&self, snapshot: &Snapshot, scope: Option<Scope>) -> Encoded<api::ListResponse> {
        self.listed.get(View::of(snapshot, scope), || reports::list(snapshot, scope).into())
    }

    /// A message of `Watch`. Its warnings are not kept, because they rest on undeclared files too.
    pub fn watched(
        &self,
        snapshot: &Snapshot,
        scope: Option<Scope>,
        changed: Vec<String>,
    ) -> Encoded<api::ListResponse> {
        self.list(snapshot, scope).with(&reports::news(snapshot, scope, changed))
    }

    /// The ids that differ, or `None` if a watcher would see no difference at all.
    pub fn changes(
        &self,
        before: &Snapshot,
        now: &Snapshot,
        scope: Option<Scope>,
    ) -> Option<Vec<String>> {
        self.changes.get([View::of(before, scope), View::of(now, scope)], || {
            let before = Seen::of(before, scope);
            let now = Seen::of(now, scope);
            if now == before { None } else { Some(now.changed_since(&before)) }
        })
    }
}

impl View {
    fn of(snapshot: &Snapshot, scope: Option<Scope>) -> Self {
        Self { generation: snapshot.generation, scope }
    }
}

impl<K: PartialEq, V: Clone> Recent<K, V> {
    /// Only those who want the same result wait while it is computed.
    fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        self.slot(key).get_or_init(compute).clone()
    }

    fn slot(&self, key: K) -> Arc<OnceLock<V>> {
        let mut slots = lock(&self.0);
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == key) {
            return slot.clone();
        }
        let slot = Arc::new(OnceLock::new());
        slots.push_front((key, slot.clone()));
        slots.truncate(KEPT);
        slot
    }
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
