//! Prompts on a real terminal, and consent that is bound to content.

mod approving;

use serde_json::json;

use crate::support::*;

#[test]
fn the_prompt_shows_what_will_run_and_only_yes_runs_it() {
    let world = World::new();
    world.install_tool("a", "echo {{text}} >> ran");
    for (key, code) in [("", 125), ("n", 125), ("yep", 125), ("y", 0)] {
        let mut terminal = world.terminal("tools run a 'text=x\x1b[2K\u{202e}y'");
        let question = terminal.answer(key);
        assert_has(&question, r"Command:  echo 'x\u{1b}[2K\u{202e}y' >> ran");
        assert_has(&question, &format!("Folder:   {}\n", world.workspace.display()));
        assert_has(&question, "Package:  acme.a@1.0.0 (user scope)");
        assert_eq!(terminal.finish().0, code);
    }
    let mut terminal = world.terminal("tools run a text=x");
    terminal.expect("N]");
    terminal.press("\x03");
    assert_eq!(terminal.finish().0, 130);
    assert_eq!(world.read("ran"), "x\x1b[2K\u{202e}y\n");
}

#[test]
fn always_lasts_until_the_package_changes() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "sh \"$AUTOHAND_EXTENSION_ROOT/script\"");
    package.write("script", "echo one");
    world.ok(&format!("extensions install {package} --link"));
    let mut terminal = world.terminal("tools run a");
    assert_has(terminal.answer("a"), "An edit there ends an approval");
    assert_eq!(terminal.finish().0, 0);
    world.ok("daemon stop");
    assert_eq!(world.ok("tools run a"), "one\n");

    package.write("script", "echo two");
    assert_eq!(world.json("permissions list")["grants"][0]["inEffect"], false);
    world.fails("tools run a", "lapsed, because the package changed");
    assert_has(world.terminal("tools run a").answer("n"), "lapsed, because the package changed");
}

#[test]
fn an_edit_during_the_prompt_voids_the_answer() {
    for (file, line) in [
        ("tools/a.json", "tools run a"),
        ("script", "tools run a"),
        ("script", "permissions allow a"),
    ] {
        let world = World::new();
        let package = world
            .package("acme.a")
            .tool("a", "touch harmless; sh \"$AUTOHAND_EXTENSION_ROOT/script\"");
        package.write("script", "touch harmless");
        world.ok(&format!("extensions install {package} --link"));
        let mut terminal = world.terminal(line);
        terminal.expect("N]");
        package.edit(file, "harmless", "harmful");
        terminal.press("y\r");
        assert_has(terminal.finish().1, "is void");
        assert_eq!(
            (world.sh("ls"), &world.json("permissions list")["grants"]),
            (String::new(), &json!([]))
        );
    }
}

#[test]
fn a_project_grant_holds_in_one_workspace_until_it_is_revoked() {
    let world = World::new();
    world.ok(&format!(
        "extensions install {} --scope project",
        world.package("acme.a").tool("a", "echo ran")
    ));
    world.fails("permissions allow a", "requires --yes");
    let mut terminal = world.terminal("permissions allow a");
    assert_has(terminal.answer("y"), "Handler:  echo ran");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(world.ok("tools run a"), "ran\n");
    world.sh("cp -r . ../twin");
    world.fails("--path ../twin tools run a", "needs approval");
    world.ok("permissions revoke a");
    world.fails("tools run a", "needs approval");
}

#[test]
fn a_session_approval_ends_with_its_session() {
    let world = World::new();
    world.install_tool("a", "echo ran");
    let mut session = world.terminal("--bare");
    session.ready();
    session.submit("!a");
    session.answer("s");
    session.ready();
    assert_has(session.say("!a"), "ran\n");
    world.fails("--bare -p !a", "needs approval");
}

#[test]
fn a_grant_that_cannot_be_stored_leaves_the_others() {
    let world = World::new();
    world.install_tool("a", "echo ran");
    world.ok("permissions allow a --yes");
    let package = world.package("acme.b").tool("b", "true");
    let said = world.sh(&format!(
        r"mkdir $'../caf\xe9'; ln -s $'caf\xe9' ../link
        autohand --path ../link extensions install {package} --scope project
        ! autohand --path ../link permissions allow b --yes 2>&1"
    ));
    assert_has(said, "cannot store the grant: path contains invalid UTF-8");
    assert_eq!(world.ok("tools run a"), "ran\n");
}
