//! Kills the daemon between each two writes of an operation. Only a debug build can do that.

#![cfg(debug_assertions)]

use serde_json::{Value, json};

use crate::support::*;

/// `OLD` and `NEW` stand for two versions of a package.
fn crash_at_every_step(setup: &[&str], operation: &str) {
    let observe = |world: &World| {
        let shown = world.json("extensions show acme.a");
        json!([
            shown["version"],
            shown["status"],
            shown["linked"],
            shown["digest"],
            shown["error"]["code"]
        ])
    };
    let mut crashed: Vec<Value> = Vec::new();
    for step in 1.. {
        let mut world = World::new();
        let [old, new] = ["1.0.0", "2.0.0"].map(|version| {
            Package::new(world.root.join(version), "acme.a")
                .tool("a", &format!("echo {version}"))
                .with("version", version)
        });
        let fill = |line: &str| {
            let line = line.replace("OLD", &old.to_string()).replace("NEW", &new.to_string());
            format!("extensions {line} --scope project --yes")
        };
        world.ok(&fill(&format!("install {}", world.package("acme.bystander").tool("b", "true"))));
        setup.iter().for_each(|line| drop(world.ok(&fill(line))));
        let before = observe(&world);
        world.ok("daemon stop");

        world.set("AUTOHAND_KILL_AT_STEP", step);
        let (daemon, outcome) = (world.daemon(), world.run(&fill(operation)));
        world.env.remove("AUTOHAND_KILL_AT_STEP");
        if outcome.code == 0 {
            let after = observe(&world);
            assert!(
                before != after && crashed.contains(&before) && crashed.contains(&after),
                "{crashed:?}"
            );
            assert!(crashed.iter().all(|state| [&before, &after].contains(&state)), "{crashed:?}");
            return;
        }
        assert_has(outcome.stderr, "lost the connection");
        daemon.wait_until_gone();
        crashed.push(observe(&world));
        world.ok("extensions doctor");

        // Any later write finishes the lock file and sweeps up.
        world.ok("extensions enable acme.bystander");
        world.ok("extensions sync --check");
        assert_eq!(world.sh("find .autohand -name '.tmp-*' -o -name '*.pending'"), "");
        assert_eq!(crashed.last(), Some(&observe(&world)));
        world.ok(&fill("install NEW --replace"));
        assert!(old.path.join("tools/a.json").exists());
    }
}

#[test]
fn install() {
    crash_at_every_step(&[], "install NEW");
}

#[test]
fn replace() {
    crash_at_every_step(&["install OLD", "disable acme.a"], "install NEW --replace");
}

#[test]
fn replace_a_copy_with_a_link() {
    crash_at_every_step(&["install OLD"], "install NEW --replace --link");
}

#[test]
fn replace_a_link_with_a_copy() {
    crash_at_every_step(&["install OLD --link"], "install NEW --replace");
}

#[test]
fn disable() {
    crash_at_every_step(&["install OLD"], "disable acme.a");
}

#[test]
fn remove() {
    crash_at_every_step(&["install OLD", "disable acme.a"], "remove acme.a");
}
