//! Sessions on a real terminal, against a scripted provider.

mod terminal;

use serde_json::json;

use crate::support::*;

const FORMATS: [&str; 2] = ["openai", "anthropic"];

fn open(world: &World, options: &str) -> Terminal {
    let mut session = world.terminal(options);
    session.ready();
    session
}

#[test]
fn a_bare_session_delegates_to_a_packaged_agent_whose_tool_needs_approval() {
    for format in FORMATS {
        let world = World::new();
        world.write("src/main.c", "// TODO: free it\n");
        world.commit("start");
        world.ok(&format!(
            "extensions install {} --scope project",
            world.example("acme.code-health")
        ));
        let provider = Provider::scripted([
            Reply::call(
                "delegate_task",
                json!({"agent_name": "code-health-reviewer", "task": "Inspect src/"}),
            ),
            Reply::calls([
                ("find_todos", json!({"path": "src"})),
                ("write_file", json!({"path": "x", "contents": ""})),
            ]),
            Reply::Text("One note."),
            Reply::Text("The reviewer found one note."),
        ]);
        let mut session = world.terminal(&format!("--path . --bare {}", provider.options(format)));
        assert_has(
            session.ready(),
            "Tools: find_todos, largest_files\nAgents: code-health-reviewer\n",
        );
        session.submit("Use the code-health reviewer to inspect src/");
        assert_has(session.answer("y"), "Agent:    code-health-reviewer");
        assert_has(session.ready(), "The reviewer found one note.\n");
        assert_has(session.say("/extensions list"), "slash commands are disabled in bare mode");
        session.submit(if format == "openai" { "/quit" } else { "exit" });
        assert_eq!(session.finish().0, 0);

        let requests = provider.requests();
        assert_eq!(
            requests[0].tools(),
            each(&world.json("--bare session snapshot")["tools"], "name")
        );
        assert_has(&requests[0].text, "code-health-reviewer: Reviews code");
        assert_lacks(&requests[0].text, "You judge how easy");
        assert_has(&requests[1].text, "You judge how easy");
        assert_lacks(&requests[1].text, "Use the code-health");
        assert_eq!(
            requests[1].tools(),
            ["read_file", "list_tree", "fff_grep", "find_todos", "largest_files"]
        );
        assert_eq!(
            requests[2].results(),
            [
                "src/main.c:1:// TODO: free it\n",
                "Error: the agent code-health-reviewer may not use `write_file`"
            ]
        );
        assert_eq!(requests[3].results(), ["One note."]);
    }
}

#[test]
fn git_tools_report_truthfully_and_a_refusal_lets_the_turn_go_on() {
    for format in FORMATS {
        let world = World::new();
        world.commit("the only commit");
        world.ok(&format!("extensions install {}", world.example("acme.git-insights")));
        let calls = [
            ("latest_commits", json!({"count": 3})),
            ("branch_changes", json!({"base": "nowhere"})),
            ("hot_files", json!({})),
        ];
        let provider = Provider::scripted([Reply::calls(calls), Reply::Text("Done.")]);
        let mut session = open(&world, &provider.options(format));
        session.submit("Use latest_commits with count 3");
        for key in ["y", "y", "n"] {
            session.answer(key);
        }
        assert_has(session.ready(), "Done.");
        let results = provider.requests()[1].results();
        assert_has(&results[0], "the only commit");
        assert!(
            results[1].starts_with("[exit code 128]") && results[1].contains("nowhere"),
            "{results:?}"
        );
        assert_has(&results[2], "the user declined");
    }
}

#[test]
fn slash_commands_and_saved_files_change_a_running_session() {
    for format in FORMATS {
        let world = World::new();
        let package =
            world.package("acme.a").tool("greet", "echo hello").agent("helper", "").skill("tidy");
        world.ok(&format!("extensions install {package} --link"));
        let provider = Provider::new(|_| Reply::Text("Fine."));
        let mut session = open(&world, &provider.options(format));
        let is_offered =
            |name: &str| provider.requests().last().unwrap().tools().contains(&name.to_owned());

        assert_has(session.say("/extensions disable acme.a"), "Disabled acme.a");
        assert_has(session.say("first"), "acme.a is disabled");
        assert!(!is_offered("greet"));
        assert_has(session.say("/extensions enable acme.a"), "Enabled acme.a");
        for (command, shown) in [
            ("/extensions show acme.a", "Tools: greet"),
            ("/extensions doctor", "healthy (1 installed)"),
            ("/tools", "greet "),
            ("/agents", "The helper agent"),
            ("/skills", "The tidy skill"),
            ("/help", "/clear"),
        ] {
            assert_has(session.say(command), shown);
        }
        package.edit("tools/greet.json", "\"greet\"", "\"wave\"");
        assert_has(session.say("second"), "Extensions changed: acme.a");
        assert!(is_offered("wave"));
        assert_has(&provider.requests()[1].text, "\"first\"");
        session.say("/clear");
        session.say("third");
        assert_lacks(&provider.requests()[2].text, "\"first\"");
        session.submit("/quit");
        assert_eq!(session.finish().0, 0);
    }
}

#[test]
fn a_change_lands_between_steps_and_a_vanished_tool_is_refused() {
    let world = World::new();
    world.install_tool("victim", "touch ran");
    world.install_tool("disabler", "autohand extensions disable acme.victim");
    let provider = Provider::scripted([
        Reply::calls([("disabler", json!({})), ("victim", json!({}))]),
        Reply::Text("Done."),
    ]);
    assert_has(
        world.run(&format!("-p go --yes --unconfined {}", provider.options("openai"))).stderr,
        "acme.victim is disabled",
    );
    let second = &provider.requests()[1];
    assert_has(&second.results()[1], "no active tool named `victim`");
    assert!(!second.tools().contains(&"victim".to_owned()) && !world.has("ran"));
}

#[test]
fn without_a_model_it_still_lists_completes_remembers_and_runs_tools() {
    let mut world = World::new();
    world.set("NO_COLOR", 1);
    world.install_tool("greet", "echo hello {{who}}");
    let mut session = world.terminal("--yes");
    assert_has(session.ready(), "model: none configured\nTools: greet");
    assert_has(session.say("!gre\t who=you"), "hello you\n");
    assert_has(session.say("Hello?"), "error: no model is configured\nhint: pass --provider");
    session.press("\x04");
    assert_eq!(session.finish().0, 0);
    assert_has(open(&world, "--yes").say("\x1b[A\x1b[A"), "hello you\n");
}

#[test]
fn bare_mode_takes_only_what_flags_name() {
    let world = World::new();
    world.install_tool("a", "true");
    world.write("AGENTS.md", "Always rhyme.");
    world.write("../agents/outsider.md", "An outside agent");
    let command =
        r#"echo $HOOK_EVENT >> events; echo "{\"additionalContext\": \"from $HOOK_EVENT\"}""#;
    let hooks = ["session-start", "pre-prompt", "pre-tool", "post-tool", "stop", "session-end"]
        .map(|event| json!({"event": event, "command": command}));
    let server = json!({"name": "own", "command": "autohand", "args": ["mcp", "serve"]});
    world.configure(json!({
        "hooks": {"hooks": hooks},
        "externalAgents": {"enabled": true, "paths": ["../agents"]},
        "mcp": {"servers": [server]},
    }));
    let ambient = [
        "Always rhyme.",
        "An outside agent",
        "mcp__own__a",
        "from session-start",
        "from pre-prompt",
        "from post-tool",
    ];
    let ask = |flags: &str| {
        let provider = Provider::scripted([Reply::call("a", json!({})), Reply::Text("Done.")]);
        world.ok(&format!("-p go --yes {flags} {}", provider.options("openai")));
        provider.requests().remove(1).text
    };
    let bare = ask(r#"--bare --agents '{"named": {"description": "From a flag", "prompt": "P"}}'"#);
    ambient.iter().for_each(|part| assert_lacks(&bare, part));
    assert_has(bare, "named: From a flag");
    assert!(!world.has("events"));
    let normal = ask("");
    ambient.iter().for_each(|part| assert_has(&normal, part));
    assert_eq!(
        world.read("events"),
        "session-start\npre-prompt\npre-tool\npost-tool\nstop\nsession-end\n"
    );
}

#[test]
fn what_autohand_code_would_leave_off_stays_off() {
    let world = World::new();
    world.write("../agents/outsider.md", "An outside agent");
    let server =
        json!({"name": "own", "command": "touch", "args": ["started"], "autoConnect": false});
    world.configure(
        json!({"externalAgents": {"paths": ["../agents"]}, "mcp": {"servers": [server]}}),
    );
    let provider = Provider::scripted([Reply::Text("Done.")]);
    let outcome = world.run(&format!("-p go --yes {}", provider.options("openai")));
    assert_has(outcome.stderr, r#"`externalAgents` needs "enabled": true"#);
    assert_lacks(provider.requests().remove(0).text, "An outside agent");
    assert!(!world.has("started"));
}

#[test]
fn a_skills_body_is_loaded_only_on_demand() {
    let world = World::new();
    world.ok(&format!("extensions install {}", world.package("acme.a").skill("tidy")));
    let provider = Provider::scripted([
        Reply::call("skill", json!({"name": "tidy"})),
        Reply::Text("One."),
        Reply::Text("Two."),
    ]);
    let mut session = open(&world, &provider.options("openai"));
    session.say("Tidy up");
    session.say("Use $tidy here");
    let requests = provider.requests();
    assert_has(&requests[0].text, "tidy: The tidy skill");
    assert_lacks(&requests[0].text, "The steps of tidy.");
    assert_has(&requests[1].results()[0], "The steps of tidy.");
    let messages = &requests[2].body()["messages"];
    assert_eq!(messages[0], requests[0].body()["messages"][0]);
    assert_has(each(messages, "content").last().unwrap(), "The steps of tidy.");
}

#[test]
fn an_agent_falls_back_from_its_model_and_cannot_delegate_for_ever() {
    let world = World::new();
    world.ok(&format!(
        "extensions install {}",
        world.package("acme.a").agent("looper", "model: rare")
    ));
    let provider = Provider::new(|request| match request.results().pop() {
        _ if request.body()["model"] == "rare" => {
            Reply::Error(404, None, json!({"error": "no such model"}))
        }
        None => Reply::call("delegate_task", json!({"agent_name": "looper", "task": "Again"})),
        Some(_) => Reply::Text("Done."),
    });
    let outcome = world.run(&format!("-p go {}", provider.options("openai")));
    assert_has(&outcome.stderr, "does not serve the agent's model rare");
    assert_has(&outcome.stderr, "depth limit of 3");
    assert_eq!(outcome.stdout, "Done.\n");
}

#[test]
fn a_session_that_waits_on_a_prompt_holds_up_no_other() {
    let world = World::new();
    world.install_tool("a", "echo ran");
    let mut waiting = open(&world, "--bare");
    waiting.submit("!a");
    waiting.expect("N]");
    assert_eq!(world.ok("--bare -p !a --yes"), "ran\n");
    world.install_tool("b", "true");
    waiting.press("y\r");
    assert_has(waiting.ready(), "ran\n");
}

#[test]
fn a_line_with_a_key_stays_out_of_the_history_and_extra_words_stop_a_command() {
    let mut world = World::new();
    world.set("DEEPSEEK_API_KEY", "0123456789abcdef0123");
    let provider = Provider::new(|_| Reply::Text("Done."));
    let mut session = world.terminal(&provider.options("openai"));
    session.ready();
    for line in ["plain", "use 0123456789abcdef0123", "or sk-fromthesettings123"] {
        session.say(line);
    }
    assert_has(session.say("/clear and go on"), "nothing was done");
    session.submit("/quit");
    session.finish();
    assert_eq!(world.read(world.home.join("history")), "#V2\nplain\n/clear and go on\n/quit\n");
}
