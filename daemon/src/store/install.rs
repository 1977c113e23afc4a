//! `extensions install`: any format, from a folder or a repository, as a copy or a link.

use std::{ops::ControlFlow, path::PathBuf, sync::Arc};

use super::{
    Abilities, Change, LockFile, Store,
    choice::{Choice, Chosen},
    fetcher::{Fetcher, Place},
    hidden::refuse_hidden_text,
    lock_file::Locked,
    obtained::Obtained,
    policy::{self, Outcome, Wanted},
    review,
    staged::{Stage, Staged},
    transaction::Transaction,
};
use crate::{
    diagnostic::Diagnostic,
    error::{Error, ErrorCode, Result},
    foreign::{Listed, Note, slug},
    names::{ExtensionId, Scope},
    package::Package,
    registry::{Installation, Root, Snapshot, Status, check_project_link},
    tree::{Digest, Evidence, map_parallel},
};

#[derive(Clone)]
pub struct Install {
    pub choice: Choice,
    pub scope: Scope,
    pub link: bool,
    pub replace: bool,
    pub dry_run: bool,
    pub allow_hidden: bool,
}

pub enum InstallReport {
    /// At least one.
    Packages(Vec<Installed>),
    /// The source is a marketplace, and nothing was done.
    Menu(Vec<Listed>),
}

pub struct Installed {
    pub outcome: Outcome,
    pub scope: Scope,
    pub status: Status,
    pub package: Arc<Package>,
    pub warnings: Vec<Diagnostic>,
    pub left_out: Vec<PathBuf>,
    /// How it differs from its source. Absent for a package in our own format.
    pub notes: Option<Vec<Note>>,
    pub commit: Option<String>,
    /// For a dry run of a replace.
    pub changes: Vec<Change>,
    /// For a dry run of a first install.
    pub abilities: Option<Abilities>,
}

/// Valid packages, and where they are to go.
struct Installing {
    options: Install,
    root: Root,
    candidates: Vec<Candidate>,
    fetcher: Arc<Fetcher>,
}

struct Candidate {
    id: ExtensionId,
    obtained: Obtained,
}

/// What installing one package would do to the registry as it stands.
struct Plan {
    outcome: Outcome,
    status: Status,
    old: Option<Arc<Installation>>,
}

impl Store {
    pub async fn install(&self, options: Install) -> Result<InstallReport> {
        let fetcher = Fetcher::new(self);
        self.install_with(&fetcher, options).await.map_err(|error| fetcher.attribute(error))
    }

    async fn install_with(
        &self,
        fetcher: &Arc<Fetcher>,
        options: Install,
    ) -> Result<InstallReport> {
        if options.link {
            let source = options.choice.source.clone();
            let place =
                self.blocking(move |store| Place::typed(&source, &store.caller.cwd, None, None));
            if let Place::Git { .. } = place.await? {
                return Err(Error::new(ErrorCode::Usage, "--link needs a folder")
                    .hint("clone the repository, and link the clone"));
            }
        }
        let packages = match fetcher.choose(&options.choice).await? {
            Chosen::Menu(plugins) => return Ok(InstallReport::Menu(plugins)),
            Chosen::Packages(packages) => packages,
        };
        let fetcher = fetcher.clone();
        let prepared = self.blocking(move |store| {
            let installing = Installing::new(fetcher, packages, options)?;
            if let Some(installed) = installing.finish_early(store)? {
                return Ok(ControlFlow::Break(installed));
            }
            let staged = installing.stage(store)?;
            let roots = vec![installing.root.clone()];
            let commit = |transaction: &mut Transaction| installing.commit(transaction, staged);
            Ok(ControlFlow::Continue(store.attempt(roots, commit)?))
        });
        Ok(InstallReport::Packages(match prepared.await? {
            ControlFlow::Break(installed) => installed,
            ControlFlow::Continue(attempt) => self.see_through(attempt).await?,
        }))
    }
}

impl Installing {
    fn new(fetcher: Arc<Fetcher>, packages: Vec<Obtained>, options: Install) -> Result<Self> {
        let root = fetcher.store.root(options.scope);
        root.state_folder()?;
        let mut candidates = Vec::new();
        for obtained in packages {
            let candidate = Candidate { id: obtained.package().installable()?.0, obtained };
            candidate.check_place(&root, options.link)?;
            candidates.push(candidate);
        }
        if !options.allow_hidden {
            let verdicts =
                map_parallel(&candidates, 2, |one| refuse_hidden_text(&one.obtained.source));
            verdicts.into_iter().collect::<Result<()>>()?;
        }
        Ok(Self { options, root, candidates, fetcher })
    }

    /// Deciding first spares a copy that would be refused or change nothing, and keeps a refusal
    /// from making the root. New packages in an existing root are decided once, under the lock.
    fn finish_early(&self, store: &Store) -> Result<Option<Vec<Installed>>> {
        let root = self.root.path()?;
        let is_new = |one: &Candidate| root.join(&*one.id).symlink_metadata().is_err();
        let snapshot =
            if self.options.dry_run || !root.is_dir() || !self.candidates.iter().all(is_new) {
                store.snapshot()
            } else {
                return Ok(None);
            };
        // Only a package that is there already needs comparing.
        let digest = |one: &Candidate| {
            let is_compared = !self.options.link && !is_new(one);
            is_compared.then(|| one.obtained.source.listing.digest()).transpose()
        };
        let digests = self.candidates.iter().map(digest).collect::<Result<Vec<_>, _>>()?;
        let plans = self.plan(store, &snapshot, &digests)?;
        let lock_file = LockFile::read(&self.root)?;

        let mut reports = Vec::new();
        for ((candidate, plan), digest) in self.candidates.iter().zip(plans).zip(digests) {
            let mut report = self.report(candidate, &plan);
            let locked = lock_file.packages.get(&*candidate.id);
            if self.options.dry_run {
                candidate.review(store, &plan, self.options.link, &mut report);
            } else if plan.outcome != Outcome::Unchanged
                || !self.is_recorded(locked, self.lock_entry(store, candidate, digest)?.as_ref())
            {
                return Ok(None);
            } else if let (Some(_), Some(kept)) = (&report.commit, locked) {
                report.commit = kept.files_are_from().1.cloned();
            }
            reports.push(report);
        }
        Ok(Some(reports))
    }

    fn is_recorded(&self, old: Option<&Locked>, new: Option<&Locked>) -> bool {
        match (old, new) {
            (Some(old), Some(new)) if !self.options.replace => {
                old == new || policy::keeps_pin(old, new, self.options.choice.rev.as_deref())
            }
            _ => old == new,
        }
    }

    fn stage(&self, store: &Store) -> Result<Vec<Staged>> {
        let packages = self.candidates.iter().map(|candidate| &candidate.obtained);
        if self.options.link {
            return packages
                .map(|one| Staged::link(&one.source, &self.root, &store.caller.workspace))
                .collect();
        }
        Stage::all(store, &self.root, &packages.collect::<Vec<_>>())
    }

    fn commit(self, transaction: &mut Transaction, staged: Vec<Staged>) -> Result<Vec<Installed>> {
        let scope = self.root.scope;
        let digests: Vec<_> = staged.iter().map(|staged| staged.digest.clone()).collect();
        let plans = self.plan(transaction.store(), &transaction.snapshot, &digests)?;
        let mut reports = Vec::new();
        for ((candidate, plan), staged) in self.candidates.iter().zip(plans).zip(staged) {
            let entry = self.lock_entry(transaction.store(), candidate, staged.digest.clone())?;
            match plan.outcome {
                Outcome::Unchanged => transaction.write_git_files(scope)?,
                Outcome::Installed | Outcome::Replaced => transaction.put(scope, staged)?,
            }
            transaction.record(scope, &candidate.id, entry)?;
            tracing::info!(id = %candidate.id, %scope, outcome = ?plan.outcome, "install");
            reports.push(self.report(candidate, &plan));
        }
        Ok(reports)
    }

    /// A digest is absent for a link, and may be for a package that has no namesake.
    fn plan(
        &self,
        store: &Store,
        snapshot: &Snapshot,
        digests: &[Option<Digest>],
    ) -> Result<Vec<Plan>> {
        let scope = self.root.scope;
        let mut plans = Vec::new();
        let mut added = Vec::new();
        for (Candidate { id, obtained }, digest) in self.candidates.iter().zip(digests) {
            let old = snapshot.find(id, Some(scope));
            let wanted =
                digest.as_ref().map_or(Wanted::Link(&obtained.package().root), Wanted::Copy);
            let difference = match old {
                Some(old) if !old.installation.errors.is_empty() => {
                    Some("but is broken".to_owned())
                }
                Some(old) => store.found(Some(old), None).difference_from(wanted),
                None => None,
            };
            let outcome = match (old, difference) {
                (None, _) => Outcome::Installed,
                (Some(_), None) => Outcome::Unchanged,
                (Some(_), Some(_)) if self.options.replace => Outcome::Replaced,
                (Some(_), Some(difference)) => {
                    let message =
                        format!("{id} is already installed in {scope} scope, {difference}");
                    return Err(Error::new(ErrorCode::AlreadyExists, message)
                        .hint("add --replace; with --dry-run too, it shows what would change"));
                }
            };
            if outcome != Outcome::Unchanged {
                added.push(snapshot.propose(id, scope, obtained.package()));
            }
            plans.push(Plan {
                outcome,
                status: Status::Active,
                old: old.map(|old| old.installation.clone()),
            });
        }

        let packages: Vec<_> =
            self.candidates.iter().map(|candidate| &candidate.obtained).collect();
        let after = snapshot
            .admit(&added, &[])
            .map_err(|error| with_renames(error, snapshot, &packages))?;
        for (plan, candidate) in plans.iter_mut().zip(&self.candidates) {
            let entry =
                after.iter().find(|entry| entry.scope == scope && entry.id == *candidate.id);
            plan.status = entry.map_or(Status::Invalid, |entry| entry.status);
        }
        Ok(plans)
    }

    /// Links have no digest, and are not locked.
    fn lock_entry(
        &self,
        store: &Store,
        candidate: &Candidate,
        digest: Option<Digest>,
    ) -> Result<Option<Locked>> {
        digest
            .map(|digest| candidate.obtained.lock_entry(store, self.root.scope, digest))
            .transpose()
    }

    fn report(&self, Candidate { obtained, .. }: &Candidate, plan: &Plan) -> Installed {
        let mut warnings = obtained.package().warnings.clone();
        warnings.iter_mut().for_each(|warning| self.fetcher.attribute_diagnostic(warning));
        let notes = obtained.conversion.as_ref().map(|conversion| conversion.result.notes.clone());
        Installed {
            outcome: plan.outcome,
            scope: self.root.scope,
            status: plan.status,
            package: obtained.package().clone(),
            warnings,
            left_out: if self.options.link {
                Vec::new()
            } else {
                obtained.source.listing.left_out.clone()
            },
            notes,
            commit: obtained.commit(),
            changes: Vec::new(),
            abilities: None,
        }
    }
}

impl Candidate {
    fn check_place(&self, root: &Root, link: bool) -> Result<()> {
        let Self { id, obtained } = self;
        let source = &obtained.located.files.folder;
        let entry = root.path()?.join(&**id);
        if source.starts_with(&entry) {
            let message = format!(
                "the source {} lies inside the destination {}",
                source.display(),
                entry.display()
            );
            return Err(Error::new(ErrorCode::Refused, message)
                .hint("copy it to a folder of its own, and install that"));
        }
        if link && (obtained.conversion.is_some() || obtained.commit().is_some()) {
            let message = "--link needs a folder that is a package in Autohand's own format";
            return Err(Error::new(ErrorCode::Usage, message)
                .hint("`autohand extensions import` makes one"));
        }
        if link
            && let Some(workspace) = root.workspace()
            && let Err(problem) =
                check_project_link(obtained.package(), workspace, &mut Evidence::default())
        {
            let message = format!("{id} cannot be linked in project scope");
            return Err(Error::new(ErrorCode::Refused, message).because(vec![*problem]));
        }
        Ok(())
    }

    /// A dry run shows what would change, or of a new package what it can do.
    fn review(&self, store: &Store, plan: &Plan, link: bool, report: &mut Installed) {
        let source = &self.obtained.source;
        match &plan.old {
            Some(old) if plan.outcome == Outcome::Replaced => {
                report.changes = review::changes(old, source, link, store)
            }
            Some(_) => {}
            None => {
                report.abilities = Some(Abilities {
                    source: Some(self.obtained.address()),
                    commit: self.obtained.commit(),
                    ..Abilities::of(&source.package, &source.listing)
                });
            }
        }
    }
}

/// Adds to a conflict's error the options that would avoid all of them.
pub fn with_renames(error: Error, snapshot: &Snapshot, packages: &[&Obtained]) -> Error {
    let is_replaced = |id: &str| packages.iter().any(|one| one.package().id.as_deref() == Some(id));
    let others: Vec<_> = snapshot.active(None).filter(|entry| !is_replaced(&entry.id)).collect();
    let mut options = Vec::new();
    for one in packages {
        let Some(conversion) = &one.conversion else { continue };
        for wanted in &conversion.result.names {
            let mut taken = others.iter().flat_map(|entry| entry.package.names());
            if taken.any(|(kind, name, _)| kind == wanted.kind && name == wanted.name) {
                let new = slug(&format!("{}-{}", one.package().name, wanted.name));
                options.push(format!("--rename {}={new}", wanted.upstream));
            }
        }
    }
    if options.is_empty() { error } else { error.hint(format!("add {}", options.join(" "))) }
}
