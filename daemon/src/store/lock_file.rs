//! `extensions.lock`: where each copied package came from, and what it must hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::git::{self, Remote};
use crate::{
    diagnostic::{Code, Diagnostic, Location, shorten},
    error::{Error, ErrorCode, Result},
    names::ExtensionId,
    registry::Root,
    tree::{Digest, Links, Listing, Selection, read_optional_text, remove_any},
};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug)]
pub struct LockFile {
    pub path: PathBuf,
    pub exists: bool,
    pub packages: BTreeMap<String, Locked>,
}

/// One copied package. A lock file may come from a stranger, so [`Locked::check`] vets each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub id: String,
    pub version: String,
    /// A git URL if there is a commit, and otherwise a folder.
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subdir: Option<String>,
    /// `HEAD`, a branch or a tag, in full. Absent when a commit was asked for.
    #[serde(default, rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub digest: Digest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Format<T> {
    lock_version: u32,
    packages: Vec<T>,
}

impl LockFile {
    /// Reads the lock file beside a root. A missing one is empty.
    pub fn read(root: &Root) -> Result<Self> {
        Self::read_at(Self::path_of(root)?)
    }

    /// Whether a writer stopped between changing a package and changing this file.
    pub fn was_interrupted(&self) -> bool {
        self.pending_path().symlink_metadata().is_ok()
    }

    pub(super) fn pending_path(&self) -> PathBuf {
        self.path.with_added_extension("pending")
    }

    /// After a crash, the lock file with those pending changes that reached the disk.
    pub(super) fn recover(root: &Root) -> Option<Self> {
        let path = Self::path_of(root).ok()?;
        let pending_path = path.with_added_extension("pending");
        pending_path.symlink_metadata().ok()?;
        let mut current = Self::read_at(path).ok()?;
        // One that is torn was still being written, so no package had changed yet.
        let pending = Self::read_at(pending_path.clone()).unwrap_or_else(|_| current.clone());
        let ids: BTreeSet<_> =
            current.packages.keys().chain(pending.packages.keys()).cloned().collect();
        let mut mended = false;
        for id in ids {
            let wanted = pending.packages.get(&id);
            if wanted != current.packages.get(&id)
                && copy_digest(&root.path().ok()?.join(&id)).as_ref()
                    == wanted.map(|wanted| &wanted.digest)
            {
                mended |= current.set(&id, wanted.cloned());
            }
        }
        if !mended {
            let _ = remove_any(&pending_path);
        }
        mended.then_some(current)
    }

    /// Records or forgets a package, and says whether that changed anything.
    pub(super) fn set(&mut self, id: &str, locked: Option<Locked>) -> bool {
        match locked {
            Some(locked) => self.packages.insert(id.to_owned(), locked.clone()) != Some(locked),
            None => self.packages.remove(id).is_some(),
        }
    }

    /// Each package is one line, and a blank one keeps git from joining changes to neighbours.
    pub(super) fn to_text(&self) -> String {
        let line = |locked| format!("\n    {}", serde_json::to_string(locked).unwrap_or_default());
        let packages = self.packages.values().map(line).collect::<Vec<_>>().join(",\n");
        format!("{{\n  \"lockVersion\": {FORMAT_VERSION},\n  \"packages\": [{packages}\n  ]\n}}\n")
    }

    fn path_of(root: &Root) -> Result<PathBuf> {
        root.path()?;
        root.contain(&root.nominal.with_extension("lock"))
    }

    fn read_at(path: PathBuf) -> Result<Self> {
        let text = read_optional_text(&path, 16 << 20, Links::Refuse)
            .map_err(|error| invalid(&path, error.to_string(), None))?;
        let packages = text
            .as_ref()
            .map(|text| parse(text).map_err(|(reason, at)| invalid(&path, reason, at)))
            .transpose()?;
        Ok(Self { path, exists: packages.is_some(), packages: packages.unwrap_or_default() })
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Locked>, (String, Option<Location>)> {
    let newer = |version| {
        (format!("its lockVersion is {version}, and this autohand reads {FORMAT_VERSION}"), None)
    };
    let format: Format<Locked> = serde_json::from_str(text).map_err(|error| {
        if let Some(at) = ["<<<<<<<", ">>>>>>>"].iter().find_map(|marker| text.find(marker)) {
            return (
                "it has merge conflict markers".to_owned(),
                Some(Location::new(text, at..at + 7)),
            );
        }
        match serde_json::from_str::<Format<serde::de::IgnoredAny>>(text) {
            Ok(other) if other.lock_version != FORMAT_VERSION => newer(other.lock_version),
            _ => (shorten(&error.to_string(), 300), None),
        }
    })?;
    if format.lock_version != FORMAT_VERSION {
        return Err(newer(format.lock_version));
    }
    let mut packages = BTreeMap::new();
    for locked in format.packages {
        let id = shorten(&locked.id, 100);
        locked.check().map_err(|error| (format!("in the entry for `{id}`, {error}"), None))?;
        if packages.insert(locked.id.clone(), locked).is_some() {
            return Err((format!("it lists `{id}` twice"), None));
        }
    }
    Ok(packages)
}

impl Locked {
    fn check(&self) -> Result<()> {
        let fail = |reason: &str| Err(Error::new(ErrorCode::InvalidLock, reason));
        match (&self.commit, Remote::parse(&self.source)?) {
            _ if ExtensionId::parse(&self.id).is_none() => fail("the id is not valid"),
            (Some(commit), Some(_)) if git::is_commit(commit) => {
                self.reference.as_deref().map(git::check_revision).transpose()?;
                self.subdir.as_deref().map(git::clean_subdir).transpose().map(drop)
            }
            (_, Some(_)) => fail("a git source needs a full commit id"),
            (None, None) if self.subdir.is_none() && self.reference.is_none() => Ok(()),
            (_, None) => fail("only a git URL can have a commit, ref or subdir"),
        }
    }
}

fn copy_digest(entry: &Path) -> Option<Digest> {
    entry.symlink_metadata().ok().filter(|found| found.is_dir())?;
    Listing::of(entry, Selection::Everything).digest().ok()
}

fn invalid(path: &Path, reason: String, location: Option<Location>) -> Error {
    let hint =
        "mend the file, keeping one entry for each package, or restore it from version control";
    let diagnostic = Diagnostic {
        location: location.map(Box::new),
        ..Diagnostic::new(
            Code::InvalidLock,
            path,
            format!("the lock file cannot be used: {reason}"),
        )
    };
    Error::new(ErrorCode::InvalidLock, format!("cannot use {}: {reason}", path.display()))
        .because(vec![diagnostic.hint(hint)])
}
