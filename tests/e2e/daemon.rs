//! The daemon's lifecycle, and the standard gRPC services.

use std::process::Stdio;

use rustix::process::Signal;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::support::*;

#[test]
fn it_starts_reports_logs_and_stops() {
    let mut world = World::new();
    world.set("SOME_API_KEY", "very-secret");
    world.set("AUTOHAND_LOG", "debug");
    assert_eq!(world.json("daemon status")["running"], false);
    assert!(!world.home.exists());
    world.install_tool("a", "true");
    world.ok("tools run a --yes");
    let daemon = world.daemon();
    assert_eq!(world.sh("stat -c %a ~/.autohand/run"), "700\n");
    world.fails("daemon run", "already running");
    assert_eq!(world.ok("daemon stop"), "Daemon stopped\n");
    daemon.wait_until_gone();
    assert_eq!(world.ok("daemon stop"), "Daemon is not running\n");
    assert_has(world.ok("daemon logs"), "install id=acme.a");
    world.sh("! grep -r very-secret ~/.autohand");
}

#[test]
fn it_runs_in_the_foreground_until_a_signal() {
    let world = World::new();
    let mut child = world.command("daemon run").stderr(Stdio::null()).spawn().unwrap();
    eventually("it listens", || world.json("daemon status")["pid"] == child.id());
    Process(child.id() as i32).signal(Signal::TERM);
    assert!(child.wait().unwrap().success());
    assert!(!world.has(world.home.join("run/daemon.sock")));
}

#[test]
fn twenty_cold_starts_give_one_daemon() {
    let world = World::new();
    let pids = world.sh("for _ in $(seq 20); do autohand daemon start & done; wait");
    assert_eq!(pids, world.ok("daemon status").repeat(20));
    assert_eq!(world.ok("daemon logs").matches("listening").count(), 1);
}

#[test]
fn it_keeps_none_of_its_starters_descriptors_or_surroundings() {
    let world = World::new();
    assert_eq!(
        world.sh("STARTER=leaked autohand extensions list 3>&1 4>&1 | cat"),
        "No extensions installed.\n"
    );
    world.install_tool("show", "echo \"${STARTER-unset} $MINE $(umask)\"");
    assert_eq!(world.sh("umask 027; MINE=mine autohand tools run show --yes"), "unset mine 0027\n");
}

#[test]
fn it_recovers_from_a_kill_and_a_deleted_socket() {
    let world = World::new();
    world.install_tool("a", "true");
    world.daemon().kill();
    let second = world.daemon();
    world.sh("rm ~/.autohand/run/daemon.sock");
    assert_eq!(world.tools(), ["a"]);
    assert_eq!(world.daemon(), second);
}

#[test]
fn it_leaves_when_idle_or_when_its_home_is_gone() {
    let mut world = World::new();
    let daemon = world.daemon();
    world.sh("rm -r ~/.autohand");
    daemon.wait_until_gone();
    world.set("AUTOHAND_IDLE_SECONDS", 1);
    world.daemon().wait_until_gone();
    assert_has(world.ok("daemon logs"), "it is idle");
}

#[test]
fn a_deleted_home_or_workspace_loses_nothing_else() {
    let world = World::new();
    world.ok(&format!(
        "extensions install {} --scope project",
        world.package("acme.a").tool("a", "true")
    ));
    world.sh("rm -r ~/.autohand");
    world.install_tool("b", "true");
    assert_eq!(world.tools(), ["a", "b"]);
    assert_has(
        world.sh("rm -r \"$PWD\"; ! autohand extensions list 2>&1"),
        "the current folder cannot be used",
    );
    assert_eq!(world.tools(), ["b"]);
}

#[test]
fn a_long_home_path_still_gets_a_socket() {
    let mut world = World::new();
    world.set("AUTOHAND_HOME", world.root.join("long ".repeat(30)).display());
    world.install_tool("a", "echo ran");
    assert_eq!(world.ok("tools run a --yes"), "ran\n");
}

#[test]
fn an_upgrade_waits_for_a_live_session_and_then_takes_over() {
    let mut world = World::new();
    let upgrade = format!("cp {} ../next; mv ../next ../installed", quote(&world.executable));
    world.sh(&upgrade);
    world.executable = world.root.join("installed");
    world.install_tool("a", "echo ran");
    let (old, mut session) = (world.daemon(), world.terminal("--yes"));
    session.ready();

    world.sh(&upgrade);
    assert_eq!(world.tools(), ["a"]);
    world.fails("extensions disable acme.a", "another build");
    assert_has(session.say("!a"), "ran\n");
    session.submit("/quit");
    assert_eq!(session.finish().0, 0);
    world.ok("extensions disable acme.a");
    old.wait_until_gone();
}

#[test]
fn no_write_fails_while_an_idle_daemon_makes_way() {
    let mut world = World::new();
    world.sh(&format!("cp {} ../installed", quote(&world.executable)));
    world.executable = world.root.join("installed");
    world.install_tool("a", "true");
    for round in 1..=15 {
        world.sh(&format!("touch -d @{round} ../installed"));
        std::thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| world.ok("extensions disable acme.a"));
            }
        });
    }
}

#[test]
fn it_serves_health_and_reflection() {
    let world = World::new();
    let grpc = world.grpc();
    let request = HealthCheckRequest { service: "autohand.v1.Registry".into() };
    assert_eq!(
        grpc.reply(HealthClient::new(grpc.channel.clone()).check(request)).status(),
        ServingStatus::Serving
    );
    let request = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices(String::new())),
        ..Default::default()
    };
    let mut replies = grpc.reply(
        ServerReflectionClient::new(grpc.channel.clone())
            .server_reflection_info(tokio_stream::once(request)),
    );
    assert_has(format!("{:?}", grpc.next(&mut replies)), "autohand.v1.Tools");
}
