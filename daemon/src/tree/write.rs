//! Makes files and folders with a given mode, and replaces files so that a crash tears none.

use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use fs_err::{self as fs, File, os::unix::fs::OpenOptionsExt};

/// Makes a folder and any missing parents, with the caller's umask in place of the daemon's.
pub fn make_folder(path: &Path, umask: u32) -> io::Result<()> {
    if let Some(parent) = path.parent().filter(|parent| !parent.is_dir()) {
        make_folder(parent, umask)?;
    }
    match fs::create_dir(path) {
        Err(_) if path.is_dir() => Ok(()),
        made => {
            made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o777 & !umask)))
        }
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
    file.write_all(bytes)
        .and_then(|()| file.sync_all())
        .inspect_err(|_| drop(fs::remove_file(path)))
}

/// Renames a synced file into place, durably.
pub fn commit_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    File::open(to.parent().unwrap_or(to))?.sync_all()
}

/// Replaces a file whole. The caller keeps other writers of the same file out.
pub fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let pending = path.with_added_extension("autohand-new");
    write_synced(&pending, bytes, mode)?;
    commit_file(&pending, path)
}

/// Removes a file, symlink or folder, and says whether there was one.
pub fn remove_any(path: &Path) -> io::Result<bool> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).map(|()| true),
        Ok(_) => fs::remove_file(path).map(|()| true),
        Err(_) => Ok(false),
    }
}

/// The way from a folder to a path, both real. It starts with `.` or `..`.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let here = to.starts_with(from).then_some(Component::CurDir);
    here.into_iter().chain(up).chain(to.components().skip(shared)).collect()
}
