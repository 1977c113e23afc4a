//! What would change if a package took an installed one's place.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use similar::TextDiff;

use crate::{
    package::{Agent, FILE_SIZE_LIMIT, Origin, Package, Source},
    registry::Installation,
    tree::{Kind, Links, Listing, read_text},
};

/// The most lines that are shown of one file's difference.
const FILE_DIFF_LIMIT: usize = 200;

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: &'static str,
    pub subject: &'static str,
    pub name: String,
    pub diff: String,
}

/// Things of one kind by name, each described in lines that can be compared.
type Described = BTreeMap<String, String>;

pub fn changes(old: &Installation, new: &Source, link: bool) -> Vec<Change> {
    let mut changes = Vec::new();
    let mode = |linked| if linked { "linked" } else { "copied" };
    let version = |package: &Package| package.version.as_deref().unwrap_or("unknown").to_owned();
    for (subject, before, after) in [
        ("version", version(&old.package), version(&new.package)),
        ("mode", mode(old.linked).to_owned(), mode(link).to_owned()),
    ] {
        if before != after {
            changes.push(Change {
                kind: "changed",
                subject,
                name: format!("{before} -> {after}"),
                diff: String::new(),
            });
        }
    }
    for (subject, describe) in
        [("tool", tools as fn(&Package) -> Described), ("agent", agents), ("skill", skills)]
    {
        changes.extend(compare(subject, &describe(&old.package), &describe(&new.package)));
    }
    let (old_listing, listing) = (old.list(), &new.listing);
    let files = compare(
        "file",
        &other_files(&old.package, &old_listing, &changes),
        &other_files(&new.package, listing, &changes),
    );
    changes.extend(
        files.into_iter().map(|change| Change {
            diff: file_diff(&change.name, &old_listing, listing),
            ..change
        }),
    );
    changes
}

/// The changed lines, with a little context and no file headers.
pub fn diff_lines(before: &str, after: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    let hunks = diff.grouped_ops(2).into_iter().map(|group| {
        let changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| format!("{}{}\n", change.tag(), change.value().trim_end_matches('\n')))
            .collect::<String>()
    });
    hunks.collect::<Vec<_>>().join(" …\n")
}

fn compare(subject: &'static str, before: &Described, after: &Described) -> Vec<Change> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |name: &String| {
        let (kind, diff) = match (before.get(name), after.get(name)) {
            (Some(old), Some(new)) if old != new => ("changed", diff_lines(old, new)),
            (None, Some(new)) => ("added", diff_lines("", new)),
            (Some(_), None) => ("removed", String::new()),
            _ => return None,
        };
        Some(Change { kind, subject, name: name.clone(), diff })
    };
    names.into_iter().filter_map(change).collect()
}

fn tools(package: &Package) -> Described {
    let described = package.tools.iter().map(|tool| {
        let text = format!(
            "description: {}\nhandler: {}\nparameters: {:#}\n",
            tool.description,
            tool.handler,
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
    let is_shown = |path| {
        package.names().any(|(kind, name, origin)| {
            origin.file.strip_prefix(&package.root) == Ok(path)
                && shown
                    .iter()
                    .any(|change| change.name == name && change.subject == kind.to_string())
        })
    };
    let others = listing.items.iter().filter(|item| !is_shown(&item.path));
    others
        .map(|item| {
            (
                item.path.to_string_lossy().into_owned(),
                format!("{:?}", item.content(&listing.root).ok()),
            )
        })
        .collect()
}

/// A handler may run any file of its package, so small text files are shown too.
fn file_diff(name: &str, old: &Listing, new: &Listing) -> String {
    let text = |listing: &Listing| match &listing
        .items
        .iter()
        .find(|item| item.path.as_os_str() == name)?
        .kind
    {
        Kind::Symlink { target } => Some(format!("(a symlink to {})\n", target.display())),
        Kind::File { executable } => {
            let text = read_text(&listing.root.join(name), 64 << 10, Links::Refuse);
            Some(format!(
                "{}{}",
                if *executable { "(executable)\n" } else { "" },
                text.unwrap_or_else(|_| "(binary or large)\n".into())
            ))
        }
    };
    let Some(after) = text(new) else { return String::new() };
    let diff = diff_lines(&text(old).unwrap_or_default(), &after);
    let mut shown: String = diff.split_inclusive('\n').take(FILE_DIFF_LIMIT).collect();
    if shown.len() < diff.len() {
        shown.push_str(&format!(" … and {} more lines\n", diff.lines().count() - FILE_DIFF_LIMIT));
    }
    shown
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&autohand_shared::describe_change(
            self.kind,
            self.subject,
            &self.name,
            &self.diff,
        ))
    }
}
