//! The undo log that makes several renames one change.
//!
//! A writer that holds a folder's lock puts a journal in the folder, makes the renames, syncs them,
//! and takes the journal away. The last rename is the commit. Whoever finds a journal with no writer
//! undoes the renames unless all were made. A writer whose rename or sync fails undoes them too.

use std::{
    ffi::OsString,
    fs::Metadata,
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use fs_err as fs;
use rustix::{
    fs::{CWD, RenameFlags, renameat_with},
    io::Errno,
};
use serde::{Deserialize, Serialize};

use super::{
    FolderLock, Links, Stamp, crash_point, make_file, open_regular, relative_path, sync_paths,
};

pub(super) const FILE_NAME: &str = ".tmp-autohand-journal";
const SIZE_LIMIT: u64 = 64 << 20;
/// How long a reader waits for a live writer's renames, which normally take milliseconds.
const PATIENCE: Duration = Duration::from_secs(4);

/// One path's change. Before it, `slot` holds what is new, and afterwards what was there.
pub(super) struct Swap {
    pub target: PathBuf,
    pub slot: PathBuf,
    /// Absent for a deletion.
    pub new: Option<Identity>,
    /// Then there is nothing to put back, whatever a power cut has made of the slot.
    pub was_absent: bool,
}

/// Recognises what we put in place, also after a rename or a restart.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    inode: u64,
    /// Absent for a folder, whose time some file systems change on a rename.
    modified: Option<SystemTime>,
}

/// A journal that is on disk.
pub(super) struct Journal {
    file: PathBuf,
    swaps: Vec<Swap>,
    /// The targets' parents that did not exist, outermost first.
    new_folders: Vec<PathBuf>,
}

/// The file's content. Paths are relative to its folder, which may be moved or mounted elsewhere.
#[derive(Serialize, Deserialize)]
struct Stored {
    seal: Seal,
    swaps: Vec<StoredSwap>,
    new_folders: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
struct StoredSwap {
    target: OsString,
    slot: OsString,
    new: Option<Identity>,
    #[serde(default)]
    was_absent: bool,
}

/// What the system says of the journal file itself. A clone or an archive cannot choose these, so
/// a journal that came with one is never obeyed.
#[derive(PartialEq, Serialize, Deserialize)]
struct Seal {
    inode: u64,
    created: Option<SystemTime>,
}

/// For a reader: waits for a change that is under way, or undoes one that was interrupted.
pub fn settle(folder: &Path) -> io::Result<()> {
    let file = folder.join(FILE_NAME);
    let first = Stamp::at(&file);
    if first.is_none() {
        return Ok(());
    }
    let began = Instant::now();
    // If the file is another by now, that change is over. The next one shows in the folder's stamp.
    while Stamp::at(&file) == first && Journal::read(folder)?.is_some() {
        if let Some(lock) = FolderLock::try_acquire(folder)? {
            return recover(&lock);
        }
        if began.elapsed() > PATIENCE {
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// For the holder of the lock: undoes any change that was left half made.
pub fn recover(lock: &FolderLock) -> io::Result<()> {
    match Journal::read(lock.folder())? {
        Some(journal) if journal.swaps.iter().all(Swap::was_made) => journal.close(),
        Some(journal) => journal.undo(),
        None => super::write::remove_any(&lock.folder().join(FILE_NAME)),
    }
}

impl Journal {
    /// Writes it, and syncs it along with the `unsynced` slots.
    pub fn begin(
        lock: &FolderLock,
        swaps: Vec<Swap>,
        new_folders: Vec<PathBuf>,
        mut unsynced: Vec<PathBuf>,
    ) -> io::Result<Self> {
        let journal = Self { file: lock.folder().join(FILE_NAME), swaps, new_folders };
        unsynced.extend([journal.file.clone(), lock.folder().to_owned()]);
        if let Err(error) = journal.write(lock.folder()).and_then(|()| sync_paths(&unsynced)) {
            let _ = fs::remove_file(&journal.file);
            return Err(error);
        }
        crash_point();
        Ok(journal)
    }

    /// Makes the renames durably, and then moves the journal into `bin`, which is quicker than
    /// deleting it. That move needs no sync, since a journal that comes back finds its work done.
    pub fn apply(&self, umask: u32, bin: &Path) -> io::Result<()> {
        for folder in &self.new_folders {
            super::make_folder(folder, umask)?;
        }
        for swap in &self.swaps {
            if !swap.apply_atomically()? {
                fs::rename(&swap.target, swap.aside())?;
                crash_point();
                fs::rename(&swap.slot, &swap.target)?;
            }
            crash_point();
        }
        self.sync_renames()?;
        fs::rename(&self.file, bin.join("journal"))?;
        crash_point();
        Ok(())
    }

    /// Can be repeated, if it is interrupted in its turn.
    pub fn undo(&self) -> io::Result<()> {
        for swap in self.swaps.iter().rev() {
            swap.undo()?;
            crash_point();
        }
        for folder in self.new_folders.iter().rev() {
            // One that someone has put a file in since then stays.
            let _ = fs::remove_dir(folder);
        }
        self.close()
    }

    fn close(&self) -> io::Result<()> {
        self.sync_renames()?;
        fs::remove_file(&self.file)?;
        crash_point();
        sync_paths(self.file.parent().as_slice())
    }

    fn sync_renames(&self) -> io::Result<()> {
        let changed = self.swaps.iter().map(|swap| &swap.target).chain(&self.new_folders);
        let mut parents: Vec<_> = changed.filter_map(|path| path.parent()).collect();
        parents.sort_unstable();
        parents.dedup();
        parents.retain(|parent| parent.is_dir());
        sync_paths(&parents)
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let relative = |path: &PathBuf| relative_path(folder, path).into_os_string();
        let store = |swap: &Swap| StoredSwap {
            target: relative(&swap.target),
            slot: relative(&swap.slot),
            new: swap.new,
            was_absent: swap.was_absent,
        };
        let mut file = make_file(&self.file, 0o600)?;
        let stored = Stored {
            seal: Seal::of(&file.metadata()?),
            swaps: self.swaps.iter().map(store).collect(),
            new_folders: self.new_folders.iter().map(relative).collect(),
        };
        file.write_all(&serde_json::to_vec(&stored)?)
    }

    /// A file that is torn is no journal either: it was still being written, so nothing had moved.
    fn read(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(None) };
        if !metadata.is_file() || metadata.mode() & 0o077 != 0 {
            return Ok(None);
        }
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            let message = format!("{} is another user's unfinished change", path.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        let mut bytes = Vec::new();
        match open_regular(&path, Links::Refuse) {
            Ok((file, _)) => file.take(SIZE_LIMIT).read_to_end(&mut bytes)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error),
        };
        let stored = match serde_json::from_slice::<Stored>(&bytes) {
            Ok(stored) if stored.seal == Seal::of(&metadata) => stored,
            _ => return Ok(None),
        };
        let load = |swap: StoredSwap| Swap {
            target: folder.join(swap.target),
            slot: folder.join(swap.slot),
            new: swap.new,
            was_absent: swap.was_absent,
        };
        Ok(Some(Self {
            file: path,
            swaps: stored.swaps.into_iter().map(load).collect(),
            new_folders: stored.new_folders.into_iter().map(|path| folder.join(path)).collect(),
        }))
    }
}

impl Swap {
    /// `false` if the file system cannot exchange two paths, and so nothing was done.
    pub fn apply_atomically(&self) -> io::Result<bool> {
        if self.new.is_none() {
            fs::rename(&self.target, &self.slot)?;
            return Ok(true);
        }
        let is_taken = exists(&self.target);
        let flags = if is_taken { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, &self.slot, CWD, &self.target, flags) {
            Ok(()) => Ok(true),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if is_taken => Ok(false),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                fs::rename(&self.slot, &self.target).map(|()| true)
            }
            Err(errno) => {
                let message = format!("cannot write {}: {errno}", self.target.display());
                Err(io::Error::new(errno.kind(), message))
            }
        }
    }

    /// It goes by the slot, because someone may have changed the target since. With the slot's
    /// folder gone, the change is long over or never began, and there is nothing to undo.
    fn was_made(&self) -> bool {
        if !self.slot.parent().is_some_and(exists) {
            return true;
        }
        match self.new {
            Some(_) => !self.holds_new(&self.slot) && !exists(&self.undone()),
            None => exists(&self.slot),
        }
    }

    /// A target that someone has changed since is theirs, and stays.
    fn undo(&self) -> io::Result<()> {
        if self.holds_new(&self.target) {
            fs::rename(&self.target, self.undone())?;
        }
        if self.was_absent {
            return Ok(());
        }
        for place in [&self.slot, &self.aside()] {
            if exists(place) && !self.holds_new(place) && !exists(&self.target) {
                fs::rename(place, &self.target)?;
            }
        }
        Ok(())
    }

    fn holds_new(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| Some(Identity::of(&found)) == self.new)
    }

    /// Where the new content goes when the swap is undone.
    fn undone(&self) -> PathBuf {
        self.slot.with_extension("undone")
    }

    /// Where the old content waits on a file system that cannot exchange two paths.
    fn aside(&self) -> PathBuf {
        self.slot.with_extension("old")
    }
}

impl Identity {
    pub fn of(file: &Metadata) -> Self {
        let modified = if file.is_dir() { None } else { file.modified().ok() };
        Self { inode: file.ino(), modified }
    }
}

impl Seal {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), created: file.created().ok() }
    }
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
