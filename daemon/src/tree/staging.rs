//! Folders in which work is prepared, and which a later writer sweeps away after a crash.

use std::{
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use fs_err as fs;
use tempfile::{Builder, TempDir};

use super::{FolderLock, crash_point, durable::PendingSync};

/// Autohand Code skips all that starts with `.tmp-`. We delete only what has our whole prefix.
pub(super) const PREFIX: &str = ".tmp-autohand-";

/// A folder that is locked while it is in use, and deleted when it is dropped.
#[derive(Debug)]
pub struct Staging {
    folder: TempDir,
    _lock: FolderLock,
    /// Of its content. A batch waits for it before it moves any.
    pub syncing: PendingSync,
    is_kept: AtomicBool,
}

/// Sweeps its folder when it is dropped, so also when a stopping runtime drops its task unrun.
pub struct Sweep(pub(super) PathBuf);

impl Drop for Sweep {
    fn drop(&mut self) {
        Staging::sweep(&self.0);
    }
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        loop {
            let folder = Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            // Until it is locked, a sweep may take it for abandoned. Then we make another.
            match FolderLock::try_acquire(folder.path()) {
                Ok(Some(lock)) if folder.path().exists() => {
                    crash_point();
                    return Ok(Self {
                        folder,
                        _lock: lock,
                        syncing: PendingSync::default(),
                        is_kept: AtomicBool::new(false),
                    });
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    /// Like [`Self::new`], in a folder that nobody else sweeps.
    pub fn scratch(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        Self::sweep(parent);
        Self::new(parent)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves the folder for a later sweep, because a journal still needs what it holds.
    pub(super) fn keep(&self) {
        self.is_kept.store(true, Ordering::Relaxed);
    }

    /// Leaves it for a sweep of `scratch`, which is much quicker than deleting it. If it cannot be
    /// moved there, it is deleted as usual.
    pub(super) fn abandon_in(&self, scratch: &Path) {
        if !self.is_kept.load(Ordering::Relaxed)
            && let Some(name) = self.path().file_name()
        {
            let _ = fs::create_dir_all(scratch)
                .and_then(|()| fs::rename(self.path(), scratch.join(name)));
        }
    }

    pub fn is_ours(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// Deletes our own folders that nobody holds.
    pub fn sweep(parent: &Path) {
        let Ok(entries) = std::fs::read_dir(parent) else { return };
        entries.flatten().for_each(|entry| Self::delete_if_abandoned(&entry.path()));
    }

    pub fn delete_if_abandoned(path: &Path) {
        if Self::is_ours(path)
            && path.symlink_metadata().is_ok_and(|found| found.is_dir())
            && let Ok(Some(lock)) = FolderLock::try_acquire(path)
            && let Err(error) = fs::remove_dir_all(lock.folder())
        {
            tracing::debug!(%error, "could not delete a staging folder");
        }
    }

    /// Deletes a folder or a link in a way that needs no free space. A folder is first renamed to
    /// one of our names, so that it goes at once and a crash leaves the rest to a sweep.
    pub fn discard(entry: &Path) -> io::Result<()> {
        if entry.is_symlink() {
            return fs::remove_file(entry);
        }
        let parent = entry.parent().unwrap_or(entry);
        let mut names = Builder::new();
        names.prefix(PREFIX).disable_cleanup(true);
        let renamed = names.make_in(parent, |name| fs::rename(entry, name))?;
        fs::remove_dir_all(renamed.path())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.folder.disable_cleanup(*self.is_kept.get_mut());
    }
}
