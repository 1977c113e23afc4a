//! Files as such: reading and writing them safely, walking a package, hashing it, and noticing changes.

mod digest;
mod evidence;
mod parallel;
mod read;
mod walk;
mod write;

use std::path::{Path, PathBuf};

pub use digest::Digest;
pub use evidence::{Base, Evidence, Stamp};
pub use parallel::map_parallel;
pub use read::{Links, normalize_line_ends, open_regular, read_optional_text, read_text};
pub use walk::{BYTE_LIMIT, FILE_LIMIT, Item, Kind, Listing, Selection, is_env_file};
pub use write::{
    commit_file, make_file, make_folder, relative_path, remove_any, replace_file, write_synced,
};

/// The real path of `path`, which need not exist, unless it leads out of `boundary`. A dangling
/// symlink counts as leading out, because writing through it could.
pub fn confine(path: &Path, boundary: &Path) -> Option<PathBuf> {
    match path.canonicalize() {
        Ok(real) => real.starts_with(boundary).then_some(real),
        Err(_) if path.is_symlink() => None,
        Err(_) => Some(confine(path.parent()?, boundary)?.join(path.file_name()?)),
    }
}
