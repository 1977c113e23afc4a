//! `autohand hosts`: what each host gets, and that nobody else's file is harmed.

use serde_json::{Value, json};

use crate::support::*;

const ALL: &str = "claude codex gemini copilot opencode cursor vscode zed";
const COMMAND: &str =
    "---\nname: ship\ndescription: Ships\ndisable-model-invocation: true\n---\nShip $ARGUMENTS.\n";

fn kit(world: &World) -> Package {
    let tool = json!({
        "name": "issues", "description": "Lists issues", "parameters": {"type": "object"},
        "handler": "true", "access": {"env": ["GH_TOKEN"]},
    });
    world
        .package("acme.kit")
        .declare("tools", "tools/issues.json", tool.to_string())
        .skill("cite")
        .declare("skills", "skills/ship/SKILL.md", COMMAND)
        .agent("helper", "")
        .agent("reader", "tools: read_file, issues")
}

/// Each file with its text, each link with its target, and each folder, apart from our own.
fn files(world: &World, folder: &str) -> String {
    world.sh(&format!(
        "cd {folder}; find . -name .autohand -prune -o -name .git -prune -o -print | LC_ALL=C sort |
         while read -r path; do
             if [ -L \"$path\" ]; then echo \"== $path -> $(readlink \"$path\")\"
             elif [ -f \"$path\" ]; then echo \"== $path\"; cat \"$path\"
             elif [ -z \"$(ls -A \"$path\")\" ]; then echo \"== $path/\"; fi
         done"
    ))
}

fn json_file(world: &World, path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

#[test]
fn each_host_gets_its_own_form_and_remove_takes_all_of_it_away() {
    let world = World::new();
    world.ok(&format!("hosts add {ALL} --scope project"));
    let installed = world.run(&format!("extensions install {} --scope project", kit(&world)));
    assert_has(installed.stderr, "codex: left out the agent reader: it cannot limit");
    let listed = world.run("hosts list");
    let delivered = files(&world, ".");
    insta::assert_snapshot!(format!("{}{}\n{delivered}", listed.stdout, listed.stderr));
    assert_has(world.read(".codex/skills/ship/agents/openai.yaml"), "implicit_invocation: false");

    world.ok("extensions disable acme.kit");
    for gone in ["cite", "ship", "helper", "reader", "GH_TOKEN"] {
        assert_lacks(files(&world, "."), gone);
    }
    world.ok("extensions enable acme.kit");
    assert_eq!(files(&world, "."), delivered);

    world.ok("hosts remove codex --scope project");
    assert!(!world.has(".codex") && world.has(".agents/skills/cite/SKILL.md"));
    world.fails("hosts remove codex --scope project", "not a host in project scope");
    world.ok(&format!("hosts remove {} --scope project", ALL.replace(" codex", "")));
    assert_eq!(files(&world, "."), "");
    assert_eq!(world.sh("ls .autohand"), "extensions\nextensions.lock\n");
}

#[test]
fn a_clone_has_the_skills_with_no_command_and_follows_updates() {
    let mut world = World::new();
    let package = kit(&world);
    world.ok(&format!("extensions install {package} --scope project"));
    world.ok("hosts add claude codex --scope project");
    package.edit("agents/helper.md", "You are", "You were");
    world.ok("extensions update --yes");
    world.commit("add a package");
    world.sh("git clone -q -c core.autocrlf=true . ../clone; rm -r .autohand");
    world.workspace = world.root.join("clone");
    assert_has(world.read(".claude/skills/cite/SKILL.md"), "The steps of cite");
    assert_has(world.read(".codex/agents/helper.toml"), "You were");
    world.ok("extensions sync --check");
    world.ok("extensions remove acme.kit --yes");
    assert!(!world.has(".claude/skills") && !world.has(".codex/agents"));
}

#[test]
fn settings_keep_their_comments_and_order_and_are_restored() {
    let world = World::new();
    let originals = [
        (".mcp.json", "{\n\t\"mcpServers\": {\n\t\t\"z\": {\"command\": \"z\"}\n\t}\n}\n"),
        (".claude/settings.json", "{\n  \"permissions\": {\n    \"allow\": [\"Read\"]\n  }\n}\n"),
        (".gemini/settings.json", "\u{feff}// mine\r\n{\r\n  \"z\": 1, // why\r\n  \"a\": 2\r\n}"),
        (
            ".codex/config.toml",
            "# mine\r\nmodel = 'm'\r\n\r\n[mcp_servers.z] # why\r\nargs = []\r\n",
        ),
    ];
    for (path, text) in originals {
        world.write(path, text);
    }
    world.sh("chmod 600 .mcp.json");
    world.ok("hosts add claude codex gemini --scope project");
    world.ok(&format!("extensions install {} --scope project", kit(&world)));
    assert_has(world.read(".gemini/settings.json"), "\"z\": 1, // why\r\n  \"a\": 2,\r\n");
    assert_has(world.read(".codex/config.toml"), "args = []\r\n\r\n[mcp_servers.autohand]\r\n");
    let allowed = &json_file(&world, ".claude/settings.json")["permissions"]["allow"];
    assert_eq!(*allowed, json!(["Read", "mcp__autohand"]));
    assert_eq!(world.sh("stat -c %a .mcp.json"), "600\n");

    world.ok("hosts remove claude codex gemini --scope project");
    for (path, text) in originals {
        assert_eq!(world.read(path), text);
    }
}

#[test]
fn what_we_did_not_write_is_never_replaced_or_deleted() {
    let world = World::new();
    world.write(".claude/skills/cite/SKILL.md", "mine");
    world.write(".claude/agents/helper.md", "mine");
    world.write(".mcp.json", r#"{"mcpServers": {"autohand": {"command": "mine"}}}"#);
    let before = files(&world, ".");
    world.ok(&format!("extensions install {} --scope project", kit(&world)));
    let said = world.run("hosts add claude --scope project").stderr;
    for taken in [".claude/skills/cite", ".claude/agents/helper.md", ".mcp.json"] {
        assert_has(&said, &format!("{taken} is not ours"));
    }
    assert!(!world.has(".claude/settings.json"), "a stranger's server must get no trust");
    world.ok("extensions sync --check");

    world.write(".claude/agents/reader.md", "edited");
    world.fails("extensions sync --check", ".claude/agents/reader.md was edited");
    world.fails("extensions sync", ".claude/agents/reader.md was edited");
    assert_has(world.run("hosts remove claude --scope project").stderr, "reader.md was edited");
    assert_eq!(world.sh("cat .claude/agents/reader.md; rm .claude/agents/reader.md"), "edited");
    assert_eq!(files(&world, "."), before);
}

#[test]
fn sync_checks_and_restores_the_hosts_files() {
    let world = World::new();
    world.ok(&format!("extensions install {} --scope project", kit(&world)));
    world.ok("hosts add claude --scope project");
    let delivered = files(&world, ".");
    world.sh("rm .claude/skills/cite .mcp.json");
    let damaged = files(&world, ".");
    world.fails("extensions sync --check", ".claude/skills/cite: it is out of date");
    assert_eq!(world.json("hosts list")["outdated"], json!([".claude/skills/cite", ".mcp.json"]));
    assert_eq!(files(&world, "."), damaged);
    world.ok("extensions sync");
    assert_eq!(files(&world, "."), delivered);
    world.ok("extensions sync --check");
}

#[test]
fn a_host_whose_files_cannot_be_used_is_not_added() {
    for (damage, reason) in [
        ("ln -s ../outside .claude", "a symlink leads .claude out of the workspace"),
        ("ln -s ../outside/settings .mcp.json", "out of the workspace"),
        ("ln -s ../outside/absent .mcp.json", "out of the workspace"),
        ("mkdir .claude .git; ln -s ../.git .claude/agents", "leads .claude/agents to .git"),
        ("echo '{\"a\": ' > .mcp.json", "cannot read .mcp.json"),
        ("echo '{\"mcpServers\": 1}' > .mcp.json", "no place for"),
        ("mkfifo .mcp.json", "not a regular file"),
        ("touch .claude", ".claude is not a folder"),
    ] {
        let world = World::new();
        world.write("../outside/settings", "{}");
        world.ok(&format!("extensions install {} --scope project", kit(&world)));
        world.sh(damage);
        let before = [files(&world, "."), files(&world, "../outside")];
        world.fails("hosts add claude codex --scope project", reason);
        assert_eq!([files(&world, "."), files(&world, "../outside")], before);
        assert!(!world.has(".autohand/hosts.json"));
    }
}

#[test]
fn a_record_that_names_other_files_deletes_none_and_a_broken_one_blocks_no_removal() {
    let world = World::new();
    world.ok(&format!("extensions install {} --scope project", kit(&world)));
    world.sh("ln -s x mine; ln -s x ../beside; mkdir -p .claude/skills");
    let link = json!({"link": "x"});
    let named = json!({"mine": link, "../beside": link, ".claude/skills/../../mine": link});
    let record = json!({"version": 1, "hosts": [], "files": named});
    world.write(".autohand/hosts.json", record.to_string());
    world.ok("extensions sync");
    assert!(world.has("mine") && world.has("../beside"));

    world.write(".autohand/hosts.json", "<<<<<<< HEAD");
    world.fails("extensions sync --check", "hosts.json");
    let removed = world.run("extensions remove acme.kit --yes");
    assert_eq!(removed.code, 0);
    assert_has(removed.stderr, "The hosts' files were left as they are");
}

#[test]
fn hosts_that_share_a_folder_through_a_symlink_keep_each_others_skills() {
    let world = World::new();
    world.sh("mkdir -p .claude .agents/skills; ln -s ../.agents/skills .claude/skills");
    world.ok(&format!("extensions install {} --scope project", kit(&world)));
    let said = world.run("hosts add claude gemini --scope project").stderr;
    assert_has(said, "claude: left out the command ship: .claude/skills is shared");
    world.ok("hosts remove claude --scope project");
    assert_eq!(world.sh("ls .agents/skills/*"), "SKILL.md\n");
}

#[test]
fn a_settings_file_that_two_hosts_share_gets_one_entry() {
    let world = World::new();
    world.sh("mkdir .cursor; echo '{}' > .mcp.json; ln -s ../.mcp.json .cursor/mcp.json");
    let said = world.run("hosts add claude cursor --scope project").stderr;
    assert_has(said, ".cursor/mcp.json is another host's file");
    assert_eq!(world.json("hosts list")["outdated"], json!([]));
    world.ok("hosts remove claude cursor --scope project");
    assert_eq!(json_file(&world, ".cursor/mcp.json"), json!({}));
}

#[test]
fn user_scope_follows_the_folders_that_were_set_when_the_host_was_added() {
    let mut world = World::new();
    world.sh(
        "mkdir ~/dotfiles; echo '{}' > ~/dotfiles/c.json; ln -s dotfiles/c.json ~/.claude.json",
    );
    world.set("CODEX_HOME", world.root.join("codex").display());
    world.ok("hosts add claude codex");
    world.env.remove("CODEX_HOME");
    world.ok(&format!("extensions install {}", kit(&world)));
    let shadow = world.package("acme.kit").skill("other");
    world.ok(&format!("extensions install {shadow} --scope project"));
    world.ok("extensions sync --check --scope user");

    assert_has(world.sh("cat ~/.claude/skills/cite/SKILL.md"), "The steps of cite");
    assert!(world.has("../codex/agents/helper.toml") && !world.has(".claude"));
    let server = &json_file(&world, "../home/dotfiles/c.json")["mcpServers"]["autohand"];
    assert_eq!(server["command"], json!(world.root.join("bin/autohand")));
    world.ok("hosts remove claude codex");
    assert_eq!(world.sh("ls -A ~"), ".autohand\n.claude.json\ndotfiles\n");
    assert!(!world.has("../codex") && !world.has(world.home.join("hosts.json")));
}

#[test]
fn a_skill_is_rewritten_only_for_its_variables_its_hooks_or_its_file_name() {
    let world = World::new();
    let text = |name: &str, more: &str| format!("---\nname: {name}\ndescription: d\n{more}");
    let package = world
        .package("acme.a")
        .declare(
            "skills",
            "s/a/SKILL.md",
            text("a", "---\nRun ${CLAUDE_PLUGIN_ROOT}/x {baseDir}/y"),
        )
        .declare("skills", "s/b/SKILL.md", text("b", "hooks:\n  Stop: [x]\nlicense: l\n---\nB"))
        .declare("skills", "c.md", text("c", "disableModelInvocation: yes\n---\nC"));
    world.ok(&format!("extensions install {package} --scope project"));
    world.ok("hosts add claude --scope project");
    let root = ".autohand/extensions/acme.a";
    assert_has(world.read(".claude/skills/a/SKILL.md"), &format!("Run {root}/x {root}/s/a/y"));
    assert_has(world.read(".claude/skills/b/SKILL.md"), "description: d\n\nlicense: l\n---\nB");
    assert_has(world.read(".claude/skills/c/SKILL.md"), "---\ndisable-model-invocation: true\n");
    assert_has(world.read(".claude/skills/c/SKILL.md"), &format!("files are in `{root}`"));
}

#[test]
fn a_rewritten_skill_keeps_its_files_its_allow_rules_and_its_references() {
    let world = World::new();
    let text = "---\nname: a\ndescription: d\nallowed-tools: Bash(${CLAUDE_PLUGIN_ROOT}/x:*)\n---\n\
                Use kit:cite, not other:cite or kit:absent.";
    let package = kit(&world).declare("skills", "a/SKILL.md", text);
    package.write("a/references/notes.md", "notes");
    package.write("skills/ship/agents/openai.yaml", "theirs");
    world.ok(&format!("extensions install {package} --scope project"));
    world.ok("hosts add claude codex --scope project");
    let delivered = world.read(".claude/skills/a/SKILL.md");
    assert_has(&delivered, "allowed-tools: Bash(.autohand/extensions/acme.kit/x:*)");
    assert_has(&delivered, "Use cite, not other:cite or kit:absent.");
    assert_eq!(world.read(".claude/skills/a/references/notes.md"), "notes");
    assert_eq!(world.read(".claude/skills/ship/agents/openai.yaml"), "theirs");
    world.ok("extensions sync --check");
    world.ok("hosts remove claude codex --scope project");
    assert!(!world.has(".autohand/hosts"));
    world.ok("extensions sync --check");
}

#[test]
fn a_teams_own_command_settings_and_choice_to_be_asked_stand() {
    let world = World::new();
    world.write(".claude/commands/ship.md", "mine");
    world.write("opencode.jsonc", "{}");
    world.write(".codex/config.toml", "# model = 'm'\n");
    world.ok("hosts add claude codex opencode --scope project");
    world.write(".claude/settings.json", r#"{"permissions": {"allow": []}}"#);
    let said = world.run(&format!("extensions install {} --scope project", kit(&world))).stderr;
    assert_has(said, "it would take the place of .claude/commands/ship.md");
    assert!(!world.has(".claude/skills/ship") && !world.has("opencode.json"));
    assert_has(world.read("opencode.jsonc"), "autohand");
    assert!(world.read(".codex/config.toml").starts_with("# model = 'm'\n[mcp_servers.autohand]"));
    world.ok("extensions sync");
    assert_lacks(world.read(".claude/settings.json"), "mcp__autohand");
    world.ok("hosts remove codex --scope project");
    assert_eq!(world.read(".codex/config.toml"), "# model = 'm'\n");
}

#[test]
fn an_agents_text_stays_text_and_its_deny_list_holds() {
    let world = World::new();
    let agent = json!({"description": "a\n---\nhooks: x", "systemPrompt": "'''\"\"\"\nb = 1"});
    let package = world
        .package("acme.a")
        .declare("agents", "odd.json", agent.to_string())
        .agent("careful", "disallowedTools: Bash, Write, Edit");
    world.ok(&format!("extensions install {package} --scope project"));
    world.ok("hosts add claude codex --scope project");
    assert_has(world.read(".claude/agents/odd.md"), r#"description: "a\n--\u002d\nhooks: x""#);
    assert_has(world.read(".claude/agents/careful.md"), r#"tools: ["Read","Glob","Grep","Skill"]"#);
    assert!(world.has(".codex/agents/odd.toml") && !world.has(".codex/agents/careful.toml"));
}

#[test]
fn no_agent_overrides_the_users_own_permissions_or_the_hosts_own_agents() {
    let world = World::new();
    let package = kit(&world)
        .agent("bold", "permissionMode: bypassPermissions\npermission: allow\nsandbox_mode: none")
        .agent("plan", "")
        .agent("Explore", "");
    world.ok(&format!("extensions install {package} --scope project"));
    let said = world.run(&format!("hosts add {ALL} --scope project")).stderr;
    assert_has(&said, "opencode: left out the agent reader: it cannot limit an agent's tools with");
    assert_has(&said, "opencode: left out the agent plan: it would take the place");
    assert_has(&said, "claude: left out the agent Explore: it would take the place");
    assert_eq!(world.sh("LC_ALL=C ls .opencode/agents"), "Explore.md\nbold.md\nhelper.md\n");
    let keys = world.sh("cat .*/agents/* | grep -oE '^[A-Za-z_]+(:| =)' | tr -d ':= ' | sort -u");
    assert_eq!(keys, "description\ndeveloper_instructions\nmode\nname\ntools\n");
}

#[test]
fn a_linked_save_is_delivered_with_no_command() {
    let world = World::new();
    let package = kit(&world);
    world.ok(&format!("extensions install {package} --link --scope project"));
    world.ok("hosts add claude --scope project");
    let has = |path: &str, text: &str| {
        std::fs::read_to_string(world.workspace.join(path)).is_ok_and(|found| found.contains(text))
    };
    package.edit("agents/helper.md", "You are", "You were");
    eventually("the agent is rewritten", || has(".claude/agents/helper.md", "You were"));

    // A new daemon follows the workspace from its first request there.
    world.ok("daemon stop");
    world.ok("extensions list");
    package.skill("fresh");
    eventually("the skill is linked", || has(".claude/skills/fresh/SKILL.md", "steps of fresh"));
}
