//! `extensions sync`: makes a root match its lock file, wholly or not at all.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use autohand_shared::resolve_existing_part;
use futures_util::future::join_all;

use super::{
    LockFile, Receipts, Staging, Store,
    git::{Remote, Repository},
    install::propose,
    lock_file::Locked,
    staging::Staged,
    writer::Writer,
};
use crate::{
    approval::Prompt,
    error::{Error, ErrorCode, Result},
    names::{ExtensionId, Scope},
    package::{MANIFEST_FILE, Source},
    registry::{Installation, Root, Snapshot},
    tree::{Digest, map_parallel},
};

const CHECKOUTS_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
pub struct Sync {
    pub scope: Scope,
    pub check: bool,
    pub replace: bool,
}

/// A package that is not as the lock file says.
#[derive(Clone)]
pub struct Drift {
    pub id: String,
    wanted: Option<Locked>,
    found: Option<(Arc<Installation>, Option<Digest>)>,
    /// Whether what was found is just as we installed it.
    is_untouched: bool,
}

impl Drift {
    pub fn kind(&self) -> &'static str {
        match (&self.wanted, &self.found) {
            (None, _) => "unlisted",
            (_, None) => "missing",
            (_, Some((found, _))) if found.linked => "linked",
            _ if self.is_untouched => "outdated",
            _ => "edited",
        }
    }

    fn old(&self) -> Option<&Arc<Installation>> {
        self.found.as_ref().map(|(old, _)| old)
    }

    fn summary(&self) -> (&str, Option<&Locked>, Option<&Option<Digest>>) {
        (&self.id, self.wanted.as_ref(), self.found.as_ref().map(|(_, digest)| digest))
    }
}

impl Store {
    /// Returns how many packages are locked, and what differed.
    pub async fn sync(&self, request: Sync) -> Result<(usize, Vec<Drift>)> {
        let (root, lock_file, drift) = self
            .blocking(move |store| {
                let root = store.root(request.scope);
                if !request.check && root.path()?.is_dir() {
                    store.lock(&root)?;
                }
                let (lock_file, drift) = find_drift(&store.snapshot(), &root, &store.receipts)?;
                Ok((root, lock_file, drift))
            })
            .await?;
        let locked = lock_file.packages.len();
        if request.check || drift.is_empty() {
            return Ok((locked, drift));
        }
        let at_risk: Vec<_> = drift
            .iter()
            .filter(|one| !matches!(one.kind(), "missing" | "outdated"))
            .map(|one| format!("{} ({})", one.id, one.kind()))
            .collect();
        if !request.replace && !at_risk.is_empty() {
            return Err(Error::new(ErrorCode::AlreadyExists, format!("syncing would discard {}", at_risk.join(", ")))
                .hint("add --replace to discard them, or install them from their sources to lock them as they are"));
        }

        let wanted: Vec<_> = drift.iter().filter_map(|one| one.wanted.clone()).collect();
        let (folders, repositories) = self.gather(&root, wanted).await?;
        self.blocking(move |store| {
            store.commit(&root, &folders, &drift)?;
            drop(repositories);
            Ok((locked, drift))
        })
        .await
    }

    /// Finds a folder for each package, fetching each repository once.
    async fn gather(
        &self,
        root: &Root,
        wanted: Vec<Locked>,
    ) -> Result<(Vec<(Locked, PathBuf)>, Vec<Repository>)> {
        let (remote, local): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|locked| locked.commit.is_some());
        let paths = self.local_sources(root, &local).await?;
        let mut folders: Vec<_> = local.into_iter().zip(paths).collect();
        let mut by_url: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for locked in remote {
            by_url.entry(locked.source.clone()).or_default().push(locked);
        }
        let mut repositories = Vec::new();
        for (url, packages) in by_url {
            let Some(remote) = Remote::parse(&url)? else { continue };
            let mut commits: Vec<_> =
                packages.iter().filter_map(|locked| locked.commit.as_deref()).collect();
            commits.sort_unstable();
            commits.dedup();
            let repository = Repository::fetch(self, remote, &commits)
                .await
                .map_err(|error| about(&packages[0].id, error))?;
            for batch in packages.chunks(CHECKOUTS_AT_ONCE) {
                let checkouts = batch.iter().map(|locked| {
                    repository.check_out(
                        locked.commit.as_deref().unwrap_or_default(),
                        locked.subdir.as_deref(),
                    )
                });
                for (locked, folder) in batch.iter().zip(join_all(checkouts).await) {
                    folders
                        .push((locked.clone(), folder.map_err(|error| about(&locked.id, error))?));
                }
            }
            repositories.push(repository);
        }
        Ok((folders, repositories))
    }

    /// The real paths of local sources. A project's lock file may be a stranger's, so it takes
    /// consent to read outside the workspace.
    pub(super) async fn local_sources(
        &self,
        root: &Root,
        packages: &[Locked],
    ) -> Result<Vec<PathBuf>> {
        let named: Vec<_> =
            packages.iter().map(|locked| self.caller.workspace.join(&locked.source)).collect();
        let folders: Vec<_> = self
            .blocking(move |_| Ok(named.iter().map(|path| resolve_existing_part(path)).collect()))
            .await?;
        let outside = folders.iter().filter(|folder| {
            root.scope == Scope::Project && !folder.starts_with(&self.caller.workspace)
        });
        let facts: Vec<_> =
            outside.map(|folder| ("Folder", folder.display().to_string())).collect();
        if let Some((_, first)) = facts.first() {
            let action = format!("reading {first}, which is outside the workspace,");
            let question =
                "The lock file names sources outside the workspace. Read them?".to_owned();
            self.console
                .confirm(&self.caller, &action, Prompt { question, facts, ..Prompt::default() })
                .await?;
        }
        Ok(folders)
    }

    fn commit(&self, root: &Root, folders: &[(Locked, PathBuf)], drift: &[Drift]) -> Result<()> {
        let sources = folders.iter().map(|(locked, folder)| {
            verified(locked, folder).map_err(|error| about(&locked.id, error))
        });
        let sources: Vec<_> = sources.collect::<Result<_>>()?;
        let staging = Staging::new(Writer::create_root(root, self.caller.umask)?)?;
        let staged: Vec<Staged> = sources
            .iter()
            .map(|source| self.stage_copy(&staging, source, true))
            .collect::<Result<_>>()?;

        let writer = self.lock(root)?;
        let snapshot = self.snapshot();
        let (_, now) = find_drift(&snapshot, root, &self.receipts)?;
        let is_intact = staged
            .iter()
            .zip(folders)
            .all(|(staged, (locked, _))| staged.digest.as_ref() == Some(&locked.digest));
        if !is_intact || !now.iter().map(Drift::summary).eq(drift.iter().map(Drift::summary)) {
            return Err(Error::new(
                ErrorCode::Changed,
                "the packages changed during the sync, so nothing was installed",
            )
            .hint("try again"));
        }
        let old_of =
            |id: &str| now.iter().find(|one| one.id == id).and_then(Drift::old).map(Arc::as_ref);
        let added: Vec<_> = staged
            .iter()
            .map(|new| propose(&new.id, root.scope, &new.package, old_of(&new.id)))
            .collect();
        let unlisted: Vec<_> =
            now.iter().filter(|one| one.wanted.is_none()).filter_map(Drift::old).cloned().collect();
        snapshot.admit(&added, &unlisted)?;
        for old in &unlisted {
            writer.remove(old, None)?;
        }
        staged.iter().try_for_each(|new| writer.put(new, old_of(&new.id), None))
    }
}

fn find_drift(
    snapshot: &Snapshot,
    root: &Root,
    receipts: &Receipts,
) -> Result<(LockFile, Vec<Drift>)> {
    let lock_file = LockFile::read(root)?;
    if lock_file.was_interrupted() {
        let message =
            format!("an interrupted command left {} unfinished", lock_file.path.display());
        return Err(
            Error::new(ErrorCode::InvalidLock, message).hint("`autohand extensions sync` mends it")
        );
    }
    if !lock_file.exists {
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("there is no lock file at {}", lock_file.path.display()),
        )
        .hint(format!("`autohand extensions install SOURCE --scope {}` starts one", root.scope)));
    }
    // Only what is plainly a package counts as unlisted, because --replace deletes it.
    let is_copy = |found: &Installation| {
        !found.linked
            && ExtensionId::parse(&found.id).is_some()
            && found.entry.join(MANIFEST_FILE).exists()
    };
    let mut pairs: BTreeMap<_, _> =
        lock_file.packages.iter().map(|(id, locked)| (id, (Some(locked), None))).collect();
    for found in snapshot.entries_in(Some(root.scope)) {
        if pairs.contains_key(&found.id) || is_copy(found) {
            pairs.entry(&found.id).or_default().1 = Some(&found.installation);
        }
    }
    let drift = map_parallel(&Vec::from_iter(pairs), 32, |&(id, (wanted, found))| {
        let digest = found.filter(|found| !found.linked).and_then(|found| found.digest().ok());
        let matches = wanted.is_some_and(|wanted| Some(&wanted.digest) == digest.as_ref());
        (!matches).then(|| Drift {
            id: id.clone(),
            wanted: wanted.cloned(),
            is_untouched: found
                .zip(digest.as_ref())
                .is_some_and(|(found, digest)| receipts.vouch_for(&found.entry, digest)),
            found: found.map(|found| (found.clone(), digest)),
        })
    });
    let drift = drift.into_iter().flatten().collect();
    Ok((lock_file, drift))
}

fn verified(locked: &Locked, folder: &Path) -> Result<Source> {
    let source = inspect_as(&locked.id, folder)?;
    let digest = source.listing.digest()?;
    if digest != locked.digest {
        let message = format!(
            "{} has the digest {digest}, but the lock file says {}",
            locked.source, locked.digest
        );
        return Err(Error::new(ErrorCode::Source, message)
            .hint("the source has changed; review it with `autohand extensions update`"));
    }
    Ok(source)
}

/// Inspects a recorded source, which must still be the package that it was.
pub(super) fn inspect_as(id: &str, folder: &Path) -> Result<Source> {
    if !folder.exists() {
        return Err(Error::new(
            ErrorCode::Source,
            format!("the source of {id}, {}, is gone", folder.display()),
        )
        .hint("record its new place with `autohand extensions install SOURCE --replace`"));
    }
    let source = Source::inspect(folder);
    match source.package.installable()? {
        (found, _) if *found == *id => Ok(source),
        (found, _) => {
            Err(Error::new(ErrorCode::Source, format!("the source of {id} now holds {found}")))
        }
    }
}

fn about(id: &str, error: Error) -> Error {
    Error {
        message: format!("cannot get {id}, so nothing was installed: {}", error.message),
        ..error
    }
}
