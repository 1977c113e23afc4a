//! Every write to an extension root or its lock file.
//!
//! A package is prepared in a staging folder, then committed under the root's lock with one rename.

mod git;
mod install;
mod lock_file;
mod manage;
mod receipts;
mod review;
mod staging;
mod sync;
mod unfetched;
mod update;
mod writer;

use std::{path::PathBuf, sync::Arc};

pub use install::{Install, Installed, Outcome};
pub use lock_file::LockFile;
pub use manage::Switch;
pub use receipts::Receipts;
pub use review::{Change, diff_lines};
pub use staging::{Staging, copy_items};
pub use sync::{Drift, Sync};
pub use update::{Update, Updated};

use self::writer::Writer;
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
    /// A private folder for checkouts.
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

    fn lock(&self, root: &Root) -> Result<Writer> {
        Writer::lock(root, self.caller.umask, self.receipts.clone())
    }

    fn root(&self, scope: Scope) -> Root {
        self.registry.roots(&self.caller.workspace).of(scope)
    }
}

/// Marks a point between two writes. In a debug build, `AUTOHAND_KILL_AT_STEP=N` makes the daemon
/// die at the Nth, so that tests can crash it at every one.
fn step() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicU32, Ordering};
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let this = TAKEN.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("AUTOHAND_KILL_AT_STEP").is_ok_and(|fatal| fatal.parse() == Ok(this)) {
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
    }
}
