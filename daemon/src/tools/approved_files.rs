//! A hash of each file of each granted version of a package, so that a lapsed grant can be
//! explained. Nothing is decided by these lists, and they are kept apart from `grants.json` because
//! every call reads that.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use autohand_shared::hex;

use super::Grant;
use crate::{
    registry::Installation,
    tree::{Digest, Links, Staging, make_folder, read_text, replace_file},
};

const SIZE_LIMIT: u64 = 64 << 20;
/// How many paths are named for each kind of change.
const NAMES_SHOWN: usize = 20;

/// For each path, its kind and its content's hash.
type Hashes = BTreeMap<String, String>;

pub struct ApprovedFiles {
    folder: PathBuf,
}

impl ApprovedFiles {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join("granted") }
    }

    /// Notes what a package holds, under the digest that has just been granted.
    pub fn record(&self, owner: &Installation, digest: &Digest) -> io::Result<()> {
        let file = self.folder.join(file_name(digest));
        if file.exists() {
            return Ok(());
        }
        make_folder(&self.folder, 0o077)?;
        replace_file(&file, &serde_json::to_vec(&hashes(owner)?)?, 0o600)
    }

    /// Deletes the lists that no grant refers to any more, and any that a kill left unfinished.
    pub fn keep_only(&self, grants: &[Grant]) {
        let needed = Vec::from_iter(grants.iter().map(|grant| file_name(&grant.digest)));
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_list = name.ends_with(".json") || Staging::is_ours(&entry.path());
            if is_list && !needed.contains(&name) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// Says how a package differs from the version that was granted, a line for each kind of change.
    pub fn changes_since(&self, granted: &Digest, owner: &Installation) -> Vec<String> {
        let Some((then, now)) = self.read(granted).zip(hashes(owner).ok()) else {
            return vec!["Which of its files have changed is not known.".to_owned()];
        };
        let changed =
            now.iter().filter(|(path, hash)| then.get(*path).is_some_and(|old| old != *hash));
        let kinds = [
            ("Changed", Vec::from_iter(changed.map(|(path, _)| path.as_str()))),
            ("Added", missing_from(&then, &now)),
            ("Removed", missing_from(&now, &then)),
        ];
        let kinds = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
        kinds.map(|(kind, paths)| format!("{kind} since then: {}", some_of(&paths))).collect()
    }

    fn read(&self, digest: &Digest) -> Option<Hashes> {
        let file = self.folder.join(file_name(digest));
        serde_json::from_str(&read_text(&file, SIZE_LIMIT, Links::Refuse).ok()?).ok()
    }
}

fn file_name(digest: &Digest) -> String {
    format!("{}.json", digest.as_str().replace(':', "-"))
}

fn hashes(owner: &Installation) -> io::Result<Hashes> {
    let listing = owner.list_reachable();
    let mut hashes = Hashes::new();
    for item in &listing.items {
        let hash = format!("{} {}", item.kind.word(), hex(&item.content(&listing.root)?));
        hashes.insert(item.path.to_string_lossy().into_owned(), hash);
    }
    Ok(hashes)
}

/// The paths of `all` that `other` lacks.
fn missing_from<'a>(other: &Hashes, all: &'a Hashes) -> Vec<&'a str> {
    all.keys().filter(|path| !other.contains_key(*path)).map(String::as_str).collect()
}

fn some_of(paths: &[&str]) -> String {
    match paths.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{}, and {} more", shown.join(", "), rest.len()),
        _ => paths.join(", "),
    }
}
