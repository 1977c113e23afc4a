//! What is sent to each provider, and what becomes of its failures.

use serde_json::json;

use crate::support::*;

const PROVIDERS: [&str; 5] = ["openai", "anthropic", "openrouter", "gemini", "ollama"];

fn error(status: u16, wait: Option<&'static str>, message: &str) -> Reply {
    Reply::Error(status, wait, json!({"error": {"message": message}}))
}

#[test]
fn each_provider_gets_its_key_the_piped_input_and_every_result() {
    for name in PROVIDERS {
        let world = World::new();
        world.install_tool("say", "echo result-{{text}}");
        let provider = Provider::scripted([
            Reply::calls([("say", json!({"text": "é"})), ("say", json!({"text": "two"}))]),
            Reply::Text("All done now."),
        ]);
        world.configure(json!({"provider": name, name: {"apiKey": "the-key", "model": "scripted", "baseUrl": provider.url(name)}}));
        let result: serde_json::Value =
            serde_json::from_str(&world.sh("echo piped text | autohand -p 'Do it' --yes --json"))
                .unwrap();
        assert_eq!(
            [&result["answer"], &result["usage"]],
            [&json!("All done now."), &json!({"inputTokens": 20, "outputTokens": 10})],
            "{name}"
        );
        assert_eq!(
            (&result["calls"][1]["arguments"], &result["calls"][1]["success"]),
            (&json!({"text": "two"}), &json!(true))
        );
        let last = &provider.requests()[1];
        assert!(
            last.headers.values().any(|value| value.to_str().unwrap().ends_with("the-key")),
            "{name}"
        );
        ["Do it\\n\\npiped text", "result-é", "result-two"]
            .iter()
            .for_each(|part| assert_has(&last.text, part));
        if name == "ollama" {
            assert_eq!([&last.body()["truncate"], &last.body()["shift"]], [false, false]);
        }
    }
}

#[test]
fn a_failure_names_its_cause_and_loses_no_conversation() {
    for name in PROVIDERS {
        let mut world = World::new();
        world.set("AUTOHAND_MODEL_TIMEOUT", 3);
        world.set(&format!("{}_API_KEY", name.to_uppercase()), "secret-key");
        let failures = [
            (Reply::Cut("Half a "), "cut its stream"),
            (
                error(401, None, if name == "ollama" { "bad key" } else { "bad key secret-key" }),
                "rejected the API key",
            ),
            (error(400, None, "prompt is too long"), "context is full"),
            (error(402, None, "no credit"), "used up"),
            (error(429, Some("3600"), "slow down"), "asks you to wait 3600 s"),
            (
                Reply::Error(429, None, json!({"error": {"details": [{"retryDelay": "90s"}]}})),
                "asks you to wait 90 s",
            ),
            (Reply::Stall("Well "), "timed out"),
        ];
        let script = failures.iter().map(|(reply, _)| reply.clone());
        let provider = Provider::scripted(
            [Reply::Text("Noted.")].into_iter().chain(script).chain([Reply::Text("Still here.")]),
        );
        let mut session = world.terminal(&provider.options(name));
        session.ready();
        session.say("Remember the walrus");
        for (_, cause) in failures {
            let shown = session.say("Go on");
            assert!(
                shown.contains(cause) && !shown.contains("secret-key"),
                "{name}, {cause}: {shown}"
            );
        }
        assert_has(session.say("And now?"), "Still here.");
        ["walrus", "Noted."]
            .iter()
            .for_each(|part| assert_has(&provider.requests().last().unwrap().text, part));
    }
}

#[test]
fn retries_honour_retry_after_and_are_bounded() {
    let world = World::new();
    let provider = Provider::scripted([
        error(429, Some("0.2"), "busy"),
        error(503, Some("0"), "down"),
        Reply::Text("Here."),
    ]);
    let outcome = world.run(&format!("-p go {}", provider.options("anthropic")));
    assert_has(outcome.stderr, "trying again in 0.2 s");
    assert_eq!(outcome.stdout, "Here.\n");
    let provider = Provider::new(|_| error(500, Some("0"), "down"));
    world.fails(&format!("-p go {}", provider.options("openai")), "HTTP 500");
    assert_eq!(provider.requests().len(), 4);
}

#[test]
fn malformed_arguments_run_nothing_and_an_endless_loop_stops() {
    let world = World::new();
    world.install_tool("a", "touch ran");
    for name in ["openai", "anthropic"] {
        let provider = Provider::scripted([
            Reply::Calls(vec![("a".into(), r#"{"x": oops"#.into())]),
            Reply::Text("Sorry."),
        ]);
        let outcome = world.run(&format!("-p go --yes {}", provider.options(name)));
        assert!(
            outcome.stderr.contains("not a JSON object")
                || outcome.stderr.contains("malformed tool arguments"),
            "{outcome:?}"
        );
    }
    assert!(!world.has("ran"));
    let provider = Provider::new(|_| Reply::call("list_tree", json!({})));
    world.fails(&format!("-p go {}", provider.options("openai")), "step limit of 50");
    assert_eq!(provider.requests().len(), 50);
}

#[test]
fn one_unusual_tool_does_not_spoil_the_request() {
    let world = World::new();
    let either = json!({"properties": {"a": {}, "b": {}}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let package = world
        .package("acme.a")
        .typed_tool("either", "true", either)
        .tool(&"long".repeat(17), "true");
    world.ok(&format!("extensions install {package}"));
    let provider = Provider::scripted([Reply::call("either", json!({})), Reply::Text("Done.")]);
    assert_has(
        world.run(&format!("-p go --yes {}", provider.options("anthropic"))).stderr,
        "at most 64 characters",
    );
    let last = &provider.requests()[1];
    let declared = last.body()["tools"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(
        declared["input_schema"],
        json!({"properties": {"a": {}, "b": {}}, "type": "object"})
    );
    assert_has(&declared["description"], "anyOf");
    assert_has(&last.results()[0], "invalid arguments");
}

#[test]
fn an_odd_stream_never_runs_a_tool_twice_or_drops_it_in_silence() {
    let world = World::new();
    let parameters = json!({"properties": {"text": {"default": "default"}}});
    world.ok(&format!(
        "extensions install {}",
        world.package("acme.a").typed_tool("a", "echo {{text}} >> ran", parameters)
    ));
    let stream = |pieces: &[serde_json::Value]| {
        let deltas = pieces.iter().map(|piece| json!({"delta": {"tool_calls": [piece]}}));
        let events = deltas
            .chain([json!({"delta": {}, "finish_reason": "tool_calls"})])
            .map(|choice| format!("data: {}\n\n", json!({"choices": [choice]})));
        Reply::Raw(events.collect::<String>() + "data: [DONE]\n\n")
    };
    let provider = Provider::scripted([
        stream(&[
            json!({"index": 1, "id": "c", "function": {"name": "a", "arguments": ""}}),
            json!({"index": 1, "function": {"arguments": r#"{"text": "real"}"#}}),
        ]),
        stream(&[json!({"id": "d", "function": {"name": "a", "arguments": "{}"}})]),
    ]);
    let failure = world.json(&format!("-p go --yes {}", provider.options("openai")));
    assert_has(&failure["error"], "a form that cannot be read");
    assert_eq!((each(&failure["calls"], "name"), &*world.read("ran")), (vec!["a"], "real\n"));
}
