//! Standing consent, bound to a package's content and to an access, and kept under the home.

use std::{
    collections::BTreeMap,
    fs::TryLockError,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{
    access::Effective,
    caller::Environment,
    error::{Error, ErrorCode, Result},
    names::Scope,
    process::Repository,
    registry::{ActiveTool, Installation},
    tree::{Digest, Links, Staging, make_folder, read_optional_text, replace_file},
};

const FORMAT_VERSION: u32 = 2;
const SIZE_LIMIT: u64 = 16 << 20;
/// An edit takes a moment, so whoever holds the lock for longer is stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub tool: String,
    pub extension_id: String,
    /// For a project package, the workspace where it was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
    /// That workspace's [`place_in_repository`], which outlives a worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<PathBuf>,
    pub digest: Digest,
    pub access: Granted,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Granted {
    /// The user has taken the tool out of the sandbox. Every grant of version 1 is such.
    Unconfined,
    /// The tool runs with what it declares, as long as that comes to no more than this.
    UpTo(Effective),
}

pub enum GrantState {
    Absent,
    /// There is one for the package's present content.
    Current(Grant),
    /// There is one for other content.
    Lapsed(Grant),
}

/// What `grants.json` holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Stored {
    pub grants: Vec<Grant>,
    /// How often each tool or package has been revoked. An approval for a session lives in one
    /// daemon's memory, and this is how it learns of a revocation that another served.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    revocations: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u32,
    #[serde(flatten)]
    stored: &'a Stored,
}

pub struct Grants {
    home: PathBuf,
    path: PathBuf,
}

impl Grant {
    /// A grant for the tool's package as it is on disk now.
    pub fn new(tool: &ActiveTool, workspace: &Path, access: Granted) -> Result<Self> {
        let workspace = (tool.owner.scope == Scope::Project).then_some(workspace);
        Ok(Self {
            tool: tool.name.to_string(),
            extension_id: tool.owner.id.clone(),
            workspace: workspace.map(Path::to_owned),
            repository: workspace.and_then(place_in_repository),
            digest: content_of(&tool.owner)?,
            access,
        })
    }

    /// Whether it is for this tool here, whatever the package's content.
    pub fn is_for(&self, tool: &str, owner: &Installation, workspace: &Path) -> bool {
        let holds_here = || match (&self.workspace, owner.scope) {
            (None, Scope::User) => true,
            (Some(granted), Scope::Project) => {
                granted == workspace
                    || (self.repository.is_some()
                        && self.repository == place_in_repository(workspace))
            }
            _ => false,
        };
        self.tool == tool && self.extension_id == owner.id && holds_here()
    }

    pub fn has_content_of(&self, owner: &Installation) -> bool {
        content_of(owner).is_ok_and(|digest| digest == self.digest)
    }

    pub fn covers(&self, access: &Effective, env: &Environment) -> bool {
        self.most().covers(access, env)
    }

    /// The widest access that it lets its tool have.
    pub fn most(&self) -> &Effective {
        match &self.access {
            Granted::Unconfined => &Effective::Unconfined,
            Granted::UpTo(access) => access,
        }
    }

    /// Whether a tool's name or a package's id names it.
    pub fn is_named(&self, name: &str) -> bool {
        self.tool == name || self.extension_id == name
    }

    /// Each worktree keeps its own, because their branches may have different versions.
    fn replaces(&self, old: &Self) -> bool {
        self.tool == old.tool
            && self.extension_id == old.extension_id
            && self.workspace == old.workspace
    }
}

/// A name for a workspace that is the same in each worktree that its repository lists: git's shared
/// folder, then the path from the top of the worktree.
fn place_in_repository(workspace: &Path) -> Option<PathBuf> {
    let repository = Repository::around(workspace, None)?;
    let inside = workspace.strip_prefix(&repository.work_tree).ok()?;
    Some(repository.common_folder.components().chain(inside.components()).collect())
}

/// The digest that consent for a package's tools is bound to.
pub fn content_of(owner: &Installation) -> Result<Digest> {
    owner.reachable_digest().map_err(|error| {
        let message =
            format!("cannot approve a tool of {}, which cannot be read whole: {error}", owner.id);
        Error::new(ErrorCode::InvalidPackage, message)
            .hint("`autohand extensions validate` on its folder says more")
    })
}

impl Stored {
    /// The package is hashed only if there is a grant to compare it with.
    pub fn state_of(&self, tool: &ActiveTool, workspace: &Path) -> Result<GrantState> {
        let is_for_tool = |grant: &&Grant| grant.is_for(&tool.name, &tool.owner, workspace);
        let mut grants = Vec::from_iter(self.grants.iter().filter(is_for_tool));
        // One that was given in this very workspace comes before another worktree's.
        grants.sort_by_key(|grant| grant.workspace.as_deref() != Some(workspace));
        let Some(&nearest) = grants.first() else { return Ok(GrantState::Absent) };
        let content = content_of(&tool.owner)?;
        Ok(match grants.into_iter().find(|grant| grant.digest == content) {
            Some(grant) => GrantState::Current(grant.clone()),
            None => GrantState::Lapsed(nearest.clone()),
        })
    }

    /// By a tool's name, or a package's id.
    pub fn revocations_of(&self, tool: &str) -> u64 {
        self.revocations.get(tool).copied().unwrap_or_default()
    }

    fn parse(text: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let mut file: serde_json::Value = serde_json::from_str(text)?;
        match file["version"].as_u64() {
            Some(1) => {
                let grants = file["grants"].as_array_mut().into_iter().flatten();
                for grant in grants.filter_map(serde_json::Value::as_object_mut) {
                    grant.insert("access".to_owned(), serde_json::to_value(Granted::Unconfined)?);
                }
            }
            Some(2) => {}
            _ => {
                let version = &file["version"];
                let known = format!("this autohand reads up to {FORMAT_VERSION}");
                return Err(format!("its version is {version}, and {known}").into());
            }
        }
        Ok(serde_json::from_value(file)?)
    }
}

impl Grants {
    pub fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), path: home.join("grants.json") }
    }

    pub fn read(&self) -> Result<Stored> {
        let text = read_optional_text(&self.path, SIZE_LIMIT, Links::Follow)
            .map_err(|error| self.unusable(error))?;
        let Some(text) = text else { return Ok(Stored::default()) };
        Stored::parse(&text).map_err(|error| self.unusable(error))
    }

    /// Stores all of them, or none.
    pub fn add(&self, new: &[Grant]) -> Result<()> {
        let _lock = self.lock()?;
        let mut stored = self.read()?;
        stored.grants.retain(|old| !new.iter().any(|grant| grant.replaces(old)));
        stored.grants.extend_from_slice(new);
        stored.grants.sort_by(|a, b| a.tool.cmp(&b.tool));
        self.replace(&stored).map_err(|error| Error {
            message: format!("cannot store the grant: {error}"),
            ..error.into()
        })
    }

    /// Removes every grant of these tools or packages, and returns those. It needs no free space.
    pub fn revoke(&self, names: &[String]) -> Result<Vec<Grant>> {
        let _lock = self.lock()?;
        let mut stored = self.read()?;
        let is_named = |grant: &mut Grant| names.iter().any(|name| grant.is_named(name));
        let revoked = stored.grants.extract_if(.., is_named).collect();
        for name in names {
            *stored.revocations.entry(name.clone()).or_default() += 1;
        }
        match self.replace(&stored) {
            Err(error) if is_out_of_space(&error) => self.overwrite(&stored)?,
            replaced => replaced?,
        }
        Ok(revoked)
    }

    /// The caller holds the lock, so any unfinished copy is that of a writer that was killed.
    fn replace(&self, stored: &Stored) -> io::Result<()> {
        for entry in std::fs::read_dir(&self.home).into_iter().flatten().flatten() {
            if Staging::is_ours(&entry.path()) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let text = crate::to_json_file(&Versioned { version: FORMAT_VERSION, stored })?;
        replace_file(&self.path, text.as_bytes(), 0o600)
    }

    /// Writes over the blocks that the file already has. Spaces take the place of what is gone, so
    /// that one write leaves valid JSON.
    fn overwrite(&self, stored: &Stored) -> io::Result<()> {
        let file = fs_err::OpenOptions::new().write(true).open(&self.path)?;
        let mut bytes = serde_json::to_vec(&Versioned { version: FORMAT_VERSION, stored })?;
        bytes.resize(bytes.len().max(file.metadata()?.len() as usize), b' ');
        file.file().write_all_at(&bytes, 0)?;
        file.sync_all()
    }

    /// Keeps out the other daemons of this home. The lock is on the folder, because the file is
    /// replaced and a full disk has no room for a lock file.
    fn lock(&self) -> Result<fs_err::File> {
        make_folder(&self.home, 0o077)?;
        let folder = fs_err::File::open(&self.home)?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match folder.file().try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(2));
                }
                Err(TryLockError::WouldBlock) => {
                    let message =
                        format!("another process holds a lock on {}", self.home.display());
                    return Err(Error::new(ErrorCode::Io, message).hint("end it, then try again"));
                }
            }
        }
    }

    fn unusable(&self, reason: impl std::fmt::Display) -> Error {
        let message = format!("cannot use {}: {reason}", self.path.display());
        Error::new(ErrorCode::InvalidConfig, message)
            .hint("fix it, or delete it to start with no grants")
    }
}

fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
