//! Copies or links a package beside its root, so that installing it is one rename.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use fs_err as fs;

use super::{Store, obtained::Obtained};
use crate::{
    error::{Error, ErrorCode, Result},
    names::{ExtensionId, Scope},
    package::{Package, Source},
    registry::Root,
    tree::{
        Content, Digest, Kind, Listing, Selection, Staging, crash_point, map_parallel,
        relative_path,
    },
};

/// A folder in a root, in which packages are staged.
pub struct Stage<'a> {
    store: &'a Store,
    folder: Arc<Staging>,
}

/// A package whose files are in the stage's folder, and are not checked yet.
struct Placed<'a> {
    name: String,
    obtained: &'a Obtained,
    was_moved: bool,
}

/// A package that is one rename away from being installed.
pub struct Staged {
    pub id: ExtensionId,
    pub package: Arc<Package>,
    pub content: Content,
    pub listing: Listing,
    /// Absent for a link.
    pub digest: Option<Digest>,
    /// Whether it came from a commit or a lock file, and so is nobody's only copy of their work.
    pub is_replaceable: bool,
}

impl Staged {
    /// A project's link into its own workspace is relative, so that a clone can follow it.
    pub fn link(source: &Source, root: &Root, workspace: &Path) -> Result<Self> {
        let folder = &source.package.root;
        let is_portable = root.scope == Scope::Project && folder.starts_with(workspace);
        let target = if is_portable { relative_path(root.path()?, folder) } else { folder.clone() };
        Ok(Self {
            id: source.package.installable()?.0,
            package: source.package.clone(),
            content: Content::Symlink(target),
            listing: source.listing.clone(),
            digest: None,
            is_replaceable: false,
        })
    }

    /// For content that a lock file names or a person has reviewed.
    pub fn require_digest(&self, digest: &Digest) -> Result<()> {
        if self.digest.as_ref() == Some(digest) { Ok(()) } else { Err(changed(&self.package)) }
    }
}

impl Stage<'_> {
    /// Copies packages, checks the copies and begins to sync them to disk.
    pub fn all(store: &Store, root: &Root, packages: &[&Obtained]) -> Result<Vec<Staged>> {
        let stage = Stage { store, folder: Arc::new(Staging::new(&store.create_root(root)?)?) };
        let numbered: Vec<_> = packages.iter().enumerate().collect();
        let placed = map_parallel(&numbered, 2, |(number, package)| {
            stage.add(format!("package-{number}"), package)
        });
        let placed = placed.into_iter().collect::<Result<Vec<_>>>()?;
        let mut written = BTreeSet::new();
        for Placed { name, obtained, .. } in &placed {
            let root = stage.folder.path().join(name);
            for item in &obtained.source.listing.items {
                let is_link = matches!(item.kind, Kind::Symlink { .. });
                let paths = item.path.ancestors().skip(usize::from(is_link));
                written.extend(paths.map(|path| root.join(path)));
            }
        }
        let check = || map_parallel(&placed, 2, |one| stage.check(one));
        let bytes = packages.iter().map(|package| package.source.listing.bytes).sum();
        let staged = stage.folder.syncing.during(Vec::from_iter(written), bytes, check)?;
        crash_point();
        staged.into_iter().collect()
    }

    fn add<'o>(&self, name: String, obtained: &'o Obtained) -> Result<Placed<'o>> {
        let source = &obtained.source;
        let path = self.folder.path().join(&name);
        // A converted package is ours alone, so it can be moved. The link that is left in its
        // place keeps good the paths that were read from it.
        let was_moved =
            obtained.conversion.is_some() && fs::rename(&source.package.root, &path).is_ok();
        if was_moved {
            fs::os::unix::fs::symlink(&path, &source.package.root)?;
        } else {
            let Store { caller, console, .. } = self.store;
            source.listing.copy_to(&path, caller.umask, |done| {
                console.progress("Copying", done, source.listing.bytes);
                console.check_connected()
            })?;
        }
        crash_point();
        Ok(Placed { name, obtained, was_moved })
    }

    fn check(&self, Placed { name, obtained, was_moved }: &Placed) -> Result<Staged> {
        let source = &obtained.source;
        let root = self.folder.path().join(name);
        let listing = if *was_moved {
            Listing { root, ..source.listing.clone() }
        } else {
            require_same(&source.package, &root)?;
            Listing::of(&root, Selection::Everything)
        };
        Ok(Staged {
            id: source.package.installable()?.0,
            package: source.package.clone(),
            content: Content::Staged { folder: self.folder.clone(), name: name.clone() },
            digest: Some(listing.digest()?),
            listing,
            is_replaceable: obtained.commit().is_some(),
        })
    }
}

/// Fails unless a copy is the package that was parsed. It is if no declared file was touched since.
fn require_same(original: &Package, copy: &Path) -> Result<()> {
    if original.evidence.still_holds() {
        return Ok(());
    }
    let copy = Package::load(copy);
    if copy.fingerprint != original.fingerprint || !copy.errors.is_empty() {
        return Err(changed(original).because(copy.errors));
    }
    Ok(())
}

fn changed(package: &Package) -> Error {
    let message = format!("{} changed while it was being copied", package.root.display());
    Error::new(ErrorCode::Changed, message).hint("try again")
}
