//! Decides which installations are in effect, and who owns each name. It reads no file.

use std::{ops::Deref, sync::Arc};

use foldhash::{HashMap, HashMapExt};

use super::Installation;
use crate::{
    diagnostic::{Code, Diagnostic},
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::{Kind, Origin},
};

/// An installation with its standing among the others.
#[derive(Clone, Debug)]
pub struct Entry {
    pub installation: Arc<Installation>,
    pub status: Status,
    pub conflicts: Vec<Conflict>,
}

/// A name that a package could not have.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub diagnostic: Diagnostic,
    kind: Kind,
    name: String,
    owner: Arc<Installation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Active,
    Disabled,
    Shadowed,
    Conflicted,
    Invalid,
    Unsupported,
}

type Owners<'a> = HashMap<(Kind, &'a str), &'a Arc<Installation>>;

/// Names go to project packages first, and then in order of id. The result is sorted by id.
pub fn resolve(mut installations: Vec<Arc<Installation>>) -> Vec<Entry> {
    installations.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let project_count = installations.partition_point(|one| one.scope == Scope::Project);
    let project = &installations[..project_count];
    let mut owners = Owners::with_capacity(6 * installations.len());
    let mut entries = Vec::with_capacity(installations.len());
    for installation in &installations {
        let is_shadowed = installation.scope == Scope::User
            && project.binary_search_by(|other| other.id.cmp(&installation.id)).is_ok();
        let mut conflicts = Vec::new();
        let status = if is_shadowed {
            Status::Shadowed
        } else if !installation.errors.is_empty() {
            Status::Invalid
        } else if !installation.package.runtime.is_empty() {
            Status::Unsupported
        } else if installation.state.disabled {
            Status::Disabled
        } else {
            conflicts = find_conflicts(installation, &owners);
            if conflicts.is_empty() { Status::Active } else { Status::Conflicted }
        };
        if status == Status::Active {
            for (kind, name, _) in installation.package.names() {
                owners.insert((kind, name), installation);
            }
        }
        entries.push(Entry { installation: installation.clone(), status, conflicts });
    }
    entries.sort_by(|a, b| (&a.id, a.scope).cmp(&(&b.id, b.scope)));
    entries
}

fn find_conflicts(installation: &Installation, owners: &Owners) -> Vec<Conflict> {
    let mut conflicts = Vec::new();
    for (kind, name, origin) in installation.package.names() {
        if let Some(&owner) = owners.get(&(kind, name)) {
            let diagnostic = owner.conflict(kind, name, origin);
            conflicts.push(Conflict {
                diagnostic: diagnostic.of(&installation.id, installation.scope),
                kind,
                name: name.to_owned(),
                owner: owner.clone(),
            });
        }
    }
    conflicts
}

/// Fails if one of `added` would lose a name, or take one from a package that had it.
pub fn refuse_new_conflicts(
    before: &[Entry],
    after: &[Entry],
    added: &[Arc<Installation>],
) -> Result<()> {
    let is_added = |one: &Installation| added.iter().any(|new| new.is_same_entry(one));
    let was_conflicted = |entry: &Entry| {
        before.iter().any(|old| old.status == Status::Conflicted && old.is_same_entry(entry))
    };
    for loser in after {
        for conflict in &loser.conflicts {
            let Conflict { kind, name, owner, diagnostic } = conflict;
            if is_added(loser) {
                return Err(conflict.refusal(loser, owner).because(vec![diagnostic.clone()]));
            }
            if is_added(owner) && !was_conflicted(loser) {
                let message =
                    format!("{} would take the {kind} `{name}` from {}", owner.id, loser.id);
                let diagnostic = Diagnostic { message, hint: None, ..diagnostic.clone() };
                return Err(conflict.refusal(owner, loser).because(vec![diagnostic]));
            }
        }
    }
    Ok(())
}

impl Conflict {
    /// Whichever would win, the holder is the one that was there first.
    fn refusal(&self, newcomer: &Installation, holder: &Installation) -> Error {
        let message = format!(
            "{} conflicts with {}, which already contributes the {} `{}`",
            newcomer.id, holder.id, self.kind, self.name
        );
        Error::new(ErrorCode::Conflict, message)
            .hint(format!("rename it, or disable or remove {} first", holder.id))
    }
}

impl Installation {
    /// The error for another package that wants one of this one's names.
    pub fn conflict(&self, kind: Kind, name: &str, wanted_at: &Origin) -> Diagnostic {
        let message = format!(
            "the {kind} `{name}` is already contributed by {} ({} scope)",
            self.id, self.scope
        );
        Diagnostic::new(Code::ContributionConflict, &wanted_at.file, message)
            .at(wanted_at.name.clone())
            .hint(format!("rename it, or disable or remove {}", self.id))
    }

    /// Of two installations that want a name, the one with the lower rank gets it.
    pub(super) fn rank(&self) -> (Scope, &str) {
        (self.scope, &self.id)
    }

    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.scope == other.scope && self.id == other.id
    }
}

impl Entry {
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        let conflicts = self.conflicts.iter().map(|conflict| &conflict.diagnostic);
        self.installation.errors.iter().chain(conflicts)
    }

    /// Whether it is sound and not shadowed, which is what listings count as installed.
    pub fn is_in_effect(&self) -> bool {
        matches!(self.status, Status::Active | Status::Disabled)
    }
}

impl Deref for Entry {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        &self.installation
    }
}
