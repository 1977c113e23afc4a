//! Waits until files and folders are on the disk.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Mutex, mpsc},
};

use fs_err::File;

use super::parallel::{in_background, map_on_threads};
use crate::lock;

/// Each `fsync` waits for the disk. Syncing a whole file system waits once, though also for what
/// others have written, so it pays only for more paths than this.
const FEW: usize = 32;
/// A disk takes several requests at once, however few cores there are.
const SIDE_BY_SIDE: usize = 4;

/// Makes files or folders durable.
pub fn sync_paths(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
    #[cfg(target_os = "linux")]
    if paths.len() > FEW {
        let mut devices = std::collections::HashSet::new();
        for path in paths {
            if devices.insert(std::os::unix::fs::MetadataExt::dev(&fs_err::metadata(path)?)) {
                rustix::fs::syncfs(File::open(path)?)?;
            }
        }
        return Ok(());
    }
    let threads = paths.len().min(SIDE_BY_SIDE);
    map_on_threads(&paths, threads, 1, |path| File::open(path)?.sync_all()).into_iter().collect()
}

/// Syncing that goes on while its starter does something else.
#[derive(Debug, Default)]
pub(super) struct PendingSync(Mutex<Vec<mpsc::Receiver<io::Result<()>>>>);

impl PendingSync {
    /// Syncs while `work` runs. A few paths may take longer. Many are waited for here, since
    /// whoever waits later may hold a lock.
    pub fn during<T>(&self, paths: Vec<PathBuf>, work: impl FnOnce() -> T) -> io::Result<T> {
        let are_many = paths.len() > FEW;
        let (report, outcome) = mpsc::sync_channel(1);
        lock(&self.0).push(outcome);
        in_background(move || drop(report.send(sync_paths(&paths))));
        let result = work();
        if are_many {
            self.wait()?;
        }
        Ok(result)
    }

    pub fn wait(&self) -> io::Result<()> {
        for outcome in lock(&self.0).drain(..) {
            outcome.recv().map_err(io::Error::other)??;
        }
        Ok(())
    }
}
