//! The manual's commands work as printed, and its generated parts are current.

mod picture;
mod tutorial;

use std::{fs, path::Path};

use crate::support::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn page(name: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY}/{name}")).unwrap()
}

/// Each fenced block's language and text, in order.
fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Fails unless a generated file is current. `UPDATE=1` writes it.
#[track_caller]
fn assert_generated(name: &str, content: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(format!("{REPOSITORY}/{name}"), content).unwrap();
    }
    assert_eq!(page(name), content);
}

/// Runs a page's `sh` blocks in order, in a repository that has the examples.
fn follow(name: &str) -> String {
    let world = World::new();
    world.sh(&format!(
        r#"cp -R {}/examples .
        cp -R examples ../kit
        cd ../kit
        git init -qb main; git add -A; git commit -qm one; git tag v1
        touch acme.code-health/NEWS; git add -A; git commit -qm two
        git config --global url."file://$PWD".insteadOf https://example.com/kit.git"#,
        quote(REPOSITORY)
    ));
    world.commit("the only commit");
    let text = page(name);
    let scripts = blocks(&text).filter(|(language, _)| *language == "sh").map(|(_, script)| script);
    // `tests/installs` runs it for real.
    let start = "set -o pipefail; cargo() { :; };\n";
    world.sh(&format!("{start}{}", scripts.collect::<String>().replace(" && ", "\n")))
}

#[test]
fn the_pages_commands_work() {
    for (page, expected) in [
        ("README.md", "the only commit"),
        ("docs/packages.md", "Removed acme.code-health"),
        ("docs/authoring.md", "acme.notes passed"),
        ("docs/permissions.md", "Revoked latest_commits"),
        ("docs/hosts.md", "Removed gemini"),
        ("docs/teams.md", "added file NEWS"),
    ] {
        assert_has(follow(page), expected);
    }
}

/// Run with `UPDATE=1` to write it.
#[test]
fn the_command_reference_is_current_and_each_command_has_an_example() {
    let manual = World::new().ok("manual");
    assert_generated("docs/cli.md", &manual);
    for command in manual.split("\n## ").skip(1) {
        assert_has(command, "\nExample");
    }
}

#[test]
fn each_settings_example_is_accepted() {
    let world = World::new();
    world.install_tool("greet", "echo hello");
    for name in ["docs/config.md", "docs/permissions.md"] {
        let text = page(name);
        let examples: Vec<_> = blocks(&text).filter(|(language, _)| *language == "json").collect();
        assert!(!examples.is_empty(), "{name}");
        for (_, settings) in examples {
            world.write(world.home.join("config.json"), settings);
            assert_eq!(world.ok("tools run greet --dry-run"), "echo hello\n", "{settings}");
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let folder = fs::read_dir(format!("{REPOSITORY}/docs")).unwrap();
    let manual = folder.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let pages = manual.chain(["README.md", "CHANGELOG.md"].map(String::from));
    for name in pages.filter(|name| name.ends_with(".md")) {
        let text = page(&name);
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let mut target = Path::new(REPOSITORY).join(&name);
            if !file.is_empty() {
                target = target.with_file_name(file);
            }
            assert!(target.exists(), "{name} links to {link}");
            if !anchor.is_empty() {
                let linked = fs::read_to_string(target).unwrap();
                let mut headings = linked.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|one| anchor_of(one) == anchor), "{name} links to {link}");
            }
        }
    }
}

fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
    title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}
