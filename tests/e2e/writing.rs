//! What makes a tool easy to write and to call: flags, time limits, warnings, help and completion.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn install(world: &World, handler: &str, properties: Value) -> Package {
    let package =
        world.package("acme.a").typed_tool("t", handler, json!({"properties": properties}));
    world.ok(&format!("extensions install {package} --link"));
    package
}

#[test]
fn a_flag_comes_and_goes_with_its_value() {
    let world = World::new();
    let properties = json!({
        "one": {"type": ["string", "null"], "x-flag": "-n"},
        "on": {"type": "boolean", "x-flag": "--all"},
        "many": {"type": "array", "x-flag": "-f"},
        "joined": {"type": ["string", "array"], "x-flag": "--glob="},
    });
    install(&world, "printf '<%s>' {{one}} {{on}} {{many}} {{joined}} end", properties);
    for (arguments, expected) in [
        ("", ""),
        (r#"--args '{"one": null, "on": false, "many": []}'"#, ""),
        ("'one=a b' on=true", "<-n><a b><--all>"),
        ("one=", "<-n><>"),
        ("many=a many=b", "<-f><a><-f><b>"),
        ("joined=-x 'joined=$y'", "<--glob=-x><--glob=$y>"),
    ] {
        assert_eq!(world.ok(&format!("tools run t {arguments} --yes")), format!("{expected}<end>"));
    }
    for arguments in ["one=-n", "many=a many=--output"] {
        world.fails(&format!("tools run t {arguments} --yes"), "reads as an option");
    }
    assert_eq!(world.json("extensions validate ../acme.a")["warnings"], json!([]));
}

#[test]
fn a_flag_that_cannot_work_is_an_error() {
    let world = World::new();
    for (handler, flag, reason) in [
        ("ls \"{{x}}\"", json!("-n"), "must be a word of its own"),
        ("ls a{{x}}", json!("-n"), "must be a word of its own"),
        ("timeout {{x}} 5 ls", json!("-s"), "must be a word of its own"),
        ("ls {{x}}", json!("-a -b"), "`x-flag` must be an option"),
        ("ls {{x}}", json!(true), "`x-flag` must be an option"),
    ] {
        let parameters = json!({"properties": {"x": {"x-flag": flag}}});
        let package = world.package("acme.a").typed_tool("t", handler, parameters);
        world.fails(&format!("extensions validate {package}"), reason);
    }
}

#[test]
fn a_tools_timeout_binds_every_caller_that_gives_none() {
    let world = World::new();
    let package = install(&world, "sleep {{x}}", json!({"x": {"default": 600}}));
    package.edit("tools/t.json", "\"handler\"", "\"timeout\": 0.05, \"handler\"");
    assert_eq!(world.run("tools run t --yes").code, 124);
    let mut host = Pipe::mcp(world.command("mcp serve --yes"), json!({}));
    assert_has(host.call("tools/call", json!({"name": "t"})), "timed out");
    world.ok("tools run t x=0.2 --timeout 600 --yes");

    package.edit("tools/t.json", "0.05", "900");
    assert_eq!(world.json("tools show t")["timeoutSeconds"], 900.0);
    package.edit("tools/t.json", "900", "0");
    world.fails(&format!("extensions validate {package}"), "a number of seconds above 0");
}

/// A handler that earns one warning, the property `x` that it has, and the warning's code.
fn mistakes() -> Vec<(&'static str, Value, &'static str)> {
    let text = || json!({"type": "string", "default": "a"});
    vec![
        ("ls -I {{x}}", json!({"type": ["string", "null"], "default": null}), "dangling_option"),
        ("ls -I {{x}}", json!({"type": "array", "default": []}), "dangling_option"),
        ("ls {{x}}", json!({"type": "string"}), "optional_placeholder"),
        ("echo '{{#if x}}' {{x}}", text(), "not_a_placeholder"),
        ("ls", text(), "unused_parameter"),
        ("sh \"$AUTOHAND_EXTENSION_ROOT/absent.sh\" {{x}}", text(), "missing_script"),
        ("ls $AUTOHAND_EXTENSION_ROOT {{x}}", text(), "unquoted_root"),
        ("[ {{x}} == a ]", text(), "bash_syntax"),
        ("ls {{x}} &> out", text(), "bash_syntax"),
        ("ls {a,b} {{x}}", text(), "bash_syntax"),
        ("v={{x}}; echo \"${v//a/b}\"", text(), "bash_syntax"),
        ("echo '{\"a\": \"{{x}}\"}'", text(), "pasted_string"),
        ("cat <<EOF\nSELECT a FROM t WHERE b = '{{x}}'\nEOF", text(), "pasted_string"),
    ]
}

#[test]
fn validate_watch_doctor_and_the_language_server_give_the_same_warnings() {
    let world = World::new();
    let mut package = world.package("acme.a").agent("helper", "tools: absent");
    package.write("tools/stray.json", "{}");
    let mut expected = vec!["undeclared_file", "unknown_tool"];
    for (index, (handler, property, code)) in mistakes().into_iter().enumerate() {
        let parameters = json!({"properties": {"x": property}});
        package = package.typed_tool(&format!("t{index}"), handler, parameters);
        expected.push(code);
    }
    expected.sort_unstable();
    let assert_codes = |warnings: &Value| {
        let mut codes = each(warnings, "code");
        codes.sort_unstable();
        assert_eq!(codes, expected);
    };
    assert_codes(&world.json(&format!("extensions validate {package}"))["warnings"]);
    world.ok(&format!("extensions validate {package}"));
    world
        .fails(&format!("extensions validate {package} --strict"), "--strict fails on 15 warnings");
    world.ok(&format!("extensions install {package} --link"));
    assert_codes(&world.json("extensions doctor")["warnings"]);
    let mut watch = Pipe::open(world.command("extensions watch --json"), Framing::Lines);
    assert_codes(&watch.next()["warnings"]);
    package.edit("tools/t0.json", "Only reads", "Reads");
    assert_codes(&watch.until(|listing| listing["diagnostics"] == json!([]))["warnings"]);

    let mut server = Pipe::open(world.command("lsp"), Framing::Headers);
    server.call("initialize", json!({"capabilities": {}}));
    let uri = format!("file://{}/tools/t0.json", package.path.display());
    let text = package.read("tools/t0.json");
    let document = json!({"uri": uri, "languageId": "json", "version": 1, "text": text});
    server.notify("textDocument/didOpen", json!({"textDocument": document}));
    let mut published = Vec::new();
    while published.len() < expected.len() {
        let message = server.until(|message| message["params"]["diagnostics"].is_array());
        published.extend(message["params"]["diagnostics"].as_array().unwrap().clone());
    }
    assert_codes(&published.into());
}

#[test]
fn sound_handlers_get_no_warning() {
    let world = World::new();
    let mut package = world.package("acme.a");
    package.write("run.sh", "");
    for (index, (handler, property)) in [
        ("ls -l -- {{x}}", json!({"type": "array", "default": []})),
        ("sh \"$AUTOHAND_EXTENSION_ROOT/run.sh\" {{x}} >&2 && >out", json!({"default": "a"})),
        ("echo '{\"a\": {{x}}}' '{a,b}' \"${v:-a}\"", json!({"type": "integer", "default": 1})),
        ("echo 'select {{x}} from t'", json!({"enum": ["a", "b"], "default": "a"})),
        ("bash -c '[[ $1 == a ]]' _ {{x}}", json!({"default": "a"})),
    ]
    .into_iter()
    .enumerate()
    {
        package = package.typed_tool(
            &format!("t{index}"),
            handler,
            json!({"properties": {"x": property}}),
        );
    }
    world.ok(&format!("extensions validate {package} --strict"));
}

fn install_deploy(world: &World) {
    let properties = json!({
        "dry_run": {"type": "boolean", "default": false, "description": "Change nothing"},
        "stage": {"enum": ["test", "live", "$(id)"], "default": "test"},
        "file": {"type": "string", "format": "path", "x-flag": "-f"},
    });
    install(world, "echo {{dry_run}} {{stage}} {{file}}", properties);
}

#[test]
fn a_tool_has_its_own_help() {
    let world = World::new();
    install_deploy(&world);
    let shown = world.ok("tools show t");
    assert_has(&shown, "  dry_run=<boolean>  (default: false)\n      Change nothing\n");
    assert_has(&shown, "  file=<path>  (optional, passed as -f)\n");
    assert_eq!(each(&world.json("tools show t")["arguments"], "flag"), ["", "", "-f"]);
    assert_eq!(world.ok("tools run t --help"), shown);
    assert_eq!(world.ok("tools run t stage=live --yes -h"), shown);
    assert_has(world.ok("tools run --help"), "--dry-run");
    world.fails("tools show u", "did you mean `t`?");
    world.fails("extensions new notes", "an id needs two words, joined by `.` or `-`");
}

#[test]
fn bash_completes_keys_choices_and_paths() {
    let world = World::new();
    install_deploy(&world);
    world.write("docs/plan.md", "");
    // Bash makes a word of each `=`, and passes the text after it as the function's `$2`.
    let complete = |words: &str, current: &str| {
        world.sh(&format!(
            "source <(autohand completion bash); set +e
             COMP_WORDS=(autohand tools run t {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _clap_complete_autohand autohand '{current}' 2>/dev/null; echo \"${{COMPREPLY[@]}}\""
        ))
    };
    for (words, current, expected) in [
        ("''", "", "dry_run= stage= file="),
        ("d", "d", "dry_run="),
        ("dry_run =", "", "true false"),
        ("stage =", "", "test live"),
        ("stage = l", "l", "live"),
        ("stage = live s", "s", "stage="),
        ("file = docs/", "docs/", "docs/plan.md"),
        ("--dry", "--dry", "--dry-run"),
    ] {
        assert_eq!(complete(words, current).trim(), expected, "{words}");
    }
    let in_fish = world.sh("AUTOHAND_COMPLETE=fish autohand -- autohand tools run t stage=l");
    assert_eq!(in_fish, "stage=live\n");
}

/// The fenced blocks of one language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let opening = format!("```{language}\n");
    page.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

#[test]
fn the_recipes_have_no_warning_and_print_what_the_page_says() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/recipes.md")).unwrap();
    let world = World::new();
    world.write("notes.txt", "- milk\n- tea\n- bread\n");
    world.commit("start");
    let mut package = world.package("acme.recipes");
    for (index, tool) in blocks(&page, "json").into_iter().enumerate() {
        package = package.declare("tools", &format!("tools/{index}.json"), tool);
    }
    world.ok(&format!("extensions validate {package} --strict"));
    world.ok(&format!("extensions test {package} --yes"));
    world.ok(&format!("extensions install {package}"));
    let session = format!("\n{}", blocks(&page, "console").concat());
    let calls: Vec<_> = session.trim_end().split("\n$ ").skip(1).collect();
    assert!(calls.len() >= world.tools().len());
    for call in calls {
        let (command, output) = call.split_once('\n').unwrap();
        assert_eq!(world.sh(command).trim_end(), output, "{command}");
    }
}
