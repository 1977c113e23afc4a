//! Every write to an extension root or its lock file.
//!
//! Each command gets its packages (`fetcher`, `choice`, `obtained`), decides (`policy`), copies
//! them beside the root (`staged`), and then changes everything at once in a `transaction`.

mod abilities;
mod choice;
mod delivery;
mod fetcher;
mod git;
mod hidden;
mod install;
mod linked_saves;
mod lock_file;
mod manage;
mod obtained;
mod policy;
mod receipts;
mod remote;
mod review;
mod staged;
mod sync;
mod transaction;
mod update;

use std::{path::PathBuf, sync::Arc};

pub use abilities::Abilities;
pub use choice::{Choice, Chosen, menu_error};
pub use delivery::{Delivery, HostChange, HostDrift, HostSync};
pub use fetcher::Fetcher;
pub use install::{Install, InstallReport, Installed};
pub use linked_saves::LinkedSaves;
pub use lock_file::LockFile;
pub use manage::Switch;
pub use obtained::Obtained;
pub use policy::Outcome;
pub use receipts::Receipts;
pub use review::{Change, summarize};
pub use sync::{Drift, SyncOptions};
pub use update::{Update, UpdateOutcome, Updated};

use crate::{
    approval::Console,
    caller::Caller,
    error::{Result, blocking},
    names::Scope,
    registry::{Registry, Root, Snapshot},
};

/// One caller's access to the roots.
#[derive(Clone)]
pub struct Store {
    pub registry: Arc<Registry>,
    pub caller: Arc<Caller>,
    pub console: Console,
    /// A private folder for checkouts, and for what waits to be deleted.
    pub scratch: PathBuf,
    pub receipts: Receipts,
}

impl Store {
    /// Runs the part of an operation that only works on files. Once begun, it is never cut short.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.clone();
        blocking(move || work(&store)).await
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.registry.snapshot(&self.caller.workspace)
    }

    fn root(&self, scope: Scope) -> Root {
        self.registry.roots(&self.caller.workspace).of(scope)
    }
}
