//! Turns a name such as `.claude/skills` into a real path that is safe to write.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use autohand_shared::{Home, resolve_existing_part};
use serde::{Deserialize, Serialize};

use crate::{
    caller::Caller,
    error::{Error, ErrorCode, Result},
    names::Scope,
    tree::{confine, relative_path},
};

/// A variable that moves part of the home folder: the part's name, and what it is called there.
const MOVED_BY: [(&str, &str, &str); 5] = [
    ("CLAUDE_CONFIG_DIR", ".claude", ""),
    ("CLAUDE_CONFIG_DIR", ".claude.json", ".claude.json"),
    ("CODEX_HOME", ".codex", ""),
    ("COPILOT_HOME", ".copilot", ""),
    ("XDG_CONFIG_HOME", ".config", ""),
];

/// Where things are on this machine, for user scope. It is noted when a host is added, because a
/// later request may come from an editor or a save, with no environment of the user's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub home: PathBuf,
    /// How to start us. A host that is opened from a desktop may have another `PATH`.
    pub program: PathBuf,
    pub variables: BTreeMap<String, PathBuf>,
}

impl Machine {
    pub fn of(caller: &Caller) -> Result<Self> {
        let Some(home) = caller.env.get("HOME") else {
            return Err(Error::new(ErrorCode::Usage, "user scope needs HOME in the environment"));
        };
        // The name on PATH outlasts an upgrade, where the file behind it may not.
        let folders = env::split_paths(caller.env.get("PATH").unwrap_or_default());
        let mut programs = folders.map(|folder| folder.join("autohand"));
        let program = match programs.find(|path| path.is_absolute() && path.is_file()) {
            Some(program) => program,
            None => env::current_exe()?,
        };
        let mut variables = BTreeMap::new();
        for name in MOVED_BY.map(|(name, ..)| name).into_iter().chain(OWN_VARIABLES) {
            if let Some(value) = caller.env.get(name) {
                variables.insert(name.to_owned(), caller.cwd.join(value));
            }
        }
        Ok(Self { home: caller.cwd.join(home), program, variables })
    }

    fn locate(&self, name: &Path) -> PathBuf {
        for (variable, part, moved) in MOVED_BY {
            if let Some(folder) = self.variables.get(variable)
                && let Ok(rest) = name.strip_prefix(part)
            {
                return folder.join(moved).join(rest).components().collect();
            }
        }
        self.home.join(name)
    }
}

/// The variables that tell `mcp serve` where its own files are.
pub const OWN_VARIABLES: [&str; 2] = [Home::VARIABLE, "AUTOHAND_CONFIG"];

pub struct Places<'a> {
    /// The real path of the extension root.
    pub root: &'a Path,
    pub base: Base<'a>,
}

#[derive(Clone, Copy)]
pub enum Base<'a> {
    Workspace(&'a Path),
    Home(&'a Machine),
}

impl Places<'_> {
    pub fn scope(&self) -> Scope {
        match self.base {
            Base::Workspace(_) => Scope::Project,
            Base::Home(_) => Scope::User,
        }
    }

    /// Follows symlinks. The user's own may lead anywhere, as to a folder of dotfiles. A
    /// workspace's are a stranger's, and must lead neither out of it nor into git's or our files.
    pub fn resolve(&self, name: &str) -> Result<PathBuf, String> {
        let name = Path::new(name);
        let workspace = match (self.base, name.strip_prefix(".autohand")) {
            (Base::Workspace(workspace), _) => workspace,
            (Base::Home(_), Ok(ours)) => return Ok(self.root.with_file_name(ours)),
            (Base::Home(machine), Err(_)) => {
                return Ok(resolve_existing_part(&machine.locate(name)));
            }
        };
        let Some(real) = confine(&workspace.join(name), workspace) else {
            return Err(format!("a symlink leads {} out of the workspace", name.display()));
        };
        let inside = real.strip_prefix(workspace).unwrap_or(&real);
        if real.starts_with(self.root) || inside.iter().any(|part| part == ".git") {
            return Err(format!("a symlink leads {} to {}", name.display(), inside.display()));
        }
        Ok(real)
    }

    /// Whether there is such a file. Most names have none, and are not worth resolving.
    pub fn has(&self, name: &str) -> bool {
        let unresolved = match self.base {
            Base::Workspace(workspace) => workspace.join(name),
            Base::Home(machine) => machine.locate(name.as_ref()),
        };
        unresolved.exists() && self.resolve(name).is_ok()
    }

    /// What a symlink in `folder` holds. In a project it must also work in a clone.
    pub fn link_text(&self, folder: &Path, target: &Path) -> PathBuf {
        match self.base {
            Base::Workspace(_) => relative_path(folder, target),
            Base::Home(_) => target.to_owned(),
        }
    }

    /// A path as a host's model should read it.
    pub fn for_model(&self, path: &Path) -> String {
        let shown = match self.base {
            Base::Workspace(workspace) => path.strip_prefix(workspace).unwrap_or(path),
            Base::Home(_) => path,
        };
        shown.to_string_lossy().trim_end_matches('/').to_owned()
    }

    /// A name as a person should read it.
    pub fn show(&self, name: &str) -> String {
        match self.base {
            Base::Workspace(_) => name.to_owned(),
            Base::Home(machine) => machine.locate(name.as_ref()).display().to_string(),
        }
    }
}
