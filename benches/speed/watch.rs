//! From a saved file to a subscriber's message.

use std::{thread::sleep, time::Duration};

use autohand_proto::ListResponse;
use futures_util::future::join_all;
use tonic::Streaming;

use crate::{
    fixture::{self, Fixture},
    report::{Goal, Report, percentile, time},
    support::{Process, eventually},
};

pub fn measure(report: &mut Report, Fixture { size, .. }: &Fixture) {
    let world = fixture::world();
    let packages = fixture::link_all(&world, *size);
    let grpc = world.grpc();
    let daemon = world.daemon();
    let subscribe = || {
        let mut stream = grpc.watch();
        grpc.next(&mut stream);
        stream
    };
    let mut streams = vec![subscribe()];
    eventually("every package is watched", || daemon.watches() >= 5 * size);
    let mut saves = 0;
    let mut sample = |count: usize, streams: &mut [Streaming<ListResponse>]| {
        let mut save = || {
            saves += 1;
            // Nobody saves back to back.
            sleep(Duration::from_millis(50));
            time(|| {
                packages[0].edit("agents/agent-0.md", "You are", &format!("You are {saves}"));
                grpc.wait(join_all(streams.iter_mut().map(async |stream| {
                    while stream.message().await.unwrap().unwrap().changed != ["bench.p0"] {}
                })));
            })
        };
        (0..count).map(|_| save()).collect::<Vec<_>>()
    };

    let samples = sample(200, &mut streams);
    let [worst, median] = [99, 50].map(|percent| percentile(samples.clone(), percent));
    report.limit(
        &format!("Save to subscriber, {size} linked"),
        "ms",
        median,
        if *size < 1_000 { 15.0 } else { 30.0 },
    );
    report.compare(
        &format!("Its 99th percentile, {size} linked"),
        "ms",
        [worst, median],
        "median",
        Goal::Within(3.0),
    );
    sleep(Duration::from_millis(200));
    let before = processor_time(daemon);
    sleep(Duration::from_secs(5));
    report.figure(
        "Processor time of a watching daemon in 5 idle seconds",
        processor_time(daemon) - before,
    );

    if *size == 100 {
        let watches = daemon.watches();
        world.sh(&format!(
            "cd {}
            ln -s . loop
            mkdir -p node_modules/{{1..1000}}
            printf '%s\n' node_modules/{{1..1000}}/{{1..100}} | xargs touch
            sync",
            packages[0]
        ));
        let crowded = percentile(sample(50, &mut streams), 50);
        report.compare(
            "Save beside 100000 files and a symlink loop",
            "ms",
            [crowded, median],
            "without",
            Goal::Within(1.2),
        );
        assert_eq!(daemon.watches(), watches);
    }
    streams.extend((1..100).map(|_| subscribe()));
    let before = processor_time(daemon);
    report.figure("Save to the last of 100 subscribers", percentile(sample(20, &mut streams), 50));
    report.figure("The daemon's processor time for that", (processor_time(daemon) - before) / 20.0);
}

/// In milliseconds, counted in ticks of ten.
fn processor_time(Process(id): Process) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
    let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}
