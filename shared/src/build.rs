//! Tells one build of the executable from another.

use std::{
    env, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The path that this process was started from.
#[derive(Clone, Debug)]
pub struct Executable(PathBuf);

impl Executable {
    /// Call this early: once the file is replaced, the system no longer reports its path.
    pub fn current() -> io::Result<Self> {
        env::current_exe().map(Self)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Identifies the file that is at the path now. A client that outlives an upgrade thereby
    /// speaks for the daemon that it would start, and does not restart it for ever.
    pub fn build(&self) -> io::Result<String> {
        let file = fs::metadata(&self.0)?;
        Ok(format!("{:x}-{:x}-{:x}", file.size(), file.mtime(), file.mtime_nsec()))
    }
}
