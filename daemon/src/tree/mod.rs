//! Files as such: reading and writing them safely, walking a package, hashing it, and noticing changes.

mod digest;
mod evidence;
mod read;
mod walk;
mod write;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    thread,
};

pub use digest::Digest;
pub use evidence::{Base, Evidence, Stamp};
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

/// Maps in order, on several threads if each would get at least `worthwhile` items.
pub fn map_parallel<T: Sync, U: Send>(
    items: &[T],
    worthwhile: usize,
    map: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(8)));
    if items.len() < 2 * worthwhile {
        return items.iter().map(map).collect();
    }
    let run = |chunk: &[T]| chunk.iter().map(&map).collect::<Vec<_>>();
    let mut chunks = items.chunks(items.len().div_ceil(*CORES).max(worthwhile));
    let own = chunks.next().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> = chunks.map(|chunk| scope.spawn(move || run(chunk))).collect();
        let mut mapped = run(own);
        for other in others {
            mapped.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        mapped
    })
}
