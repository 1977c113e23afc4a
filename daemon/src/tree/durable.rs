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
/// others have written. For more paths than this, that always pays.
const FEW: usize = 32;
/// The most unwritten data that is quick to wait for.
const FEW_BYTES: u64 = 1 << 20;
/// A disk takes several requests at once, however few cores there are.
const SIDE_BY_SIDE: usize = 4;

/// Makes files or folders durable.
pub fn sync_paths(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
    #[cfg(target_os = "linux")]
    if paths.len() >= SIDE_BY_SIDE {
        let file_systems = file_system::open_each(&paths)?;
        if paths.len() > FEW || file_system::are_quick_to_sync(&file_systems) {
            return file_systems.iter().try_for_each(file_system::sync);
        }
    }
    let threads = paths.len().min(SIDE_BY_SIDE);
    map_on_threads(&paths, threads, 1, |path| File::open(path)?.sync_all()).into_iter().collect()
}

#[cfg(target_os = "linux")]
mod file_system {
    use std::{collections::HashSet, io, os::unix::fs::MetadataExt, path::Path};

    use fs_err::File;
    use rustix::fs::{FsWord, fstatfs, syncfs};

    /// ext4 and XFS. On some others a whole sync is much slower than `fsync`, or promises less.
    const KINDS: [FsWord; 2] = [0xef53, 0x5846_5342];

    /// One of the paths on each file system.
    pub fn open_each(paths: &[&Path]) -> io::Result<Vec<File>> {
        let mut devices = HashSet::new();
        let mut files = Vec::new();
        for path in paths {
            if devices.insert(fs_err::metadata(path)?.dev()) {
                files.push(File::open(*path)?);
            }
        }
        Ok(files)
    }

    pub fn are_quick_to_sync(files: &[File]) -> bool {
        files.iter().all(|file| fstatfs(file).is_ok_and(|found| KINDS.contains(&found.f_type)))
            && unwritten_bytes().is_some_and(|size| size <= super::FEW_BYTES)
    }

    pub fn sync(file: &File) -> io::Result<()> {
        syncfs(file)?;
        // ext4 without a journal writes the last metadata after it has flushed the disk's cache.
        file.sync_all()
    }

    /// On the whole machine.
    fn unwritten_bytes() -> Option<u64> {
        let memory = std::fs::read_to_string("/proc/meminfo").ok()?;
        let field = |name: &str| {
            let line = memory.lines().find_map(|line| line.strip_prefix(name))?;
            line.trim_end_matches("kB").trim().parse::<u64>().ok()
        };
        Some((field("Dirty:")? + field("Writeback:")?) << 10)
    }
}

/// Syncing that goes on while its starter does something else.
#[derive(Debug, Default)]
pub struct PendingSync(Mutex<Vec<mpsc::Receiver<io::Result<()>>>>);

impl PendingSync {
    /// Syncs paths that hold so many bytes while `work` runs. A little may take longer. Much is
    /// waited for here, since whoever waits later may hold a lock.
    pub fn during<T>(
        &self,
        paths: Vec<PathBuf>,
        bytes: u64,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let is_much = paths.len() > FEW || bytes > FEW_BYTES;
        let (report, outcome) = mpsc::sync_channel(1);
        lock(&self.0).push(outcome);
        in_background(move || drop(report.send(sync_paths(&paths))));
        // The system may keep both threads on one core, and the disk should get its work first.
        std::thread::yield_now();
        let result = work();
        if is_much {
            self.wait()?;
        }
        Ok(result)
    }

    pub(super) fn wait(&self) -> io::Result<()> {
        for outcome in lock(&self.0).drain(..) {
            outcome.recv().map_err(io::Error::other)??;
        }
        Ok(())
    }
}
