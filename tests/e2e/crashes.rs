//! Kills the daemon between each two writes of an operation. Only a debug build can do that.

#![cfg(debug_assertions)]

mod home;

use serde_json::json;

use crate::support::*;

/// All that a person could see of the two roots and their hosts: what the daemon lists, and then the files.
/// Paths differ between worlds, so they are taken out.
fn observe(world: &World) -> String {
    let listing = world.json("extensions list");
    let files = world.sh(r"mkdir -p ~/.autohand/extensions; shopt -s nullglob
        find . ~/.autohand/{extensions,hosts}* ~/.{claude,codex,agents}* -name '.tmp-*' -prune \
            -o -type l -printf '%p -> %l\n' -o -type f -exec grep -H '' {} + | sort");
    format!("{listing:#}\n{files}").replace(world.root.to_str().unwrap(), "")
}

/// `prepare` sets a world up, and returns the command to interrupt.
fn crash_at_every_step(prepare: impl Fn(&World) -> String) {
    let mut after_crashes = Vec::new();
    for step in 1.. {
        let mut world = World::new();
        let bystander = world.package("acme.bystander").tool("bystander", "true");
        world.ok(&format!("extensions install {bystander} --scope project"));
        world.ok(&format!("extensions install {bystander}"));
        let operation = prepare(&world);
        let before = observe(&world);
        world.ok("daemon stop");

        world.set("AUTOHAND_KILL_AT_STEP", step);
        let daemon = world.daemon();
        let outcome = world.run(&operation);
        world.env.remove("AUTOHAND_KILL_AT_STEP");
        if outcome.code == 0 {
            let after = observe(&world);
            assert_ne!(before, after);
            for (index, state) in after_crashes.iter().enumerate() {
                assert!([&before, &after].contains(&state), "step {}: {state}", index + 1);
            }
            assert!(after_crashes.contains(&before) && after_crashes.contains(&after));
            return;
        }
        assert_has(outcome.stderr, "lost the connection");
        daemon.wait_until_gone();
        after_crashes.push(observe(&world));

        // Any later write to a root sweeps it, and changes nothing else.
        world.ok("extensions enable acme.bystander --scope project");
        world.ok("extensions enable acme.bystander --scope user");
        assert_eq!(world.sh("find .autohand ~/.autohand/extensions -name '.tmp-*'"), "");
        assert_eq!(after_crashes.last(), Some(&observe(&world)));
    }
}

/// One version of a package, in the workspace.
fn version(world: &World, id: &str, version: &str) -> Package {
    Package::new(world.workspace.join(format!("{id}-{version}")), id)
        .agent(id, &format!("model: {version}"))
        .with("version", version)
}

/// `OLD` and `NEW` stand for two versions of `acme.a`.
fn crash_in_project(setup: &[&str], operation: &str) {
    crash_at_every_step(|world| {
        let old = version(world, "acme.a", "1.0.0").to_string();
        let new = version(world, "acme.a", "2.0.0").to_string();
        let fill = |line: &str| {
            let line = line.replace("OLD", &old).replace("NEW", &new);
            format!("extensions {line} --scope project --yes")
        };
        for line in setup {
            world.ok(&fill(line));
        }
        fill(operation)
    });
}

#[test]
fn install() {
    crash_in_project(&[], "install NEW");
}

#[test]
fn replace() {
    crash_in_project(&["install OLD", "disable acme.a"], "install NEW --replace");
}

#[test]
fn replace_a_copy_with_a_link() {
    crash_in_project(&["install OLD"], "install NEW --replace --link");
}

#[test]
fn replace_a_link_with_a_copy() {
    crash_in_project(&["install OLD --link"], "install NEW --replace");
}

#[test]
fn disable() {
    crash_in_project(&["install OLD"], "disable acme.a");
}

#[test]
fn remove() {
    crash_in_project(&["install OLD", "disable acme.a"], "remove acme.a");
}

#[test]
fn sync_that_adds_replaces_and_removes() {
    crash_at_every_step(|world| {
        for id in ["acme.edited", "acme.missing"] {
            world
                .ok(&format!("extensions install {} --scope project", version(world, id, "1.0.0")));
        }
        world.sh("cd .autohand/extensions; rm -r acme.missing; echo mine > acme.edited/notes");
        Package::new(world.workspace.join(".autohand/extensions/acme.stray"), "acme.stray")
            .skill("stray");
        "extensions sync --replace --yes".to_owned()
    });
}

#[test]
fn update_of_both_scopes() {
    crash_at_every_step(|world| {
        for (id, scope) in [("acme.a", "project"), ("acme.b", "user")] {
            let package = version(world, id, "1.0.0");
            world.ok(&format!("extensions install {package} --scope {scope}"));
            package.with("version", "2.0.0");
        }
        "extensions update --yes".to_owned()
    });
}

/// `acme.a` is installed in the project, and Claude Code has settings of its own.
fn crash_with_hosts(setup: &[&str], operation: &str) {
    crash_at_every_step(|world| {
        let old = version(world, "acme.a", "1.0.0").skill("old");
        let new = version(world, "acme.a", "2.0.0").skill("new").agent("second", "");
        world.write(".mcp.json", "{\n  \"mcpServers\": {}\n}\n");
        world.ok(&format!("extensions install {old} --scope project"));
        for line in setup {
            world.ok(&format!("{line} --scope project"));
        }
        format!("{} --scope project --yes", operation.replace("NEW", &new.to_string()))
    });
}

#[test]
fn add_a_host() {
    crash_with_hosts(&[], "hosts add claude");
}

#[test]
fn replace_what_hosts_have() {
    crash_with_hosts(&["hosts add claude"], "extensions install NEW --replace");
}

#[test]
fn remove_a_host() {
    crash_with_hosts(&["hosts add claude"], "hosts remove claude");
}

#[test]
fn add_a_host_for_the_user() {
    crash_at_every_step(|world| {
        world.write("../home/.codex/config.toml", "# mine\nmodel = 'm'\n");
        world.ok(&format!("extensions install {}", version(world, "acme.a", "1.0.0").skill("s")));
        "hosts add codex --yes".to_owned()
    });
}

/// A marketplace in `market`, with the plugins `one` and `two`.
fn write_marketplace(world: &World, text: &str) {
    let plugins = ["one", "two"].map(|name| json!({"name": name, "source": format!("./{name}")}));
    let marketplace = json!({"name": "market", "plugins": plugins});
    world.write("market/.claude-plugin/marketplace.json", marketplace.to_string());
    world.write("market/one/commands/ship.md", text);
    world.write("market/two/agents/scout.md", text);
}

#[test]
fn install_every_plugin_of_a_marketplace() {
    crash_at_every_step(|world| {
        write_marketplace(world, "Old");
        "extensions install ./market --all --scope project --yes".to_owned()
    });
}

#[test]
fn update_every_plugin_and_what_a_host_has_of_them() {
    crash_at_every_step(|world| {
        write_marketplace(world, "Old");
        world.ok("extensions install ./market --all --scope project --yes");
        world.ok("hosts add claude --scope project");
        write_marketplace(world, "New");
        "extensions update --yes".to_owned()
    });
}

#[test]
fn install_a_plugin_from_git() {
    crash_at_every_step(|world| {
        world.write("../hub/acme/kit/gemini-extension.json", r#"{"name": "kit"}"#);
        world.write("../hub/acme/kit/commands/ship.toml", "prompt = 'Ship'");
        // With fixed dates, the commit is the same in each world.
        world.sh("cd ../hub; git config --global url.file://$PWD/.insteadOf https://github.com/
            export GIT_{AUTHOR,COMMITTER}_DATE=2027-01-01T00:00:00Z
            cd acme/kit; git init -qb main; git add -A; git commit -qm one");
        "extensions install acme/kit --scope project --yes".to_owned()
    });
}
