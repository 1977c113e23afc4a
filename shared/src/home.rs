//! The Autohand home, and the folder that holds the daemon's socket, locks and log.

use std::{
    env,
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::{self, Path, PathBuf},
};

use rustix::{fs::Access, io::Errno, process::geteuid};
use sha2::{Digest, Sha256};

/// The longest socket path that both Linux and macOS accept.
const SOCKET_PATH_LIMIT: usize = 103;
const SOCKET: &str = "daemon.sock";

/// The real, absolute path of `$AUTOHAND_HOME`, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

/// A folder that only this user can enter.
#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

impl Home {
    pub const VARIABLE: &str = "AUTOHAND_HOME";

    pub fn from_env() -> io::Result<Self> {
        let path = match env::var_os(Self::VARIABLE).filter(|value| !value.is_empty()) {
            Some(path) => path::absolute(path)?,
            None => directories::BaseDirs::new()
                .ok_or_else(|| io::Error::other("there is no home folder; set AUTOHAND_HOME"))?
                .home_dir()
                .join(".autohand"),
        };
        Ok(Self(resolve_existing_part(&path)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `run/` in the home, or a folder in `/tmp` if a socket cannot live there. `TMPDIR` and
    /// `XDG_RUNTIME_DIR` are not used, because terminals and editors disagree on them.
    pub fn run_folder(&self) -> RunFolder {
        let preferred = self.0.join("run");
        if preferred.join(SOCKET).as_os_str().len() <= SOCKET_PATH_LIMIT && can_write(&preferred) {
            return RunFolder(preferred);
        }
        let hash = Sha256::digest(self.0.as_os_str().as_bytes());
        let name = format!("autohand-{}-{}", geteuid().as_raw(), crate::hex(&hash[..8]));
        RunFolder(Path::new("/tmp").join(name))
    }
}

impl RunFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join(SOCKET)
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    /// Held by the daemon for as long as it runs.
    pub fn lifetime_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// Held by the one client that is starting a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("start.lock")
    }

    /// Makes the folder if need be, and opens one of its lock files, unlocked.
    pub fn open_lock(&self, path: &Path) -> io::Result<File> {
        self.create()
            .and_then(|()| OpenOptions::new().append(true).create(true).mode(0o600).open(path))
            .map_err(|error| {
                io::Error::new(error.kind(), format!("cannot use {}: {error}", self.0.display()))
            })
    }

    fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = fs::symlink_metadata(&self.0)?;
        if !folder.is_dir() || folder.uid() != geteuid().as_raw() {
            return Err(io::Error::other("it is not a folder of this user's"));
        }
        if folder.mode() & 0o777 != 0o700 {
            fs::set_permissions(&self.0, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }
}

/// Resolves symlinks as far as the path exists, so that two spellings of it compare equal.
pub fn resolve_existing_part(path: &Path) -> PathBuf {
    match (fs::canonicalize(path), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(parent), Some(name)) => resolve_existing_part(parent).join(name),
        _ => path.to_owned(),
    }
}

/// Whether the folder is writable, or could be made.
fn can_write(folder: &Path) -> bool {
    let mut verdicts = folder.ancestors().map(|path| rustix::fs::access(path, Access::WRITE_OK));
    verdicts.find(|verdict| *verdict != Err(Errno::NOENT)).is_some_and(|verdict| verdict.is_ok())
}
