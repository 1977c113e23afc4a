//! `extensions update`: follows each recorded source, and asks before anything changes.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use super::{
    Change, LockFile, Staging, Store,
    git::{self, Remote, Repository, Revision},
    install::{GitOrigin, propose},
    lock_file::Locked,
    review,
    sync::inspect_as,
    writer::Writer,
};
use crate::{
    approval::Prompt,
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::Source,
    registry::{Installation, Root},
    tree::Digest,
};

#[derive(Clone)]
pub struct Update {
    pub id: Option<String>,
    pub scope: Option<Scope>,
    pub rev: Option<String>,
    pub dry_run: bool,
    pub replace: bool,
}

pub struct Updated {
    pub id: String,
    pub scope: Scope,
    pub result: Result<Progress>,
}

pub struct Progress {
    /// `updated`, `current` or `available`.
    pub outcome: &'static str,
    pub version: String,
    pub commit: Option<String>,
    pub changes: Vec<Change>,
}

/// Each fetched URL and revision.
type Fetched = HashMap<(String, String), (Repository, Revision)>;

/// An upgrade as it was shown to the user.
struct Reviewed {
    root: Root,
    source: Source,
    record: Locked,
    /// The digest of what is installed, if anything is.
    installed: Option<Digest>,
    changes: Vec<Change>,
}

impl Store {
    /// With several packages, one that fails does not stop the others.
    pub async fn update(&self, request: Update) -> Result<Vec<Updated>> {
        if let Some(rev) = &request.rev {
            request
                .id
                .as_ref()
                .ok_or_else(|| Error::new(ErrorCode::Usage, "--rev needs the id of one package"))?;
            git::check_revision(rev)?;
        }
        let selection = request.clone();
        let (mut fetched, mut updates) = (Fetched::new(), Vec::new());
        for (root, locked, is_intact) in
            self.blocking(move |store| store.select(&selection)).await?
        {
            let (id, scope) = (locked.id.clone(), root.scope);
            match self.update_one(root, locked, is_intact, &request, &mut fetched).await {
                Err(error) if request.id.is_some() => return Err(error),
                result => updates.push(Updated { id, scope, result }),
            }
        }
        self.blocking(move |_| {
            drop(fetched);
            Ok(updates)
        })
        .await
    }

    /// Each package to look at, and whether it is installed as locked.
    fn select(&self, request: &Update) -> Result<Vec<(Root, Locked, bool)>> {
        let snapshot = self.snapshot();
        let in_effect = request.id.as_ref().and_then(|id| snapshot.find(id, request.scope));
        let scope = in_effect
            .map(|entry| entry.scope)
            .or(request.scope)
            .map(|scope| self.root(scope).scope);
        let mut selected = Vec::new();
        for root in snapshot
            .scans()
            .map(|scan| &scan.root)
            .filter(|root| scope.is_none_or(|scope| scope == root.scope))
        {
            let packages = LockFile::read(root)?.packages.into_values();
            let wanted =
                packages.filter(|locked| request.id.as_ref().is_none_or(|id| *id == locked.id));
            for locked in wanted {
                let copy =
                    snapshot.find(&locked.id, Some(root.scope)).filter(|entry| !entry.linked);
                let is_intact = copy
                    .is_some_and(|copy| copy.digest().is_ok_and(|digest| digest == locked.digest));
                selected.push((root.clone(), locked, is_intact));
            }
        }
        if let (Some(id), true) = (&request.id, selected.is_empty()) {
            let hint = if snapshot.require(id, request.scope)?.linked {
                "it is a link, which is always current"
            } else {
                "install it again from its source to record one"
            };
            return Err(
                Error::new(ErrorCode::NotFound, format!("{id} has no recorded source")).hint(hint)
            );
        }
        Ok(selected)
    }

    async fn update_one(
        &self,
        root: Root,
        locked: Locked,
        is_intact: bool,
        request: &Update,
        fetched: &mut Fetched,
    ) -> Result<Progress> {
        let (folder, origin) = match self.follow(&locked, request.rev.as_deref(), fetched).await? {
            None => {
                (self.local_sources(&root, std::slice::from_ref(&locked)).await?.remove(0), None)
            }
            Some((_, Revision { commit, reference }))
                if is_intact
                    && (Some(commit), reference) == (locked.commit.as_ref(), &locked.reference) =>
            {
                let Locked { version, commit, .. } = locked;
                return Ok(Progress { outcome: "current", version, commit, changes: Vec::new() });
            }
            Some((repository, revision)) => {
                let origin = GitOrigin {
                    url: locked.source.clone(),
                    subdir: locked.subdir.clone(),
                    revision: revision.clone(),
                };
                (
                    self.check_out_new(repository, &revision.commit, locked.subdir.as_deref())
                        .await?,
                    Some(origin),
                )
            }
        };
        let (known, may_discard) = (locked.clone(), request.replace || request.dry_run);
        let reviewed = self
            .blocking(move |store| {
                store.review(root, &known, inspect_as(&known.id, &folder)?, origin, may_discard)
            })
            .await?;
        let differs = reviewed.installed.as_ref() != Some(&reviewed.record.digest);
        let Locked { id, version, commit, .. } = reviewed.record.clone();
        let changes = reviewed.changes.clone();
        if differs && !request.dry_run {
            let details: String = changes.iter().map(Change::to_string).collect();
            if !self.caller.yes && !self.console.can_ask() {
                for line in details.lines() {
                    self.console.notice(line).await;
                }
            }
            let source = commit.iter().map(|commit| ("Commit", commit.clone()));
            let facts = [("Source", locked.source.clone())].into_iter().chain(source).collect();
            let prompt = Prompt {
                question: format!("Update {id} to {version}?"),
                facts,
                details,
                ..Prompt::default()
            };
            self.console.confirm(&self.caller, &format!("updating {id}"), prompt).await?;
        }
        if !request.dry_run && (differs || reviewed.record != locked) {
            self.blocking(move |store| store.apply(&reviewed)).await?;
        }
        let outcome = match (differs, request.dry_run) {
            (false, _) => "current",
            (true, true) => "available",
            (true, false) => "updated",
        };
        Ok(Progress { outcome, version, commit, changes })
    }

    /// A branch moves on. A tag or commit stays, unless `rev` names another. A folder gives `None`.
    async fn follow<'a>(
        &self,
        locked: &Locked,
        rev: Option<&str>,
        fetched: &'a mut Fetched,
    ) -> Result<Option<(&'a Repository, &'a Revision)>> {
        let (Some(remote), Some(commit)) = (Remote::parse(&locked.source)?, &locked.commit) else {
            if rev.is_some() {
                return Err(Error::new(
                    ErrorCode::Usage,
                    format!("--rev needs a git source, and {} came from a folder", locked.id),
                ));
            }
            return Ok(None);
        };
        let wanted = rev.or(locked.reference.as_deref()).unwrap_or(commit);
        let (repository, revision) = match fetched.entry((locked.source.clone(), wanted.to_owned()))
        {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(vacant) => {
                let repository = Repository::fetch(self, remote, &[wanted]).await?;
                let revision = repository.resolve(wanted).await?;
                vacant.insert((repository, revision))
            }
        };
        if let Some(tag) = wanted
            .strip_prefix("refs/tags/")
            .filter(|_| rev.is_none() && revision.commit != *commit)
        {
            let message = format!(
                "the tag {tag} of {} has moved from {commit} to {}",
                locked.source, revision.commit
            );
            let hint = format!(
                "if you expected that, review it with `autohand extensions update {} --rev {tag}`",
                locked.id
            );
            return Err(Error::new(ErrorCode::Source, message).hint(hint));
        }
        Ok(Some((repository, revision)))
    }

    fn review(
        &self,
        root: Root,
        locked: &Locked,
        source: Source,
        origin: Option<GitOrigin>,
        may_discard: bool,
    ) -> Result<Reviewed> {
        let record = Locked {
            source: locked.source.clone(),
            ..self.record(&root, &source.package, origin.as_ref(), source.listing.digest()?)
        };
        let snapshot = self.snapshot();
        let old = snapshot.find(&locked.id, Some(root.scope)).map(|old| old.installation.clone());
        let installed = old.as_ref().filter(|old| !old.linked).and_then(|old| old.digest().ok());
        let is_known = installed.as_ref().zip(old.as_ref()).is_some_and(|(installed, old)| {
            [&locked.digest, &record.digest].contains(&installed)
                || self.receipts.vouch_for(&old.entry, installed)
        });
        if old.is_some() && !is_known && !may_discard {
            return Err(Error::new(
                ErrorCode::AlreadyExists,
                format!("the installed {} was edited, and updating would discard that", locked.id),
            )
            .hint("see the difference with --dry-run, and accept it with --replace"));
        }
        snapshot.admit(&[propose(&locked.id, root.scope, &source.package, old.as_deref())], &[])?;
        let old = old.unwrap_or_else(|| {
            Arc::new(Installation::proposed(
                &locked.id,
                root.scope,
                Arc::default(),
                Default::default(),
            ))
        });
        Ok(Reviewed {
            changes: review::changes(&old, &source, false),
            root,
            source,
            record,
            installed,
        })
    }

    fn apply(&self, Reviewed { root, source, record, installed, .. }: &Reviewed) -> Result<()> {
        let staging = Staging::new(Writer::create_root(root, self.caller.umask)?)?;
        let staged = self.stage_copy(&staging, source, record.commit.is_some())?;
        let writer = self.lock(root)?;
        let snapshot = self.snapshot();
        let old = snapshot.find(&record.id, Some(root.scope)).map(|old| &*old.installation);
        if staged.digest.as_ref() != Some(&record.digest)
            || old.filter(|old| !old.linked).and_then(|old| old.digest().ok()) != *installed
        {
            let message = format!(
                "{} or its source changed after the review, so it was not updated",
                record.id
            );
            return Err(Error::new(ErrorCode::Changed, message).hint("try again"));
        }
        snapshot.admit(&[propose(&record.id, root.scope, &staged.package, old)], &[])?;
        let mut lock_file = LockFile::read(root)?;
        lock_file.set(&record.id, Some(record.clone()));
        if *installed == staged.digest {
            writer.with_lock_file(Some(&lock_file), || Ok(()))
        } else {
            writer.put(&staged, old, Some(&lock_file))
        }
    }
}
