//! Mutated settings files and records.

use std::fs;

use serde_json::{Value, json};

use super::{
    Plan, Record,
    settings::{Document, Entry, Found, Setting},
};
use crate::{fuzz::fuzz, registry::Registry};

const JSON: &str = r#"{"servers": {"z": {"command": "é"}}, "allow": ["Read", 1], "n": null}"#;
const REPEATED_KEYS: &str = r#"{"servers": {}, "allow": [], "servers": {"z": 1}, "allow": [1]}"#;
const JSONC: &str = "\u{feff}// mine\r\n{\r\n  \"z\": 1, // why\r\n  \"servers\": { /* none */ },\r\n\
                     \"allow\": [\r\n    \"Read\", // kept\r\n  ],\r\n}";
const TOML: &str = "# mine\nmodel = 'm'\na.b = [1, \"\"\"\nx\"\"\"]\n\n[servers.z] # why\nargs = []\n\
                    \n[[other]]\nn = 1\n";
const INLINE_TOML: &str = "servers = { z = { n = 1 } } # why\r\n[t]\r\nn = 'é'";
const MIXED_TOML: &str = "a = '''x\ny\r\nz'''\r\n[t]\nn = 1\n";
const RECORD: &str = r#"{"version": 1, "hosts": ["claude", "codex"],
    "files": {".claude/skills/s": {"link": "../../s"}, ".claude/agents/a.md": {"link": "a"}},
    "settings": {".mcp.json": {"added": [{"keys": ["a", "b"], "value": {"c": 1}},
        {"keys": ["d"], "item": "e"}], "created": [[], ["a"]]}},
    "folders": [".claude", ".claude/skills"]}"#;

/// A setting can be read back from the file that it was put in. Taking it out again, with whatever
/// was made to hold it, leaves the values that were there.
fn merges(name: &str, text: &str, setting: &Setting) -> bool {
    let Ok(mut document) = Document::parse(name, text) else { return false };
    let values = |document: &Document| document.get(&[]).unwrap_or_else(|| json!({}));
    let before = values(&document);
    let created = Vec::from_iter(setting.containers().filter(|keys| !document.has(keys)));
    if document.find(setting) != Found::Nothing || document.put(setting).is_none() {
        return false;
    }
    let mut document = Document::parse(name, &document.to_text()).unwrap();
    assert!(document.find(setting) == Found::Same);
    // A host's reader takes the last of two equal keys.
    if let Ok(strict) = serde_json::from_str::<Value>(&document.to_text()) {
        let found = setting.keys.iter().fold(&strict, |value, key| &value[key]);
        assert_eq!(Some(found), document.get(&setting.keys).as_ref());
    }
    document.remove(setting);
    for keys in created.into_iter().rev() {
        document.remove_key(keys);
    }
    assert_eq!(values(&Document::parse(name, &document.to_text()).unwrap()), before);
    true
}

#[test]
fn settings() {
    let entry = Entry::Value(json!({"command": "a\"b", "args": ["c"], "env": {"D": "é"}}));
    let server = Setting::new(&["servers", "autohand"], entry);
    let rule = Setting::new(&["allow"], Entry::Item(json!("ours")));
    for (name, seed, setting) in [
        ("a.json", JSON, &server),
        ("a.json", JSON, &rule),
        ("a.json", REPEATED_KEYS, &server),
        ("a.json", REPEATED_KEYS, &rule),
        ("a.json", JSONC, &server),
        ("a.json", JSONC, &rule),
        ("a.toml", TOML, &server),
        ("a.toml", INLINE_TOML, &server),
        ("a.toml", MIXED_TOML, &server),
    ] {
        fuzz(seed, |text, _| merges(name, text, setting));
    }
}

/// A clone's record may say anything. What follows from it stays inside the hosts' own files.
#[test]
fn records() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = &folder.path().canonicalize().unwrap();
    fs::create_dir_all(workspace.join(".autohand/extensions")).unwrap();
    fs::create_dir_all(workspace.join(".claude/skills")).unwrap();
    std::os::unix::fs::symlink("../../s", workspace.join(".claude/skills/s")).unwrap();
    fs::write(workspace.join(".mcp.json"), r#"{"a": {"b": {"c": 1}}, "d": ["e"]}"#).unwrap();
    let snapshot = Registry::new(&workspace.join("home")).snapshot(workspace);
    let root = &snapshot.project.as_ref().unwrap().root;
    let places = [".autohand/hosts.json", ".claude", ".codex", ".mcp.json"];
    fuzz(RECORD, |text, _| {
        fs::write(workspace.join(places[0]), text).unwrap();
        let Ok(record) = Record::read(root.path().unwrap()) else { return false };
        let plan = Plan::make(root, workspace, &record, record.clone(), &[], 0o022).unwrap();
        for (path, _) in &plan.changes {
            assert!(places.iter().any(|place| path.starts_with(workspace.join(place))), "{path:?}");
        }
        for folder in &plan.spare_folders {
            assert!(folder.starts_with(workspace) && folder != workspace, "{folder:?}");
        }
        true
    });
}
