//! Warnings about what a registry that loads does not prove.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use crate::{
    caller::Caller,
    diagnostic::{Code, Diagnostic},
    error::Result,
    names::Scope,
    process::{self, Launch, Output},
    registry::{Entry, Scan, Snapshot, Status},
    store::LockFile,
    tools::RequestContext,
    tree::{Staging, is_cache_name, map_parallel},
};

#[rustfmt::skip]
const SHELL_BUILTINS: &[&str] = &[
    ".", ":", "[", "alias", "bg", "break", "cd", "command", "continue", "echo", "eval", "exec",
    "exit", "export", "false", "fg", "getopts", "hash", "jobs", "kill", "local", "printf", "pwd",
    "read", "readonly", "return", "set", "shift", "test", "times", "trap", "true", "type", "ulimit",
    "umask", "unalias", "unset", "wait",
];

pub struct Checkup {
    pub snapshot: Arc<Snapshot>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// What this machine can enforce, a line each.
    pub sandbox: Vec<String>,
}

pub async fn examine(request: &RequestContext) -> Result<Checkup> {
    let mut checkup = request.blocking(|request| Ok(examine_files(request))).await?;
    if let Some(project) = &checkup.snapshot.project {
        checkup.warnings.extend(ignored_by_git(project, &request.caller).await);
    }
    Ok(checkup)
}

fn examine_files(request: &RequestContext) -> Checkup {
    let snapshot = request.registry.snapshot(&request.caller.workspace);
    let mut warnings = Vec::new();
    let mut programs = HashMap::new();
    // A copy was walked when it was made, but anything can appear in an author's folder or come
    // with a clone.
    let walks = map_parallel(&snapshot.entries, 8, |entry| {
        let may_have_changed = entry.linked || entry.scope == Scope::Project;
        if entry.status == Status::Active && may_have_changed {
            entry.list().errors
        } else {
            Vec::new()
        }
    });
    for (entry, walk_errors) in snapshot.entries.iter().zip(walks) {
        let mut own = entry.package.all_warnings(|name| snapshot.tool(name).is_some());
        own.extend(placement(entry, &request.caller.workspace));
        if entry.status == Status::Active {
            own.extend(missing_programs(entry, &request.caller, &mut programs));
            own.extend(walk_errors);
        }
        warnings.extend(own.into_iter().map(|warning| warning.of(&entry.id, entry.scope)));
    }
    for scan in snapshot.scans().filter(|scan| scan.errors.is_empty()) {
        for warning in root_warnings(scan) {
            warnings.push(Diagnostic { scope: Some(scan.root.scope), ..warning });
        }
    }
    match request.config() {
        Ok(config) => warnings.extend(config.ignored),
        Err(error) => warnings.extend(error.diagnostics),
    }
    Checkup {
        errors: snapshot.errors(None).cloned().collect(),
        warnings,
        snapshot,
        sandbox: process::layers(&request.caller.env).describe(),
    }
}

fn placement(entry: &Entry, workspace: &Path) -> Option<Diagnostic> {
    if entry.status == Status::Shadowed {
        let message = format!("the user's {} is shadowed by the project's", entry.id);
        return Some(
            Diagnostic::new(Code::ShadowedPackage, &entry.entry, message)
                .hint("only the project's applies in this workspace"),
        );
    }
    if entry.scope != Scope::Project || !entry.linked {
        return None;
    }
    let is_relative = entry.entry.read_link().is_ok_and(|target| target.is_relative());
    if is_relative && entry.package.root.starts_with(workspace) {
        return None;
    }
    let target = entry.package.root.display();
    let message = format!("{} is a link to {target}, which a teammate cannot follow", entry.id);
    let hint = "before you commit, install a copy with --replace";
    Some(Diagnostic::new(Code::UnportableLink, &entry.entry, message).hint(hint))
}

/// `known` remembers the answer for each program.
fn missing_programs<'a>(
    entry: &'a Entry,
    caller: &Caller,
    known: &mut HashMap<&'a str, bool>,
) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for tool in &entry.package.tools {
        for program in &tool.programs {
            if *known.entry(program).or_insert_with(|| can_run(caller, program)) {
                continue;
            }
            let message =
                format!("the tool `{}` runs `{program}`, which is not on your PATH", tool.name);
            let hint = "install it, or the tool will fail";
            warnings
                .push(Diagnostic::new(Code::MissingProgram, &tool.origin.file, message).hint(hint));
        }
    }
    warnings
}

/// Whether the caller's shell would find a program.
fn can_run(caller: &Caller, program: &str) -> bool {
    let is_executable = |path: &Path| {
        let metadata = caller.workspace.join(path).metadata();
        metadata.is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return is_executable(program.as_ref());
    }
    let path = caller.env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
    SHELL_BUILTINS.contains(&program)
        || env::split_paths(path).any(|folder| is_executable(&folder.join(program)))
}

fn root_warnings(scan: &Scan) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for path in scan.leftovers.iter().filter(|path| !Staging::is_ours(path)) {
        let message =
            format!("{} was left by an interrupted Autohand Code command", path.display());
        let hint = "it may be a package's only copy: install it or delete it";
        warnings.push(Diagnostic::new(Code::Leftover, path, message).hint(hint));
    }
    match LockFile::read(&scan.root) {
        Err(error) => warnings.extend(error.diagnostics),
        Ok(lock_file) => {
            for id in lock_file.packages.keys().filter(|id| scan.get(id).is_none()) {
                let message = format!("{id} is in the lock file, but not installed");
                let scope = scan.root.scope;
                let warning = Diagnostic::new(Code::MissingPackage, &lock_file.path, message)
                    .hint(format!("`autohand extensions sync --scope {scope}` installs it"));
                warnings.push(warning.of(id, scope));
            }
        }
    }
    warnings
}

/// Warns of each copied package that a clone would get only part of.
async fn ignored_by_git(project: &Scan, caller: &Caller) -> Vec<Diagnostic> {
    let Ok(root) = project.root.path() else { return Vec::new() };
    if project.installations.is_empty() {
        return Vec::new();
    }
    let lock_file = root.with_extension("lock");
    let ignored = list_ignored(caller, [root, &lock_file]).await;
    // A team may commit only the lock file, and leave the whole root to `sync`.
    let is_root_ignored = ignored.contains(&root.join(".gitattributes"));
    if is_root_ignored && lock_file.exists() && !ignored.contains(&lock_file) {
        return Vec::new();
    }
    let mut by_package: BTreeMap<&OsStr, Vec<&Path>> = BTreeMap::new();
    for file in ignored.iter().filter_map(|path| path.strip_prefix(root).ok()) {
        if !file.iter().any(is_cache_name) {
            by_package.entry(file.iter().next().unwrap_or_default()).or_default().push(file);
        }
    }
    let mut warnings = Vec::new();
    for installation in project.installations.iter().filter(|one| !one.linked) {
        let Some(files) = by_package.get(OsStr::new(&installation.id)) else { continue };
        let first = files[0].display();
        let subject = match files.len() - 1 {
            0 => first.to_string(),
            others => format!("{first} and {others} more of its files"),
        };
        let message = format!("git ignores {subject}, so a clone will lack part of the package");
        let warning = Diagnostic::new(Code::IgnoredByGit, root.join(files[0]), message)
            .hint("change the ignore rule, or use `git add --force`");
        warnings.push(warning.of(&installation.id, Scope::Project));
    }
    warnings
}

/// Asks git itself, so that every source of ignore rules counts. Outside git, none is ignored.
async fn list_ignored(caller: &Caller, below: [&Path; 2]) -> Vec<PathBuf> {
    let launch = Launch::program(caller, "git")
        .time_limit(Duration::from_secs(10))
        .args(["-c", "core.fsmonitor=false", "--literal-pathspecs"])
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"])
        .args(below);
    let listed = process::run(&launch, None, Output::Capture).await.unwrap_or_default().stdout;
    // Each path ends in a NUL, so one that was cut short is not taken for another.
    let paths =
        listed.split_inclusive(|byte| *byte == 0).filter_map(|path| path.strip_suffix(&[0]));
    paths.map(|path| caller.workspace.join(OsStr::from_bytes(path))).collect()
}
