//! The files of a package, and the lock file.

use std::{fs, path::Path};

use super::fuzz;
use crate::{
    authoring::{Cursor, Draft, Trigger},
    package::{MANIFEST_FILE, Package},
    registry::Registry,
    store::LockFile,
};

const MANIFEST: &str = r#"{"schemaVersion": 1, "extensionApi": 1, "id": "a.b", "name": "é",
    "version": "1.0.0", "description": "d",
    "contributes": {"tools": ["t.json"], "agents": ["a.md"], "skills": ["SKILL.md"]}}"#;
const TOOL: &str = r#"{"name": "t", "description": "\u00e9",
    "handler": "echo \"\ud83d\ude42 {{x}}\" | wc", "parameters": {"type": "object",
    "properties": {"x": {"type": "string", "pattern": "^a"}}, "required": ["x"]}}"#;
const AGENT: &str = "---\ndescription: >\n  é\ntools:\n  - t\n  - 'read_file'\nmodel: &m x\n\
                     other: [*m]\n---\nPrompt\n";
const SKILL: &str = "---\nname: s\ndescription: Use: now\n---\nBody\n";
const LOCK: &str = r#"{"lockVersion": 1, "packages": [{"id": "a.b", "version": "1.0.0",
    "source": "https://example.test/a", "subdir": "a", "ref": "refs/tags/v1",
    "commit": "0123456789012345678901234567890123456789",
    "digest": "sha256:0123456789012345678901234567890123456789012345678901234567890123"}]}"#;
const FILES: [(&str, &str); 5] = [
    (MANIFEST_FILE, MANIFEST),
    ("t.json", TOOL),
    ("a.md", AGENT),
    ("SKILL.md", SKILL),
    ("extensions.lock", LOCK),
];

#[test]
fn files() {
    for (name, seed) in FILES {
        let folder = tempfile::tempdir().unwrap();
        let root = &folder.path().canonicalize().unwrap();
        FILES.iter().for_each(|(name, text)| fs::write(root.join(name), text).unwrap());
        let snapshot = Registry::isolated(root).snapshot(root);
        fuzz(seed, |text, random| {
            let file = root.join(name);
            fs::write(&file, text).unwrap();
            if name == "extensions.lock" {
                return LockFile::read(&snapshot.user.root).is_ok();
            }
            let draft = Draft::around(&file, Default::default(), || snapshot.clone()).unwrap();
            let cursor = Cursor { line: random.u32(..4), utf16: random.u32(..120) };
            draft.assist(&file, cursor, Trigger::Request);
            draft.findings();
            loads(root)
        });
    }
}

/// What validates also loads.
fn loads(root: &Path) -> bool {
    let package = Package::load(root);
    let is_valid = package.errors.is_empty();
    assert!(!is_valid || package.tools.iter().all(|tool| tool.compiled().is_some()));
    is_valid
}
