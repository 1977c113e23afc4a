//! Reads what a root holds, parsing only what has changed since the last time.

use std::{
    collections::HashSet,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err as fs;

use super::{Extent, Installation, Root, STATE_FOLDER};
use crate::{
    diagnostic::{Code, Diagnostic},
    error::{Error, Result},
    tree::{Base, Evidence, map_parallel},
};

/// What Autohand Code calls the folders that it leaves behind when it is interrupted.
const LEFTOVER_PREFIXES: [&str; 3] = [".tmp-", ".backup-", ".removed-"];
/// How many packages make another thread worth starting, for checking and for parsing.
const CHECKS_PER_THREAD: usize = 40;
const PARSES_PER_THREAD: usize = 8;

/// The content of a root at one moment.
#[derive(Debug)]
pub struct Scan {
    pub root: Root,
    /// In byte order of id.
    pub installations: Vec<Arc<Installation>>,
    pub errors: Vec<Diagnostic>,
    pub leftovers: Vec<PathBuf>,
    /// The root folder and its state folder.
    pub evidence: Evidence,
    state_folder: Option<PathBuf>,
}

/// A name in the root that stands for a package.
struct Candidate {
    name: OsString,
    linked: bool,
    state_file: Option<PathBuf>,
}

impl Scan {
    /// Returns `previous` itself if nothing differs.
    pub(super) fn refresh(root: &Root, previous: Option<&Arc<Self>>, extent: &Extent) -> Arc<Self> {
        match previous {
            Some(previous) if previous.root != *root => Arc::new(Self::list(root, None)),
            Some(previous) if previous.has_same_entries() => previous.refresh_packages(extent),
            _ => Arc::new(Self::list(root, previous.map(Arc::as_ref))),
        }
    }

    pub(super) fn with_error(root: &Root, error: Diagnostic) -> Arc<Self> {
        let mut scan = Self::list(root, None);
        scan.errors.push(error);
        Arc::new(scan)
    }

    /// Whether no package or state file has come, gone or been swapped.
    fn has_same_entries(&self) -> bool {
        // Swapping a plain state folder for a symlink would show in the root's own stamp.
        let is_plain =
            self.root.path().ok().map(|root| root.join(STATE_FOLDER)) == self.state_folder;
        self.errors.is_empty()
            && self.evidence.still_holds()
            && (is_plain || self.root.state_folder().ok() == self.state_folder)
    }

    /// The common case: it lists no folder, and costs one `stat` for each file that was read.
    fn refresh_packages(self: &Arc<Self>, extent: &Extent) -> Arc<Self> {
        let covered = self.installations.partition_point(|known| extent.covers(known));
        if covered == 0 {
            return self.clone();
        }
        let base = self.root.path().ok().and_then(Base::open);
        let is_current = map_parallel(&self.installations[..covered], CHECKS_PER_THREAD, |known| {
            known.is_current(base.as_ref())
        });
        let changed: Vec<_> = (0..covered).filter(|index| !is_current[*index]).collect();
        if changed.is_empty() {
            return self.clone();
        }
        let read_again = map_parallel(&changed, PARSES_PER_THREAD, |index| {
            let known = &self.installations[*index];
            Installation::read(&self.root, &known.entry, known.state_file.clone()).map(Arc::new)
        });
        let mut installations: Vec<_> = self.installations.iter().cloned().map(Some).collect();
        for (index, installation) in changed.into_iter().zip(read_again) {
            installations[index] = installation;
        }
        Arc::new(Self {
            root: self.root.clone(),
            installations: installations.into_iter().flatten().collect(),
            errors: Vec::new(),
            leftovers: self.leftovers.clone(),
            evidence: self.evidence.clone(),
            state_folder: self.state_folder.clone(),
        })
    }

    fn list(root: &Root, previous: Option<&Self>) -> Self {
        let mut scan = Self {
            root: root.clone(),
            installations: Vec::new(),
            errors: Vec::new(),
            leftovers: Vec::new(),
            evidence: Evidence::default(),
            state_folder: root.state_folder().ok(),
        };
        if let Err(error) = root.path().and_then(|path| scan.read_packages(path, previous)) {
            scan.fail(&error);
        }
        scan
    }

    fn read_packages(&mut self, path: &Path, previous: Option<&Self>) -> Result<()> {
        let observed = self.evidence.observe(path);
        if observed.is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(());
        }
        let candidates = self.list_candidates(path)?;

        let base = Base::open(path);
        let read = |Candidate { name, linked, state_file }: &Candidate| {
            if let Some(known) = previous.and_then(|scan| scan.get(&name.to_string_lossy()))
                && known.linked == *linked
                && known.state_file == *state_file
                && known.is_current(base.as_ref())
            {
                return Some(known.clone());
            }
            Installation::read(&self.root, &path.join(name), state_file.clone()).map(Arc::new)
        };
        let per_thread = if previous.is_some() { CHECKS_PER_THREAD } else { PARSES_PER_THREAD };
        self.installations =
            map_parallel(&candidates, per_thread, read).into_iter().flatten().collect();
        Ok(())
    }

    fn list_candidates(&mut self, path: &Path) -> Result<Vec<Candidate>> {
        let state_files = self.list_state_files().unwrap_or_else(|error| {
            self.fail(&error);
            HashSet::new()
        });
        let mut candidates = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            let name = entry.file_name();
            let kind = entry.file_type()?;
            let id = name.to_string_lossy();
            if LEFTOVER_PREFIXES.iter().any(|prefix| id.starts_with(prefix)) {
                self.leftovers.push(entry.path());
            } else if !id.starts_with('.') && (kind.is_dir() || kind.is_symlink()) {
                let state_name = OsString::from(format!("{id}.json"));
                let state_file = match &self.state_folder {
                    Some(folder) if state_files.contains(&state_name) => {
                        Some(folder.join(state_name))
                    }
                    _ => None,
                };
                candidates.push(Candidate { name, linked: kind.is_symlink(), state_file });
            }
        }
        candidates.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.leftovers.sort();
        Ok(candidates)
    }

    fn list_state_files(&mut self) -> Result<HashSet<OsString>> {
        let folder = self.root.state_folder()?;
        if self.evidence.observe(&folder).is_err() {
            return Ok(HashSet::new());
        }
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Installation>> {
        let index = self.installations.binary_search_by(|known| known.id.as_str().cmp(id)).ok()?;
        Some(&self.installations[index])
    }

    fn fail(&mut self, error: &Error) {
        let diagnostic = error.diagnostics.first().cloned().unwrap_or_else(|| {
            Diagnostic::new(Code::UnreadableRoot, &self.root.nominal, &error.message)
                .hint("make it a folder that you can read")
        });
        self.errors.push(Diagnostic { scope: Some(self.root.scope), ..diagnostic });
    }
}
