//! Changes to several paths that land together or not at all, also after a kill.

use std::{
    collections::{BTreeSet, HashSet},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err as fs;

use super::{
    FolderLock, Staging, crash_point,
    journal::{Identity, Journal, Swap},
    make_file,
    staging::Sweep,
    sync_paths,
};

/// What a path is to hold.
pub enum Content {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Symlink(PathBuf),
    /// What is now in `folder`, which is on the target's file system and has begun to sync it.
    Staged {
        folder: Arc<Staging>,
        /// It has no dot, and is not a number, so that it can serve as a slot.
        name: String,
    },
    Nothing,
}

/// Collects changes. Nothing is written before [`Self::commit`].
#[derive(Default)]
pub struct Batch {
    changes: Vec<(PathBuf, Content)>,
    /// One for each file system, and the journal's first. They hold the new content, and after the
    /// commit the old, so dropping the batch deletes what it replaced.
    stagings: Vec<Arc<Staging>>,
}

/// Content that is in its slots.
struct Prepared {
    swaps: Vec<Swap>,
    unsynced: Vec<PathBuf>,
}

impl Batch {
    /// Changes are made in the order given, and only the last for one target. `target` has no
    /// symlink above it, and one at it is replaced, never followed. Missing parents are made.
    pub fn set(&mut self, target: PathBuf, content: Content) {
        self.changes.push((target, content));
    }

    /// The journal goes into the locked folder, so its readers are the ones who recover a crash.
    pub fn commit(&mut self, lock: &FolderLock, umask: u32) -> io::Result<()> {
        self.drop_needless_changes();
        match &self.changes[..] {
            [] => return Ok(()),
            // This needs no staging folder, and so works on a full disk.
            [(target, Content::Nothing)] if !target.is_dir() => {
                fs::remove_file(target)?;
                return sync_parent(target);
            }
            _ => {}
        }

        let targets = self.changes.iter().map(|(target, _)| target);
        let new_folders: BTreeSet<_> = targets.flat_map(|path| missing_parents(path)).collect();
        let Prepared { swaps, unsynced } = self.prepare(lock.folder())?;
        let finish_syncing = || self.stagings.iter().try_for_each(|one| one.syncing.wait());
        if let [only] = &swaps[..]
            && new_folders.is_empty()
        {
            sync_paths(&unsynced)?;
            finish_syncing()?;
            if only.apply_atomically()? {
                return sync_parent(&only.target);
            }
        }

        let journal = Journal::begin(lock, swaps, new_folders.into_iter().collect(), unsynced)?;
        let applied = finish_syncing().and_then(|()| journal.apply(umask, self.stagings[0].path()));
        if applied.is_err()
            && let Err(error) = journal.undo()
        {
            tracing::warn!(%error, "could not undo a change, so the next command will");
            self.stagings.iter().for_each(|staging| staging.keep());
        }
        applied
    }

    /// Moves what it replaced into `scratch`. Dropping the result deletes it.
    pub fn abandon_in(self, scratch: &Path) -> Sweep {
        self.stagings.iter().for_each(|staging| staging.abandon_in(scratch));
        Sweep(scratch.to_owned())
    }

    fn drop_needless_changes(&mut self) {
        let mut targets = HashSet::new();
        self.changes.reverse();
        self.changes.retain(|(target, content)| {
            let is_last = targets.insert(target.clone());
            is_last && (!matches!(content, Content::Nothing) || target.symlink_metadata().is_ok())
        });
        self.changes.reverse();
    }

    /// Puts each new content in a slot, one rename away from its target.
    fn prepare(&mut self, home: &Path) -> io::Result<Prepared> {
        let at_home = self.changes.iter().find_map(|(_, content)| match content {
            Content::Staged { folder, .. } if folder.path().parent() == Some(home) => Some(folder),
            _ => None,
        });
        self.stagings = match at_home {
            Some(folder) => vec![folder.clone()],
            None => vec![Arc::new(Staging::new(home)?)],
        };
        let mut swaps = Vec::new();
        let mut unsynced = Vec::new();
        for (index, (target, content)) in self.changes.iter().enumerate() {
            let staging = staging_for(target, &mut self.stagings)?;
            let mut slot = staging.join(index.to_string());
            match content {
                Content::File { bytes, mode } => {
                    make_file(&slot, *mode)?.write_all(bytes)?;
                    unsynced.push(slot.clone());
                }
                Content::Symlink(destination) => fs::os::unix::fs::symlink(destination, &slot)?,
                Content::Staged { folder, name } if folder.path() == staging => {
                    slot = staging.join(name);
                }
                Content::Staged { folder, name } => {
                    folder.syncing.wait()?;
                    fs::rename(folder.path().join(name), &slot)?;
                }
                Content::Nothing => {}
            }
            let new = match content {
                Content::Nothing => None,
                _ => Some(Identity::of(&fs::symlink_metadata(&slot)?)),
            };
            let was_absent = target.symlink_metadata().is_err();
            swaps.push(Swap { target: target.clone(), slot, new, was_absent });
        }
        unsynced.extend(self.stagings.iter().map(|staging| staging.path().to_owned()));
        crash_point();
        Ok(Prepared { swaps, unsynced })
    }
}

/// A rename cannot cross file systems, so a target on another one gets a folder near it.
fn staging_for(target: &Path, stagings: &mut Vec<Arc<Staging>>) -> io::Result<PathBuf> {
    let near = target.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(target);
    let device = fs::metadata(near)?.dev();
    for staging in stagings.iter() {
        if fs::metadata(staging.path())?.dev() == device {
            return Ok(staging.path().to_owned());
        }
    }
    Ok(stagings.push_mut(Arc::new(Staging::scratch(near)?)).path().to_owned())
}

fn missing_parents(path: &Path) -> impl Iterator<Item = PathBuf> {
    path.ancestors().skip(1).take_while(|folder| !folder.is_dir()).map(Path::to_owned)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    crash_point();
    sync_paths(path.parent().as_slice())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::journal;

    fn file(text: &str) -> Content {
        Content::File { bytes: text.into(), mode: 0o644 }
    }

    fn names(folder: &Path) -> Vec<String> {
        let entries = fs::read_dir(folder).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_rename_that_fails_undoes_those_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::write(root.join("kept"), "old").unwrap();
        fs::create_dir_all(root.join("gone/inner")).unwrap();
        let lock = FolderLock::try_acquire(root).unwrap().unwrap();

        let mut batch = Batch::default();
        batch.set(root.join("kept"), file("new"));
        batch.set(root.join("made/deep/link"), Content::Symlink("x".into()));
        batch.set(root.join("gone"), Content::Nothing);
        batch.set(root.join("gone/inner/file"), file("its folder has just gone"));
        assert_eq!(batch.commit(&lock, 0o022).unwrap_err().kind(), io::ErrorKind::NotFound);
        drop(batch);

        assert_eq!(names(root), ["gone", "kept"]);
        assert_eq!(names(&root.join("gone")), ["inner"]);
        assert_eq!(fs::read_to_string(root.join("kept")).unwrap(), "old");
    }

    /// Leaves things as a kill would, after so many of the renames.
    fn interrupt(root: &Path, changes: Vec<(PathBuf, Content)>, renames: usize) -> Batch {
        let lock = FolderLock::try_acquire(root).unwrap().unwrap();
        let mut batch = Batch { changes, stagings: Vec::new() };
        let swaps = batch.prepare(root).unwrap().swaps;
        for swap in &swaps[..renames] {
            assert!(swap.apply_atomically().unwrap());
        }
        Journal::begin(&lock, swaps, Vec::new(), Vec::new()).unwrap();
        batch
    }

    fn save(path: &Path, text: &str) {
        fs::write(path.with_extension("new"), text).unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    }

    #[test]
    fn recovery_undoes_only_a_half_made_change_and_keeps_what_was_saved_since() {
        for (renames, is_swept, expected) in [
            (3, false, ["old", "mine", "mine", "old"]),
            (4, false, ["new", "mine", "mine", "new"]),
            (4, true, ["new", "mine", "mine", "new"]),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            let paths = ["a", "b", "c", "d"].map(|name| root.join(name));
            paths.iter().for_each(|path| save(path, "old"));
            let contents = [file("new"), file("new"), Content::Nothing, file("new")];
            let batch = interrupt(root, paths.clone().into_iter().zip(contents).collect(), renames);
            save(&paths[1], "mine");
            save(&paths[2], "mine");
            if is_swept {
                drop(batch);
            }

            journal::settle(root).unwrap();
            assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), expected);
            assert!(!root.join(journal::FILE_NAME).exists());
        }
    }

    #[test]
    fn a_slot_that_a_power_cut_left_torn_is_not_put_in_place() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let lock = FolderLock::try_acquire(root).unwrap().unwrap();
        let mut batch = Batch::default();
        batch.set(root.join("a"), file("new"));
        let Prepared { swaps, unsynced } = batch.prepare(root).unwrap();
        let slot = std::fs::File::create(&swaps[0].slot).unwrap();
        slot.set_modified(std::time::UNIX_EPOCH).unwrap();
        Journal::begin(&lock, swaps, Vec::new(), unsynced).unwrap();

        journal::recover(&lock).unwrap();
        drop(batch);
        assert_eq!(names(root), [""; 0]);
    }

    #[test]
    fn a_copy_of_a_journal_is_not_obeyed() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let _batch =
            interrupt(root, ["a", "b"].map(|name| (root.join(name), file("new"))).into(), 1);
        fs::copy(root.join(journal::FILE_NAME), root.join("copy")).unwrap();
        fs::rename(root.join("copy"), root.join(journal::FILE_NAME)).unwrap();

        journal::settle(root).unwrap();
        journal::recover(&FolderLock::try_acquire(root).unwrap().unwrap()).unwrap();
        assert!(root.join("a").exists());
    }
}
