//! Queries and changes of the registry.

use autohand_proto as api;
use futures_util::future::join_all;

use crate::{
    fixture::{self, Fixture, megabytes},
    report::{Goal, Report, medians},
};

pub fn measure(report: &mut Report, fixture: &Fixture) {
    let world = &fixture.world;
    let size = fixture.size;
    let codex = fixture.codex();
    let spare = fixture::package(&world.root.join("sources"), size);

    let list = medians([&mut || fixture.cli("extensions list --json"), &mut || codex.list()]);
    report.compare(&fixture.label("`list --json`"), "ms", list, "Codex", Goal::Better(5.0));
    let install = || fixture.cli(&format!("extensions install {spare}"));
    let remove = || fixture.cli(&format!("extensions remove bench.p{size} --yes"));
    let installed = medians([&mut || then_undo(install, remove), &mut || codex.install()]);
    report.compare(&fixture.label("`install`"), "ms", installed, "Codex", Goal::Better(3.0));
    report.sample("`remove`", || {
        install();
        remove()
    });
    let switch = |verb| fixture.cli(&format!("extensions {verb} bench.p1"));
    report.sample("`disable`", || then_undo(|| switch("disable"), || switch("enable")));
    for (row, line) in [
        ("`show`", &*format!("extensions show bench.p{} --json", fixture.middle)),
        ("`validate`", &format!("extensions validate {spare}")),
        ("`doctor`", "extensions doctor"),
        ("`tools list`", "tools list --json"),
        ("`permissions list`", "permissions list"),
        ("`session snapshot`", "session snapshot --json"),
    ] {
        report.sample(row, || fixture.cli(line));
    }
    let check = medians([&mut || fixture.cli("extensions sync --check --scope user"), &mut || {
        codex.list()
    }]);
    report.figure("`sync --check`", check[0]);

    let grpc = world.grpc();
    report.time("gRPC `List`", || assert_eq!(grpc.list().extensions.len(), size));
    report.time("gRPC `Show`", || {
        drop(grpc.reply(grpc.registry().show(api::ShowRequest {
            context: grpc.context(),
            id: format!("bench.p{}", fixture.middle),
            scope: 0,
        })))
    });
    report.time("gRPC `List`, 32 at once", || {
        let list = async || {
            let request = api::ListRequest { context: grpc.context(), scope: 0 };
            assert_eq!(
                grpc.registry().list(request).await.unwrap().get_ref().extensions.len(),
                size
            );
        };
        grpc.wait(join_all((0..32).map(|_| list())));
    });
    drop(grpc);
    let memory = report
        .figure("Daemon's memory after all the above, MB", megabytes(world.daemon(), "VmRSS"));

    let cold = |line: &str| {
        world.ok("daemon stop");
        fixture.cli(line)
    };
    let start = medians([&mut || cold("extensions list --json"), &mut || codex.list()]);
    report.figure("Cold `list`", start[0]);
    report.sample("Cold `sync --check`", || cold("extensions sync --check --scope user"));
    if size == 100 {
        report.compare(
            &fixture.label("Cold start and `list`"),
            "ms",
            start,
            "Codex `list`",
            Goal::Within(2.0),
        );
        report.compare(
            &fixture.label("`sync --check`"),
            "ms",
            check,
            "Codex `list`",
            Goal::Better(1.0),
        );
    }
    if size >= 100 {
        report.limit(
            &fixture.label("Daemon's memory"),
            "MB",
            memory,
            if size == 100 { 25.0 } else { 60.0 },
        );
    }
}

/// The time of a change, without that of taking it back.
pub fn then_undo(change: impl Fn() -> f64, undo: impl Fn() -> f64) -> f64 {
    let elapsed = change();
    undo();
    elapsed
}
