//! The agents and skills of active packages, and the files that come with a skill.

use std::{cell::LazyCell, io::Read, path::Path};

use crate::{
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::{Agent, Skill},
    registry::{Entry, Snapshot},
    secrets::is_secret_file,
    tree::{Kind, Links, Listing, map_parallel, open_regular},
};

const FILE_SIZE_LIMIT: u64 = 4 << 20;

/// By name, each with its package.
pub fn agents(snapshot: &Snapshot, scope: Option<Scope>) -> Vec<(&Agent, &Entry)> {
    let mut agents: Vec<_> = snapshot
        .active(scope)
        .flat_map(|entry| entry.package.agents.iter().map(move |agent| (agent, entry)))
        .collect();
    agents.sort_by_key(|(agent, _)| &agent.name);
    agents
}

/// By name, each with its package.
pub fn skills(snapshot: &Snapshot, scope: Option<Scope>) -> Vec<(&Skill, &Entry)> {
    let mut skills: Vec<_> = snapshot
        .active(scope)
        .flat_map(|entry| entry.package.skills.iter().map(move |skill| (skill, entry)))
        .collect();
    skills.sort_by_key(|(skill, _)| &skill.name);
    skills
}

pub fn agent<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Agent> {
    let mut all = snapshot.active(None).flat_map(|entry| &entry.package.agents);
    all.find(|agent| agent.name == name).ok_or_else(|| missing("agent", name))
}

pub fn skill<'a>(snapshot: &'a Snapshot, name: &str) -> Result<(&'a Skill, &'a Entry)> {
    for entry in snapshot.active(None) {
        if let Some(skill) = entry.package.skills.iter().find(|skill| *skill.name == *name) {
            return Ok((skill, entry));
        }
    }
    Err(missing("skill", name))
}

/// Each skill's name with one of its files, by name. Hosts let a model browse these, while only a
/// person picks a prompt, so the skills that are for people are left out.
pub fn browsable_files(snapshot: &Snapshot) -> Vec<(&str, String)> {
    let packages: Vec<_> = snapshot.active(None).collect();
    let files = map_parallel(&packages, 4, |&owner| {
        let listing = LazyCell::new(|| owner.list());
        let mut files = Vec::new();
        for skill in owner.package.skills.iter().filter(|skill| !skill.is_for_people_only) {
            files.extend(skill_files(skill, &listing).into_iter().map(|path| (&*skill.name, path)));
        }
        files
    });
    let mut files: Vec<_> = files.into_iter().flatten().collect();
    files.sort_by_key(|(skill, _)| *skill);
    files
}

/// The files below a skill's folder that are part of its package, by their path from that folder.
/// A symlink counts only if it leads to another such part, so a link's ignored files stay private.
fn skill_files(skill: &Skill, listing: &Listing) -> Vec<String> {
    let is_part = |real: &Path| {
        !is_secret_file(real)
            && listing.items.iter().any(|item| {
                matches!(item.kind, Kind::File { .. })
                    && real.strip_prefix(&listing.root) == Ok(&item.path)
            })
    };
    let folder = skill.folder().canonicalize().unwrap_or_default();
    let Ok(folder) = folder.strip_prefix(&listing.root) else { return Vec::new() };
    let served = listing.items.iter().filter_map(|item| {
        let name = item.path.strip_prefix(folder).ok()?.to_str()?.to_owned();
        let path = listing.root.join(&item.path);
        let is_served = match item.kind {
            Kind::File { .. } => !is_secret_file(&path),
            Kind::Symlink { .. } => path.canonicalize().is_ok_and(|real| is_part(&real)),
        };
        is_served.then_some(name)
    });
    served.collect()
}

pub fn read_skill_file(snapshot: &Snapshot, name: &str, path: &str) -> Result<Vec<u8>> {
    let (skill, owner) = skill(snapshot, name)?;
    if !skill_files(skill, &owner.list()).iter().any(|listed| listed == path) {
        return Err(Error::new(
            ErrorCode::NotFound,
            format!("the skill `{name}` has no file `{}`", shorten(path, 240)),
        ));
    }
    let (file, size) = open_regular(&skill.folder().join(path), Links::Follow)?;
    if size > FILE_SIZE_LIMIT {
        return Err(Error::new(
            ErrorCode::Refused,
            format!("`{path}` is larger than the limit of 4 MiB"),
        ));
    }
    let mut bytes = Vec::new();
    file.take(FILE_SIZE_LIMIT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn missing(kind: &str, name: &str) -> Error {
    Error::new(
        ErrorCode::NotFound,
        format!("there is no active {kind} named `{}`", shorten(name, 120)),
    )
}
