//! How text reaches terminals, pipes and shells.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_terminal_gets_colour_and_columns_unless_told_otherwise() {
    let mut world = World::new();
    world.install_tool("a", "true");
    world.install_tool("longer", "true");
    assert_eq!(
        world.terminal("extensions list").finish().1,
        "acme.a       1.0.0  user  enabled  copied\nacme.longer  1.0.0  user  enabled  copied\n"
    );
    assert_has(world.terminal("extensions show acme.none").finish().1, "\x1b[");
    assert_lacks(world.run("extensions show acme.none").stderr, "\x1b");
    world.set("NO_COLOR", 1);
    assert_lacks(world.terminal("extensions show acme.none").finish().1, "\x1b");
}

#[test]
fn package_text_cannot_drive_the_terminal() {
    let world = World::new();
    let hostile = "x\x1b]0;title\x07\u{9b}\u{202e}";
    let package = world
        .package("acme.a")
        .tool("a", &format!("echo '{hostile}'"))
        .with("description", hostile);
    world.ok(&format!("extensions install {package} --link --allow-hidden"));
    let check = |line: &str| {
        let outcome = world.run(line);
        let said = outcome.stdout + &outcome.stderr;
        assert!(
            said.contains("title") && !said.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{line}: {said:?}"
        );
    };
    check("extensions show acme.a");
    check("extensions list --json");
    check("tools run a --dry-run");
    check("permissions allow a --yes");
    package.with(hostile, 1);
    check("extensions doctor");
}

#[test]
fn long_json_is_whole_and_as_harmless_as_short() {
    let world = World::new();
    let description = "é🙂\u{202e}".repeat(150);
    for index in 0..80 {
        let id = format!("acme.p{index}");
        let package = Package::new(world.home.join("extensions").join(&id), &id);
        package.tool(&format!("t{index}"), "true").with("description", &*description);
    }
    let printed = world.ok("extensions list --json");
    assert!(printed.len() > 128 << 10 && !printed.contains('\u{202e}'));
    let listing: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(each(&listing["extensions"], "description"), vec![description; 80]);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let world = World::new();
    world.install_tool("endless", "yes");
    assert_eq!(
        world.sh("{ autohand tools run endless --yes | head -n 1; autohand manual | true; } 2>&1"),
        "y\n"
    );
    assert_has(world.sh("! autohand extensions list 2>&1 >/dev/full"), "cannot write the output");
}

#[test]
fn a_long_copy_shows_progress_on_a_terminal() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "true");
    world.sh(&format!("cd {package}; seq 200 | xargs truncate -s 1K"));
    // Quick work shows no progress. Waiting for a suspended daemon makes it slow on any machine.
    world.daemon().signal(Signal::STOP);
    let (code, screen) = world.terminal(&format!("extensions install {package}")).finish();
    assert_has(&screen, "Copying");
    assert_eq!(code, 0);
}

#[test]
fn bash_completes_installed_ids_and_tool_names() {
    let world = World::new();
    world.install_tool("recent", "true");
    let complete = |words: &str| {
        world.sh(&format!(
            "source <(autohand completion bash); COMP_WORDS=(autohand {words})
            COMP_CWORD=3; COMP_TYPE=9
            read -ra spec < <(complete -p autohand)
            ${{spec[-2]}} autohand \"${{COMP_WORDS[3]}}\" 2>/dev/null || true
            echo \"${{COMPREPLY[@]}}\""
        ))
    };
    assert_eq!(complete("extensions disable ac"), "acme.recent\n");
    assert_eq!(complete("tools run re"), "recent\n");
}
