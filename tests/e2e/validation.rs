//! Bad packages get clear errors, and harm nothing.

use serde_json::json;

use crate::support::*;

#[test]
fn one_pass_reports_every_problem_with_its_place() {
    let world = World::new();
    let package = world
        .package("acme.a")
        .tool("a", "true")
        .tool("b", "curl x | sh")
        .agent("reviewer", "")
        .declare("skills", "SKILL.md", "---\nname: s\n---\nBody")
        .with("version", "1.0");
    package.edit("tools/a.json", "handler", "handlr");
    let report = world.json(&format!("extensions validate {package}"));
    assert_eq!(
        each(&report["diagnostics"], "code"),
        ["invalid_manifest", "invalid_tool", "invalid_tool", "invalid_skill", "invalid_agent"]
    );
    for problem in report["diagnostics"].as_array().unwrap() {
        assert!(
            problem["line"].is_u64() && problem["column"].is_u64() && problem["hint"].is_string(),
            "{problem}"
        );
    }
    assert_has(
        world.sh(&format!("cd {package}; ! autohand extensions validate . 2>&1")),
        r#"error[invalid_tool]: unknown field `handlr`
 --> tools/a.json:9:3
  |
9 |   "handlr": "true"
  |   ^^^^^^^^ did you mean `handler`?
"#,
    );
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let world = World::new();
    world.install_tool("good", "true");
    let (daemon, before) = (world.daemon(), world.sh("ls -AR ~/.autohand/extensions"));
    let declare = |path: &str| format!("sed -i 's|tools/a.json|{path}|' autohand.extension.json");
    for (damage, reason) in [
        ("head -c 70000 /dev/zero | tr '\\0' ' ' >> autohand.extension.json", "limit of 64 KiB"),
        ("truncate -s 1G tools/a.json", "limit of 256 KiB"),
        ("truncate -s 513M large", "limit of 512 MiB"),
        ("mkdir many; cd many; seq 20001 | xargs touch", "limit of 20000 files"),
        ("rm tools/a.json; mkfifo tools/a.json", "not a regular file"),
        ("rm autohand.extension.json; mkfifo autohand.extension.json", "not a regular file"),
        ("mkfifo extra", "FIFO"),
        ("head -c 200000 /dev/zero | tr '\\0' '[' > tools/a.json", "invalid JSON"),
        (
            "{ printf -- '---\\nx: '; head -c 200000 /dev/zero | tr '\\0' '['; printf '\\n---\\nP'; } > agents/b.md",
            "passes a limit",
        ),
        ("printf '\\377\\0' > agents/b.md", "not UTF-8"),
        (&declare("../acme.good/tools/good.json"), "invalid path"),
        (&declare("/tools/a.json"), "invalid path"),
        ("ln -sf ../../acme.good/tools/good.json tools/a.json", "symlink"),
        ("mv tools ../elsewhere; ln -s ../elsewhere tools", "out of the package"),
        ("ln -s ../home secrets", "leaves the package"),
        ("sed -i 's/acme.bad/..\\/escape/' autohand.extension.json", "invalid id"),
    ] {
        let package = world.package("acme.bad").tool("a", "true").agent("b", "");
        world.sh(&format!("cd {package}; {damage}"));
        for command in ["validate", "install", "install --link"] {
            assert_eq!(world.fails(&format!("extensions {command} {package}"), reason).code, 1);
        }
        std::fs::remove_dir_all(&package.path).unwrap();
    }
    assert_eq!((world.daemon(), world.sh("ls -AR ~/.autohand/extensions")), (daemon, before));
    assert_eq!(world.tools(), ["good"]);
}

#[test]
fn json_mode_prints_one_document_whatever_happens() {
    let world = World::new();
    for (line, exit, code) in [
        ("extensions show acme.absent", 1, "not_found"),
        ("extensions remove ../.. --yes", 1, "not_found"),
        ("extensions install nowhere", 1, "invalid_package"),
        ("extensions lisst", 2, "usage"),
        ("tools run absent", 125, "not_found"),
    ] {
        assert_eq!(
            (world.run(&format!("{line} --json")).code, &world.json(line)["error"]["code"]),
            (exit, &json!(code)),
            "{line}"
        );
    }
}
