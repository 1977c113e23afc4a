//! Folders in which work is prepared, and which a later writer sweeps away after a crash.

use std::{
    collections::BTreeSet,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err::{self as fs, File};

use super::{Store, step};
use crate::{
    approval::Console,
    error::{Error, ErrorCode, Result},
    names::ExtensionId,
    package::{Package, Source},
    tree::{
        BYTE_LIMIT, Digest, Kind, Links, Listing, Selection, make_file, make_folder, map_parallel,
        open_regular,
    },
};

/// Autohand Code skips all that starts with `.tmp-`. We delete only what has our whole prefix.
const PREFIX: &str = ".tmp-autohand-";

/// A folder that is locked while it is in use, and deleted when it is dropped.
pub struct Staging {
    path: PathBuf,
    _lock: File,
}

/// A package that is one rename away from being installed.
pub struct Staged {
    pub id: ExtensionId,
    pub path: PathBuf,
    pub package: Arc<Package>,
    /// Absent for a link.
    pub digest: Option<Digest>,
    /// Whether it came from a commit or a lock file, and so is nobody's only copy of their work.
    pub is_replaceable: bool,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        loop {
            let path = parent.join(new_name());
            fs::create_dir(&path)?;
            // Until it is locked, a sweep may take it for abandoned.
            let lock = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock?,
            };
            lock.file().lock()?;
            if path.exists() {
                step();
                return Ok(Self { path, _lock: lock });
            }
        }
    }

    /// Like [`Self::new`], in a folder that no writer sweeps.
    pub fn scratch(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        Self::sweep(parent);
        Self::new(parent)
    }

    /// Makes a folder into one of ours with one rename, which needs no free space. A link is
    /// simply deleted. The caller holds the root's lock, so no sweep comes between.
    pub fn take(entry: &Path) -> io::Result<Option<Self>> {
        if entry.is_symlink() {
            return fs::remove_file(entry).map(|()| None);
        }
        let path = entry.with_file_name(new_name());
        fs::rename(entry, &path)?;
        // One that cannot be opened is out of the way all the same.
        Ok(File::open(&path)
            .ok()
            .filter(|lock| lock.file().try_lock().is_ok())
            .map(|lock| Self { path, _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_ours(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// Deletes our own folders that nobody holds.
    pub fn sweep(parent: &Path) {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            if Self::is_ours(entry.file_name().as_ref())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Ok(lock) = File::open(entry.path())
                && lock.file().try_lock().is_ok()
            {
                drop(Self { path: entry.path(), _lock: lock });
            }
        }
    }
}

fn new_name() -> String {
    format!("{PREFIX}{:016x}", fastrand::u64(..))
}

impl Drop for Staging {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.path) {
            tracing::debug!(%error, "could not delete a staging folder");
        }
    }
}

impl Store {
    /// Copies a source, checks the copy and syncs it to disk.
    pub(super) fn stage_copy(
        &self,
        staging: &Staging,
        source: &Source,
        is_replaceable: bool,
    ) -> Result<Staged> {
        let (id, _) = source.package.installable()?;
        let path = staging.path.join(&*id);
        let written = copy_items(&source.listing, &path, self.caller.umask, &self.console)?;
        step();
        let copy = Package::load(&path);
        if copy.fingerprint != source.package.fingerprint || !copy.errors.is_empty() {
            let message =
                format!("{} changed while it was being copied", source.package.root.display());
            return Err(Error::new(ErrorCode::Changed, message)
                .hint("try again")
                .because(copy.errors));
        }
        let digest = Listing::of(&path, Selection::Everything).digest()?;
        // Syncing after all the writes lets the file system commit them together.
        map_parallel(&written, 4, |path| File::open(path)?.sync_all())
            .into_iter()
            .collect::<io::Result<()>>()?;
        step();
        Ok(Staged {
            id,
            path,
            package: source.package.clone(),
            digest: Some(digest),
            is_replaceable,
        })
    }
}

/// Copies a listing into a new folder, and returns the files and folders that it made.
pub fn copy_items(
    listing: &Listing,
    destination: &Path,
    umask: u32,
    console: &Console,
) -> Result<Vec<PathBuf>> {
    let folders: BTreeSet<_> =
        listing.items.iter().flat_map(|item| item.path.ancestors().skip(1)).collect();
    let mut written = Vec::new();
    for folder in folders.into_iter().map(|folder| destination.join(folder)) {
        make_folder(&folder, umask)?;
        written.push(folder);
    }
    let mut copied = 0;
    for item in &listing.items {
        let (from, to) = (listing.root.join(&item.path), destination.join(&item.path));
        match &item.kind {
            Kind::Symlink { target } => fs::os::unix::fs::symlink(target, &to)?,
            Kind::File { executable } => {
                let (mut original, _) = open_regular(&from, Links::Refuse).map_err(|error| {
                    Error::new(ErrorCode::Io, format!("cannot read {}: {error}", from.display()))
                })?;
                let mut copy = make_file(&to, if *executable { 0o777 } else { 0o666 } & !umask)?;
                const STRIDE: u64 = 8 << 20;
                loop {
                    console.check_connected()?;
                    let length = io::copy(&mut (&mut original).take(STRIDE), copy.file_mut())
                        .map_err(|error| {
                            io::Error::new(
                                error.kind(),
                                format!("cannot write {}: {error}", to.display()),
                            )
                        })?;
                    copied += length;
                    if copied > BYTE_LIMIT {
                        return Err(Error::new(
                            ErrorCode::Changed,
                            format!("{} grew while it was being copied", from.display()),
                        ));
                    }
                    if length == STRIDE || written.len() % 64 == 63 {
                        console.progress("Copying", copied, listing.bytes);
                    }
                    if length < STRIDE {
                        break;
                    }
                }
                written.push(to);
            }
        }
    }
    Ok(written)
}
