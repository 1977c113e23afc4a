//! Enabling, disabling and removing what is installed.

use std::{path::PathBuf, sync::Arc};

use super::{LockFile, Store, writer::Writer};
use crate::{
    approval::Prompt,
    error::{Error, ErrorCode, Result},
    names::Scope,
    registry::{Entry, Installation, Root, State},
    tree::Stamp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Enable,
    Disable,
}

pub struct Removed {
    pub scope: Scope,
    pub remains_in: Option<Scope>,
}

impl Store {
    /// Changes only the state, and returns the installation as it then is.
    pub fn switch(&self, id: &str, scope: Option<Scope>, switch: Switch) -> Result<Entry> {
        // Looking at the entry spares a scan.
        let is_entry = |path: PathBuf| path.symlink_metadata().is_ok_and(|found| !found.is_file());
        let holder =
            self.roots(scope).find(|root| root.path().is_ok_and(|path| is_entry(path.join(id))));
        let scope = match holder {
            Some(root) => root.scope,
            None => self.snapshot().require(id, scope)?.scope,
        };
        let writer = self.lock(&self.root(scope))?;
        let snapshot = self.snapshot();
        let old = snapshot.require(id, Some(scope))?;
        let state = State {
            disabled: switch == Switch::Disable,
            linked: old.linked,
            trusted: old.state.trusted,
        };
        if switch == Switch::Enable {
            snapshot.admit(
                &[Arc::new(Installation::proposed(id, scope, old.package.clone(), state))],
                &[],
            )?;
        }
        writer.write_state(id, state)?;
        tracing::info!(id, %scope, ?switch, "state");
        self.snapshot().require(id, Some(scope)).cloned()
    }

    /// The root of one scope, or else both, with the one that takes precedence first.
    fn roots(&self, scope: Option<Scope>) -> impl DoubleEndedIterator<Item = Root> {
        let scopes = [Scope::Project, Scope::User].into_iter();
        scopes
            .filter(move |one| scope.is_none_or(|scope| scope == *one))
            .map(|scope| self.root(scope))
    }

    pub async fn remove(&self, id: String, scope: Option<Scope>) -> Result<Removed> {
        match self.remove_installed(id.clone(), scope).await {
            Err(error) if error.code == ErrorCode::NotFound => self.forget(id, scope, error).await,
            removed => removed,
        }
    }

    /// Takes a package whose folder is gone out of its lock file, or else fails with `absent`.
    async fn forget(&self, id: String, scope: Option<Scope>, absent: Error) -> Result<Removed> {
        let wanted = id.clone();
        let locked_in = self.blocking(move |store| {
            let is_locked = |root: &Root| {
                LockFile::read(root).is_ok_and(|file| file.packages.contains_key(&wanted))
            };
            store.roots(scope).rfind(is_locked).ok_or(absent)
        });
        let root = locked_in.await?;
        let question =
            format!("Remove {id}, which is not installed, from the {} lock file?", root.scope);
        self.console
            .confirm(
                &self.caller,
                &format!("removing {id}"),
                Prompt { question, ..Prompt::default() },
            )
            .await?;
        self.blocking(move |store| {
            Writer::create_root(&root, store.caller.umask)?;
            let (writer, mut lock_file) = (store.lock(&root)?, LockFile::read(&root)?);
            lock_file.set(&id, None);
            writer.with_lock_file(Some(&lock_file), || Ok(()))?;
            Ok(Removed { scope: root.scope, remains_in: None })
        })
        .await
    }

    async fn remove_installed(&self, id: String, scope: Option<Scope>) -> Result<Removed> {
        let (old, stamp, remains_in) = self
            .blocking(move |store| {
                let snapshot = store.snapshot();
                let users = snapshot.find(&id, Some(Scope::User)).filter(|_| scope.is_none());
                let old =
                    users.map_or_else(|| snapshot.require(&id, scope), Ok)?.installation.clone();
                let other = snapshot
                    .entries
                    .iter()
                    .find(|other| other.id == id && other.scope != old.scope);
                Ok((old.clone(), Stamp::at(&old.entry), other.map(|other| other.scope)))
            })
            .await?;
        let (label, note) = if old.linked {
            ("Link to", "That folder is not touched.")
        } else {
            ("Folder", "Its files are deleted.")
        };
        let prompt = Prompt {
            question: format!("Remove {} from {} scope?", old.id, old.scope),
            facts: vec![(label, old.package.root.display().to_string())],
            notes: vec![note.to_owned()],
            ..Prompt::default()
        };
        self.console.confirm(&self.caller, &format!("removing {}", old.id), prompt).await?;

        let scope = old.scope;
        let unreadable_lock =
            self.blocking(move |store| store.remove_confirmed(&old, stamp)).await?;
        if let Some(error) = unreadable_lock {
            self.console.notice(format!("The lock file was left as it is: {error}")).await;
        }
        Ok(Removed { scope, remains_in })
    }

    /// Removal must always be possible, so a broken lock file is only reported.
    fn remove_confirmed(&self, old: &Installation, stamp: Option<Stamp>) -> Result<Option<Error>> {
        let root = self.root(old.scope);
        let writer = self.lock(&root)?;
        if Stamp::at(&old.entry) != stamp {
            let message = format!("{} was changed in the meantime, so it was not removed", old.id);
            return Err(Error::new(ErrorCode::Changed, message).hint("try again"));
        }
        let mut lock_file = LockFile::read(&root);
        let changed =
            lock_file.as_mut().ok().and_then(|file| file.set(&old.id, None).then_some(&*file));
        let bin = writer.remove(old, changed)?;
        // Other writers need not wait while the files are deleted.
        drop((writer, bin));
        tracing::info!(id = old.id, scope = %old.scope, "remove");
        Ok(lock_file.err())
    }
}
