//! What would change if a package took an installed one's place.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use autohand_shared::{WIDENED, describe_change};

use super::Store;
use crate::{
    access::Access,
    caller::Environment,
    diff::diff_lines,
    package::{self, Agent, FILE_SIZE_LIMIT, Origin, Package, Source},
    registry::Installation,
    tools::Confiner,
    tree::{Item, Kind, Links, Listing, read_text},
};

/// The most lines that are shown of one file's difference.
const FILE_DIFF_LIMIT: usize = 200;

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    pub subject: Subject,
    pub name: String,
    pub diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
    Widened,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A tool's effective access.
    Access,
    Version,
    /// Linked or copied.
    Mode,
    Contribution(package::Kind),
    File,
}

/// Things of one kind by name, each described in lines that can be compared.
type Described = BTreeMap<String, String>;

pub fn changes(old: &Installation, new: &Source, link: bool, store: &Store) -> Vec<Change> {
    let confiner = Confiner::for_display(&store.caller, &store.registry);
    let mut changes = widened_access(&old.package, &new.package, &confiner, &store.caller.env);
    let mode = |linked| if linked { "linked" } else { "copied" };
    let version = |package: &Package| package.version.as_deref().unwrap_or("unknown").to_owned();
    changes.extend(compare_words(Subject::Version, &version(&old.package), &version(&new.package)));
    changes.extend(compare_words(Subject::Mode, mode(old.linked), mode(link)));
    for kind in [package::Kind::Tool, package::Kind::Agent, package::Kind::Skill] {
        let before = describe(&old.package, kind, &confiner);
        let after = describe(&new.package, kind, &confiner);
        changes.extend(compare(Subject::Contribution(kind), &before, &after));
    }

    let old_listing = old.list();
    let before = other_files(&old.package, &old_listing, &changes);
    let after = other_files(&new.package, &new.listing, &changes);
    for change in compare(Subject::File, &before, &after) {
        let diff = file_diff(&change.name, &old_listing, &new.listing);
        changes.push(Change { diff, ..change });
    }
    changes
}

/// Counts changes, as in "2 skills added, 1 file changed".
pub fn summarize(changes: &[Change]) -> String {
    let mut phrases = Vec::new();
    for Change { kind, subject, .. } in changes {
        let alike = changes.iter().filter(|other| other.kind == *kind && other.subject == *subject);
        let phrase = match (subject, alike.count()) {
            (Subject::Version | Subject::Mode | Subject::Access, _) => format!("{subject} {kind}"),
            (_, 1) => format!("1 {subject} {kind}"),
            (_, count) => format!("{count} {subject}s {kind}"),
        };
        if !phrases.contains(&phrase) {
            phrases.push(phrase);
        }
    }
    phrases.join(", ")
}

/// The paths of `old` that `new` lacks, or has with other content.
pub fn files_lost(old: &Listing, new: &Listing) -> Vec<String> {
    let successors: BTreeMap<_, _> = new.items.iter().map(|item| (&item.path, item)).collect();
    let is_kept = |item: &Item| {
        successors.get(&item.path).is_some_and(|successor| {
            successor.kind == item.kind
                && successor.content(&new.root).ok() == item.content(&old.root).ok()
        })
    };
    let lost = old.items.iter().filter(|item| !is_kept(item));
    lost.map(|item| item.path.display().to_string()).collect()
}

/// The tools that could do more than before. A new one is compared with the standard access.
fn widened_access(
    old: &Package,
    new: &Package,
    confiner: &Confiner,
    env: &Environment,
) -> Vec<Change> {
    let mut changes = Vec::new();
    for tool in &new.tools {
        let earlier = old.tools.iter().find(|earlier| earlier.name == tool.name);
        let before =
            confiner.effective(earlier.map_or(&Access::Standard, |earlier| &earlier.access));
        let after = confiner.effective(&tool.access);
        if !before.covers(&after, env) {
            let before = if earlier.is_some() { format!("-{before}\n") } else { String::new() };
            changes.push(Change {
                kind: ChangeKind::Widened,
                subject: Subject::Access,
                name: tool.name.to_string(),
                diff: format!("{before}+{after}\n"),
            });
        }
    }
    changes
}

fn compare_words(subject: Subject, before: &str, after: &str) -> Option<Change> {
    (before != after).then(|| Change {
        kind: ChangeKind::Changed,
        subject,
        name: format!("{before} -> {after}"),
        diff: String::new(),
    })
}

fn compare(subject: Subject, before: &Described, after: &Described) -> Vec<Change> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut changes = Vec::new();
    for name in names {
        let change = |kind, diff| Change { kind, subject, name: name.clone(), diff };
        changes.push(match (before.get(name), after.get(name)) {
            (Some(old), Some(new)) if old != new => {
                change(ChangeKind::Changed, diff_lines(old, new))
            }
            (None, Some(new)) => change(ChangeKind::Added, diff_lines("", new)),
            (Some(_), None) => change(ChangeKind::Removed, String::new()),
            _ => continue,
        });
    }
    changes
}

fn describe(package: &Package, kind: package::Kind, confiner: &Confiner) -> Described {
    match kind {
        package::Kind::Tool => tools(package, confiner),
        package::Kind::Agent => agents(package),
        package::Kind::Skill => skills(package),
    }
}

fn tools(package: &Package, confiner: &Confiner) -> Described {
    let described = package.tools.iter().map(|tool| {
        let text = format!(
            "description: {}\nhandler: {}\naccess: {}\nparameters: {:#}\n",
            tool.description,
            tool.handler,
            confiner.effective(&tool.access),
            tool.schema()
        );
        (tool.name.to_string(), text)
    });
    described.collect()
}

/// With the whole file, because other programs act on keys that we ignore.
fn agents(package: &Package) -> Described {
    let describe = |agent: &Agent| {
        format!("(may use: {})\n{}", agent.tools.join(", "), text_of(&agent.origin))
    };
    package.agents.iter().map(|agent| (agent.name.clone(), describe(agent))).collect()
}

fn skills(package: &Package) -> Described {
    package.skills.iter().map(|skill| (skill.name.to_string(), text_of(&skill.origin))).collect()
}

fn text_of(origin: &Origin) -> String {
    read_text(&origin.file, FILE_SIZE_LIMIT, Links::Refuse).unwrap_or_default()
}

/// The files that `shown` does not account for.
fn other_files(package: &Package, listing: &Listing, shown: &[Change]) -> Described {
    let mut accounted = BTreeSet::new();
    for (kind, name, origin) in package.names() {
        let subject = Subject::Contribution(kind);
        if shown.iter().any(|change| change.subject == subject && change.name == name) {
            accounted.extend(origin.file.strip_prefix(&package.root));
        }
    }
    let describe = |item: &Item| {
        let content = format!("{} {:?}", item.kind.word(), item.content(&listing.root).ok());
        (item.path.to_string_lossy().into_owned(), content)
    };
    listing.items.iter().filter(|item| !accounted.contains(&*item.path)).map(describe).collect()
}

/// A handler may run any file of its package, so small text files are shown too.
fn file_diff(name: &str, old: &Listing, new: &Listing) -> String {
    let Some(after) = file_text(name, new) else { return String::new() };
    let diff = diff_lines(&file_text(name, old).unwrap_or_default(), &after);
    let mut shown: String = diff.split_inclusive('\n').take(FILE_DIFF_LIMIT).collect();
    if shown.len() < diff.len() {
        shown.push_str(&format!(" … and {} more lines\n", diff.lines().count() - FILE_DIFF_LIMIT));
    }
    shown
}

fn file_text(name: &str, listing: &Listing) -> Option<String> {
    let item = listing.items.iter().find(|item| item.path.as_os_str() == name)?;
    let text = || {
        read_text(&listing.root.join(name), 64 << 10, Links::Refuse)
            .unwrap_or_else(|_| "(binary or large)\n".to_owned())
    };
    Some(match &item.kind {
        Kind::Symlink { target } => format!("(a symlink to {})\n", target.display()),
        Kind::File { executable: true } => format!("(executable)\n{}", text()),
        Kind::File { executable: false } => text(),
    })
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
            Self::Widened => WIDENED,
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Access => formatter.write_str("access"),
            Self::Version => formatter.write_str("version"),
            Self::Mode => formatter.write_str("mode"),
            Self::Contribution(kind) => kind.fmt(formatter),
            Self::File => formatter.write_str("file"),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.to_string();
        let subject = self.subject.to_string();
        formatter.write_str(&describe_change(&kind, &subject, &self.name, &self.diff))
    }
}
