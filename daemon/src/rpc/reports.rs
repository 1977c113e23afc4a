//! Packages and their changes, as the messages of `registry.proto`.

use autohand_proto as api;

use super::{
    convert::{diagnostics, path, wire_scope},
    sources,
};
use crate::{
    access::Effective,
    names::Scope,
    package::{Kind, Origin, Package, Tool},
    registry::{Entry, Installation, Snapshot, Status},
    store::{Change, Installed, Outcome, UpdateOutcome, Updated, summarize},
    tools::{AccessPreview, RequestContext},
};

pub fn list(snapshot: &Snapshot, scope: Option<Scope>) -> api::ListResponse {
    let select = |in_effect| {
        snapshot
            .entries_in(scope)
            .filter(|entry| entry.is_in_effect() == in_effect)
            .map(extension)
            .collect()
    };
    api::ListResponse {
        extensions: select(true),
        inactive: select(false),
        diagnostics: diagnostics(snapshot.errors(scope)),
        changed: Vec::new(),
        warnings: Vec::new(),
    }
}

/// What a message of `Watch` adds to the listing. Only the first has nothing in `changed`.
pub fn news(snapshot: &Snapshot, scope: Option<Scope>, changed: Vec<String>) -> api::ListResponse {
    let is_news = |entry: &&Entry| {
        if changed.is_empty() { entry.linked } else { changed.contains(&entry.id) }
    };
    let mut warnings = Vec::new();
    for entry in snapshot.entries_in(scope).filter(is_news) {
        let own = entry.package.all_warnings(|name| snapshot.tool(name).is_some());
        warnings.extend(own.into_iter().map(|warning| warning.of(&entry.id, entry.scope)));
    }
    api::ListResponse { changed, warnings: diagnostics(&warnings), ..Default::default() }
}

pub fn extension(entry: &Entry) -> api::Extension {
    let package = &entry.package;
    let active =
        |kind| if entry.status == Status::Active { names(package, kind) } else { Vec::new() };
    api::Extension {
        id: entry.id.clone(),
        name: package.name.clone(),
        version: package.version.as_deref().unwrap_or_default().to_owned(),
        description: package.description.clone(),
        scope: wire_scope(entry.scope),
        disabled: entry.state.disabled,
        linked: entry.linked,
        trusted: entry.state.trusted,
        root: path(&package.root),
        tools: active(Kind::Tool),
        agents: active(Kind::Agent),
        skills: active(Kind::Skill),
        runtime: Vec::new(),
        status: status(entry.status),
    }
}

pub fn verdict(package: &Package, preview: &AccessPreview) -> api::ValidateResponse {
    api::ValidateResponse {
        valid: package.errors.is_empty(),
        id: package.id.as_deref().map(str::to_owned),
        version: package.version.as_deref().map(str::to_owned),
        tools: names(package, Kind::Tool),
        agents: names(package, Kind::Agent),
        skills: names(package, Kind::Skill),
        runtime: package.runtime.clone(),
        diagnostics: diagnostics(&package.errors),
        warnings: diagnostics(&package.warnings),
        contributions: Some(contributions(package, None, preview)),
    }
}

/// `owner` is absent for a package that is not installed.
pub fn contributions(
    package: &Package,
    owner: Option<&Installation>,
    preview: &AccessPreview,
) -> api::Contributions {
    let agents = package.agents.iter().map(|agent| api::Agent {
        name: agent.name.clone(),
        description: agent.description.clone(),
        tools: agent.tools.clone(),
        model: agent.model.clone(),
        file: file(package, &agent.origin),
    });
    let skills = package.skills.iter().map(|skill| api::Skill {
        name: skill.name.to_string(),
        description: skill.description.clone(),
        file: file(package, &skill.origin),
    });
    api::Contributions {
        tools: package
            .tools
            .iter()
            .map(|one| tool(package, one, &preview.of(one, owner)))
            .collect(),
        agents: agents.collect(),
        skills: skills.collect(),
    }
}

pub fn tool(package: &Package, tool: &Tool, access: &Effective) -> api::Tool {
    api::Tool {
        name: tool.name.to_string(),
        description: tool.description.clone(),
        parameters_json: tool.parameters.clone(),
        handler: tool.handler.clone(),
        file: file(package, &tool.origin),
        access: Some(access.into()),
    }
}

fn file(package: &Package, origin: &Origin) -> String {
    path(origin.file.strip_prefix(&package.root).unwrap_or(&origin.file))
}

pub fn installed(
    installed: Installed,
    linked: bool,
    dry_run: bool,
    request: &RequestContext,
) -> api::InstallResult {
    let package = &installed.package;
    let declared = || contributions(package, None, &AccessPreview::new(request));
    let outcome = match installed.outcome {
        Outcome::Installed => api::InstallOutcome::Installed,
        Outcome::Replaced => api::InstallOutcome::Replaced,
        Outcome::Unchanged => api::InstallOutcome::Unchanged,
    };
    api::InstallResult {
        outcome: outcome.into(),
        id: package.id.as_deref().unwrap_or_default().to_owned(),
        version: package.version.as_deref().unwrap_or_default().to_owned(),
        scope: wire_scope(installed.scope),
        linked,
        status: status(installed.status),
        dry_run,
        left_out: installed.left_out.iter().map(|left| path(left)).collect(),
        warnings: diagnostics(&installed.warnings),
        commit: installed.commit,
        changes: changes(installed.changes),
        converted: installed.notes.is_some(),
        notes: sources::notes(installed.notes.unwrap_or_default()),
        agents: names(package, Kind::Agent),
        skills: names(package, Kind::Skill),
        contributions: installed.abilities.is_some().then(declared),
        abilities: installed.abilities.map(sources::abilities),
        others: Vec::new(),
        plugins: Vec::new(),
    }
}

pub fn updated(Updated { id, scope, result }: Updated) -> api::PackageUpdate {
    let update = api::PackageUpdate { id, scope: wire_scope(scope), ..Default::default() };
    match result {
        Ok(done) => api::PackageUpdate {
            outcome: update_outcome(done.outcome).as_str().to_owned(),
            version: done.version,
            commit: done.commit,
            summary: summarize(&done.changes),
            changes: changes(done.changes),
            notes: sources::notes(done.notes),
            pinned: done.pinned,
            newer: done.newer,
            ..update
        },
        Err(error) => api::PackageUpdate {
            outcome: api::UpdateOutcome::Failed.as_str().to_owned(),
            error: Some(error.into()),
            ..update
        },
    }
}

fn update_outcome(outcome: UpdateOutcome) -> api::UpdateOutcome {
    match outcome {
        UpdateOutcome::Current => api::UpdateOutcome::Current,
        UpdateOutcome::Available => api::UpdateOutcome::Available,
        UpdateOutcome::Updated => api::UpdateOutcome::Updated,
    }
}

fn changes(changes: Vec<Change>) -> Vec<api::Change> {
    let convert = |Change { kind, subject, name, diff }| api::Change {
        kind: kind.to_string(),
        subject: subject.to_string(),
        name,
        diff,
    };
    changes.into_iter().map(convert).collect()
}

pub fn names(package: &Package, wanted: Kind) -> Vec<String> {
    package
        .names()
        .filter(|(kind, ..)| *kind == wanted)
        .map(|(_, name, _)| name.to_owned())
        .collect()
}

fn status(status: Status) -> i32 {
    match status {
        Status::Active => api::Status::Active,
        Status::Disabled => api::Status::Disabled,
        Status::Shadowed => api::Status::Shadowed,
        Status::Conflicted => api::Status::Conflicted,
        Status::Invalid => api::Status::Invalid,
        Status::Unsupported => api::Status::Unsupported,
    }
    .into()
}
