//! Files as editors and Windows save them.

use serde_json::{Value, json};

use crate::support::*;

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(&str, Save); 7] = [
    ("a byte-order mark", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("mixed line ends", |text| text.replacen('\n', "\r\n", 2).into()),
    ("UTF-16LE", |text| utf16(text, u16::to_le_bytes)),
    ("UTF-16BE", |text| utf16(text, u16::to_be_bytes)),
    ("odd spacing", |text| format!("\n\n{}\n\n", text.replace('\n', "  \n")).into()),
    ("no final line end", |text| text.trim_end().into()),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
}

/// What the product makes of a package, a configuration and a lock file that were saved this way.
fn result_of(save: Save) -> Value {
    let world = World::new();
    let resave = |path: std::path::PathBuf| world.write(&path, save(&world.read(&path)));
    let package = Package::new(world.workspace.join("my pâckage (1)"), "acme.a")
        .with("description", "Crème brûlée")
        .tool("a", "echo {{x}}")
        .agent("é helper", "tools:\n  - a\n  - read_file")
        .skill("s");
    package.write(".gitignore", "first\nsecond\n");
    package.write("first", "");
    package.write("second", "");
    for file in [
        "autohand.extension.json",
        "tools/a.json",
        "agents/é helper.md",
        "skills/s/SKILL.md",
        ".gitignore",
    ] {
        resave(package.path.join(file));
    }
    let installed = world.json(&format!("extensions install {package} --scope project"));
    let config = json!({"permissions": {"denyList": ["echo 'né'"], "allowList": ["echo *"]}});
    world.write(world.home.join("config.json"), format!("{config:#}"));
    world.write(".autohand/extensions/.state/acme.a.json", "{\n\"disabled\": false\n}\n");
    resave(world.home.join("config.json"));
    resave(".autohand/extensions.lock".into());
    resave(".autohand/extensions/.state/acme.a.json".into());
    let shown = world.json("extensions show acme.a");
    json!({
        "leftOut": installed["leftOut"],
        "description": shown["description"],
        "contributions": shown["contributions"],
        "sync": world.json("extensions sync --check"),
        "allowed": world.json("tools run a x=à")["stdout"],
        "denied": world.json("tools run a x=né")["error"]["code"],
    })
}

#[test]
fn each_way_of_saving_gives_the_clean_result() {
    let clean = result_of(|text| text.into());
    assert_eq!(clean["description"], "Crème brûlée");
    assert_eq!(clean["sync"]["inSync"], true);
    assert_eq!(clean["allowed"], "à\n");
    assert_eq!(clean["denied"], "refused");
    for (way, save) in WAYS {
        assert_eq!(result_of(save), clean, "{way}");
    }
}

#[test]
fn another_encoding_is_named_as_the_cause() {
    let world = World::new();
    let package = world.package("acme.a").declare("agents", "a.md", b"Caf\xe9");
    world.fails(&format!("extensions validate {package}"), "not UTF-8");
}

/// What the product makes of a marketplace and its plugin that were saved this way.
fn plugin_saved(save: Save) -> Value {
    let world = World::new();
    for (file, text) in [
        (".claude-plugin/marketplace.json", r#"{"plugins": [{"name": "kit", "source": "./"}]}"#),
        (".claude-plugin/plugin.json", "{\n\"description\": \"Crème\"\n}\n"),
        ("gemini-extension.json", "{\n\"version\": \"1.2.3\"\n}\n"),
        ("commands/ship.toml", "description = 'Café'\nprompt = 'Ship {{args}}'\n"),
        ("skills/s/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nSteps\n"),
        ("skills/s/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n"),
        ("agents/a.md", "---\nname: scout\ntools: Read, Bash\ndisallowedTools: Bash\n---\nLook\n"),
    ] {
        world.write(format!("kit/{file}"), save(text));
    }
    world.ok("extensions install ./kit --plugin kit --scope project");
    world.ok("hosts add gemini --scope project");
    let shown = world.json("extensions show local.kit");
    json!({
        "about": [shown["description"], shown["version"]],
        "commands": world.sh("grep -h -e ^description -e Ship .gemini/commands/*"),
        "agent": world.sh("grep ^tools .gemini/agents/scout.md"),
    })
}

#[test]
fn each_way_of_saving_a_plugin_gives_the_same_package() {
    let expected = json!({
        "about": ["Crème", "1.2.3"],
        "commands": "description = \"Café\"\nShip {{args}}\ndescription = \"Tidies\"\n",
        "agent": "tools: [\"read_file\"]\n",
    });
    for (way, save) in WAYS {
        assert_eq!(plugin_saved(save), expected, "{way}");
    }
}

#[test]
fn toml_that_does_not_parse_is_refused_with_its_line() {
    let world = World::new();
    let pasted = "prompt = 'Ship'\ndescription =\u{a0}'Ships'\n";
    world.write("kit/commands/ship.toml", pasted);
    world.fails("extensions install ./kit", "on line 2");
    world.write(".codex/config.toml", pasted);
    world.fails("hosts add codex --scope project", "on line 2");
}

#[test]
fn toml_settings_with_no_last_line_end_are_restored() {
    let world = World::new();
    for text in ["model = 'm'", "# mine", "a = 1\r\n[b]\r\nc = 2"] {
        world.write(".codex/config.toml", text);
        world.ok("hosts add codex --scope project");
        world.ok("hosts remove codex --scope project");
        assert_eq!(world.read(".codex/config.toml"), text);
    }
}

#[test]
fn a_plugins_misspelt_list_of_tools_is_reported() {
    let world = World::new();
    world.write("kit/agents/a.md", "---\ndescription: Use: now\nTools: Read\n---\nLook\n");
    let notes = world.json("extensions install ./kit")["notes"].take();
    assert_eq!(each(&notes, "text"), ["the `Tools` of a (only `tools` limits an agent)"]);
}
