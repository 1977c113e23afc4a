//! What is published for other programs.

use std::{fs, path::Path};

use super::fuzz_slowly;
use crate::{
    foreign::{Listed, Marketplace, Plugin, Recipe, Upstream, Whereabouts},
    package::Package,
};

const PLUGIN: &str = r#"{"name": "kit", "version": "v1.2.3-rc.1", "description": "é",
    "license": "MIT", "repository": "https://example.test/kit", "skills": ["./skills/s"],
    "agents": "agents", "commands": {"go": {"source": "./commands/c.md"}}, "hooks": {}}"#;
const GEMINI: &str = r#"{"name": "kit", "version": "1.0.0", "contextFileName": "GEMINI.md"}"#;
const MARKETPLACE: &str = r#"{"metadata": {"pluginRoot": "./p"}, "plugins": [
    {"name": "kit", "source": "./", "skills": ["./skills/s"], "version": "2.0.0"},
    {"name": "a", "source": "a"}, {"name": "b", "source": {"source": "local", "path": "./b"}},
    {"name": "c", "source": {"source": "github", "repo": "a/c", "path": "d", "ref": "v1"}}]}"#;
const SKILL: &str = "---\nname: s\ndescription: >\n  é\nallowed-tools: [Read]\n\
                     disable-model-invocation: false\n---\n# Title\nBody\n";
const LOOSE_SKILL: &str = "<!-- c -->\n---\nname: My Skill\ndescription: Use: now\n  or later\n\
                           hooks:\n  Stop: []\n---\nBody\n";
const CODEX_SETTINGS: &str = "policy:\n  allow_implicit_invocation: false\n";
const COMMAND: &str = "---\nargument-hint: [a] [b]\ndescription: Ships\n---\nShip $ARGUMENTS\n";
const TOML_COMMAND: &str = "description = 'é'\nprompt = \"\"\"\nDo {{args}} !{ls}\n\"\"\"\n";
const AGENT: &str = "---\nname: A b\ndescription: d\ntools: Read, Bash(git:*), mcp__db\n\
                     model: [a, b]\npermission: {edit: ask}\n\
                     hooks: {PreToolUse: [{matcher: Grep}]}\n---\nPrompt\n";
const JSON_AGENT: &str = r#"{"name": "j", "systemPrompt": "é", "tools": ["Read"], "model": "m"}"#;

/// What the manifests point at.
const CONTENT: [(&str, &str); 2] = [("skills/s/SKILL.md", SKILL), ("commands/c.md", COMMAND)];

fn write(root: &Path, name: &str, text: &str) {
    let file = root.join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// Mutates one file of a plugin.
fn fuzz_file(name: &str, seed: &str, accepts: impl Fn(&Path) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    let root = &folder.path().canonicalize().unwrap();
    for (name, text) in CONTENT {
        write(root, name, text);
    }
    fuzz_slowly(seed, |text, _| {
        write(root, name, text);
        accepts(root)
    });
}

/// What converts is a valid package, and the model gets no command.
fn convert(root: &Path, listed: Option<&Listed>) -> Option<Package> {
    let upstream = Upstream { folder: root.into(), boundary: root.into(), is_checkout: false };
    let plugin = Plugin::read(&upstream, listed, "kit").ok()?;
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().canonicalize().unwrap().join("package");
    plugin.convert("a.b", &Recipe::default(), &folder, 0o022).ok()?;
    let package = Package::load(&folder);
    assert!(package.errors.is_empty(), "{:?}", package.errors);
    assert_eq!(package.skills.len() + package.agents.len(), plugin.items.len());
    for skill in &package.skills {
        assert!(skill.is_for_people_only || !skill.folder().starts_with(folder.join("autohand")));
    }
    Some(package)
}

#[test]
fn manifests() {
    for (name, seed) in [
        (".claude-plugin/plugin.json", PLUGIN),
        (".codex-plugin/plugin.json", PLUGIN),
        ("plugin.json", PLUGIN),
        ("gemini-extension.json", GEMINI),
    ] {
        fuzz_file(name, seed, |root| convert(root, None).is_some());
    }
}

#[test]
fn skills() {
    for seed in [SKILL, LOOSE_SKILL] {
        fuzz_file("skills/s/SKILL.md", seed, |root| convert(root, None).is_some());
    }
}

#[test]
fn codex_settings_of_a_skill() {
    fuzz_file("skills/s/agents/openai.yaml", CODEX_SETTINGS, |root| {
        let package = convert(root, None).expect("the settings cannot make a skill unusable");
        package.skills.iter().all(|skill| skill.is_for_people_only)
    });
}

#[test]
fn commands() {
    for (name, seed) in [("commands/c.md", COMMAND), ("commands/git/t.toml", TOML_COMMAND)] {
        fuzz_file(name, seed, |root| convert(root, None).is_some());
    }
}

#[test]
fn agents() {
    for (name, seed) in [("agents/a.md", AGENT), ("agents/j.json", JSON_AGENT)] {
        fuzz_file(name, seed, |root| convert(root, None).is_some());
    }
}

#[test]
fn marketplaces() {
    fuzz_file(Marketplace::FILES[0], MARKETPLACE, |root| {
        let Ok(Some(marketplace)) = Marketplace::read(root) else { return false };
        for listed in &marketplace.plugins {
            if let Ok(Whereabouts::Folder(folder)) = &listed.source {
                assert!(!folder.starts_with('/') && folder.split('/').all(|part| part != ".."));
            }
        }
        convert(root, marketplace.plugins.first()).is_some()
    });
}
