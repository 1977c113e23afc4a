//! Finds a plugin's skills, commands and agents, and tells them from fixtures and prompt files.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use super::{
    Form, Item, Note, NoteKind,
    manifest::{CLAUDE, CODEX, Format, Manifest, Named},
    markdown::Markdown,
    slug,
    tree::Tree,
};
use crate::package::{Agent, MANIFEST_FILE};

const SKILL_FILE: &str = "SKILL.md";
/// Where a repository with no manifest may keep its own, if it has no `skills/` or `agents/`.
const OTHER_SKILL_FOLDERS: [&str; 3] = [".claude/skills", ".agents/skills", ""];
const OTHER_AGENT_FOLDERS: [&str; 3] = [".claude/agents", ".github/agents", ".opencode/agents"];
/// What lies deeper in one of these is about the plugin, and no part of it.
const FIXTURE_FOLDERS: [&str; 8] =
    ["test", "tests", "__tests__", "fixtures", "testdata", "evals", "examples", "node_modules"];
const PROSE: [&str; 8] =
    ["readme", "agents", "claude", "gemini", "changelog", "contributing", "license", "skill"];

pub fn items(tree: &mut Tree, manifest: &Manifest, notes: &mut Vec<Note>) -> Vec<Item> {
    let mut finder = Finder {
        tree,
        manifest,
        notes,
        items: Vec::new(),
        taken: BTreeSet::new(),
        names: Names::default(),
    };
    finder.find_skills();
    finder.find_commands();
    finder.find_agents();
    finder.find_broken_links();
    let others = finder.other_skills();
    let items = finder.items;

    if manifest.has_listed_skills {
        // They belong to the marketplace's other plugins.
        let needed: BTreeSet<_> = items.iter().flat_map(|item| item.file.ancestors()).collect();
        let folders = others.iter().map(|file| folder_of(file));
        let spare: BTreeSet<_> = folders.filter(|folder| !needed.contains(folder)).collect();
        tree.files.retain(|path, _| !path.ancestors().any(|folder| spare.contains(folder)));
    } else {
        for file in others {
            let text = format!("{} (not where skills are)", file.display());
            notes.push(NoteKind::LeftOut.note(text));
        }
    }
    items
}

struct Finder<'a> {
    tree: &'a Tree,
    manifest: &'a Manifest,
    notes: &'a mut Vec<Note>,
    items: Vec<Item>,
    /// The items' real files. Two paths to one file give one item.
    taken: BTreeSet<PathBuf>,
    names: Names,
}

/// Each name that has been given, with the last number that was tried after it.
#[derive(Default)]
struct Names {
    of_skills: HashMap<String, usize>,
    of_agents: HashMap<String, usize>,
}

impl Finder<'_> {
    fn find_skills(&mut self) {
        let is_listed = self.manifest.has_listed_skills;
        if !is_listed {
            self.add_skills_in("skills".as_ref());
        }
        for Named { path, .. } in self.named("skills") {
            self.add_skills_in(if path.ends_with(SKILL_FILE) { folder_of(&path) } else { &path });
        }
        if !is_listed && self.manifest.format != Format::AgentPlugins && self.tree.has(SKILL_FILE) {
            self.add(Form::Skill, SKILL_FILE.as_ref(), &self.manifest.name);
        }
        for folder in OTHER_SKILL_FOLDERS {
            if self.items.is_empty()
                && self.manifest.format == Format::Plain
                && !self.holds_packages()
            {
                self.add_skills_in(folder.as_ref());
            }
        }
    }

    /// The search ends at each skill, because whatever it holds is its own.
    fn add_skills_in(&mut self, container: &Path) {
        let tree = self.tree;
        for file in tree.below(container).filter(|file| file.ends_with(SKILL_FILE)) {
            let folder = folder_of(file);
            let mut above =
                folder.ancestors().skip(1).take_while(|path| path.starts_with(container));
            let is_nested = above.any(|above| {
                tree.has(above.join(SKILL_FILE))
                    || (above != container
                        && (is_fixture_folder(above)
                            || self.manifest.format == Format::AgentPlugins))
            });
            if !is_nested {
                let name = folder.file_name().map(|name| name.to_string_lossy());
                self.add(Form::Skill, file, name.as_deref().unwrap_or(&self.manifest.name));
            }
        }
    }

    fn find_commands(&mut self) {
        let tree = self.tree;
        let mut places = self.named("commands");
        places.push(Named { path: "commands".into(), name: None });
        for Named { path, name } in places {
            for file in tree.below(&path).filter(|file| has_extension(file, &["md", "toml"])) {
                // `commands/git/commit.md` is `git-commit`.
                let inside = file.strip_prefix(if file == path { folder_of(file) } else { &path });
                let words = inside.unwrap_or(file).with_extension("").display().to_string();
                if file == path || self.may_be_content(file, &path) {
                    self.add(Form::Command, file, name.as_ref().unwrap_or(&words));
                }
            }
        }
    }

    fn find_agents(&mut self) {
        let before = self.items.len();
        self.add_agents_in("agents".as_ref());
        for Named { path, .. } in self.named("agents") {
            self.add_agents_in(&path);
        }
        if self.manifest.format != Format::Plain || self.tree.has(SKILL_FILE) {
            return;
        }
        for folder in OTHER_AGENT_FOLDERS {
            if self.items.len() == before && self.tree.below("skills".as_ref()).next().is_none() {
                self.add_agents_in(folder.as_ref());
            }
        }
        // A folder of nothing but agents may have them anywhere.
        let is_bare = self.items.is_empty() && !self.holds_packages();
        let tree = self.tree;
        for file in tree.files.keys().filter(|file| has_extension(file, &Agent::EXTENSIONS)) {
            let is_at_top = file.iter().count() == 1;
            let is_aside =
                file.iter().any(|part| part == "docs" || part.as_encoded_bytes()[0] == b'.');
            let is_named =
                || tree.text(file).is_ok_and(|text| declared_name(file, &text).is_some());
            let is_agent =
                || self.describes_an_agent(file) || self.is_prompt_in_agents_folder(file);
            if !is_aside
                && (is_at_top || (is_bare && is_named()))
                && self.may_be_content(file, "".as_ref())
                && is_agent()
            {
                self.add_agent(file);
            }
        }
    }

    /// Whether it has packages or plugins in its folders, one of which must be meant.
    fn holds_packages(&self) -> bool {
        self.tree
            .files
            .keys()
            .any(|path| [MANIFEST_FILE, CLAUDE, CODEX].iter().any(|name| path.ends_with(name)))
    }

    fn is_prompt_in_agents_folder(&self, file: &Path) -> bool {
        self.manifest.name == "agents" && file.iter().count() == 1 && !Agent::is_json(file)
    }

    fn add_agents_in(&mut self, place: &Path) {
        let tree = self.tree;
        for file in tree.below(place).filter(|file| has_extension(file, &Agent::EXTENSIONS)) {
            // With no frontmatter, a file deeper down or beside a skill is a prompt that they read.
            let is_bare_agent =
                folder_of(file) == place && !tree.has(SKILL_FILE) && !Agent::is_json(file);
            if file == place
                || (self.may_be_content(file, place)
                    && (is_bare_agent || self.describes_an_agent(file)))
            {
                self.add_agent(file);
            }
        }
    }

    fn add_agent(&mut self, file: &Path) {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        self.add(Form::Agent, file, stem.trim_end_matches(".agent"));
    }

    fn describes_an_agent(&self, file: &Path) -> bool {
        let Ok(text) = self.tree.text(file) else { return false };
        if Agent::is_json(file) {
            return text.contains("\"systemPrompt\"");
        }
        Markdown::parse(&text).is_ok_and(|markdown| {
            ["description", "tools"].iter().any(|key| markdown.fields.contains_key(*key))
        })
    }

    /// Whether a file is neither documentation, a fixture nor part of a skill.
    fn may_be_content(&self, file: &Path, place: &Path) -> bool {
        let stem = file.file_stem().unwrap_or_default();
        let mut above = file.ancestors().skip(1).take_while(|folder| *folder != place);
        !PROSE.iter().any(|name| stem.eq_ignore_ascii_case(name))
            && !above
                .any(|folder| is_fixture_folder(folder) || self.tree.has(folder.join(SKILL_FILE)))
    }

    /// A skill or agent that is only a symlink to elsewhere must not just go missing.
    fn find_broken_links(&mut self) {
        for link in &self.tree.broken_links {
            let path = if link.ends_with(SKILL_FILE) { folder_of(link) } else { link };
            let form = match folder_of(path).to_str() {
                Some("skills") if !self.manifest.has_listed_skills => Form::Skill,
                Some("commands") => Form::Command,
                Some("agents") => Form::Agent,
                _ => continue,
            };
            let name = slug(&path.file_stem().unwrap_or_default().to_string_lossy());
            let text = Err("it is a symlink to nothing in the source".to_owned());
            self.items.push(Item { form, name, file: link.clone(), text });
        }
    }

    /// The skill files that were not taken, and are not inside one that was.
    fn other_skills(&self) -> Vec<PathBuf> {
        let skills = self.items.iter().filter(|item| item.form == Form::Skill);
        let folders: BTreeSet<_> = skills.map(|item| folder_of(&item.file)).collect();
        let others = self.tree.files.iter().filter(|(path, file)| {
            path.ends_with(SKILL_FILE)
                && !self.taken.contains(&file.real)
                && !path.ancestors().any(|folder| folders.contains(folder))
        });
        others.map(|(path, _)| path.clone()).collect()
    }

    fn named(&mut self, key: &str) -> Vec<Named> {
        let mut paths = self.manifest.paths(key, self.notes);
        let mut seen = BTreeSet::new();
        paths.retain(|Named { path, .. }| seen.insert(path.clone()));
        paths.retain(|Named { path, .. }| {
            let exists = self.tree.below(path).next().is_some();
            // Many a manifest names the usual folder without having one.
            if !exists && path != Path::new(key) {
                let text = format!("{} (the manifest names it, but it is missing)", path.display());
                self.notes.push(NoteKind::LeftOut.note(text));
            }
            exists
        });
        paths
    }

    /// A skill or agent is called by its `name`, and by `fallback` if it has none.
    fn add(&mut self, form: Form, file: &Path, fallback: &str) {
        if !self.taken.insert(self.tree.files[file].real.clone()) {
            return;
        }
        let text = self.tree.text(file);
        let own_name = match (&text, form) {
            (Ok(text), Form::Skill | Form::Agent) => declared_name(file, text),
            _ => None,
        };
        let original = own_name.as_deref().unwrap_or(fallback);
        let names = [slug(original), slug(fallback), form.to_string()];
        let wanted = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        let name = self.names.give(form, wanted);
        if name != original.replace('/', "-") {
            self.notes.push(NoteKind::Renamed.note(format!("{form} {original} to {name}")));
        }
        self.items.push(Item { form, name, file: file.to_owned(), text });
    }
}

impl Names {
    /// `wanted`, or else the first free name that is made from it.
    fn give(&mut self, form: Form, wanted: String) -> String {
        let given = if form == Form::Agent { &mut self.of_agents } else { &mut self.of_skills };
        let stem = &wanted[..wanted.len().min(55)];
        let mut name = wanted.clone();
        if given.contains_key(&name) && form == Form::Command {
            name = slug(&format!("{stem}-command"));
        }
        let mut number = given.get(&wanted).copied().unwrap_or(1);
        while given.contains_key(&name) {
            number += 1;
            name = slug(&format!("{stem}-{number}"));
        }
        given.insert(name.clone(), 1);
        given.insert(wanted, number);
        name
    }
}

fn declared_name(file: &Path, text: &str) -> Option<String> {
    if Agent::is_json(file) {
        let fields: serde_json::Value = serde_json::from_str(text).ok()?;
        return fields["name"].as_str().map(str::to_owned);
    }
    Markdown::parse(text).ok()?.text_of("name")
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    let extension = file.extension().unwrap_or_default();
    extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_fixture_folder(folder: &Path) -> bool {
    FIXTURE_FOLDERS.iter().any(|name| folder.ends_with(name))
}
