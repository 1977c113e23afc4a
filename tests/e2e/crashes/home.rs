//! The files of the home that are written outside a transaction: grants and transcripts.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

/// Runs a command in a daemon that dies at this step. False if the command has fewer steps.
fn is_killed(world: &mut World, step: u32, line: &str) -> bool {
    world.ok("daemon stop");
    world.set("AUTOHAND_KILL_AT_STEP", step);
    let daemon = world.daemon();
    world.env.remove("AUTOHAND_KILL_AT_STEP");
    if world.run(line).code == 0 {
        return false;
    }
    daemon.wait_until_gone();
    true
}

/// `a` has a grant, and `b` and `c` have none. `outcomes` are the tools that may have one after.
fn crash_in_grants(operation: &str, outcomes: [&str; 2]) {
    let mut seen = BTreeSet::new();
    for step in 1.. {
        let mut world = World::new();
        let package = world.package("acme.a").tool("a", "true").tool("b", "true").tool("c", "true");
        world.ok(&format!("extensions install {package}"));
        world.install_tool("later", "true");
        world.ok("permissions allow a --yes");
        if !is_killed(&mut world, step, operation) {
            break;
        }
        seen.insert(each(&world.json("permissions list")["grants"], "tool").join(" "));
        world.ok("permissions allow later --yes");
        world.ok("tools run later");
        assert_eq!(world.sh("find ~/.autohand -name '.tmp-*'"), "", "step {step}");
    }
    assert_eq!(seen, outcomes.map(str::to_owned).into());
}

#[test]
fn grant_two_tools() {
    crash_in_grants("permissions allow b c --yes", ["a", "a b c"]);
}

#[test]
fn revoke() {
    crash_in_grants("permissions revoke a", ["a", ""]);
}

/// A turn writes a header, its prompt, a call, its result, the answer and its end.
#[test]
fn a_turn() {
    let provider = Provider::new(|request| {
        if request.body()["messages"].as_array().unwrap().len() == 2 {
            Reply::call("list_tree", json!({}))
        } else {
            Reply::Text("Fine.")
        }
    });
    let options = provider.options("openai");
    for (step, known) in (1..).zip([
        None,
        Some("more"),
        Some("walrus"),
        Some("This call may have run"),
        Some("tusk.txt"),
        Some("Fine."),
    ]) {
        let mut world = World::new();
        world.write("tusk.txt", "");
        assert!(is_killed(&mut world, step, &format!("-p walrus {options}")), "step {step}");
        let Some(known) = known else {
            assert_eq!(world.json("session list --all")["conversations"], json!([]));
            continue;
        };
        assert_eq!(world.ok(&format!("--continue -p more {options}")), "Fine.\n");
        assert_has(&provider.last_request().body()["messages"], known);
    }
}
