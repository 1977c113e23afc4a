//! The metadata that a cached result rests on, checked again before each use of that result.

use std::{
    collections::HashSet,
    ffi::{CStr, OsStr},
    fs::{self, Metadata},
    io,
    ops::Range,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Stat};

use crate::lock;

/// What any change to a file alters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    mode: u32,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// The files that a result was read from, or failed to find.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Each ends in NUL. They lie side by side, because every query reads them all.
    paths: Vec<u8>,
    observed: Vec<Observed>,
    doubtful: bool,
}

#[derive(Clone, Debug)]
struct Observed {
    /// Its place in [`Evidence::paths`].
    path: Range<usize>,
    stamp: Option<Stamp>,
}

/// An open folder. Looking up its files from here spares the system most of each path.
pub struct Base<'a> {
    path: &'a Path,
    folder: OwnedFd,
    real_folders: Mutex<HashSet<PathBuf>>,
}

impl<'a> Base<'a> {
    pub fn open(path: &'a Path) -> Option<Self> {
        let folder =
            rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        Some(Self { path, folder, real_folders: Mutex::default() })
    }

    /// Whether one of its entries is a link that names this folder, with no symlink above it.
    /// Resolving takes a call for each part of a path, and links mostly share their parents.
    pub fn links_straight_to(&self, name: &str, folder: &Path) -> bool {
        let target = rustix::fs::readlinkat(&self.folder, name, Vec::new());
        target.is_ok_and(|target| target.as_bytes() == folder.as_os_str().as_bytes())
            && folder.parent().is_some_and(|parent| self.is_real(parent))
    }

    fn is_real(&self, folder: &Path) -> bool {
        if lock(&self.real_folders).contains(folder) {
            return true;
        }
        let is_real = folder.canonicalize().is_ok_and(|real| real == folder);
        if is_real {
            lock(&self.real_folders).insert(folder.to_owned());
        }
        is_real
    }

    /// The rest of a path that lies in this folder.
    fn shorten<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        path.strip_prefix(self.path.as_os_str().as_bytes())?.strip_prefix(b"/")
    }
}

impl Stamp {
    /// Does not follow a final symlink.
    pub fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }

    /// `path` ends in NUL.
    fn below(folder: impl AsFd, path: &[u8]) -> Option<Self> {
        let path = CStr::from_bytes_with_nul(path).ok()?;
        rustix::fs::statat(folder, path, AtFlags::SYMLINK_NOFOLLOW).ok().map(Self::of_stat)
    }

    fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            mode: file.mode(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn of_stat(file: Stat) -> Self {
        Self {
            device: file.st_dev as u64,
            inode: file.st_ino as u64,
            size: file.st_size as u64,
            mode: file.st_mode as u32,
            modified: (file.st_mtime as i64, file.st_mtime_nsec as i64),
            changed: (file.st_ctime as i64, file.st_ctime_nsec as i64),
        }
    }

    /// Whether another write could still get this same timestamp.
    fn is_within_a_tick(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        // Some file systems keep only even seconds. The others use a clock of at least 100 Hz.
        let tick = Duration::from_millis(if nanoseconds == 0 { 2_020 } else { 20 });
        let changed = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::now().duration_since(changed).unwrap_or_else(|ahead| ahead.duration()) < tick
    }
}

impl Evidence {
    /// Records a path's state. Call it before reading, so that a write in between shows later.
    pub fn observe(&mut self, path: &Path) -> io::Result<Metadata> {
        let metadata = fs::symlink_metadata(path);
        let stamp = metadata.as_ref().ok().map(Stamp::of);
        self.doubtful |= stamp.is_some_and(|stamp| stamp.is_within_a_tick());
        let start = self.paths.len();
        self.paths.extend_from_slice(path.as_os_str().as_bytes());
        self.paths.push(0);
        self.observed.push(Observed { path: start..self.paths.len(), stamp });
        metadata
    }

    /// Marks the result as resting on something that metadata does not show.
    pub fn doubt(&mut self) {
        self.doubtful = true;
    }

    pub fn still_holds(&self) -> bool {
        self.still_holds_below(None)
    }

    pub fn still_holds_below(&self, base: Option<&Base>) -> bool {
        let holds = |Observed { path, stamp }: &Observed| {
            let path = &self.paths[path.clone()];
            let now = match base.and_then(|base| Some((&base.folder, base.shorten(path)?))) {
                Some((folder, inside)) => Stamp::below(folder, inside),
                None => Stamp::below(CWD, path),
            };
            now == *stamp
        };
        !self.doubtful && self.observed.iter().all(holds)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.observed.iter().map(|Observed { path, .. }| {
            Path::new(OsStr::from_bytes(&self.paths[path.start..path.end - 1]))
        })
    }
}
