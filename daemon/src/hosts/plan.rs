//! Works out the changes that bring a scope's hosts up to date.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{
    agents,
    host::Host,
    merge::{Merger, Obstacle},
    places::{Base, Places},
    record::Record,
    references::unqualify,
    server::{self, SERVER_NAME},
    skills::Prepared,
    wanted::{Kind, Written},
};
use crate::{
    access::{Access, Variable},
    error::{Error, ErrorCode, Result},
    names::Scope,
    package::Tool,
    registry::{Entry, Root},
    tree::{Content, map_parallel},
};

#[derive(Default)]
pub struct Plan {
    /// By real path. They include the record's own change.
    pub changes: Vec<(PathBuf, Content)>,
    /// The hosts' files among those, as a person would name them.
    pub outdated: Vec<String>,
    /// Folders that we made, innermost first, to remove afterwards if they are empty.
    pub spare_folders: Vec<PathBuf>,
    /// How many of each kind each host has, once the changes are made.
    pub delivered: BTreeMap<(Host, Kind), u32>,
    pub omissions: Vec<Omission>,
}

/// Something that a host does not get, or that we can no longer take away.
#[derive(Clone, Debug)]
pub struct Omission {
    /// Absent for a file that no host needs any more.
    pub subject: Option<Subject>,
    pub reason: String,
    /// Whether a person should put it right. The others follow from what the host can express, or
    /// from a file of the person's own that has the same name.
    pub is_fault: bool,
}

#[derive(Clone, Debug)]
pub struct Subject {
    pub host: Host,
    pub kind: Kind,
    pub name: String,
    pub package: Option<String>,
}

impl Plan {
    /// `old` is the record on disk, and `new` the same with any change to its hosts. `active` are
    /// the scope's packages as they will be.
    pub fn make(
        root: &Root,
        workspace: &Path,
        old: &Record,
        new: Record,
        active: &[Entry],
        umask: u32,
    ) -> Result<Self> {
        let machine = new.machine.clone();
        let base = match (root.scope, &machine) {
            (Scope::Project, _) => Base::Workspace(workspace),
            (Scope::User, Some(machine)) => Base::Home(machine),
            (Scope::User, None) => {
                let path = Record::path(root.path()?);
                let message = format!("{} does not say where the home folder is", path.display());
                return Err(Error::new(ErrorCode::InvalidConfig, message));
            }
        };
        let places = Places { root: root.path()?, base };
        let mut planner =
            Planner { plan: Self::default(), merger: Merger::new(&places, old, umask) };
        planner.add_all(&places, &new.hosts, active);

        let Planner { mut plan, merger } = planner;
        let merged = merger.finish(new);
        plan.changes = merged.changes;
        plan.outdated = merged.outdated;
        plan.spare_folders = merged.spare_folders;
        for obstacle in merged.leftovers {
            plan.omit(None, obstacle);
        }
        if merged.record != *old {
            let content = if merged.record.is_empty() {
                Content::Nothing
            } else {
                let bytes = crate::to_json_file(&merged.record)?.into_bytes();
                Content::File { bytes, mode: 0o666 & !umask }
            };
            plan.changes.push((Record::path(places.root), content));
        }
        Ok(plan)
    }

    fn omit(&mut self, subject: Option<Subject>, obstacle: Obstacle) {
        let is_fault = matches!(obstacle, Obstacle::Edited(_) | Obstacle::Unusable(_));
        self.omissions.push(Omission { subject, reason: obstacle.to_string(), is_fault });
    }
}

struct Planner<'a> {
    plan: Plan,
    merger: Merger<'a>,
}

impl Planner<'_> {
    fn add_all(&mut self, places: &Places, hosts: &BTreeSet<Host>, active: &[Entry]) {
        let tools = || active.iter().flat_map(|entry| &entry.package.tools);
        let tool_names: BTreeSet<&str> = tools().map(|tool| &*tool.name).collect();
        let variables = tools().flat_map(declared_variables).map(Variable::as_str).collect();
        for &host in hosts {
            let name = SERVER_NAME.to_owned();
            let subject = Subject { host, kind: Kind::Server, name, package: None };
            self.add(subject, Ok(server::write(host, places, &variables)));
        }
        let packages =
            map_parallel(active, 4, |entry| write_package(entry, places, hosts, &tool_names));
        for (subject, written) in packages.into_iter().flatten() {
            self.add(subject, written);
        }
    }

    /// Later files rest on earlier ones, so the first obstacle stops the rest. A host is thus never
    /// told to trust a server of our name that is not ours.
    fn add(&mut self, subject: Subject, written: Written) {
        let wanted = match written {
            Ok(wanted) => wanted,
            Err(reason) => {
                let subject = Some(subject);
                self.plan.omissions.push(Omission { subject, reason, is_fault: false });
                return;
            }
        };
        match wanted.into_iter().try_for_each(|one| self.merger.add(one)) {
            Ok(()) => *self.plan.delivered.entry((subject.host, subject.kind)).or_default() += 1,
            Err(obstacle) => self.plan.omit(Some(subject), obstacle),
        }
    }
}

/// Each of a package's skills and agents, in the form of each host.
fn write_package(
    entry: &Entry,
    places: &Places,
    hosts: &BTreeSet<Host>,
    tool_names: &BTreeSet<&str>,
) -> Vec<(Subject, Written)> {
    let mut all = Vec::new();
    let subject = |host, kind, name: &str| Subject {
        host,
        kind,
        name: name.to_owned(),
        package: Some(entry.id.clone()),
    };
    for skill in &entry.package.skills {
        let kind = if skill.is_for_people_only { Kind::Command } else { Kind::Skill };
        let prepared = Prepared::new(skill, entry, places);
        for &host in hosts {
            let mut written =
                prepared.as_ref().map_err(String::clone).and_then(|skill| skill.write(host));
            if kind == Kind::Command
                && host == Host::Claude
                && hosts.contains(&Host::Opencode)
                && let Ok(wanted) = &mut written
            {
                wanted.insert(0, server::hide_from_opencode(places, &skill.name));
            }
            all.push((subject(host, kind, &skill.name), written));
        }
    }
    // A prompt names its package by where it was read, and a clone has it elsewhere.
    let read_at = entry.package.root.to_string_lossy();
    let portable = places.for_model(&places.root.join(&entry.id));
    for agent in &entry.package.agents {
        let agent = &mut agent.clone();
        agent.prompt = unqualify(&agent.prompt.replace(&*read_at, &portable), entry);
        for &host in hosts {
            let written = agents::write(host, places.scope(), agent, tool_names);
            all.push((subject(host, Kind::Agent, &agent.name), written));
        }
    }
    all
}

fn declared_variables(tool: &Tool) -> &[Variable] {
    match &tool.access {
        Access::Listed(rights) | Access::Widened(rights) => &rights.env,
        Access::Standard | Access::Unconfined => &[],
    }
}

/// A line for each host, kind and reason, such as "codex: left out the agents a, b: it cannot …".
pub fn summarize<'a>(omissions: impl IntoIterator<Item = &'a Omission>) -> Vec<String> {
    let mut lines = Vec::new();
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for Omission { subject, reason, .. } in omissions {
        match subject {
            Some(Subject { host, kind, name, .. }) => {
                groups.entry((host, kind, reason)).or_default().push(name);
            }
            None => lines.push(format!("left as it is: {reason}")),
        }
    }
    for ((host, kind, reason), names) in groups {
        let plural = if names.len() == 1 { "" } else { "s" };
        lines.push(format!("{host}: left out the {kind}{plural} {}: {reason}", names.join(", ")));
    }
    lines
}
