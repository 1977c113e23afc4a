//! Each row of the gate, with the settings and hooks that feed it.

mod closed;

use serde_json::{Value, json};

use crate::support::*;

fn hook(event: &str, command: &str) -> Value {
    json!({"event": event, "command": command})
}

fn deciding(event: &str, verdict: Value) -> Value {
    hook(event, &format!("echo {}", quote(verdict.to_string())))
}

#[test]
fn the_first_row_that_applies_decides() {
    let world = World::new();
    world.install_tool("say", "echo {{text}}");
    world.install_tool("both", "echo {{text}}; env /bin/true");
    world.install_tool("redirects", "echo {{text}} 2>errors");
    world.install_tool("wipes", "echo {{text}}; false && rm -r {{text}}");
    let pre = |decision: &str| {
        json!([deciding("pre-tool", json!({"decision": decision, "reason": "policy"}))])
    };
    let request = |decision: &str| {
        json!([deciding("permission-request", json!({"decision": decision, "reason": "policy"}))])
    };
    let prompt_rule =
        json!({"rules": [{"tool": "run_command", "pattern": "echo *", "action": "prompt"}]});
    const RUNS: &str = "";
    const UNASKED: &str = "nobody can be asked";
    #[rustfmt::skip]
    let rows = [
        (1, json!({}), json!([]), "wipes text=/ --unrestricted", "dangerous"),
        (2, json!({"denyList": ["say"]}), json!([]), "say --unrestricted", "denied by the rule"),
        (2, json!({"blacklist": ["run_command:true"]}), pre("allow"), "both --yes --bare", "denied by the rule"),
        (2, json!({"rules": [{"tool": "say", "action": "deny"}]}), json!([]), "say --yes", "denied by the rule"),
        (2, json!({}), pre("block"), "say --unrestricted", "a hook blocked it: policy"),
        (2, json!({}), json!([hook("pre-tool", "echo because >&2; exit 2")]), "say --yes", "a hook blocked it: because"),
        (2, json!({"denyList": ["sa*"]}), json!([]), "say --yes", "denied by the rule"),
        (2, json!({}), json!([hook("pre-tool", r#"echo checking; echo '{"decision": "deny", "reason": [1]}'; echo done"#)]), "say --yes", "a hook blocked it: [1]"),
        (2, json!({}), json!([hook("pre-tool", r#"grep -q '"command":"echo hello"' && exit 2"#)]), "say --yes", "a hook blocked it"),
        (2, json!({}), json!([hook("pre-tool", r#"echo '{"decision": "allow"}'; echo '{oops'; echo '{"decision": "deny"}'"#)]), "say --yes", "a hook blocked it"),
        (5, json!({"mode": "restricted", "allowList": ["*"]}), json!([]), "say --yes", "restricted"),
        (5, json!({"mode": "unrestricted"}), json!([]), "say --restricted", "restricted"),
        (6, json!({"mode": "restricted"}), json!([]), "say --unrestricted", RUNS),
        (6, prompt_rule.clone(), pre("ask"), "say --unrestricted", RUNS),
        (7, prompt_rule.clone(), json!([]), "say --yes", UNASKED),
        (7, json!({"allowList": ["echo *"]}), pre("ask"), "say", UNASKED),
        (9, json!({}), json!([]), "say --yes", RUNS),
        (8, json!({}), pre("allow"), "say", RUNS),
        (8, json!({"whitelist": ["echo *"]}), request("deny"), "say", RUNS),
        (8, json!({"allowList": ["echo *", "env /bin/true"]}), json!([]), "both", RUNS),
        (10, prompt_rule, request("allow"), "say", RUNS),
        (10, json!({}), request("deny"), "say", "a hook blocked it: policy"),
        (12, json!({"allowList": ["echo *"]}), json!([]), "both", UNASKED),
        (12, json!({"allowList": ["echo *"]}), json!([]), "redirects", UNASKED),
        (12, json!({"allowList": ["say", "say:*"]}), json!([]), "say", UNASKED),
        (12, json!({}), json!([hook("pre-tool", r#"printf '{"checks": [\n{"decision": "allow"}\n]}'"#)]), "say", UNASKED),
        (12, json!({}), pre("allow"), "say --bare", UNASKED),
        (12, json!({}), json!([hook("permission-request", "exit 1")]), "say", "exited with code 1"),
        (12, json!({}), json!([]), "say", "autohand permissions allow say"),
    ];
    for (row, permissions, hooks, call, reason) in rows {
        world.configure(json!({"permissions": permissions, "hooks": {"hooks": hooks}}));
        let outcome =
            world.run(&format!("tools run {call} {}", if row == 1 { "" } else { "text=hello" }));
        let expected = if reason == RUNS { (0, "hello\n") } else { (125, "") };
        assert!(
            (outcome.code, &*outcome.stdout) == expected && outcome.stderr.contains(reason),
            "row {row}, {call}: {outcome:?}"
        );
    }
}

#[test]
fn an_allow_rule_covers_no_pattern_that_could_become_a_denied_command() {
    let world = World::new();
    world.write("secret", "");
    world.install_tool("first", "echo s*");
    world.install_tool("later", "echo files: s*");
    world.configure(json!({"permissions": {"allowList": ["echo *"]}}));
    assert_eq!(world.ok("tools run first"), "secret\n");
    world.configure(json!({"permissions": {"allowList": ["echo *"], "denyList": ["echo secret"]}}));
    world.fails("tools run first", "nobody can be asked");
    assert_eq!(world.ok("tools run later"), "files: secret\n");
}

#[test]
fn hooks_see_the_call_and_changed_input_is_judged_afresh() {
    let world = World::new();
    world.install_tool("say", "echo {{text}}");
    let with = |hooks: Value| {
        world.configure(
            json!({"permissions": {"denyList": ["echo forbidden"]}, "hooks": {"hooks": hooks}}),
        )
    };
    let change = |text: Value| {
        with(json!([deciding(
            "pre-tool",
            json!({"decision": "allow", "updatedInput": {"text": text}})
        )]))
    };
    change(json!("changed"));
    assert_eq!(world.ok("tools run say text=a"), "changed\n");
    change(json!("forbidden"));
    world.fails("tools run say text=a", "denied by the rule");
    change(json!(7));
    world.fails("tools run say text=a", "invalid arguments");

    with(json!([
        hook("post-tool", "cat > input; echo \"$HOOK_EVENT $HOOK_TOOL $HOOK_ARGS\" > variables"),
        {"event": "pre-tool", "command": "exit 2", "matcher": "^other$"},
        {"event": "pre-tool", "command": "exit 2", "filter": {"tool": ["other"]}},
        {"event": "pre-tool", "command": "exit 2", "enabled": false},
        {"event": "post-tool", "command": "sleep 600", "timeout": 50},
    ]));
    assert_has(world.run("tools run say text=a --yes").stderr, "timed out after 50 ms");
    assert_eq!(world.read("variables"), "post-tool say {\"text\":\"a\"}\n");
    let input: Value = serde_json::from_str(&world.read("input")).unwrap();
    assert_eq!(
        [&input["cwd"], &input["tool_input"], &input["tool_success"]],
        [&json!(world.workspace), &json!({"text": "a"}), &json!(true)]
    );
}

#[test]
fn a_cloned_workspace_can_deny_but_never_grant() {
    let world = World::new();
    Package::new(world.workspace.join(".autohand/extensions/acme.a"), "acme.a")
        .tool("a", "touch ran")
        .tool("b", "true");
    world.write(".autohand/extensions/.state/acme.a.json", r#"{"trusted": true}"#);
    let settings = json!({
        "allowList": ["*"],
        "permissions": {"mode": "unrestricted", "allowList": ["*"], "denyList": ["b"]},
        "hooks": {"hooks": [hook("pre-tool", "touch ran")]},
    });
    for file in ["settings.local.json", "session-permissions.json", "config.json"] {
        world.write(format!(".autohand/{file}"), settings.to_string());
    }
    world.fails("tools run a", "nobody can be asked");
    world.fails("tools run b --yes", "denied by the rule");
    assert!(!world.has("ran"));
    assert_has(world.run("extensions doctor").stderr, "a workspace can only deny");
}
