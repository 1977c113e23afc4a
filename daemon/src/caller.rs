//! The world that a request brings with it, and how its workspace is found.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    error::{Error, ErrorCode, Result},
    shell::Folders,
};

/// Who is calling, from where. It has no `Debug`, because the environment holds keys.
#[derive(Clone)]
pub struct Caller {
    pub cwd: PathBuf,
    /// A real path.
    pub workspace: PathBuf,
    pub env: Environment,
    pub umask: u32,
    pub yes: bool,
    pub mode: Option<Mode>,
    pub bare: bool,
    /// The user has turned the sandbox off for this command.
    pub unconfined: bool,
    /// What the client calls itself. It is only for the log, and earns nothing.
    pub client: Option<String>,
}

#[derive(Clone, Default)]
pub struct Environment(pub HashMap<OsString, OsString>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Interactive,
    Restricted,
    Unrestricted,
}

impl Caller {
    pub fn folders(&self) -> Folders {
        Folders { home: self.env.user_home(), current: Some(self.workspace.clone()) }
    }
}

impl Environment {
    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// A variable that gives a time limit in seconds.
    pub fn seconds(&self, name: &str) -> Option<Duration> {
        parse_seconds(self.get(name)?.to_str()?)
    }

    /// The user's own home folder, which is not the Autohand home.
    pub fn user_home(&self) -> Option<PathBuf> {
        let from_account = || Some(directories::BaseDirs::new()?.home_dir().to_owned());
        self.get("HOME").map(PathBuf::from).or_else(from_account)
    }
}

/// Reads a number of seconds, such as `1.5`.
pub fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// The real path of the folder named by `exact`, or else of the workspace that `cwd` lies in.
pub fn find_workspace(cwd: &Path, exact: Option<&Path>, env: &Environment) -> Result<PathBuf> {
    let named = exact.map_or_else(|| cwd.to_owned(), |exact| cwd.join(exact));
    if !named.is_absolute() {
        return Err(Error::new(
            ErrorCode::Usage,
            "the context has no absolute `cwd` or `workspace`",
        ));
    }
    let start =
        std::fs::canonicalize(&named).ok().filter(|path| path.is_dir()).ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("the workspace {} is not a folder", named.display()),
            )
            .hint("name a folder that exists with --path")
        })?;
    if exact.is_some() {
        return Ok(start);
    }
    Ok(climb(&start, env).map(Path::to_owned).unwrap_or(start))
}

fn climb<'a>(start: &'a Path, env: &Environment) -> Option<&'a Path> {
    let git_root = start.ancestors().find(|folder| folder.join(".git").exists())?;
    let found = start
        .ancestors()
        .take_while(|folder| folder.starts_with(git_root))
        .find(|folder| {
            [".autohand/extensions", ".autohand/extensions.lock"]
                .iter()
                .any(|name| folder.join(name).symlink_metadata().is_ok())
        })
        .unwrap_or(git_root);
    let home = env.user_home().and_then(|home| home.canonicalize().ok());
    (!home.is_some_and(|home| home.starts_with(found))).then_some(found)
}
