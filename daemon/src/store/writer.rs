//! The commit steps, taken while a root is locked. Their order makes every crash harmless.

use std::{
    io,
    path::{Path, PathBuf},
};

use fs_err::{self as fs, File};
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};

use super::{
    LockFile, Receipts,
    staging::{Staged, Staging},
    step,
};
use crate::{
    error::{Error, ErrorCode, Result},
    names::Scope,
    registry::{Installation, Root, State},
    tree::{commit_file, make_folder, remove_any, replace_file, write_synced},
};

const GIT_FILES: [(&str, &str); 2] = [
    (
        ".gitignore",
        "# Personal state and unfinished installs.\n/.state/\n/.locks/\n/.tmp-*\n/.backup-*\n/.removed-*\n",
    ),
    (".gitattributes", "# A checkout must keep each byte, or digests would differ.\n* -text\n"),
];

/// The lock on a root. It is on the folder itself, because two homes may share a workspace.
pub struct Writer {
    root: Root,
    path: PathBuf,
    folder: File,
    umask: u32,
    receipts: Receipts,
}

impl Writer {
    /// Makes the root, if this is its first package.
    pub fn create_root(root: &Root, umask: u32) -> Result<&Path> {
        let path = root.path()?;
        if !path.is_dir() {
            let existing = path.ancestors().skip(1).position(Path::is_dir).unwrap_or(0);
            make_folder(path, umask)?;
            for parent in path.ancestors().skip(1).take(existing + 1) {
                File::open(parent)?.sync_all()?;
            }
        }
        Ok(path)
    }

    /// Waits for the lock, then clears up after any writer that crashed.
    pub fn lock(root: &Root, umask: u32, receipts: Receipts) -> Result<Self> {
        let path = root.path()?.to_owned();
        let folder = File::open(&path)?;
        folder.file().lock()?;
        let writer = Self { root: root.clone(), path, folder, umask, receipts };
        Staging::sweep(&writer.path);
        if let Some(mended) = LockFile::recover(root) {
            writer.with_lock_file(Some(&mended), || Ok(()))?;
        }
        Ok(writer)
    }

    /// Installs a staged package, and leaves any old one in the staging folder.
    pub fn put(
        &self,
        staged: &Staged,
        old: Option<&Installation>,
        lock_file: Option<&LockFile>,
    ) -> Result<()> {
        self.write_git_files()?;
        let (entry, linked) = (self.path.join(&*staged.id), staged.digest.is_none());
        // Trust was given to the old content, so it ends before the new is in place.
        let kept = old.map_or_else(State::default, |old| State { trusted: false, ..old.state });
        self.write_state(&staged.id, kept)?;
        self.with_lock_file(lock_file, || self.rename(&staged.path, &entry, old.is_some()))?;
        if self.root.scope == Scope::Project {
            self.receipts.note(&entry, staged.digest.as_ref().filter(|_| staged.is_replaceable));
        }
        if kept.linked != linked {
            self.write_state(&staged.id, State { linked, ..kept })?;
        }
        Ok(())
    }

    /// Takes an entry out at once, however large it is. Dropping the result deletes its files.
    pub fn remove(
        &self,
        old: &Installation,
        lock_file: Option<&LockFile>,
    ) -> Result<Option<Staging>> {
        let take_out = || {
            let bin = Staging::take(&old.entry)?;
            self.folder.sync_all().map(|()| bin)
        };
        let bin = match self.begin(lock_file) {
            // The lock file cannot be written until the package has made room.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
                ) =>
            {
                drop(take_out()?);
                self.begin(lock_file).map(|()| None)?
            }
            begun => begun.and_then(|()| take_out())?,
        };
        self.finish(lock_file)?;
        self.receipts.note(&old.entry, None);
        // The package is gone either way, and the next install clears state that is left over.
        if let Err(error) = self.write_state(&old.id, State::default()) {
            tracing::warn!(%error, "could not delete a state file");
        }
        Ok(bin)
    }

    /// The default state is the absence of a file.
    pub fn write_state(&self, id: &str, state: State) -> Result<()> {
        let folder = self.root.state_folder()?;
        let file = folder.join(format!("{id}.json"));
        if state == State::default() {
            if remove_any(&file)? {
                File::open(&folder)?.sync_all()?;
            }
        } else {
            if !folder.is_dir() {
                self.write_git_files()?;
                make_folder(&folder, self.umask)?;
                self.folder.sync_all()?;
            }
            if file.is_dir() {
                remove_any(&file)?;
            }
            let pending = file.with_added_extension("new");
            write_synced(&pending, crate::to_json_file(&state).as_bytes(), self.file_mode())?;
            step();
            commit_file(&pending, &file)?;
        }
        step();
        Ok(())
    }

    /// Makes a change and then the lock file's. The new lock file is written out first, so that
    /// [`LockFile::recover`] can finish the job.
    pub fn with_lock_file(
        &self,
        lock_file: Option<&LockFile>,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.begin(lock_file)?;
        change()?;
        Ok(self.finish(lock_file)?)
    }

    fn begin(&self, lock_file: Option<&LockFile>) -> io::Result<()> {
        let Some(lock_file) = lock_file else { return Ok(()) };
        write_synced(&lock_file.pending_path(), lock_file.to_text().as_bytes(), self.file_mode())
            .inspect(|()| step())
    }

    fn finish(&self, lock_file: Option<&LockFile>) -> io::Result<()> {
        step();
        let Some(lock_file) = lock_file else { return Ok(()) };
        commit_file(&lock_file.pending_path(), &lock_file.path).inspect(|()| step())
    }

    fn rename(&self, from: &Path, to: &Path, exchange: bool) -> Result<()> {
        let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, from, CWD, to, flags) {
            Ok(()) => {}
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if !exchange => fs::rename(from, to)?,
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP | Errno::XDEV) => {
                let message = format!("the file system cannot replace {} atomically", to.display());
                return Err(
                    Error::new(ErrorCode::Io, message).hint("remove the package, then install it")
                );
            }
            Err(errno) => {
                return Err(io::Error::new(
                    errno.kind(),
                    format!("cannot install at {}: {errno}", to.display()),
                )
                .into());
            }
        }
        Ok(self.folder.sync_all()?)
    }

    pub fn write_git_files(&self) -> Result<()> {
        for (name, text) in GIT_FILES.iter().filter(|_| self.root.scope == Scope::Project) {
            let path = self.path.join(name);
            if path.symlink_metadata().is_err() {
                replace_file(&path, text.as_bytes(), self.file_mode())?;
                step();
            }
        }
        Ok(())
    }

    fn file_mode(&self) -> u32 {
        0o666 & !self.umask
    }
}
