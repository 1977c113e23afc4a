//! The one way in which a root changes: lock, compare, check for conflicts, and commit whole.

use std::{
    collections::{BTreeMap, btree_map},
    io::ErrorKind::{QuotaExceeded, StorageFull},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    HostChange, LockFile, Store,
    delivery::{self, Proposal},
    lock_file::Locked,
    policy::Found,
    review,
    staged::Staged,
};
use crate::{
    error::{Error, ErrorCode, Result},
    names::Scope,
    registry::{Entry, Installation, Root, Snapshot, State},
    tools::{Audit, PackageChange, PackageChangeKind},
    tree::{
        Batch, Content, Digest, FolderLock, Listing, Selection, Staging, journal, make_folder,
        sync_paths,
    },
};

/// How long a lock may be held by another before we say that we wait.
const QUIET_WAIT: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// How long deleting waits, so as not to take the core that the reply and its client need.
const REPLY_FIRST: Duration = Duration::from_millis(1);

const GIT_IGNORE: &str = "\
# Personal state and unfinished installs.
/.state/
/.locks/
/.tmp-*
/.backup-*
/.removed-*
# What running a package leaves behind.
__pycache__/
";
const GIT_ATTRIBUTES: &str = "\
# A checkout must keep each byte, or digests would differ.
* -text
";

/// Collects changes while the roots are locked. Nothing is written until its work has succeeded.
pub struct Transaction<'a> {
    store: &'a Store,
    roots: &'a [Root],
    /// The registry as it was once the locks were held.
    pub snapshot: Arc<Snapshot>,
    files: Batch,
    /// Those that have been read.
    lock_files: BTreeMap<Scope, OpenLockFile>,
    added: Vec<Arc<Installation>>,
    removed: Vec<Arc<Installation>>,
    receipts: Vec<Receipt>,
    /// For the log.
    changes: Vec<PackageChange>,
    host_change: Option<HostChange>,
    /// What the person is told, once it has all landed.
    pub notices: Vec<String>,
    /// The entry to delete ahead of the commit, if the disk is too full for one.
    expendable: Option<PathBuf>,
}

struct OpenLockFile {
    file: LockFile,
    is_changed: bool,
}

struct Receipt {
    entry: PathBuf,
    digest: Option<Digest>,
}

/// The result of one try for the locks.
pub(super) enum Attempt<T, W> {
    Done {
        value: T,
        notices: Vec<String>,
    },
    /// Someone else holds this root. The work has not begun.
    Busy {
        root: PathBuf,
        roots: Vec<Root>,
        work: W,
    },
}

impl Store {
    /// Runs `work` with the roots locked, and commits what it asked for.
    ///
    /// Waiting takes no thread and holds no lock, so it hinders nobody, and a request that is
    /// dropped meanwhile writes nothing.
    pub(super) async fn transact<T, W>(&self, roots: Vec<Root>, work: W) -> Result<T>
    where
        T: Send + 'static,
        W: FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    {
        let first = self.blocking(move |store| store.attempt(roots, work)).await?;
        self.see_through(first).await
    }

    /// Tries again until the locks are free, and then tells the person what there is to tell.
    pub(super) async fn see_through<T, W>(&self, mut attempt: Attempt<T, W>) -> Result<T>
    where
        T: Send + 'static,
        W: FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    {
        let mut quiet_until = Some(Instant::now() + QUIET_WAIT);
        let mut pause = Duration::from_millis(1);
        loop {
            match attempt {
                Attempt::Done { value, notices } => {
                    for notice in notices {
                        self.console.notice(notice).await;
                    }
                    return Ok(value);
                }
                Attempt::Busy { root, roots, work } => {
                    if quiet_until.take_if(|until| Instant::now() > *until).is_some() {
                        let root = root.display();
                        self.console.notice(format!("Waiting for the lock on {root}")).await;
                    }
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                    attempt = self.blocking(move |store| store.attempt(roots, work)).await?;
                }
            }
        }
    }

    /// One try of [`Self::transact`]. It works on files, so call it off the async workers.
    pub(super) fn attempt<T, W>(&self, mut roots: Vec<Root>, work: W) -> Result<Attempt<T, W>>
    where
        W: FnOnce(&mut Transaction) -> Result<T>,
    {
        // The journal goes into the first root. Every reader looks at the user's.
        roots.sort_by_key(|root| root.scope != Scope::User);
        roots.dedup();
        // The lock is on the folder itself, because two homes may share a workspace.
        let mut locks = Vec::new();
        for root in &roots {
            let path = self.create_root(root)?;
            match FolderLock::try_acquire(&path)? {
                Some(lock) => locks.push(lock),
                None => return Ok(Attempt::Busy { root: path, roots, work }),
            }
        }
        locks.iter().try_for_each(journal::recover)?;
        let mut transaction = Transaction {
            store: self,
            roots: &roots,
            snapshot: self.snapshot(),
            files: Batch::default(),
            lock_files: BTreeMap::new(),
            added: Vec::new(),
            removed: Vec::new(),
            receipts: Vec::new(),
            changes: Vec::new(),
            host_change: None,
            notices: Vec::new(),
            expendable: None,
        };
        // Only now is it certain that no journal needs what a crashed writer left.
        for scan in transaction.snapshot.scans().filter(|scan| roots.contains(&scan.root)) {
            scan.leftovers.iter().for_each(|path| Staging::delete_if_abandoned(path));
        }
        let value = work(&mut transaction)?;
        if let Some(lock) = locks.first() {
            transaction.commit(lock)?;
        }
        // Neither other writers nor the reply need wait while the replaced files are deleted.
        drop(locks);
        let sweep = transaction.files.abandon_in(&self.scratch);
        tokio::task::spawn_blocking(move || {
            std::thread::sleep(REPLY_FIRST);
            drop(sweep);
        });
        Ok(Attempt::Done { value, notices: transaction.notices })
    }

    /// Makes the root, if this is its first package.
    pub(super) fn create_root(&self, root: &Root) -> Result<PathBuf> {
        let path = root.path()?;
        let missing = path.ancestors().take_while(|folder| !folder.is_dir());
        let parents: Vec<_> = missing.filter_map(|folder| folder.parent()).collect();
        if !parents.is_empty() {
            make_folder(path, self.caller.umask)?;
            sync_paths(&parents)?;
        }
        Ok(path.to_owned())
    }

    /// Describes an installation, or its absence, for the policy.
    pub(super) fn found(&self, entry: Option<&Entry>, locked: Option<&Locked>) -> Found {
        let copy = match entry {
            None => return Found::Nothing,
            Some(link) if link.linked => return Found::Link(link.package.root.clone()),
            Some(copy) => copy,
        };
        let mut digest = copy.digest().ok();
        // Release 0.1.0 copied caches too, so its lock files may count them.
        if let Some(locked) = locked
            && digest.as_ref().is_some_and(|digest| *digest != locked.digest)
            && let Ok(whole) = Listing::of(&copy.entry, Selection::Everything).digest()
            && whole == locked.digest
        {
            digest = Some(whole);
        }
        match digest {
            Some(digest) if self.receipts.vouch_for(&copy.entry, &digest) => {
                Found::Untouched(digest)
            }
            digest => Found::Copy(digest),
        }
    }
}

impl Transaction<'_> {
    pub fn store(&self) -> &Store {
        self.store
    }

    /// Fails unless a package and its lock entry are as they were when the command decided.
    pub fn expect(
        &mut self,
        scope: Scope,
        id: &str,
        found: &Found,
        locked: Option<&Locked>,
    ) -> Result<()> {
        let found_now = self.store.found(self.snapshot.find(id, Some(scope)), locked);
        if found_now == *found && self.lock_file(scope)?.packages.get(id) == locked {
            return Ok(());
        }
        let message = format!("{id} was changed in the meantime, so nothing was done");
        Err(Error::new(ErrorCode::Changed, message).hint("try again"))
    }

    /// Installs a staged package in place of any namesake, whose disabled state it keeps.
    /// Call it before [`Self::record`], as the old entry shows whether the namesake was edited.
    pub fn put(&mut self, scope: Scope, staged: Staged) -> Result<()> {
        let entry = self.root(scope).path()?.join(&*staged.id);
        if self.snapshot.find(&staged.id, Some(scope)).is_none() && entry.symlink_metadata().is_ok()
        {
            let message =
                format!("cannot install {}: the file {} is in the way", staged.id, entry.display());
            return Err(Error::new(ErrorCode::AlreadyExists, message).hint("move or delete it"));
        }
        self.report_lost_edits(scope, &staged)?;
        let new = self.snapshot.propose(&staged.id, scope, &staged.package);
        // Trust was given to the old content, so it ends before the new is in place.
        let state = State { linked: staged.digest.is_none(), ..new.state };
        self.write_git_files(scope)?;
        self.write_state(scope, &staged.id, state)?;
        let kind = match self.snapshot.find(&staged.id, Some(scope)) {
            Some(_) => PackageChangeKind::Updated,
            None => PackageChangeKind::Installed,
        };
        self.changes.push(package_change(kind, &new, staged.digest.clone()));
        self.files.set(entry.clone(), staged.content);
        let digest = if staged.is_replaceable { staged.digest } else { None };
        self.receipts.push(Receipt { entry, digest });
        self.added.push(new);
        Ok(())
    }

    fn report_lost_edits(&mut self, scope: Scope, staged: &Staged) -> Result<()> {
        let snapshot = self.snapshot.clone();
        let Some(old) = snapshot.find(&staged.id, Some(scope)) else { return Ok(()) };
        let locked = self.lock_file(scope)?.packages.get(&*staged.id).cloned();
        let found = self.store.found(Some(old), locked.as_ref());
        let is_as_locked = locked.is_some_and(|locked| found.digest() == Some(&locked.digest));
        if matches!(found, Found::Copy(_)) && !is_as_locked {
            let files = review::files_lost(&old.list(), &staged.listing);
            if !files.is_empty() {
                let id = &staged.id;
                let files = files.join(", ");
                self.notices.push(format!("{id} was edited. Replaced or deleted: {files}"));
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, old: &Arc<Installation>) -> Result<()> {
        self.files.set(old.entry.clone(), Content::Nothing);
        // Removing must always work, and a state folder that cannot be used has no effect.
        if self.root(old.scope).state_folder().is_ok() {
            self.write_state(old.scope, &old.id, State::default())?;
        }
        self.receipts.push(Receipt { entry: old.entry.clone(), digest: None });
        self.removed.push(old.clone());
        self.changes.push(package_change(PackageChangeKind::Removed, old, None));
        Ok(())
    }

    /// For `remove`, which must work on a full disk. There the package goes before the rest, and
    /// a crash in between leaves its entry in the lock file.
    pub fn may_delete_first(&mut self, old: &Installation) {
        self.expendable = Some(old.entry.clone());
    }

    pub fn set_state(&mut self, old: &Installation, state: State) -> Result<()> {
        if state != State::default() {
            self.write_git_files(old.scope)?;
        }
        self.write_state(old.scope, &old.id, state)?;
        self.added.push(Arc::new(Installation::proposed(
            &old.id,
            old.scope,
            old.package.clone(),
            state,
        )));
        Ok(())
    }

    /// Sets or, with `None`, deletes a package's entry in the lock file.
    pub fn record(&mut self, scope: Scope, id: &str, locked: Option<Locked>) -> Result<()> {
        let open = self.open_lock_file(scope)?;
        open.is_changed |= open.file.set(id, locked);
        Ok(())
    }

    pub fn lock_file(&mut self, scope: Scope) -> Result<&LockFile> {
        Ok(&self.open_lock_file(scope)?.file)
    }

    /// Keeps what a team commits intact, and what is personal out of it.
    pub fn write_git_files(&mut self, scope: Scope) -> Result<()> {
        if scope == Scope::Project {
            for (name, text) in [(".gitignore", GIT_IGNORE), (".gitattributes", GIT_ATTRIBUTES)] {
                let path = self.root(scope).path()?.join(name);
                if path.symlink_metadata().is_err() {
                    self.write_file(path, text);
                }
            }
        }
        Ok(())
    }

    /// Any file can join the transaction. `path` has no symlink above it.
    pub fn write_file(&mut self, path: PathBuf, bytes: impl Into<Vec<u8>>) {
        let mode = 0o666 & !self.store.caller.umask;
        self.files.set(path, Content::File { bytes: bytes.into(), mode });
    }

    pub fn change_hosts(&mut self, change: Option<HostChange>) {
        self.host_change = change;
    }

    /// Adds the hosts' files, and returns the folders that they may leave empty. Unless the hosts
    /// are what is being changed, their faults hold nothing up: a package must stay removable.
    fn deliver(&mut self) -> Result<Vec<PathBuf>> {
        let proposal =
            Proposal { snapshot: &self.snapshot, added: &self.added, removed: &self.removed };
        let mut spare_folders = Vec::new();
        for root in self.roots {
            match self.store.plan_delivery(root, self.host_change.as_ref(), &proposal) {
                Ok(plan) => {
                    self.notices.extend(delivery::notices(&plan, &self.added));
                    spare_folders.extend(plan.spare_folders);
                    for (path, content) in plan.changes {
                        self.files.set(path, content);
                    }
                }
                Err(error) if self.host_change.is_some() => return Err(error),
                Err(error) => {
                    self.notices.push(format!("The hosts' files were left as they are: {error}"))
                }
            }
        }
        Ok(spare_folders)
    }

    fn commit(&mut self, lock: &FolderLock) -> Result<()> {
        if !self.added.is_empty() {
            self.snapshot.admit(&self.added, &self.removed)?;
        }
        for open in std::mem::take(&mut self.lock_files).into_values() {
            if open.is_changed {
                let text = open.file.to_text()?;
                self.write_file(open.file.path, text);
            }
        }
        let spare_folders = self.deliver()?;
        self.store.console.check_connected()?;
        let umask = self.store.caller.umask;
        match (self.files.commit(lock, umask), &self.expendable) {
            (Err(error), Some(entry)) if matches!(error.kind(), StorageFull | QuotaExceeded) => {
                Staging::discard(entry)?;
                self.files.commit(lock, umask)?;
            }
            (committed, _) => committed?,
        }
        for folder in spare_folders {
            // This fails unless it is empty.
            let _ = std::fs::remove_dir(folder);
        }
        let audit = Audit::new(self.store.registry.home());
        for change in &self.changes {
            audit.record_change(&self.store.caller, change);
        }
        for Receipt { entry, digest } in &self.receipts {
            self.store.receipts.note(entry, digest.as_ref());
        }
        Ok(())
    }

    /// The default state is the absence of a file.
    fn write_state(&mut self, scope: Scope, id: &str, state: State) -> Result<()> {
        let file = self.root(scope).state_folder()?.join(format!("{id}.json"));
        if state == State::default() {
            self.files.set(file, Content::Nothing);
        } else {
            self.write_file(file, crate::to_json_file(&state)?);
        }
        Ok(())
    }

    fn open_lock_file(&mut self, scope: Scope) -> Result<&mut OpenLockFile> {
        let root = self.root(scope).clone();
        Ok(match self.lock_files.entry(scope) {
            btree_map::Entry::Occupied(open) => open.into_mut(),
            btree_map::Entry::Vacant(place) => {
                place.insert(OpenLockFile { file: LockFile::read(&root)?, is_changed: false })
            }
        })
    }

    fn root(&self, scope: Scope) -> &Root {
        let root = self.roots.iter().find(|root| root.scope == scope);
        root.expect("a transaction changes only the roots that it has locked")
    }
}

fn package_change(
    kind: PackageChangeKind,
    of: &Installation,
    digest: Option<Digest>,
) -> PackageChange {
    let version = of.package.version.as_deref().unwrap_or("?").to_owned();
    PackageChange { kind, id: of.id.clone(), version, scope: of.scope, digest }
}
