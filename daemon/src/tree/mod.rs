//! Files as such: reading and writing them safely, walking a package, hashing it, and noticing
//! changes.

mod batch;
mod caches;
mod copy;
mod digest;
mod durable;
mod evidence;
mod folder_lock;
mod ignore_rules;
pub mod journal;
mod parallel;
mod read;
mod staging;
mod walk;
mod write;

use std::path::{Component, Path, PathBuf};

pub use batch::{Batch, Content};
pub use caches::is_cache_name;
pub use digest::Digest;
pub use durable::sync_paths;
pub use evidence::{Base, Evidence, Stamp};
pub use folder_lock::FolderLock;
pub use ignore_rules::{IgnoreRules, first_ignored};
pub use parallel::map_parallel;
pub use read::{Links, normalize_line_ends, open_regular, read_optional_text, read_text};
pub use staging::Staging;
pub use walk::{BYTE_LIMIT, FILE_LIMIT, Item, Kind, Listing, Selection};
pub use write::{crash_point, make_file, make_folder, relative_path, replace_file, write_synced};

/// The real path of `path`, which need not exist, unless it leads out of `boundary`. A dangling
/// symlink counts as leading out, because writing through it could.
pub fn confine(path: &Path, boundary: &Path) -> Option<PathBuf> {
    // The boundary is real, so with no symlink below it there is nothing to resolve.
    if let Ok(inside) = path.strip_prefix(boundary)
        && inside.components().all(|part| matches!(part, Component::Normal(_)))
        && !path.ancestors().take_while(|above| *above != boundary).any(Path::is_symlink)
    {
        return Some(path.components().collect());
    }
    match path.canonicalize() {
        Ok(real) => real.starts_with(boundary).then_some(real),
        Err(_) if path.is_symlink() => None,
        Err(_) => Some(confine(path.parent()?, boundary)?.join(path.file_name()?)),
    }
}
