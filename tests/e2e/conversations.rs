//! Saved conversations, and what a model learns of a turn that did not finish.

mod answers;
mod commands;

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn world_with(provider: &Provider) -> World {
    let world = World::new();
    let openai =
        json!({"model": "scripted", "baseUrl": provider.url("openai"), "apiKey": "sk-the-key"});
    world.configure(json!({"provider": "openai", "openai": openai}));
    world
}

fn agreeable() -> Provider {
    Provider::new(|_| Reply::Text("Fine."))
}

/// Says something in a new conversation, and returns its id.
fn begin(world: &World, prompt: &str) -> String {
    let result = world.json(&format!("--yes -p {}", quote(prompt)));
    result["conversation"].as_str().unwrap_or_else(|| panic!("{result}")).to_owned()
}

fn transcript(world: &World, id: &str) -> std::path::PathBuf {
    world.home.join(format!("conversations/{id}.jsonl"))
}

fn titles(world: &World, flags: &str) -> Vec<String> {
    let listed = world.json(&format!("session list {flags}"));
    each(&listed["conversations"], "title").into_iter().map(Into::into).collect()
}

#[test]
fn a_conversation_is_continued_resumed_listed_shown_and_deleted() {
    let script = [Reply::call("list_tree", json!({})), Reply::Text("One file.")];
    let provider = Provider::scripted(script.into_iter().chain(vec![Reply::Text("Fine."); 6]));
    let world = world_with(&provider);
    world.write("inner/notes", "");
    world.fails("--continue -p hi", "no conversation is saved");
    let walrus = begin(&world, "the walrus");
    world.sh(&format!("touch -d '2 hours ago' {}", transcript(&world, &walrus).display()));
    world.ok("--bare -p 'the otter'");
    world.ok("--no-save -p 'the secret'");
    world.ok("--path inner -p elsewhere");
    assert_eq!(titles(&world, ""), ["the otter", "the walrus"]);
    assert_eq!(titles(&world, "--all").len(), 3);
    assert_has(world.ok("session list"), &format!("{walrus}  2 hours ago  the walrus"));

    world.ok("daemon stop");
    world.ok("--continue -p more");
    assert_has(provider.last_request().text, "the otter");
    assert_lacks(provider.last_request().text, "the walrus");
    world.ok(&format!("--resume {walrus} -p more"));
    assert_eq!(provider.last_request().results(), ["inner/\ninner/notes\n"]);
    let shown = "> the walrus\n* list_tree {}\n  | inner/\n  | inner/notes\nOne file.\n\n\
        > more\nFine.\n\n";
    assert_eq!(world.ok(&format!("session show {walrus}")), shown);

    let moved = world.run(&format!("--path inner --resume {walrus} -p more"));
    assert_has(moved.stderr, "began in another workspace");

    world.ok(&format!("session delete {walrus}"));
    assert_eq!(titles(&world, ""), ["the otter"]);
    for line in [format!("--resume {walrus} -p more"), "session show ../config".into()] {
        world.fails(&line, "there is no saved conversation");
    }
}

#[test]
fn resume_offers_a_choice_and_one_conversation_has_one_session() {
    let provider = agreeable();
    let world = world_with(&provider);
    let id = begin(&world, "the walrus");
    let mut session = world.terminal("--resume");
    assert_has(session.ready(), "the walrus");
    assert_has(session.say("1"), "Going on with a conversation");
    session.say("more");
    assert_has(provider.last_request().text, "the walrus");
    world.fails(&format!("--resume {id} -p hi"), "is open in another session");
    world.ok(&format!("--resume {id} --no-save -p aside"));
    assert_has(provider.last_request().text, "the walrus");
    assert_lacks(world.read(transcript(&world, &id)), "aside");
}

#[test]
fn a_transcript_is_private_and_holds_no_key() {
    let provider = Provider::scripted([Reply::call("print", json!({})), Reply::Text("Done.")]);
    let mut world = world_with(&provider);
    world.set("ANTHROPIC_API_KEY", "sk-another-key");
    world.install_tool("print", "echo keys: sk-the-key sk-another-key");
    let path = transcript(&world, &begin(&world, "Is sk-the-key valid?"));
    assert_has(world.read(&path), "keys: *** ***");
    assert_lacks(world.read(&path), "sk-");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&path), mode(path.parent().unwrap())], [0o600, 0o700]);
}

#[test]
fn old_conversations_are_pruned() {
    let provider = agreeable();
    let world = world_with(&provider);
    let [old, recent] = ["old", "recent"].map(|prompt| transcript(&world, &begin(&world, prompt)));
    world.sh(&format!("touch -d '31 days ago' {}", old.display()));
    world.sh(&format!("touch -d '29 days ago' {}", recent.display()));
    begin(&world, "new");
    eventually("the old one is gone", || !old.exists());
    assert_eq!(titles(&world, ""), ["new", "recent"]);
    world.configure(json!({"conversations": {"keepDays": 7}}));
    world.ok("-p !list_tree");
    eventually("the setting applies", || !recent.exists());
}

#[test]
fn a_transcript_that_was_cut_anywhere_goes_on_and_a_damaged_one_is_refused() {
    let calls = Reply::calls([("list_tree", json!({})), ("list_tree", json!({}))]);
    let provider = Provider::new(move |request| {
        let is_first = request.body()["messages"].as_array().unwrap().len() == 2;
        if is_first && request.text.contains("walrus") {
            calls.clone()
        } else {
            Reply::Text("Fine.")
        }
    });
    let world = world_with(&provider);
    let id = begin(&world, "the walrus");
    let path = transcript(&world, &id);
    let whole = world.read(&path);
    for (line_end, _) in whole.match_indices('\n').skip(1) {
        for length in [line_end - 5, line_end + 1] {
            world.write(&path, &whole[..length]);
            assert_eq!(world.ok("--continue -p more"), "Fine.\n");
            assert_has(world.ok(&format!("session show {id}")), "> more\nFine.");
        }
    }
    let (up_to_the_answer, _) = whole.trim_end().rsplit_once('\n').unwrap();
    world.write(&path, up_to_the_answer);
    assert_eq!(world.ok("--continue -p more"), "Fine.\n");
    assert_eq!(world.read(&path).matches("Fine.").count(), 2, "a line needs no line break");
    for (damaged, reason) in [
        (whole.replacen("{\"reply\"", "{oops", 1), "damaged on line 3"),
        (whole.replacen("\"version\":1", "\"version\":2", 1), "upgrade autohand"),
    ] {
        world.write(&path, &damaged);
        world.fails("--continue -p more", reason);
        assert_eq!(world.read(&path), damaged);
    }
}

#[test]
fn a_conversation_that_cannot_be_saved_says_so_and_goes_on() {
    let provider = agreeable();
    let world = world_with(&provider);
    world.write(world.home.join("conversations"), "a file in its place");
    let outcome = world.run("-p hi");
    assert_eq!((outcome.code, &*outcome.stdout), (0, "Fine.\n"));
    assert_has(outcome.stderr, "The conversation is not being saved");
}

#[test]
fn a_session_rides_through_a_restart_and_a_kill_with_its_model() {
    let provider = Provider::scripted([
        Reply::Text("Noted."),
        Reply::Stall("Thinking "),
        Reply::Text("Still here."),
    ]);
    let world = world_with(&provider);
    let mut session = world.terminal("");
    session.ready();
    session.say("Remember the walrus");
    assert_has(session.say("/model scripted-2"), "Model: scripted-2 (openai)");
    world.ok("daemon stop");
    session.submit("Delete everything");
    assert_has(session.expect("Thinking"), "The conversation goes on.");
    world.daemon().kill();
    assert_has(session.ready(), "The conversation goes on.");
    assert_has(session.say("And now?"), "Still here.");
    let last = provider.last_request();
    assert_has(&last.text, "the walrus");
    assert_has(&last.text, "This turn was interrupted");
    assert_eq!(last.body()["model"], "scripted-2");
    let cost = session.say("/cost");
    assert_has(&cost, "Tokens:  20 in (8 cached), 10 out");
    let about = cost.split("% full, about ").nth(1).unwrap().split_once(" of 128000 tokens");
    let tokens: usize = about.unwrap().0.parse().unwrap();
    assert!(tokens.abs_diff(last.text.len() / 4) < 200, "{cost}");
}

#[test]
fn a_failed_prompt_is_recorded_as_such() {
    let no_credit = Reply::Error(402, None, json!({"error": {"message": "no credit"}}));
    let provider = Provider::scripted([no_credit, Reply::Text("Hello.")]);
    let world = world_with(&provider);
    world.fails("-p 'Delete everything'", "no credit");
    world.ok("--continue -p hi");
    let messages = &provider.last_request().body()["messages"];
    assert_eq!(each(messages, "role"), ["system", "user", "assistant", "user"]);
    assert_has(&messages[2]["content"], "no credit. I will not go on with it");
}

#[test]
fn after_ctrl_c_the_model_learns_what_had_started_and_what_it_printed() {
    let calls = [("slow", json!({})), ("list_tree", json!({}))];
    let provider = Provider::scripted([
        Reply::Stall("Thinking "),
        Reply::calls(calls.clone()),
        Reply::calls(calls),
        Reply::Text("Back."),
    ]);
    let world = world_with(&provider);
    world.install_tool("slow", "echo $$ > pid; echo migrated $((1 + 2)) tables; sleep 600");
    let mut session = world.terminal("");
    session.ready();
    for (prompt, sign) in [("first", "Thinking"), ("second", "N]")] {
        session.submit(prompt);
        session.expect(sign);
        session.press("\x03");
        assert_has(session.ready(), "Cancelled.");
    }
    session.submit("third");
    session.answer("y");
    session.expect("migrated 3 tables");
    let tool = world.process_in("pid");
    session.press("\x03");
    session.ready();
    tool.wait_until_gone();
    assert_has(session.say("fourth"), "Back.");
    let last = provider.last_request();
    assert_eq!(last.text.matches("This turn was cancelled by the user").count(), 3);
    let results = [
        "The user cancelled this call before it ran.",
        "This call was not run.",
        "The user cancelled this call after it had started. It had printed:\nmigrated 3 tables\n",
        "This call was not run.",
    ];
    assert_eq!(last.results(), results);
}

#[test]
fn the_model_is_told_its_folder_the_date_its_access_and_the_notes_on_the_way_down() {
    let provider = agreeable();
    let world = world_with(&provider);
    world.write("AGENTS.md", "At the top.");
    world.write("CLAUDE.md", "Shadowed.");
    world.write("a/CLAUDE.md", "In the middle.");
    world.write("a/b/AGENTS.md", "At the bottom.");
    world.write("a/b/c/AGENTS.md", "Too deep.");
    let today = || world.sh("LC_ALL=C date -u '+%a, %d %b %Y'").trim().to_owned();
    let before = today();
    world.sh("git init -q; cd a/b; autohand --restricted -p hi");
    let body = provider.last_request().body();
    let system = body["messages"][0]["content"].as_str().unwrap();
    let notes = "\n# AGENTS.md\nAt the top.\n\n# a/CLAUDE.md\nIn the middle.\n\n\
        # a/b/AGENTS.md\nAt the bottom.\n";
    assert!(system.ends_with(notes), "{system}");
    assert_has(system, &format!("current folder is {}/a/b.", world.workspace.display()));
    assert_has(system, "You may only read");
    assert!(system.contains(&before) || system.contains(&today()), "{system}");
}
