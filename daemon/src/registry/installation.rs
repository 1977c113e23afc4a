//! One entry of a root: a copy or a link, with its state and its verdict.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use super::State;
use crate::{
    diagnostic::{Code, Diagnostic},
    error::Result,
    lock,
    names::Scope,
    package::{MANIFEST_FILE, Package},
    tree::{Base, Digest, Evidence, Listing, Selection, Stamp},
};

/// How often a read is repeated when the entry is swapped under it.
const ATTEMPTS: usize = 50;

#[derive(Debug)]
pub struct Installation {
    /// The entry's name. For a broken one, it need not be a valid id.
    pub id: String,
    pub scope: Scope,
    pub entry: PathBuf,
    pub linked: bool,
    pub state: State,
    pub state_file: Option<PathBuf>,
    pub package: Arc<Package>,
    /// The package's errors and its own.
    pub errors: Vec<Diagnostic>,
    state_evidence: Evidence,
    digest: Mutex<Option<(Evidence, Digest)>>,
}

impl Installation {
    /// `None` if the entry is gone.
    pub(super) fn read(scope: Scope, entry: &Path, state_file: Option<PathBuf>) -> Option<Self> {
        // A replace between two of our reads would mix two packages.
        let (installation, present) =
            read_unswapped(entry, || Self::read_once(scope, entry, state_file.clone()));
        present.then_some(installation)
    }

    /// An installation that does not exist yet, to try out against the others.
    pub fn proposed(id: &str, scope: Scope, package: Arc<Package>, state: State) -> Self {
        Self {
            id: id.to_owned(),
            scope,
            entry: PathBuf::new(),
            linked: state.linked,
            state,
            state_file: None,
            errors: package.errors.clone(),
            package,
            state_evidence: Evidence::default(),
            digest: Mutex::default(),
        }
    }

    /// Whether reading it again would give the same.
    pub fn is_current(&self, root: Option<&Base>) -> bool {
        self.package.evidence.still_holds_below(root)
            && self.state_evidence.still_holds_below(root)
            && (!self.linked
                || root.is_some_and(|root| root.links_straight_to(&self.id, &self.package.root))
                || self.entry.canonicalize().is_ok_and(|real| real == self.package.root))
    }

    /// Every file of a copy, or what a copy of a link would hold.
    pub fn list(&self) -> Listing {
        if self.linked {
            self.package.list_copy()
        } else {
            Listing::of(&self.package.root, Selection::Everything)
        }
    }

    /// The digest of [`Self::list`] as it is on disk now.
    pub fn digest(&self) -> Result<Digest> {
        let mut cached = lock(&self.digest);
        if let Some((_, digest)) = cached.as_ref().filter(|(evidence, _)| evidence.still_holds()) {
            return Ok(digest.clone());
        }
        let (hashed, _) = read_unswapped(&self.entry, || {
            let listing = self.list();
            listing.digest().map(|digest| (listing.evidence, digest))
        });
        Ok(cached.insert(hashed?).1.clone())
    }

    fn read_once(scope: Scope, entry: &Path, state_file: Option<PathBuf>) -> Self {
        let id = entry.file_name().unwrap_or_default().to_string_lossy();
        let mut state_evidence = Evidence::default();
        let (state, mut errors) = state_file.as_ref().map_or_else(Default::default, |file| {
            let _ = state_evidence.observe(file);
            State::read(file)
        });
        if !errors.is_empty() {
            state_evidence.doubt();
        }

        let target = fs::read_link(entry).ok();
        let package = match target.as_ref().map(|target| (target, entry.canonicalize())) {
            None => Package::load(entry),
            Some((_, Ok(real))) => Package::load(&real),
            Some((target, Err(_))) => dangling(entry, target),
        };
        errors.extend(package.errors.iter().cloned());
        if let Some(declared) = package.id.as_ref().filter(|declared| ***declared != *id) {
            let message =
                format!("the package is installed as `{id}`, but its manifest says `{declared}`");
            let error = Diagnostic::new(
                Code::InvalidPackageDirectory,
                package.root.join(MANIFEST_FILE),
                message,
            );
            errors.push(error.hint("restore the id, or remove the package and install it again"));
        }
        Self {
            entry: entry.to_owned(),
            linked: target.is_some(),
            state_file,
            errors: errors.into_iter().map(|error| error.of(&id, scope)).collect(),
            state_evidence,
            ..Self::proposed(&id, scope, Arc::new(package), state)
        }
    }
}

fn dangling(entry: &Path, target: &Path) -> Package {
    let root = entry.with_file_name("").join(target);
    let message = format!("the link's folder {} is missing", root.display());
    let error = Diagnostic::new(Code::InvalidPackageDirectory, entry, message)
        .hint("bring the folder back, link it again with --replace, or remove the package");
    let mut package = Package { errors: vec![error], ..Package::default() };
    let _ = package.evidence.observe(&root);
    package.evidence.doubt();
    Package { root, ..package }
}

/// Repeats a read until the entry is the same after it as before, and says whether there is one.
fn read_unswapped<T>(entry: &Path, read: impl Fn() -> T) -> (T, bool) {
    let mut before = Stamp::at(entry);
    for _ in 1..ATTEMPTS {
        let (value, after) = (read(), Stamp::at(entry));
        if after == before {
            return (value, after.is_some());
        }
        before = after;
    }
    (read(), before.is_some())
}
