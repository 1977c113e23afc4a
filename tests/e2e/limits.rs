//! Oversized and deep input in other programs' formats, and in our own records. Each is refused
//! with its reason, by a daemon that lives on and has changed nothing.

use serde_json::json;

use crate::support::*;

/// Each file with its size and time, so that a huge one need not be read.
fn files(world: &World) -> String {
    world
        .sh("find . ~/.autohand/{extensions,conversations} ! -type d -printf '%p %s %T@\\n' | sort")
}

/// Each case is a file, what it holds, and the reason. `size 17M` makes a file of that size.
fn refuses(world: &World, command: &str, cases: &[(&str, &str, &str)]) {
    world.sh("mkdir -p ~/.autohand/{extensions,conversations}");
    let daemon = world.daemon();
    for (file, text, reason) in cases {
        world.write(file, text);
        if let Some(size) = text.strip_prefix("size ") {
            world.sh(&format!("truncate -s {size} {file}"));
        }
        let before = files(world);
        let outcome = world.fails(command, reason);
        assert!(outcome.stderr.len() < 2_000, "{file}: {}", outcome.stderr);
        assert_eq!(files(world), before, "{file}");
        std::fs::remove_file(world.workspace.join(file)).unwrap();
    }
    assert_eq!(world.daemon(), daemon);
}

fn deep(before: &str, after: &str) -> String {
    format!("{before}{}{}{after}", "[".repeat(50_000), "]".repeat(50_000))
}

#[test]
fn plugins() {
    let world = World::new();
    world.write("kit/skills/good/SKILL.md", "Steps");
    let deep_json = deep(r#"{"systemPrompt": "p", "plugins": [{"a": "#, "}]}");
    let deep_yaml = deep("---\ndescription: d\nx: ", "\n---\nBody");
    let many = json!({"plugins": vec![json!({}); 10_001]}).to_string();
    let mut cases = vec![
        ("kit/.claude-plugin/marketplace.json", "size 17M", "limit of 16384 KiB"),
        ("kit/.claude-plugin/marketplace.json", &deep_json, "recursion limit"),
        ("kit/.agents/plugins/marketplace.json", &many, "limit of 10000 plugins"),
        ("kit/commands/c.toml", "size 257K", "limit of 256 KiB"),
    ];
    let deep_toml = deep("prompt = 'p'\nx = ", "");
    cases.push(("kit/commands/c.toml", &deep_toml, "recurs"));
    cases.push(("kit/agents/a.json", &deep_json, "recursion limit"));
    for manifest in [
        "kit/.claude-plugin/plugin.json",
        "kit/.codex-plugin/plugin.json",
        "kit/plugin.json",
        "kit/gemini-extension.json",
    ] {
        cases.push((manifest, "size 257K", "limit of 256 KiB"));
        cases.push((manifest, &deep_json, "recursion limit"));
    }
    for file in ["kit/skills/s/SKILL.md", "kit/commands/c.md", "kit/agents/a.md"] {
        cases.push((file, "size 257K", "limit of 256 KiB"));
        cases.push((file, &deep_yaml, "passes a limit"));
    }
    refuses(&world, "extensions install ./kit", &cases);
}

/// Work that grew faster than these two lists would never end.
#[test]
fn a_plugin_with_thousands_of_one_name_and_of_one_path() {
    let world = World::new();
    let manifest = json!({"name": "kit", "commands": vec!["c"; 50_000]});
    world.write("kit/.claude-plugin/plugin.json", manifest.to_string());
    for letter in ('一'..).take(5_000) {
        world.write(format!("kit/c/{letter}.md"), "Text");
    }
    world.fails("extensions install ./kit", "so kit needs 50");
}

#[test]
fn a_policy_that_is_too_large_to_read_keeps_a_skill_from_the_model() {
    let world = World::new();
    world.write("kit/skills/s/SKILL.md", "Steps");
    let policy = format!("policy:\n  allow_implicit_invocation: false\n#{}", "x".repeat(300_000));
    world.write("kit/skills/s/agents/openai.yaml", policy);
    world.ok("extensions install ./kit");
    let installed = world.read(world.home.join("extensions/local.kit/skills/s/SKILL.md"));
    assert_has(installed, "disable-model-invocation: true");
}

#[test]
fn host_settings_and_their_record() {
    let world = World::new();
    let deep_json = deep(r#"{"mcpServers": {"autohand": "#, "}}");
    let deep_record = deep(r#"{"settings": {"a": {"added": [{"value": "#, "}]}}}");
    let dotted = format!("{} = 1", vec!["a"; 50_000].join("."));
    let cases = [
        (".mcp.json", "size 65M", "larger than 64 MiB"),
        (".mcp.json", &deep_json, "nesting depth"),
        (".codex/config.toml", "size 65M", "larger than 64 MiB"),
        (".codex/config.toml", &deep("a = ", ""), "recurs"),
        (".codex/config.toml", &dotted, "recurs"),
        (".autohand/hosts.json", "size 17M", "limit of 16384 KiB"),
        (".autohand/hosts.json", &deep_record, "recursion limit"),
    ];
    refuses(&world, "hosts add claude codex --scope project", &cases);
}

#[test]
fn settings_that_are_as_deep_as_they_may_be_are_kept() {
    let world = World::new();
    let settings = format!(r#"{{"mine": {}1{}}}"#, r#"{"a":"#.repeat(500), "}".repeat(500));
    world.write(".mcp.json", &settings);
    world.ok("hosts add claude --scope project");
    assert_has(world.read(".mcp.json"), "autohand");
    world.ok("hosts remove claude --scope project");
    assert_eq!(world.read(".mcp.json").replace([' ', '\n'], ""), settings.replace(' ', ""));
}

#[test]
fn access() {
    let world = World::new();
    let package = Package::new(world.workspace.join("a"), "acme.a").tool("a", "true");
    let tool = package.read("tools/a.json");
    let with = |access: &str| tool.replacen('{', &format!("{{\"access\": {access},"), 1);
    let many = with(&json!({"read": vec!["a"; 101]}).to_string());
    let long_path = with(&json!({"write": ["a".repeat(100_000)]}).to_string());
    let long_host = with(&json!({"network": ["a".repeat(254)]}).to_string());
    let cases = [
        ("a/tools/a.json", &*many, "at most 100 strings"),
        ("a/tools/a.json", &long_path, "invalid entry"),
        ("a/tools/a.json", &long_host, "invalid host"),
        ("a/tools/a.json", &with(&deep(r#"{"network": "#, "}")), "nesting depth"),
    ];
    refuses(&world, "extensions install ./a", &cases);
}

#[test]
fn transcripts() {
    let world = World::new();
    let provider = Provider::scripted([]);
    let file = "../home/.autohand/conversations/1.jsonl";
    let start = r#"{"reply":{"message":{"text":"","reasoning":{"origin":"o","original":"#;
    let deep_line = deep(&format!("{{\"version\":1}}\n{start}"), "}},\"tokens\":1}}\n");
    let cases = [(file, "size 257M", "limit of 256 MiB"), (file, &deep_line, "damaged on line 2")];
    refuses(&world, "session show 1", &cases);
    refuses(&world, &format!("--resume 1 -p more {}", provider.options("openai")), &cases);
    world.sh(&format!("mkfifo {file}"));
    world.fails("session show 1", "no saved conversation");
}
