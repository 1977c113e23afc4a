//! A plugin's files, with each symlink replaced by what it leads to.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use super::{Note, NoteKind};
use crate::{
    error::{Error, ErrorCode, Result},
    package::FILE_SIZE_LIMIT,
    tree::{BYTE_LIMIT, Digest, FILE_LIMIT, Item, Kind, Links, Listing, Selection, read_text},
};

const LINK_DEPTH_LIMIT: usize = 8;

/// Where a plugin's files are. Both paths are real.
#[derive(Clone)]
pub struct Upstream {
    pub folder: PathBuf,
    /// Its repository or marketplace, inside which its symlinks are followed.
    pub boundary: PathBuf,
    /// Whether it is our own checkout, in which every file was meant to be published.
    pub is_checkout: bool,
}

pub struct Tree {
    /// By path from the plugin's folder.
    pub files: BTreeMap<PathBuf, File>,
    /// Symlinks that lead to nothing that may be copied.
    pub broken_links: Vec<PathBuf>,
    pub is_checkout: bool,
}

#[derive(Clone)]
pub struct File {
    pub real: PathBuf,
    pub executable: bool,
}

struct Reader<'a> {
    upstream: &'a Upstream,
    own: &'a Listing,
    /// Listed only if a symlink leads there.
    boundary: &'a OnceCell<Listing>,
    tree: Tree,
    borrowed_bytes: u64,
}

impl Upstream {
    fn list(&self, folder: &Path) -> Listing {
        let selection =
            if self.is_checkout { Selection::Published } else { Selection::Copy { declared: &[] } };
        let mut listing = Listing::of(folder, selection);
        // A listing refuses a symlink that leaves it, but the boundary may still hold its target.
        for error in listing.errors.extract_if(.., |error| is_stray_link(&error.file)) {
            if let Ok(path) = error.file.strip_prefix(folder) {
                let kind = Kind::Symlink { target: PathBuf::new() };
                listing.items.push(Item { path: path.to_owned(), kind });
            }
        }
        listing.items.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        listing
    }
}

/// The items of a sorted listing whose path starts with the same bytes as `path`.
fn starting_like<'a>(listing: &'a Listing, path: &'a Path) -> impl Iterator<Item = &'a Item> {
    let first = listing.items.partition_point(|item| item.path.as_os_str() < path.as_os_str());
    let start = path.as_os_str().as_encoded_bytes();
    let from_there = listing.items[first..].iter();
    from_there.take_while(move |item| item.path.as_os_str().as_encoded_bytes().starts_with(start))
}

fn is_stray_link(path: &Path) -> bool {
    let is_ignore_file = path.to_string_lossy().ends_with("ignore");
    path.is_symlink() && !is_ignore_file
}

impl Tree {
    pub fn read(upstream: &Upstream, notes: &mut Vec<Note>) -> Result<Self> {
        let own = upstream.list(&upstream.folder);
        if !own.errors.is_empty() {
            let message = format!("{} cannot be copied", upstream.folder.display());
            return Err(Error::new(ErrorCode::InvalidPackage, message).because(own.errors));
        }
        let tree = Self {
            files: BTreeMap::new(),
            broken_links: Vec::new(),
            is_checkout: upstream.is_checkout,
        };
        let boundary = OnceCell::new();
        let mut reader =
            Reader { upstream, own: &own, boundary: &boundary, tree, borrowed_bytes: 0 };
        for item in &own.items {
            reader.add(item.path.clone(), own.root.join(&item.path), &item.kind, 0)?;
        }

        let is_gits = |path: &&PathBuf| {
            [".git", ".gitignore", ".gitattributes"].iter().any(|name| path.ends_with(name))
        };
        for path in own.left_out.iter().filter(|path| !is_gits(path)) {
            notes.push(NoteKind::LeftOut.note(path.display().to_string()));
        }
        for path in &reader.tree.broken_links {
            let text = format!("{} (a symlink to nothing in the source)", path.display());
            notes.push(NoteKind::LeftOut.note(text));
        }
        Ok(reader.tree)
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.files.contains_key(path.as_ref())
    }

    /// The files at or below a path, in order.
    pub fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let from = self.files.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        from.map(|(path, _)| path.as_path()).take_while(move |path| path.starts_with(folder))
    }

    pub fn text(&self, path: &Path) -> Result<String, String> {
        let file = self.files.get(path).ok_or("it is not in the source")?;
        read_text(&file.real, FILE_SIZE_LIMIT, Links::Refuse).map_err(|error| error.to_string())
    }

    /// Made like a package's, from upstream's files as they are.
    pub fn digest(&self) -> Result<Digest> {
        let mut fields = Vec::new();
        for (path, file) in &self.files {
            let item =
                Item { path: file.real.clone(), kind: Kind::File { executable: file.executable } };
            fields.push(path.as_os_str().as_encoded_bytes().to_vec());
            fields.push(item.kind.word().into());
            fields.push(item.content("/".as_ref())?);
        }
        Ok(Digest::of_fields(fields.iter().map(Vec::as_slice)))
    }
}

impl Reader<'_> {
    fn add(&mut self, path: PathBuf, real: PathBuf, kind: &Kind, depth: usize) -> Result<()> {
        let Kind::File { executable } = *kind else { return self.follow(path, &real, depth) };
        if depth > 0 {
            self.borrowed_bytes += fs_err::metadata(&real)?.len();
        }
        self.tree.files.insert(path, File { real, executable });
        self.check_limits()
    }

    /// Only what a listing holds is taken, so a symlink cannot fetch an ignored or secret file.
    fn follow(&mut self, path: PathBuf, link: &Path, depth: usize) -> Result<()> {
        let Upstream { folder, boundary, .. } = self.upstream;
        let mut found = false;
        if let Ok(target) = link.canonicalize()
            && target.starts_with(boundary)
            && !link.starts_with(&target)
            && depth < LINK_DEPTH_LIMIT
        {
            let listing = if target.starts_with(folder) {
                self.own
            } else {
                self.boundary.get_or_init(|| self.upstream.list(boundary))
            };
            let inside = target.strip_prefix(&listing.root).unwrap_or(&target);
            for item in starting_like(listing, inside) {
                if let Ok(rest) = item.path.strip_prefix(inside) {
                    found = true;
                    let path = path.components().chain(rest.components()).collect();
                    self.add(path, listing.root.join(&item.path), &item.kind, depth + 1)?;
                }
            }
        }
        if !found {
            self.tree.broken_links.push(path);
        }
        self.check_limits()
    }

    fn check_limits(&self) -> Result<()> {
        let count = self.tree.files.len() + self.tree.broken_links.len();
        if count <= FILE_LIMIT && self.own.bytes + self.borrowed_bytes <= BYTE_LIMIT {
            return Ok(());
        }
        let message = format!(
            "with its symlinks followed, {} passes the limit of {FILE_LIMIT} files or {} MiB",
            self.upstream.folder.display(),
            BYTE_LIMIT >> 20
        );
        Err(Error::new(ErrorCode::InvalidPackage, message))
    }
}
