//! Granted tool calls through each interface, and the MCP server's start.

use serde_json::json;

use crate::{
    fixture::{Fixture, megabytes},
    peers::{bare_shell, server_everything},
    report::{Goal, Report, medians, time},
    support::Pipe,
};

pub fn tools(report: &mut Report, fixture: &Fixture) {
    let world = &fixture.world;
    let tool = &fixture.granted_tool();
    let run = &format!("tools run {tool}");
    let grpc = world.grpc();
    let [over_grpc, whole, shell] = medians([
        &mut || time(|| assert_eq!(grpc.run(tool, &json!({})).unwrap().exit_code, Some(0))),
        &mut || fixture.cli(run),
        &mut || bare_shell(world),
    ]);
    report.figure("`sh -c true`", shell);
    report.figure("Granted `tools run`", whole);
    report.figure("Granted call over gRPC", over_grpc);
    drop(grpc);
    report.sample("Cold `tools run`", || {
        world.ok("daemon stop");
        fixture.cli(run)
    });

    if fixture.size == 10 {
        world.install_tool("flood", "head -c 1000000000 /dev/zero");
        let daemon = world.daemon();
        let before = megabytes(daemon, "VmRSS");
        report.figure(
            "Streaming 1 GB of output",
            time(|| assert_eq!(world.sh("autohand tools run flood --yes | wc -c"), "1000000000\n")),
        );
        report.limit(
            "Growth of the daemon's peak memory over 1 GB of output",
            "MB",
            megabytes(daemon, "VmHWM") - before,
            5.0,
        );
        world.ok("extensions remove acme.flood --yes");
    }
}

pub fn mcp(report: &mut Report, fixture: &Fixture) {
    let world = &fixture.world;
    let connect = |command| {
        let mut host = Pipe::mcp(command, json!({}));
        assert!(!host.call("tools/list", json!({}))["tools"].as_array().unwrap().is_empty());
        host
    };
    let ours = || connect(world.command("mcp serve"));
    let theirs = || connect(server_everything(world));
    let start = medians([&mut || time(ours), &mut || time(theirs)]);
    report.figure("MCP, from spawn to the tool list", start[0]);
    report.sample("MCP, the same with a cold daemon", || {
        world.ok("daemon stop");
        time(ours)
    });

    let mut host = ours();
    if fixture.size == 100 {
        let name = "server-everything";
        let peer = megabytes(theirs().process(), "VmRSS");
        report.compare(
            &fixture.label("MCP spawn to tool list"),
            "ms",
            start,
            name,
            Goal::Better(20.0),
        );
        report.compare(
            &fixture.label("MCP server's memory"),
            "MB",
            [megabytes(host.process(), "VmRSS"), peer],
            name,
            Goal::Better(5.0),
        );
    }
    let tool = fixture.granted_tool();
    let mut call = || assert_eq!(host.call("tools/call", json!({"name": tool}))["isError"], false);
    report.time("Granted call over MCP", &mut call);
    for method in ["tools/list", "prompts/list", "resources/list"] {
        report.sample(&format!("MCP `{method}`"), || time(|| host.call(method, json!({}))));
    }
}
