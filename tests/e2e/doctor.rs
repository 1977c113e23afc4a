//! What `doctor` warns of in a registry that loads.

use serde_json::json;

use crate::support::*;

#[test]
fn it_warns_of_what_health_does_not_prove() {
    let world = World::new();
    world.commit("start");
    let sound = world.install_tool("sound", "git status");
    world.ok("extensions doctor --strict");

    let optional = json!({"properties": {"x": {"type": "string"}}});
    let shaky = world
        .package("acme.shaky")
        .typed_tool("shaky", "env no-such-program {{x}}", optional)
        .agent("helper", "tools: sound, absent");
    world.ok(&format!("extensions install {shaky} --scope project --link"));
    sound.write("data.log", "");
    world.ok(&format!("extensions install {sound} --scope project"));
    world.write(".gitignore", "*.log\n");
    world.write(".autohand/settings.local.json", r#"{"permissions": {"mode": "unrestricted"}}"#);
    world.write(world.home.join("extensions/.backup-1/kept"), "");

    let report = world.json("extensions doctor");
    let mut codes = each(&report["warnings"], "code");
    codes.sort_unstable();
    assert_eq!(
        codes,
        [
            "ignored_by_git",
            "ignored_setting",
            "leftover",
            "missing_program",
            "optional_placeholder",
            "shadowed_package",
            "unknown_tool",
            "unportable_link"
        ]
    );
    assert_has(world.ok("extensions doctor"), "healthy (2 installed)");
    world.fails("extensions doctor --strict", "`no-such-program`, which is not on your PATH");

    world.sh("printf '#!/bin/sh' > ../bin/no-such-program; chmod +x ../bin/no-such-program");
    assert_lacks(world.json("extensions doctor"), "missing_program");
    world.ok("extensions remove acme.sound --yes");
    assert!(world.has(world.home.join("extensions/.backup-1/kept")));
}

#[test]
fn it_warns_of_tools_that_cannot_work_safely_and_of_a_link_that_cannot_be_copied() {
    let world = World::new();
    let parameters =
        json!({"properties": {"x": {"type": "string", "default": 5}}, "required": ["y"]});
    let package = world.package("acme.a").typed_tool("a", "perl -e 'print \"{{x}}\"'", parameters);
    world.ok(&format!("extensions install {package} --link"));
    world.sh(&format!("ln -s /bin/sh {package}/outside"));
    let report = world.json("extensions doctor");
    let mut codes = each(&report["warnings"], "code");
    codes.retain(|code| *code != "missing_program");
    assert_eq!(
        codes,
        [
            "unusable_schema",
            "unusable_schema",
            "placeholder_in_script",
            "invalid_package_directory"
        ]
    );
}
