//! The two extension roots: where they are, and what each holds.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use autohand_shared::resolve_existing_part;

use super::{Installation, STATE_FOLDER};
use crate::{
    diagnostic::{Code, Diagnostic},
    error::{Error, ErrorCode, Result},
    names::Scope,
    tree::{Base, Evidence, confine, map_parallel},
};

/// What Autohand Code calls the folders that it leaves behind when it is interrupted.
const LEFTOVER_PREFIXES: [&str; 3] = [".tmp-", ".backup-", ".removed-"];

pub struct Roots {
    pub user: Root,
    /// Absent when it is the same folder as the user's.
    pub project: Option<Root>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    pub scope: Scope,
    /// Where users look for it.
    pub nominal: PathBuf,
    /// The real path, unless that is outside the boundary. It need not exist.
    real: Option<PathBuf>,
    /// For a project root, the workspace that it must not leave.
    boundary: Option<PathBuf>,
}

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
}

impl Roots {
    pub(super) fn locate(home: &Path, workspace: Option<&Path>) -> Self {
        let nominal = home.join("extensions");
        let user = Root {
            scope: Scope::User,
            real: Some(resolve_existing_part(&nominal)),
            nominal,
            boundary: None,
        };
        let project = workspace.and_then(|workspace| {
            let folder = workspace.join(".autohand");
            let nominal = folder.join("extensions");
            let real = confine(&folder, workspace)
                .and_then(|folder| confine(&folder.join("extensions"), workspace));
            let resolved = real.clone().unwrap_or_else(|| resolve_existing_part(&nominal));
            let root =
                Root { scope: Scope::Project, nominal, real, boundary: Some(workspace.to_owned()) };
            (Some(resolved) != user.real).then_some(root)
        });
        Self { user, project }
    }

    pub fn of(self, scope: Scope) -> Root {
        self.project.filter(|_| scope == Scope::Project).unwrap_or(self.user)
    }
}

impl Root {
    pub fn path(&self) -> Result<&Path> {
        self.real.as_deref().ok_or_else(|| refusal(&self.nominal))
    }

    pub fn state_folder(&self) -> Result<PathBuf> {
        self.contain(&self.path()?.join(STATE_FOLDER))
    }

    /// The real path of one of the root's own files, if a hostile clone has not led it elsewhere.
    pub fn contain(&self, path: &Path) -> Result<PathBuf> {
        match &self.boundary {
            Some(boundary) => confine(path, boundary).ok_or_else(|| refusal(path)),
            None => Ok(resolve_existing_part(path)),
        }
    }
}

fn refusal(path: &Path) -> Error {
    let message =
        format!("{} does not resolve inside the workspace, so it is not used", path.display());
    let hint = "put a real folder or file in place of the symlink";
    let diagnostic = Diagnostic::new(Code::UnreadableRoot, path, &message).hint(hint);
    Error::new(ErrorCode::Refused, message).because(vec![diagnostic])
}

impl Scan {
    /// Lists the root again, and returns `previous` itself if nothing differs.
    pub(super) fn refresh(root: &Root, previous: Option<&Arc<Self>>) -> Arc<Self> {
        let previous = previous.filter(|previous| previous.root == *root);
        let mut scan = Self {
            root: root.clone(),
            installations: Vec::new(),
            errors: Vec::new(),
            leftovers: Vec::new(),
            evidence: Evidence::default(),
        };
        if let Err(error) = scan.list(previous.map(Arc::as_ref)) {
            scan.fail(&error);
        }
        let is_same = |previous: &&Arc<Self>| {
            previous
                .installations
                .iter()
                .map(Arc::as_ptr)
                .eq(scan.installations.iter().map(Arc::as_ptr))
                && (&previous.errors, &previous.leftovers) == (&scan.errors, &scan.leftovers)
                && previous.evidence.still_holds()
        };
        previous.filter(is_same).cloned().unwrap_or_else(|| Arc::new(scan))
    }

    /// Whether no package or state file has come, gone or been swapped.
    pub(super) fn has_same_entries(&self, root: &Root) -> bool {
        self.root == *root && self.evidence.still_holds()
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Installation>> {
        let index =
            self.installations.binary_search_by(|installation| installation.id.as_str().cmp(id));
        index.ok().map(|index| &self.installations[index])
    }

    fn list(&mut self, previous: Option<&Self>) -> Result<()> {
        let path = self.root.path()?.to_owned();
        if self.evidence.observe(&path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        {
            return Ok(());
        }
        let (state_folder, state_files) = self.list_state().map_or_else(
            |error| {
                self.fail(&error);
                (None, HashSet::new())
            },
            |(folder, files)| (Some(folder), files),
        );
        let mut names = Vec::new();
        for entry in fs_err::read_dir(&path)? {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            let id = name.to_string_lossy();
            if LEFTOVER_PREFIXES.iter().any(|prefix| id.starts_with(prefix)) {
                self.leftovers.push(entry.path());
            } else if !id.starts_with('.') && (kind.is_dir() || kind.is_symlink()) {
                names.push((name, kind.is_symlink()));
            }
        }
        names.sort_unstable();
        self.leftovers.sort();

        let base = Base::open(&path);
        let refresh = |(name, linked): &(OsString, bool)| {
            let id = name.to_string_lossy();
            let state_file =
                (!state_files.is_empty()).then(|| OsString::from(format!("{id}.json")));
            let state_file =
                state_file.filter(|file| state_files.contains(file)).zip(state_folder.as_ref());
            let state_file = state_file.map(|(file, folder)| folder.join(file));
            let known = previous.and_then(|previous| previous.get(&id));
            match known.filter(|known| {
                known.linked == *linked
                    && known.state_file == state_file
                    && known.is_current(base.as_ref())
            }) {
                Some(known) => Some(known.clone()),
                None => {
                    Installation::read(self.root.scope, &path.join(name), state_file).map(Arc::new)
                }
            }
        };
        // Parsing pays for a thread much sooner than checking does.
        let worthwhile = if previous.is_some() { 40 } else { 8 };
        self.installations =
            map_parallel(&names, worthwhile, refresh).into_iter().flatten().collect();
        Ok(())
    }

    fn list_state(&mut self) -> Result<(PathBuf, HashSet<OsString>)> {
        let folder = self.root.state_folder()?;
        if self.evidence.observe(&folder).is_err() {
            return Ok((folder, HashSet::new()));
        }
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot read {}: {error}", folder.display()))
        };
        let files = fs::read_dir(&folder).map_err(named)?.map(|entry| Ok(entry?.file_name()));
        Ok((folder, files.collect::<io::Result<_>>()?))
    }

    fn fail(&mut self, error: &Error) {
        let general = || {
            Diagnostic::new(Code::UnreadableRoot, &self.root.nominal, &error.message)
                .hint("make it a folder that you can read")
        };
        let diagnostic = error.diagnostics.first().cloned().unwrap_or_else(general);
        self.errors.push(Diagnostic { scope: Some(self.root.scope), ..diagnostic });
    }
}
