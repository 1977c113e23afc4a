//! Reads a manifest and the files that it declares, collecting every problem on the way.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    ops::Range,
    path::{Path, PathBuf},
};

use jsonc_parser::ast::Object;

use super::{
    Agent, FILE_SIZE_LIMIT, Kind, MANIFEST_FILE, Package, Skill, Tool, Unsaved, format,
    is_reserved_agent, json,
};
use crate::{
    diagnostic::{Code, Diagnostic, Report},
    names::{DeclaredPath, ExtensionId, Version},
    tree::{Links, confine, read_text},
};

const MANIFEST_SIZE_LIMIT: u64 = 64 << 10;

pub fn load(root: &Path, unsaved: &Unsaved) -> Package {
    let package = Package { root: root.to_owned(), ..Package::default() };
    let mut loader =
        Loader { package, unsaved, hasher: DefaultHasher::new(), folders: HashSet::new() };
    match loader.package.evidence.observe(root) {
        Ok(folder) if folder.is_dir() => loader.manifest(),
        other => {
            let reason = if other.is_ok() { "is not a folder" } else { "does not exist" };
            let error = Diagnostic::new(
                Code::InvalidPackageDirectory,
                root,
                format!("{} {reason}", root.display()),
            );
            loader
                .package
                .errors
                .push(error.hint(format!("a package is a folder that holds {MANIFEST_FILE}")));
        }
    }
    loader.check_names();
    Package { fingerprint: loader.hasher.finish(), ..loader.package }
}

struct Loader<'a> {
    package: Package,
    unsaved: &'a Unsaved,
    hasher: DefaultHasher,
    /// Those that are in the evidence already.
    folders: HashSet<PathBuf>,
}

impl Loader<'_> {
    fn manifest(&mut self) {
        let file = self.package.root.join(MANIFEST_FILE);
        let text = match self.read(Path::new(MANIFEST_FILE), MANIFEST_SIZE_LIMIT) {
            Ok(text) => text,
            Err(error) => {
                let error = Diagnostic::new(
                    Code::InvalidManifest,
                    file,
                    format!("cannot read {MANIFEST_FILE}: {error}"),
                );
                return self.package.errors.push(
                    error.hint("a package needs this file, as UTF-8 JSON of at most 64 KiB"),
                );
            }
        };
        let mut report = Report::new(Code::InvalidManifest, &file, &text);
        if let Some(manifest) = json::parse_object(&mut report) {
            json::check_fields(&mut report, &manifest, format::MANIFEST);
            self.package.id =
                manifest.get_string("id").and_then(|id| ExtensionId::parse(&id.value));
            self.package.version =
                manifest.get_string("version").and_then(|version| Version::parse(&version.value));
            self.package.name = json::trimmed(&manifest, "name");
            self.package.description = json::trimmed(&manifest, "description");
            if let Some(contributes) = manifest.get_object("contributes") {
                self.contributions(&mut report, contributes);
            }
        }
        self.package.errors.splice(0..0, report.errors);
        self.package.warnings.splice(0..0, report.warnings);
    }

    fn contributions(&mut self, manifest: &mut Report, contributes: &Object) {
        for (path, span) in declared_paths(manifest, contributes, "tools") {
            let tool =
                self.contribution(manifest, &path, span, Code::InvalidTool, &[], Tool::parse);
            self.package.tools.extend(tool);
        }
        for (path, span) in declared_paths(manifest, contributes, "agents") {
            let agent = self.contribution(
                manifest,
                &path,
                span,
                Code::InvalidAgent,
                &Agent::EXTENSIONS,
                Agent::parse,
            );
            self.package.agents.extend(agent);
        }
        for (path, span) in declared_paths(manifest, contributes, "skills") {
            let skill =
                self.contribution(manifest, &path, span, Code::InvalidSkill, &[], Skill::parse);
            self.package.skills.extend(skill);
        }
        for (path, span) in declared_paths(manifest, contributes, "runtime") {
            self.contribution(
                manifest,
                &path,
                span.clone(),
                Code::InvalidRuntime,
                &["js", "mjs", "cjs"],
                |_| Some(()),
            );
            let message = format!(
                "the runtime entry `{path}` is code for Autohand Code's own process, and is never run here"
            );
            manifest.warn(
                Code::UnsupportedRuntime,
                span,
                message,
                "the package contributes nothing until `runtime` is removed",
            );
            self.package.runtime.push(path.to_string());
        }
    }

    /// A file that cannot be read is reported where the manifest declares it.
    fn contribution<T>(
        &mut self,
        manifest: &mut Report,
        path: &DeclaredPath,
        span: Range<usize>,
        code: Code,
        extensions: &[&str],
        parse: fn(&mut Report) -> Option<T>,
    ) -> Option<T> {
        let file = self.package.root.join(&**path);
        self.package.roles.push((code, path.clone()));
        let has_extension = |wanted: &&str| {
            file.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted))
        };
        let text = if extensions.is_empty() || extensions.iter().any(has_extension) {
            self.read(Path::new(&**path), FILE_SIZE_LIMIT)
        } else {
            Err(io::Error::other(format!("its name must end in .{}", extensions.join(" or ."))))
        };
        let text = text.map_err(|error| {
            let error = Diagnostic::new(
                code,
                manifest.file,
                format!("cannot read the declared file `{path}`: {error}"),
            );
            let hint =
                "it must be a regular file inside the package: UTF-8 text of at most 256 KiB";
            manifest.errors.push(error.at(manifest.locate(span)).hint(hint));
        });
        let mut report = Report::new(code, &file, text.as_ref().ok()?);
        let parsed = parse(&mut report);
        report.errors.sort_by_key(|error| error.location.as_ref().map(|location| location.start));
        self.package.errors.extend(report.errors);
        self.package.warnings.extend(report.warnings);
        parsed
    }

    fn read(&mut self, relative: &Path, limit: u64) -> io::Result<String> {
        let path = self.resolve(relative)?;
        let _ = self.package.evidence.observe(&path);
        let text = match self.unsaved.get(&path) {
            Some(text) if text.len() as u64 <= limit => Ok(text.clone()),
            Some(_) => {
                Err(io::Error::other(format!("it is larger than the limit of {} KiB", limit >> 10)))
            }
            None => read_text(&path, limit, Links::Refuse),
        };
        text.inspect(|text| text.hash(&mut self.hasher)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("it does not exist"),
            io::ErrorKind::InvalidData => error,
            _ => {
                // A failure such as running out of descriptors says nothing about the file.
                self.package.evidence.doubt();
                error
            }
        })
    }

    /// The real path of a declared file, whose folders may be symlinks that stay inside.
    fn resolve(&mut self, relative: &Path) -> io::Result<PathBuf> {
        let Package { root, evidence, declared, .. } = &mut self.package;
        let path = root.join(relative);
        declared.push(relative.to_owned());
        let folders: Vec<_> =
            path.ancestors().skip(1).take_while(|folder| folder != root).collect();
        // Swapping a folder for a symlink changes its parent, so the innermost needs no stamp.
        for folder in
            folders.iter().skip(1).filter(|folder| self.folders.insert(folder.to_path_buf()))
        {
            let _ = evidence.observe(folder);
        }
        if !folders.iter().any(|folder| folder.is_symlink()) {
            return Ok(path);
        }
        evidence.doubt();
        let folder = confine(folders[0], root)
            .ok_or_else(|| io::Error::other("a symlink leads it out of the package"))?;
        let real = folder.join(relative.file_name().unwrap_or_default());
        declared.extend(real.strip_prefix(&root).map(Path::to_owned));
        Ok(real)
    }

    fn check_names(&mut self) {
        let (mut first_use, mut errors) = (HashMap::new(), Vec::new());
        for (kind, name, origin) in self.package.names() {
            let message = match first_use.insert((kind, name), &origin.file) {
                Some(other) => {
                    let other = other.strip_prefix(&self.package.root).unwrap_or(other).display();
                    format!("duplicate {kind} name `{name}`: {other} has it too")
                }
                None if kind == Kind::Agent && is_reserved_agent(name) => {
                    format!("the agent name `{name}` is reserved")
                }
                None => continue,
            };
            let (code, hint) = match kind {
                Kind::Tool => (Code::InvalidTool, "choose another name"),
                Kind::Agent => {
                    (Code::InvalidAgent, "rename the file, whose stem is the agent's name")
                }
                Kind::Skill => (Code::InvalidSkill, "choose another name"),
            };
            errors.push(
                Diagnostic::new(code, &origin.file, message).at(origin.name.clone()).hint(hint),
            );
        }
        self.package.errors.extend(errors);
    }
}

/// The well-formed paths under a key, each once.
fn declared_paths(
    manifest: &mut Report,
    contributes: &Object,
    key: &str,
) -> Vec<(DeclaredPath, Range<usize>)> {
    let items = contributes.get_array(key).map_or(&[][..], |array| &array.elements);
    let mut paths: Vec<(DeclaredPath, _)> = Vec::new();
    for item in items.iter().take(format::PATHS_LIMIT) {
        match item.as_string_lit().and_then(|text| DeclaredPath::parse(&text.value)) {
            Some(path) if paths.iter().any(|(earlier, _)| *earlier == path) => {
                manifest.error(
                    json::span(item),
                    format!("duplicate path `{path}`"),
                    "declare each file once",
                );
            }
            Some(path) => paths.push((path, json::span(item))),
            None => {}
        }
    }
    paths
}
