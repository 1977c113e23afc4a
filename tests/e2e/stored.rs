//! Files as a release stored them. They must go on working, so these samples never change.

use crate::support::*;

const DIGEST: &str = "sha256:4c6c34876a7814f5acd1947d8a63b0ab791ee8abe823039b1654e8b7e758a27b";

#[test]
fn version_1_of_the_lock_file_the_grants_and_the_digest() {
    let world = World::new();
    let package = Package::new(world.home.join("extensions/acme.a"), "acme.a");
    package.write(
        "autohand.extension.json",
        concat!(
            r#"{"schemaVersion":1,"extensionApi":1,"id":"acme.a","name":"A","#,
            r#""version":"1.0.0","description":"A","contributes":{"tools":["a.json"]}}"#,
        ),
    );
    package.write(
        "a.json",
        r#"{"name":"a","description":"A","parameters":{"type":"object"},"handler":"echo ran"}"#,
    );
    world.sh(&format!(
        "cd {package}; mkdir bin; echo true > bin/run; chmod +x bin/run; ln -s bin/run link"
    ));
    world.write(
        world.home.join("extensions.lock"),
        format!(
            r#"{{"lockVersion":1,"packages":[{{"id":"acme.a","version":"1.0.0",
            "source":"https://example.test/kit.git","subdir":"a","ref":"refs/tags/v1",
            "commit":"0123456789012345678901234567890123456789","digest":"{DIGEST}"}}]}}"#
        ),
    );
    let grant = format!(r#"{{"tool":"a","extensionId":"acme.a","digest":"{DIGEST}"}}"#);
    world.write(world.home.join("grants.json"), format!(r#"{{"version":1,"grants":[{grant}]}}"#));
    assert_eq!(world.json("extensions show acme.a")["digest"], DIGEST);
    world.ok("extensions sync --check --scope user");
    assert_eq!(world.ok("tools run a"), "ran\n");

    // Such a grant was for all of the user's rights, and stays so when the file is next written.
    world.install_tool("b", "true");
    for version in [1, 2] {
        assert_has(
            world.read(world.home.join("grants.json")).replace(' ', ""),
            &format!(r#""version":{version}"#),
        );
        assert_has(world.ok("permissions list"), "unconfined");
        assert_eq!(world.json("tools run a")["access"]["confined"], false);
        world.ok("permissions allow b --yes");
    }
}

#[test]
fn the_first_releases_lines_of_the_log() {
    let world = World::new();
    let line = concat!(
        r#"{"time":"2026-12-01T10:00:00.000000Z","event":"finished","tool":"a","#,
        r#""extensionId":"acme.a","workspace":"/w","command":"echo ran","reason":"failed","#,
        r#""exitCode":3}"#,
    );
    world.write(world.home.join("permissions.log"), format!("{line}\n"));
    let entry = world.json("permissions log")["entries"][0].take();
    let stored: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
    for (key, value) in stored {
        assert_eq!(entry[&key], value);
    }
}

#[test]
fn lines_of_the_log_that_have_an_access_a_client_and_a_change_to_a_package() {
    let world = World::new();
    let lines = [
        concat!(
            r#"{"time":"2027-01-04T10:00:00.000000Z","event":"installed","tool":"","#,
            r#""extensionId":"acme.a","workspace":"/w","command":"acme.a@1.0.0 (user scope)","#,
            r#""reason":"--yes","exitCode":null,"access":null,"client":null,"#,
            r#""digest":"sha256:00","consent":"--yes"}"#,
        ),
        concat!(
            r#"{"time":"2027-01-04T10:00:01.000000Z","event":"finished","tool":"a","#,
            r#""extensionId":"acme.a","workspace":"/w","command":"echo ran","reason":"","#,
            r#""exitCode":0,"access":"read-only","client":"codex","digest":null,"consent":null}"#,
        ),
    ];
    world.write(world.home.join("permissions.log"), lines.join("\n") + "\n");
    let entries = world.json("permissions log")["entries"].take();
    for (index, line) in lines.into_iter().enumerate() {
        let stored: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        for (key, value) in stored {
            assert_eq!(entries[index][&key], value, "{key}");
        }
    }
}

/// Release 0.1.0 copied caches, and read only one kind of ignore file, inside the package alone.
#[test]
fn a_version_1_lock_of_files_that_a_copy_would_now_leave_out() {
    let world = World::new();
    world.write(
        "a/autohand.extension.json",
        concat!(
            r#"{"schemaVersion":1,"extensionApi":1,"id":"acme.a","name":"A","version":"1.0.0","#,
            r#""description":"A","contributes":{"agents":["a.md"]}}"#,
        ),
    );
    world.sh(r"git init -q; echo outer > .gitignore; cd a; echo Prompt > a.md
        echo inner > .gitignore; touch .autohandignore outer inner .DS_Store");
    world.write(
        ".autohand/extensions.lock",
        r#"{"lockVersion":1,"packages":[{"id":"acme.a","version":"1.0.0","source":"./a",
        "digest":"sha256:5448171883d13dedb79f96ecc28fdfd6421ddd460e4db2bbdd7c13632aeb3f0b"}]}"#,
    );
    world.ok("extensions sync");
    world.ok("extensions sync --check");
    assert!(world.has(".autohand/extensions/acme.a/inner"));
}

#[test]
fn version_1_of_a_transcript() {
    let world = World::new();
    let lines = [
        r#"{"version":1,"workspace":"/work","title":"Forgotten"}"#,
        r#"{"prompt":{"text":"Forgotten"}}"#,
        concat!(
            r#"{"reply":{"message":{"text":"Looking.","#,
            r#""calls":[{"id":"a","name":"tool_search","arguments":"{}"}],"reasoning":"#,
            r#"{"origin":"anthropic Anthropic m","prefix":"00","original":[]}},"tokens":15}}"#,
        ),
        r#"{"result":{"text":"- tool b: B","found":["b"]}}"#,
        r#"{"end":{"stop":"error","error":"quota","usage":{"input":10,"cached":4,"output":5}}}"#,
        r#"{"compaction":{"summary":"The gist.","kept":3,"resultLimit":200}}"#,
        "",
    ];
    world.write(world.home.join("conversations/5f3a09c41b7e.jsonl"), lines.join("\n"));
    let provider = Provider::scripted([Reply::Text("Fine.")]);
    world.ok(&format!("--resume 5f3a09c41b7e -p next {}", provider.options("openai")));
    let contents = [
        "[A summary of the conversation so far]\nThe gist.",
        "Looking.",
        "- tool b: B",
        "[This turn failed: quota. I will not go on with it unless I am asked to.]",
        "next",
    ];
    assert_eq!(each(&provider.last_request().body()["messages"], "content")[1..], contents);
}

#[test]
fn version_1_of_the_hosts_record() {
    let world = World::new();
    world.write(".claude/agents/a.md", "Prompt\n");
    world.write(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__autohand"]}}"#);
    world.write(".mcp.json", r#"{"mcpServers": {"autohand": {"command": "autohand"}}}"#);
    world.sh("mkdir .claude/skills; ln -s ../../s .claude/skills/s");
    world.write(
        ".autohand/hosts.json",
        r#"{"version": 1, "hosts": ["claude"],
        "files": {
          ".claude/agents/a.md":
            {"text": "sha256:c7609578a85c4c69286150fe188a42f92b489777f88b95a1394f6be5ece27e7d"},
          ".claude/skills/s": {"link": "../../s"}},
        "settings": {
          ".claude/settings.json": {
            "added": [{"keys": ["permissions", "allow"], "item": "mcp__autohand"}],
            "created": [[], ["permissions"], ["permissions", "allow"]]},
          ".mcp.json": {
            "added": [{"keys": ["mcpServers", "autohand"], "value": {"command": "autohand"}}],
            "created": [[], ["mcpServers"]]}},
        "folders": [".claude", ".claude/agents", ".claude/skills"]}"#,
    );
    world.ok("hosts remove claude --scope project");
    assert_eq!(world.sh("ls -A"), ".autohand\n");
}

#[test]
fn version_1_of_the_users_hosts_record() {
    let world = World::new();
    let elsewhere = world.root.join("codex");
    world.write("../codex/config.toml", "model = 'm'\n[mcp_servers.autohand]\ncommand = '/a'\n");
    world.write(
        world.home.join("hosts.json"),
        format!(
            r#"{{"version": 1, "hosts": ["codex"],
            "machine": {{"home": {:?}, "program": "/a", "variables": {{"CODEX_HOME": {elsewhere:?}}}}},
            "files": {{}}, "folders": [],
            "settings": {{".codex/config.toml": {{
              "added": [{{"keys": ["mcp_servers", "autohand"], "value": {{"command": "/a"}}}}],
              "created": [["mcp_servers"]]}}}}}}"#,
            world.root.join("home")
        ),
    );
    world.ok("hosts remove codex");
    assert_eq!(world.read("../codex/config.toml"), "model = 'm'\n");
}

#[test]
fn version_2_of_the_lock_file() {
    let world = World::new();
    world.write("kit/skills/a/SKILL.md", "Steps\n");
    world.write("kit/skills/b/SKILL.md", "Other steps\n");
    let commit = "0123456789012345678901234567890123456789";
    let from_folder = format!(
        r#"{{"id":"local.kit","version":"0.1.0","source":"./kit",
        "convert":{{"except":["b"],"rename":{{"a":"c"}}}},"digest":"{DIGEST}",
        "upstream":"sha256:0f35c66f28c3731aea2295f6ab97e7438c31fdb8163188d7b79122ef80391798"}}"#
    );
    let from_marketplace = format!(
        r#"{{"id":"acme.far-2","version":"1.0.0","source":"https://example.test/market",
        "ref":"HEAD","commit":"{commit}","digest":"{DIGEST}",
        "convert":{{"plugin":"far","only":["d"],"part":{{"number":2,"of":2}}}},
        "remote":{{"source":"https://example.test/far","ref":"HEAD","commit":"{commit}"}}}}"#
    );
    let lock = |entry: &str| {
        let text = format!(r#"{{"lockVersion":2,"packages":[{entry}]}}"#);
        world.write(".autohand/extensions.lock", text);
    };
    lock(&from_marketplace);
    world.fails("extensions sync --check", "acme.far-2: it is missing");
    lock(&from_folder);
    world.ok("extensions sync");
    assert_eq!(world.json("extensions show local.kit")["skills"], serde_json::json!(["c"]));
}

/// This grant was given in a worktree that is gone, and holds in the repository's first.
#[test]
fn version_2_of_the_grants_and_its_list_of_files() {
    let world = World::new();
    let package = Package::new(world.workspace.join(".autohand/extensions/acme.a"), "acme.a");
    let package = package.tool("a", "echo ran").access("a", serde_json::json!({}));
    world.commit("one");
    let digest = world.json("extensions show acme.a")["digest"].as_str().unwrap().to_owned();
    let repository = world.workspace.join(".git");
    world.write(
        world.home.join("grants.json"),
        format!(
            r#"{{"version":2,"revocations":{{"b":1}},"grants":[{{"tool":"a","extensionId":"acme.a",
            "workspace":"/gone","repository":{repository:?},"digest":"{digest}",
            "access":{{"upTo":{{"confined":{{"inheritsEnv":false,"readsWorkspace":true,
            "rights":{{"read":[],"write":[],"network":[],"env":[]}},"gaps":["signals"]}}}}}}}}]}}"#
        ),
    );
    let files = world.home.join(format!("granted/{}.json", digest.replace(':', "-")));
    world.write(files, r#"{"old.sh":"executable 00"}"#);
    assert_eq!(world.ok("tools run a"), "ran\n");
    package.write("new.sh", "");
    assert_has(world.terminal("tools run a").answer("n"), "Removed since then: old.sh");
}
