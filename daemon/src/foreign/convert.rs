//! Writes a package from a plugin and a recipe. The same two always give the same bytes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use autohand_shared::redact_urls;
use fs_err as fs;
use serde_json::{Value, json};

use super::{
    Form, Item, Note, NoteKind, Plugin, Recipe, agent, discover::folder_of, skill, slug, tree::Tree,
};
use crate::{
    diagnostic::{Code, Diagnostic, Report, shorten},
    error::{Error, ErrorCode, Result},
    names::{DeclaredPath, Version},
    package::{Kind, MANIFEST_FILE, Skill, format::PATHS_LIMIT, is_reserved_agent},
    tree::{Digest, Links, make_file, make_folder, open_regular},
};

/// Holds the files that have no place in upstream's tree.
const GENERATED_FOLDER: &str = "autohand";

/// What a conversion did.
#[derive(Default)]
pub struct Converted {
    pub notes: Vec<Note>,
    pub names: Vec<Renamed>,
}

/// A contribution's name in the package, and the one by which a recipe knows it.
pub struct Renamed {
    pub kind: Kind,
    pub upstream: String,
    pub name: String,
}

/// The files that a package adds to upstream's, or has in place of them.
#[derive(Default)]
struct Draft {
    texts: BTreeMap<PathBuf, String>,
    agents: Vec<String>,
    skills: Vec<String>,
}

impl Plugin {
    pub fn selected<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = &'a Item> {
        self.items.iter().filter(|item| recipe.selects(&item.name))
    }

    /// How many packages it takes to hold what is selected.
    pub fn parts_needed(&self, recipe: &Recipe) -> usize {
        let count = |kind| self.selected(recipe).filter(|item| item.form.kind() == kind).count();
        count(Kind::Skill).max(count(Kind::Agent)).div_ceil(PATHS_LIMIT)
    }

    pub fn upstream_digest(&self) -> Result<Digest> {
        self.tree.digest()
    }

    /// What an item is called in the package.
    pub fn name_of(&self, item: &Item, recipe: &Recipe) -> String {
        match recipe.rename.get(&item.name) {
            Some(name) => name.clone(),
            None if item.form == Form::Agent && is_reserved_agent(&item.name) => {
                self.prefixed(&item.name)
            }
            None => item.name.clone(),
        }
    }

    /// A name that no other plugin is likely to have.
    pub fn prefixed(&self, name: &str) -> String {
        let prefix = slug(self.name());
        let prefix = if prefix.is_empty() { "plugin" } else { &prefix };
        let room = 63_usize.saturating_sub(name.len()).clamp(1, prefix.len());
        slug(&format!("{}-{name}", &prefix[..room]))
    }

    /// Makes `folder`, with the package in it.
    pub fn convert(
        &self,
        id: &str,
        recipe: &Recipe,
        folder: &Path,
        umask: u32,
    ) -> Result<Converted> {
        let (own, others) = self.split(recipe)?;
        let mut converted = Converted { notes: self.notes.clone(), names: Vec::new() };
        let mut draft = Draft::default();
        let mut failures = Vec::new();
        for item in own {
            let name = self.name_of(item, recipe);
            if name != item.name {
                let text = format!("{} {} to {name}", item.form, item.name);
                converted.notes.push(NoteKind::Renamed.note(text));
            }
            if let Err(reason) = draft.add(&self.tree, item, &name, &mut converted.notes) {
                failures.push((item, reason));
            }
            converted.names.push(Renamed {
                kind: item.form.kind(),
                upstream: item.name.clone(),
                name,
            });
        }
        if !failures.is_empty() {
            return Err(self.refusal(failures));
        }
        let manifest = crate::to_json_file(&self.package_manifest(id, &draft))?;
        draft.texts.insert(MANIFEST_FILE.into(), manifest);
        self.write(&draft, &others, folder, umask)?;
        converted.notes.sort();
        converted.notes.dedup();
        Ok(converted)
    }

    /// The items of the recipe's part, and the folders of the skills that are in other parts.
    fn split<'a>(&'a self, recipe: &'a Recipe) -> Result<(Vec<&'a Item>, BTreeSet<&'a Path>)> {
        let needed = self.parts_needed(recipe);
        let name = self.name();
        if needed == 0 {
            let message = format!("{name} has no skill, command or agent to install");
            return Err(Error::new(ErrorCode::NotFound, message));
        }
        if needed != recipe.part.map_or(1, |part| part.of) {
            let message = format!(
                "a package holds at most {PATHS_LIMIT} skills and {PATHS_LIMIT} agents, \
                 so {name} needs {needed}"
            );
            let hint = "install it with --all to split it, or choose with --only or --except";
            return Err(Error::new(ErrorCode::InvalidPackage, message).hint(hint));
        }
        let number = recipe.part.map_or(1, |part| part.number);
        let mut own = Vec::new();
        let mut others = BTreeSet::new();
        for kind in [Kind::Skill, Kind::Agent] {
            let items = self.selected(recipe).filter(|item| item.form.kind() == kind);
            for (index, item) in items.enumerate() {
                if index / PATHS_LIMIT + 1 == number {
                    own.push(item);
                } else if item.form == Form::Skill && item.file.iter().count() > 1 {
                    others.insert(folder_of(&item.file));
                }
            }
        }
        Ok((own, others))
    }

    fn refusal(&self, failures: Vec<(&Item, String)>) -> Error {
        let options: String =
            failures.iter().map(|(item, _)| format!(" --except {}", item.name)).collect();
        let diagnostic = |(item, reason): (&Item, String)| {
            let code =
                if item.form == Form::Agent { Code::InvalidAgent } else { Code::InvalidSkill };
            let message = format!("the {} `{}` cannot be used: {reason}", item.form, item.name);
            Diagnostic::new(code, &item.file, message)
        };
        Error::new(ErrorCode::InvalidPackage, format!("{} cannot be taken whole", self.name()))
            .hint(format!("to take the rest, add{options}"))
            .because(failures.into_iter().map(diagnostic).collect())
    }

    fn package_manifest(&self, id: &str, draft: &Draft) -> Value {
        let text = |key: &str, limit: usize| Some(shorten(self.manifest.text(key)?, limit - 1));
        let version = self.manifest.text("version").and_then(|version| {
            Version::parse(version.trim_start_matches('v').split(['-', '+']).next()?)
        });
        let name = if self.name().trim().is_empty() { id } else { self.name() };
        let description =
            text("description", 500).unwrap_or_else(|| "Skills and agents.".to_owned());
        let mut manifest = json!({
            "schemaVersion": 1,
            "extensionApi": 1,
            "id": id,
            "name": shorten(name, 99),
            "version": version.as_deref().unwrap_or("0.1.0"),
            "description": description,
        });
        if let Some(license) = text("license", 100) {
            manifest["license"] = license.into();
        }
        if let Some(url) = self.manifest.text("repository")
            && url.len() <= 500
            && url::Url::parse(url).is_ok()
            && redact_urls(url) == url
        {
            manifest["repository"] = url.into();
        }
        for (key, paths) in [("agents", &draft.agents), ("skills", &draft.skills)] {
            if !paths.is_empty() {
                manifest["contributes"][key] = json!(paths);
            }
        }
        manifest
    }

    fn write(
        &self,
        draft: &Draft,
        omitted: &BTreeSet<&Path>,
        folder: &Path,
        umask: u32,
    ) -> io::Result<()> {
        let mut made = BTreeSet::new();
        let mut place = |path: &Path| {
            if made.insert(folder_of(path).to_owned()) {
                make_folder(&folder.join(folder_of(path)), umask)?;
            }
            io::Result::Ok(folder.join(path))
        };
        for (path, file) in &self.tree.files {
            if draft.texts.contains_key(path)
                || path.ancestors().any(|above| omitted.contains(above))
            {
                continue;
            }
            let to = place(path)?;
            // A checkout is about to be deleted, so the first package to want a file can have it.
            let is_spare = self.tree.is_checkout && fs::metadata(&file.real)?.nlink() == 1;
            if !is_spare || fs::hard_link(&file.real, &to).is_err() {
                let mode = if file.executable { 0o777 } else { 0o666 };
                let (mut original, _) = open_regular(&file.real, Links::Refuse)?;
                io::copy(&mut original, make_file(&to, mode & !umask)?.file_mut())?;
            }
        }
        for (path, text) in &draft.texts {
            make_file(&place(path)?, 0o666 & !umask)?.write_all(text.as_bytes())?;
        }
        Ok(())
    }
}

impl Draft {
    fn add(
        &mut self,
        tree: &Tree,
        item: &Item,
        name: &str,
        notes: &mut Vec<Note>,
    ) -> Result<(), String> {
        let original = item.text.as_ref().map_err(String::clone)?;
        let (path, rewritten) = match item.form {
            Form::Skill => {
                let file = folder_of(&item.file).join(skill::CODEX_SETTINGS);
                let settings = tree.has(&file).then(|| tree.text(&file));
                let text = skill::skill(original, name, settings, notes)?;
                (item.file.display().to_string(), text)
            }
            Form::Command => (
                format!("{GENERATED_FOLDER}/commands/{name}/SKILL.md"),
                Some(skill::command(&item.file, original, name, notes)?),
            ),
            Form::Agent => (
                format!("{GENERATED_FOLDER}/agents/{name}.md"),
                Some(agent::agent(&item.file, original, name, notes)?),
            ),
        };
        DeclaredPath::parse(&path).ok_or(DeclaredPath::RULE)?;
        let declared = if item.form == Form::Agent { &mut self.agents } else { &mut self.skills };
        if declared.contains(&path) {
            return Err(format!("another is called `{name}` too"));
        }
        declared.push(path.clone());
        if item.form != Form::Agent {
            let text = rewritten.as_ref().unwrap_or(original);
            Report::first_error(Code::InvalidSkill, &item.file, text, Skill::parse)?;
        }
        if let Some(text) = rewritten {
            self.texts.insert(path.into(), text);
        }
        Ok(())
    }
}
