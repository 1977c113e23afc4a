//! Makes files and folders with a given mode, and replaces files so that a crash tears none.

use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use fs_err::{self as fs, File, os::unix::fs::OpenOptionsExt};

use super::{staging::PREFIX, sync_paths};

/// Makes a folder and any missing parents, with the caller's umask in place of the daemon's.
pub fn make_folder(path: &Path, umask: u32) -> io::Result<()> {
    if let Some(parent) = path.parent()
        && !parent.is_dir()
    {
        make_folder(parent, umask)?;
    }
    match fs::create_dir(path) {
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(0o777 & !umask)),
        Err(_) if path.is_dir() => Ok(()),
        Err(error) => Err(error),
    }
}

/// Makes a file that did not exist, with exactly this mode.
pub fn make_file(path: &Path, mode: u32) -> io::Result<File> {
    let file = fs::OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    Ok(file)
}

/// Writes and syncs a file in place of whatever is there, never through a symlink.
pub fn write_synced(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    remove_any(path)?;
    let mut file = make_file(path, mode)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    if written.is_err() {
        let _ = fs::remove_file(path);
    }
    written
}

/// Replaces a file whole, and durably.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut names = tempfile::Builder::new();
    let mut new = names.prefix(PREFIX).make_in(folder, |name| make_file(name, mode))?;
    new.as_file_mut().write_all(bytes)?;
    new.as_file().sync_all()?;
    crash_point();
    fs::rename(new.path(), path)?;
    crash_point();
    new.disable_cleanup(true);
    sync_paths(&[folder])
}

/// Removes a file, symlink or folder, if there is one.
pub(super) fn remove_any(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Marks a point between two writes. In a debug build, `AUTOHAND_KILL_AT_STEP=N` makes the daemon
/// die at the Nth, so that tests can crash it at every one.
pub fn crash_point() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicU32, Ordering};

        use rustix::process::{Signal, getpid, kill_process};

        static PASSED: AtomicU32 = AtomicU32::new(0);
        let step = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("AUTOHAND_KILL_AT_STEP").is_ok_and(|fatal| fatal.parse() == Ok(step)) {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }
}

/// The way from a folder to a path, both real. It starts with `.` or `..`.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let here = to.starts_with(from).then_some(Component::CurDir);
    here.into_iter().chain(up).chain(to.components().skip(shared)).collect()
}
