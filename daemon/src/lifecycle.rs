//! What the daemon is in the middle of, and so whether it may stop.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::lock;

pub struct Lifecycle {
    load: Mutex<Load>,
    stopping: watch::Sender<bool>,
    closed: watch::Sender<bool>,
}

struct Load {
    calls: usize,
    /// Those of the calls that are [`Use::Work`].
    working: usize,
    last_call: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// A query or a watch, which a client can repeat.
    Read,
    /// A write, a run or a session, which a restart would cut short.
    Work,
}

/// Counts as a call under way until it is dropped.
pub struct Pass(Arc<Lifecycle>, Use);

impl Lifecycle {
    pub fn new() -> Arc<Self> {
        let load = Mutex::new(Load { calls: 0, working: 0, last_call: Instant::now() });
        Arc::new(Self {
            load,
            stopping: watch::Sender::new(false),
            closed: watch::Sender::new(false),
        })
    }

    /// `None` once the daemon is stopping.
    pub fn enter(self: &Arc<Self>, purpose: Use) -> Option<Pass> {
        let mut load = lock(&self.load);
        if *self.stopping.borrow() {
            return None;
        }
        load.calls += 1;
        load.working += usize::from(purpose == Use::Work);
        Some(Pass(self.clone(), purpose))
    }

    pub fn stop(&self, reason: &str) {
        self.stop_if(reason, |_| true);
    }

    /// Says whether the daemon will stop.
    pub fn stop_unless_working(&self, reason: &str) -> bool {
        self.stop_if(reason, |load| load.working == 0)
    }

    pub fn stop_if_idle_for(&self, limit: Duration) {
        self.stop_if("it is idle", |load| load.calls == 0 && load.last_call.elapsed() >= limit);
    }

    pub async fn stopping(&self) {
        let _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Records that no new client can reach this daemon.
    pub fn close(&self) {
        self.closed.send_replace(true);
    }

    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    /// Decides under the lock that admits calls, so that none slips in between.
    fn stop_if(&self, reason: &str, condition: impl FnOnce(&Load) -> bool) -> bool {
        let load = lock(&self.load);
        let stops = condition(&load);
        if stops && !self.stopping.send_replace(true) {
            tracing::info!(reason, "stopping");
        }
        stops
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut load = lock(&self.0.load);
        load.calls -= 1;
        load.working -= usize::from(self.1 == Use::Work);
        load.last_call = Instant::now();
    }
}
