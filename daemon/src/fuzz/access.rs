//! A tool's `access`, which is checked by one reader and then read by another.

use std::fs;

use serde_json::{Value, json};

use super::fuzz;
use crate::{
    access::{Access, Rights},
    package::{MANIFEST_FILE, Package},
};

const ACCESS: &str = r#"{"read": ["~/.config/gh", "/etc/é"], "write": ["./out/", "a.txt"],
    "network": ["*.Example.test", "localhost:5432", "[::1]:80"], "env": ["GH_TOKEN"]}"#;

/// What validates gives the rights that it lists, and a grant can store those.
#[test]
fn rights() {
    let folder = tempfile::tempdir().unwrap();
    let root = &folder.path().canonicalize().unwrap();
    let manifest = json!({
        "schemaVersion": 1, "extensionApi": 1, "id": "a.b", "name": "a", "version": "1.0.0",
        "description": "d", "contributes": {"tools": ["t.json"]},
    });
    fs::write(root.join(MANIFEST_FILE), manifest.to_string()).unwrap();
    fuzz(ACCESS, |text, _| {
        let tool = format!(
            r#"{{"name": "t", "description": "d", "handler": "true",
            "parameters": {{"type": "object"}}, "access": {text}}}"#
        );
        fs::write(root.join("t.json"), &tool).unwrap();
        let package = Package::load(root);
        if !package.errors.is_empty() {
            return false;
        }
        let parsed = jsonc_parser::parse_to_ast(&tool, &Default::default(), &Default::default());
        let written = Value::from(parsed.unwrap().value.unwrap())["access"].take();
        let rights: Rights = serde_json::from_value(written).unwrap();
        assert_eq!(package.tools[0].access, Access::Listed(rights.clone()));
        assert_eq!(serde_json::from_value::<Rights>(json!(rights)).unwrap(), rights);
        for location in rights.read.iter().chain(&rights.write) {
            let path = location.locate("/work".as_ref(), Some("/home".as_ref())).unwrap();
            assert!(path.iter().all(|part| part != ".."));
            assert!(path.starts_with("/work") || !location.is_in_workspace());
        }
        true
    });
}
