//! Installing, shadowing, conflicts and freshness, with the cases that go wrong in other tools.

mod copies;
mod sharing;

use serde_json::json;

use crate::support::*;

#[test]
fn a_broken_installation_can_be_disabled_replaced_and_removed() {
    for (mode, damage) in [
        ("", "echo '{' > acme.a/autohand.extension.json"),
        ("", "rm acme.a/autohand.extension.json"),
        ("", "mkdir -p .state; echo '{\"disabled\": 7' > .state/acme.a.json"),
        ("", "mkdir -p .state/acme.a.json"),
        ("--link", "ln -sfn /nowhere acme.a"),
    ] {
        let world = World::new();
        let install =
            format!("extensions install {} {mode}", world.package("acme.a").tool("a", "true"));
        let damage = || {
            world.sh(&format!("cd ~/.autohand/extensions; {damage}"));
            assert_eq!(world.statuses(), ["acme.a user invalid"], "{damage}");
        };
        world.ok(&install);
        damage();
        world.fails(&install, "--replace");
        assert_has(world.ok(&format!("{install} --replace")), "Replaced");
        assert_eq!(world.tools(), ["a"]);
        damage();
        world.ok("extensions remove acme.a --yes");
        assert_eq!(
            world.ok("extensions doctor --strict"),
            "Extension diagnostics: healthy (0 installed)\n"
        );
        world.ok(&install);
        damage();
        world.ok("extensions disable acme.a");
    }
}

#[test]
fn switching_between_link_and_copy_needs_replace_and_keeps_the_state() {
    let world = World::new();
    let install = format!("extensions install {}", world.package("acme.a").tool("a", "true"));
    world.ok(&format!("{install} --link"));
    assert_has(world.ok(&format!("{install} --link")), "Already installed acme.a@1.0.0");
    world.write(
        world.home.join("extensions/.state/acme.a.json"),
        r#"{"linked": true, "trusted": true}"#,
    );
    world.ok("extensions disable acme.a");
    assert_eq!(world.json("extensions show acme.a")["trusted"], true);
    for (flag, linked) in [("", false), ("--link", true)] {
        world.fails(&format!("{install} {flag}"), "--replace");
        world.ok(&format!("{install} {flag} --replace"));
        let shown = world.json("extensions show acme.a");
        assert_eq!(
            [&shown["linked"], &shown["disabled"], &shown["trusted"]],
            [linked, true, false]
        );
        assert_has(world.ok(&format!("{install} {flag}")), "Already installed");
    }
}

#[test]
fn enabling_refuses_to_make_a_conflict() {
    let world = World::new();
    world.install_tool("shared", "echo a");
    world.ok("extensions disable acme.shared");
    world.ok(&format!("extensions install {}", world.package("zeta.b").tool("shared", "echo b")));
    world.fails("extensions enable acme.shared", "conflicts with zeta.b");
    assert_eq!(world.ok("tools run shared --yes"), "b\n");
}

#[test]
fn a_conflict_on_disk_goes_to_the_project_and_then_by_id() {
    let world = World::new();
    Package::new(world.home.join("extensions/acme.b"), "acme.b")
        .tool("shared", "true")
        .tool("own", "true");
    Package::new(world.home.join("extensions/acme.a"), "acme.a").tool("shared", "true");
    assert_eq!(world.statuses(), ["acme.a user active", "acme.b user conflicted"]);
    assert_eq!(world.tools(), ["shared"]);
    Package::new(world.workspace.join(".autohand/extensions/acme.z"), "acme.z")
        .tool("shared", "true");
    assert_eq!(
        world.statuses(),
        ["acme.a user conflicted", "acme.b user conflicted", "acme.z project active"]
    );
    world.fails("extensions show acme.a", "already contributed by acme.z");
}

#[test]
fn a_broken_or_disabled_project_package_still_shadows_the_users() {
    let world = World::new();
    let package = world.install_tool("a", "true");
    world.ok(&format!("extensions install {package} --scope project"));
    world.ok("extensions disable acme.a");
    assert_eq!(world.statuses(), ["acme.a project disabled", "acme.a user shadowed"]);
    world.write(".autohand/extensions/acme.a/tools/a.json", "{");
    assert_eq!(world.statuses(), ["acme.a project invalid", "acme.a user shadowed"]);
    assert!(world.tools().is_empty());
    assert_has(world.run("extensions remove acme.a --yes").stderr, "project scope remains");
    assert_eq!(world.statuses(), ["acme.a project invalid"]);
}

#[test]
fn each_workspace_has_its_own_package_of_one_id() {
    let world = World::new();
    for name in ["one", "two"] {
        world.sh(&format!("git init -q {name}; mkdir -p {name}/deep/er"));
        let package =
            world.package("acme.a").tool("which", &format!("echo {name} \"${{PWD##*/}}\""));
        world.ok(&format!("--path {name} extensions install {package} --scope project"));
    }
    assert_eq!(
        world.sh("for name in one two; do (cd $name/deep/er; autohand tools run which -y); done"),
        "one one\ntwo two\n"
    );
    assert!(world.tools().is_empty());
    world.fails("--path absent extensions list", "is not a folder");
    assert!(!world.has(".autohand"));
}

#[test]
fn a_package_installs_into_its_own_folder_without_recursing() {
    let world = World::new();
    Package::new(world.workspace.clone(), "acme.a").tool("a", "true");
    world.ok("extensions install . --scope project");
    assert_has(world.ok("extensions install . --scope project"), "Already installed");
    assert!(!world.has(".autohand/extensions/acme.a/.autohand"));
    world.fails(
        "extensions install .autohand/extensions/acme.a --scope project --link --replace",
        "inside the destination",
    );
    assert_eq!(world.tools(), ["a"]);
}

#[test]
fn a_clones_symlinks_lead_nothing_out_of_the_workspace() {
    for link in [
        ".autohand",
        ".autohand/extensions",
        ".autohand/extensions/.state",
        ".autohand/extensions.lock",
    ] {
        let world = World::new();
        world.sh(&format!(
            "mkdir -p ../outside \"$(dirname {link})\"; ln -s \"$PWD/../outside\" {link}"
        ));
        let package = world.package("acme.a").tool("a", "true");
        world.fails(
            &format!("extensions install {package} --scope project"),
            "does not resolve inside the workspace",
        );
        assert_has(world.json("extensions doctor"), "does not resolve inside the workspace");
        assert_eq!(world.sh("ls -A ../outside"), "");
    }
}

#[test]
fn no_outside_change_is_missed() {
    let world = World::new();
    let package = Package::new(world.root.join("parent/source"), "acme.a").tool("a", "echo 000");
    world.ok(&format!("extensions install {package} --link"));
    for round in 1..=10 {
        world.sh(&format!(
            "cd {package}/tools; cp -p a.json ../../before; ln -f a.json ../../hard
            sed 's/echo .../echo {round:03}/' ../../before > ../../hard
            touch -r ../../before a.json"
        ));
        assert_eq!(world.ok("tools run a --yes"), format!("{round:03}\n"));
    }
    world.sh("mv ../parent ../moved; ln -s moved ../parent");
    assert_eq!(
        world.json("extensions list")["extensions"][0]["root"],
        json!(world.root.join("moved/source"))
    );
    world.sh("rm ../parent");
    assert_eq!(world.statuses(), ["acme.a user invalid"]);
    package.tool("a", "echo reborn").save();
    assert_eq!(world.ok("tools run a --yes"), "reborn\n");
    world.sh("ln -sfn \"$PWD/../moved/source\" ~/.autohand/extensions/acme.a");
    assert_eq!(world.ok("tools run a --yes"), "010\n");
}

#[test]
fn a_copy_leaves_out_secrets_and_keeps_modes_and_links() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "\"$AUTOHAND_EXTENSION_ROOT/alias\"");
    world.sh(&format!(
        "cd {package}; git init -q; mkdir build; touch .env .env.local build/x
         printf 'build\\ntools\\n' > .gitignore
         printf '#!/bin/sh\\necho ran' > run; chmod +x run; ln -s run alias"
    ));
    let dry = world.json(&format!("extensions install {package} --dry-run"));
    assert_eq!(dry["leftOut"], json!([".env", ".env.local", ".git", ".gitignore", "build"]));
    assert!(!world.has(world.home.join("extensions")));
    world.ok(&format!("extensions install {package}"));
    assert_eq!(
        world.sh("cd ~/.autohand/extensions/acme.a; find . ! -type d | sort | xargs"),
        "./alias ./autohand.extension.json ./run ./tools/a.json\n"
    );
    assert_eq!(world.ok("tools run a --yes"), "ran\n");
}

#[test]
fn a_runtime_package_validates_but_never_contributes() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "true").declare("runtime", "main.js", "");
    assert_eq!(
        each(&world.json(&format!("extensions validate {package}"))["warnings"], "code"),
        ["unsupported_runtime"]
    );
    world.fails(&format!("extensions install {package} --trust"), "runtime entries");
    world.sh(&format!("mkdir ~/.autohand/extensions; cp -r {package} ~/.autohand/extensions"));
    assert_eq!(world.statuses(), ["acme.a user unsupported"]);
    assert!(world.tools().is_empty());
    world.ok("extensions doctor");
}

#[test]
fn the_snapshot_digest_follows_content_and_not_place() {
    let digest = |flags: &str, handler: &str| {
        let world = World::new();
        world.ok(&format!(
            "extensions install {} {flags}",
            world.package("acme.a").tool("a", handler).skill("s")
        ));
        let snapshot = world.json("session snapshot");
        assert_eq!(
            snapshot["skills"],
            json!([{"name": "s", "description": "The s skill", "extensionId": "acme.a"}])
        );
        snapshot["digest"].clone()
    };
    assert_eq!(digest("", "true"), digest("--link --scope project", "true"));
    assert_ne!(digest("", "true"), digest("", "false"));
}

#[test]
fn a_reader_never_misses_a_package_that_is_being_replaced() {
    let world = World::new();
    let versions = ["1.0.0", "2.0.0"].map(|version| {
        Package::new(world.root.join(version), "acme.a")
            .tool(&format!("v{}", &version[..1]), "true")
            .with("version", version)
    });
    world.ok(&format!("extensions install {}", versions[0]));
    let grpc = world.grpc();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for round in 1..60 {
                world.ok(&format!("extensions install {} --replace", versions[round % 2]));
            }
        });
        while !writer.is_finished() {
            let listing = grpc.list();
            let [package] = &listing.extensions[..] else { panic!("{listing:?}") };
            assert_eq!(package.tools, [format!("v{}", &package.version[..1])]);
        }
    });
}

#[test]
fn a_call_sees_a_package_that_was_edited_to_take_the_tools_name() {
    let world = World::new();
    world.install_tool("shared", "echo user");
    let project = Package::new(world.workspace.join(".autohand/extensions/acme.p"), "acme.p")
        .tool("own", "echo project");
    // Files that have just been written are read again anyway, which would hide a stale cache.
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert_eq!(world.ok("tools run shared --yes"), "user\n");
    project.edit("tools/own.json", r#""own""#, r#""shared""#);
    assert_eq!(world.ok("tools run shared --yes"), "project\n");
}

#[test]
fn a_stray_symlink_in_a_linked_package_is_its_own_fault() {
    let world = World::new();
    world.install_tool("sound", "true");
    let package = world.package("acme.linked").skill("s");
    world.ok(&format!("extensions install {package} --link"));
    world.sh(&format!("ln -s ~ {package}/stray"));

    let snapshot = world.json("session snapshot");
    assert_eq!(each(&snapshot["skills"], "name"), ["s"]);
    assert_has(&snapshot["leftOut"][0], "the digest covers only what acme.linked declares");
    package.edit("skills/s/SKILL.md", "steps", "new steps");
    assert_ne!(world.json("session snapshot")["digest"], snapshot["digest"]);

    assert_has(world.terminal("").ready(), "Tools: sound");
}

#[test]
fn a_source_whose_path_is_not_utf_8_is_refused_and_not_locked_wrongly() {
    let world = World::new();
    let package = world.package("acme.a").skill("s");
    world.sh(&format!(r"mv {package} $'../caf\xe9'; ln -s $'../caf\xe9' source"));
    world.fails("extensions install source", "is not UTF-8");
    assert!(world.statuses().is_empty());
}
