//! `extensions install`: from a folder or a git URL, as a copy or a link.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Change, LockFile, Staging, Store,
    git::{self, Remote, Repository, Revision},
    lock_file::Locked,
    review,
    staging::Staged,
    writer::Writer,
};
use crate::{
    error::{Error, ErrorCode, Result},
    names::{ExtensionId, Scope},
    package::{Package, Source},
    registry::{Installation, Root, State, Status},
    tree::{Digest, relative_path},
};

pub struct Install {
    pub source: String,
    pub rev: Option<String>,
    pub subdir: Option<String>,
    pub scope: Scope,
    pub link: bool,
    pub replace: bool,
    pub dry_run: bool,
}

pub struct Installed {
    pub outcome: Outcome,
    pub scope: Scope,
    pub status: Status,
    pub source: Source,
    pub commit: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Installed,
    Replaced,
    Unchanged,
}

/// Where in a repository a package was found.
#[derive(Clone)]
pub struct GitOrigin {
    pub url: String,
    pub subdir: Option<String>,
    pub revision: Revision,
}

/// What an install would do to the registry as it stands.
struct Plan {
    outcome: Outcome,
    status: Status,
    old: Option<Arc<Installation>>,
}

impl Store {
    pub async fn install(&self, request: Install) -> Result<Installed> {
        let Some(remote) = Remote::parse(&request.source)? else {
            if request.rev.is_some() || request.subdir.is_some() {
                return Err(Error::new(ErrorCode::Usage, "--rev and --subdir need a git URL")
                    .hint("name a local repository as file:///PATH"));
            }
            let folder = self.caller.cwd.join(&request.source);
            return self.blocking(move |store| store.install_folder(&folder, None, &request)).await;
        };
        if request.link {
            return Err(Error::new(ErrorCode::Usage, "--link needs a folder")
                .hint("clone the repository, and link the clone"));
        }
        let subdir = request.subdir.as_deref().map(git::clean_subdir).transpose()?.flatten();
        let rev = request.rev.as_deref().unwrap_or("HEAD");
        git::check_revision(rev)?;
        let url = remote.url.clone();
        let repository = Repository::fetch(self, remote, &[rev]).await?;
        let origin = GitOrigin { url, subdir, revision: repository.resolve(rev).await? };
        let folder = self
            .check_out_new(&repository, &origin.revision.commit, origin.subdir.as_deref())
            .await?;
        self.blocking(move |store| {
            let installed = store.install_folder(&folder, Some(origin), &request);
            installed.map_err(|error| repository.attribute(error, &folder))
        })
        .await
    }

    fn install_folder(
        &self,
        folder: &Path,
        origin: Option<GitOrigin>,
        request: &Install,
    ) -> Result<Installed> {
        let source = Source::inspect(folder);
        let (id, _) = source.package.installable()?;
        let root = self.root(request.scope);
        let entry = root.path()?.join(&*id);
        if source.package.root.starts_with(&entry) {
            let message = format!(
                "the source {} lies inside the destination {}",
                source.package.root.display(),
                entry.display()
            );
            return Err(Error::new(ErrorCode::Refused, message)
                .hint("copy it to a folder of its own, and install that"));
        }
        root.state_folder()?;
        let report = |plan: Plan, source, changes| {
            let commit = origin.as_ref().map(|origin| origin.revision.commit.clone());
            Installed {
                outcome: plan.outcome,
                scope: root.scope,
                status: plan.status,
                source,
                commit,
                changes,
            }
        };

        // Deciding first spares a copy that would be refused or change nothing, and keeps a refusal
        // from making the root. A plain install is decided once, under the lock.
        if request.dry_run || !root.path()?.is_dir() || entry.symlink_metadata().is_ok() {
            let digest = (!request.link).then(|| source.listing.digest()).transpose()?;
            let plan = self.plan(&id, &root, &source.package, digest.as_ref(), request)?;
            let lock_file = LockFile::read(&root)?;
            if request.dry_run {
                let old = plan.old.as_ref().filter(|_| plan.outcome == Outcome::Replaced);
                let changes =
                    old.map(|old| review::changes(old, &source, request.link)).unwrap_or_default();
                return Ok(report(plan, source, changes));
            }
            let record =
                digest.map(|digest| self.record(&root, &source.package, origin.as_ref(), digest));
            if plan.outcome == Outcome::Unchanged
                && is_recorded(&lock_file, &id, record.as_ref(), request)
            {
                let commit = origin
                    .as_ref()
                    .and(lock_file.packages.get(&*id))
                    .and_then(|kept| kept.commit.clone());
                return Ok(Installed { commit, ..report(plan, source, Vec::new()) });
            }
        }

        let staging = Staging::new(Writer::create_root(&root, self.caller.umask)?)?;
        let staged = if request.link {
            self.stage_link(&staging, &root, id, &source)?
        } else {
            self.stage_copy(&staging, &source, origin.is_some())?
        };
        self.console.check_connected()?;
        let writer = self.lock(&root)?;
        let plan =
            self.plan(&staged.id, &root, &staged.package, staged.digest.as_ref(), request)?;
        let mut lock_file = LockFile::read(&root)?;
        let record = staged
            .digest
            .clone()
            .map(|digest| self.record(&root, &source.package, origin.as_ref(), digest));
        let lock_file = lock_file.set(&staged.id, record).then_some(&lock_file);
        match plan.outcome {
            Outcome::Unchanged => writer.with_lock_file(lock_file, || writer.write_git_files())?,
            _ => writer.put(&staged, plan.old.as_deref(), lock_file)?,
        }
        tracing::info!(id = %staged.id, scope = %root.scope, outcome = ?plan.outcome, "install");
        Ok(report(plan, source, Vec::new()))
    }

    /// `digest` is the copy's, or absent for a link.
    fn plan(
        &self,
        id: &str,
        root: &Root,
        package: &Arc<Package>,
        digest: Option<&Digest>,
        request: &Install,
    ) -> Result<Plan> {
        let snapshot = self.snapshot();
        let old = snapshot.find(id, Some(root.scope));
        if let Some(old) = old {
            let difference = match (old.linked, digest) {
                _ if !old.installation.errors.is_empty() => "but is broken".to_owned(),
                (true, None) if old.package.root == package.root => String::new(),
                (false, Some(digest)) if old.digest().is_ok_and(|old| old == *digest) => {
                    String::new()
                }
                (true, _) => format!("as a link to {}", old.package.root.display()),
                (false, None) => "as a copy".to_owned(),
                (false, Some(_)) => "with different content".to_owned(),
            };
            if difference.is_empty() {
                return Ok(Plan {
                    outcome: Outcome::Unchanged,
                    status: old.status,
                    old: Some(old.installation.clone()),
                });
            }
            if !request.replace {
                let message =
                    format!("{id} is already installed in {} scope, {difference}", root.scope);
                return Err(Error::new(ErrorCode::AlreadyExists, message)
                    .hint("add --replace; with --dry-run too, it shows what would change"));
            }
        }
        let old = old.map(|old| old.installation.clone());
        let status = snapshot.admit(&[propose(id, root.scope, package, old.as_deref())], &[])?[0];
        Ok(Plan {
            outcome: if old.is_some() { Outcome::Replaced } else { Outcome::Installed },
            status,
            old,
        })
    }

    /// A project's link to a folder in its own workspace is relative, so that a clone can follow it.
    fn stage_link(
        &self,
        staging: &Staging,
        root: &Root,
        id: ExtensionId,
        source: &Source,
    ) -> Result<Staged> {
        let folder = &source.package.root;
        let is_portable =
            root.scope == Scope::Project && folder.starts_with(&self.caller.workspace);
        let target: PathBuf =
            if is_portable { relative_path(root.path()?, folder) } else { folder.clone() };
        let path = staging.path().join(&*id);
        fs_err::os::unix::fs::symlink(target, &path)?;
        Ok(Staged {
            id,
            path,
            package: source.package.clone(),
            digest: None,
            is_replaceable: false,
        })
    }

    pub(super) fn record(
        &self,
        root: &Root,
        package: &Package,
        origin: Option<&GitOrigin>,
        digest: Digest,
    ) -> Locked {
        let folder = match root.scope {
            Scope::Project => relative_path(&self.caller.workspace, &package.root),
            Scope::User => package.root.clone(),
        };
        Locked {
            id: package.id.as_deref().unwrap_or_default().to_owned(),
            version: package.version.as_deref().unwrap_or_default().to_owned(),
            source: origin
                .map_or_else(|| folder.to_string_lossy().into_owned(), |origin| origin.url.clone()),
            subdir: origin.and_then(|origin| origin.subdir.clone()),
            reference: origin.and_then(|origin| origin.revision.reference.clone()),
            commit: origin.map(|origin| origin.revision.commit.clone()),
            digest,
        }
    }
}

/// The installation that a package would become in place of `old`, whose disabled state it keeps.
pub(super) fn propose(
    id: &str,
    scope: Scope,
    package: &Arc<Package>,
    old: Option<&Installation>,
) -> Arc<Installation> {
    let state = State { disabled: old.is_some_and(|old| old.state.disabled), ..State::default() };
    Arc::new(Installation::proposed(id, scope, package.clone(), state))
}

/// The same content from another folder, or with no revision named, is no reason to drop a pin.
fn is_recorded(lock_file: &LockFile, id: &str, record: Option<&Locked>, request: &Install) -> bool {
    !lock_file.was_interrupted()
        && match (lock_file.packages.get(id), record) {
            (Some(old), Some(new))
                if (new.commit.is_none()
                    || (old.source == new.source && request.rev.is_none()))
                    && !request.replace =>
            {
                old.digest == new.digest
            }
            (old, new) => old == new,
        }
}
