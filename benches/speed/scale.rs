//! What ten times the packages cost. Smaller steps are hidden by the fixed cost of a process.

use serde_json::json;

use crate::{
    fixture::{self, Fixture, megabytes},
    registry::then_undo,
    report::Report,
    support::Pipe,
};

pub fn measure(report: &mut Report) {
    report.new_table();
    for size in [100, 1_000, 10_000] {
        eprintln!("scale, {size} packages");
        report.column(format!("{size} packages"));
        let fixture = Fixture::without_installing(size);
        let world = &fixture.world;
        let spare = fixture::package(&world.root, size);
        let install = || {
            then_undo(
                || fixture.cli(&format!("extensions install {spare}")),
                || fixture.cli(&format!("extensions remove bench.p{size} --yes")),
            )
        };

        report.sample("Cold `list`", || {
            world.ok("daemon stop");
            fixture.cli("extensions list --json")
        });
        report.figure("Daemon's memory after it, MB", megabytes(world.daemon(), "VmRSS"));
        for (row, line) in [
            ("`list`", "extensions list --json"),
            ("`show`", &format!("extensions show bench.p{}", fixture.middle)),
            ("`doctor`", "extensions doctor"),
            ("`tools list`", "tools list --json"),
            ("`session snapshot`", "session snapshot --json"),
            ("Granted `tools run`", &format!("tools run {}", fixture.granted_tool())),
        ] {
            report.sample(row, || fixture.cli(line));
        }
        report.sample("`install`", install);
        let mut host = Pipe::mcp(world.command("mcp serve"), json!({}));
        for method in ["tools/list", "resources/list"] {
            report.time(&format!("MCP `{method}`"), || drop(host.call(method, json!({}))));
        }
        drop(host);

        let adding = fixture.cli("hosts add claude codex gemini --scope user --yes");
        report.figure("`hosts add` of three, once", adding);
        report.sample("`hosts list`", || fixture.cli("hosts list"));
        report.sample("`install`, with those hosts", install);
    }
}
