//! Clients of other builds, limits and sandboxes share a home, and none gets another's world.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const SANDBOX: [&str; 2] = ["setpriv", "--no-new-privs"];

fn wrap(world: &mut World, words: &[&str]) {
    world.wrapper = words.iter().map(|word| word.to_string()).collect();
}

/// Makes `world` run a copy of the executable. Each call gives the same path a new build.
fn install_new_build(world: &mut World) {
    world.sh(&format!("cp {} ../next; mv ../next ../installed", quote(&world.executable)));
    world.executable = world.root.join("installed");
}

fn daemons_started(world: &World) -> usize {
    world.ok("daemon logs").matches("listening").count()
}

#[test]
fn two_builds_serve_side_by_side_and_one_stop_ends_both() {
    let mut world = World::new();
    world.install_tool("a", "echo ran");
    let mut first_host = Pipe::mcp(world.command("mcp serve"), json!({}));
    let first = world.daemon();
    install_new_build(&mut world);
    let mut second_host = Pipe::mcp(world.command("mcp serve"), json!({}));
    let second = world.daemon();

    world.install_tool("b", "true");
    for host in [&mut first_host, &mut second_host] {
        assert_eq!(each(&host.call("tools/list", json!({}))["tools"], "name"), ["a", "b"]);
    }
    assert_eq!(daemons_started(&world), 2);
    assert_eq!(world.json("daemon status")["others"], 1);
    drop([first_host, second_host]);
    assert_eq!(world.ok("daemon stop"), "2 daemons stopped\n");
    first.wait_until_gone();
    second.wait_until_gone();
}

#[test]
fn an_upgrade_disturbs_neither_an_open_session_nor_the_new_build() {
    let mut world = World::new();
    install_new_build(&mut world);
    world.install_tool("a", "echo ran");
    let mut session = world.terminal("--yes");
    session.ready();
    install_new_build(&mut world);
    world.install_tool("b", "echo new");
    assert_eq!(world.ok("tools run b --yes"), "new\n");
    assert_has(session.say("!b"), "new\n");
}

#[test]
fn a_client_whose_executable_was_replaced_outlives_its_daemon() {
    let mut world = World::new();
    install_new_build(&mut world);
    let mut watch = Pipe::open(world.command("extensions watch --json"), Framing::Lines);
    watch.next();
    install_new_build(&mut world);
    world.ok("daemon stop");
    world.install_tool("a", "true");
    watch.until(|listing| listing["extensions"][0]["id"] == "acme.a");
    assert_eq!(daemons_started(&world), 2);
}

#[test]
fn every_tool_gets_its_own_callers_limits_and_priority() {
    const PROBE: &str = "nice; ionice; ulimit -Sn; ulimit -Hn; ulimit -f; \
        chrt -p $$ | cut -d: -f2; cat /proc/self/oom_score_adj; \
        grep -E '^(Cpus_allowed|NoNewPrivs):' /proc/self/status";
    let world = World::new();
    world.write("probe.sh", PROBE);
    let package = world.package("acme.probe").tool("probe", "sh probe.sh");
    world.ok(&format!("extensions install {}", package.access("probe", "unconfined".into())));
    let first_cpu = "taskset -c $(grep -Po 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)";
    let wrappers = [
        "nice -n 3",
        "ionice -c 3",
        "chrt --batch 0",
        "choom -n 1000 --",
        "prlimit --nofile=300:",
        "prlimit --fsize=100000000",
        "setpriv --no-new-privs",
        first_cpu,
    ];
    let plain = world.sh("sh probe.sh");
    for wrapper in wrappers {
        world.ok("daemon stop");
        let wrapped = world.sh(&format!("{wrapper} sh probe.sh"));
        let run_wrapped = format!("{wrapper} autohand tools run probe --yes");
        assert_eq!(world.sh(&run_wrapped), wrapped, "{wrapper}, starting the daemon");
        assert_eq!(world.ok("tools run probe --yes"), plain, "after {wrapper}");
        assert_eq!(world.sh(&run_wrapped), wrapped, "{wrapper}, beside a plain daemon");
    }
}

#[test]
fn nobody_inherits_the_starters_signal_settings() {
    let world = World::new();
    world.sh("env --ignore-signal=USR1,CHLD,TSTP --block-signal=TERM,USR2 autohand daemon start");
    let probe = "exec grep -E '^Sig(Ign|Blk)' /proc/self/status";
    world.install_tool("probe", probe);
    let said = world.ok("tools run probe --yes");
    // The C library keeps signals 32 and 33 for itself.
    let masks = said.lines().map(|line| u64::from_str_radix(&line[8..], 16).unwrap() & 0x7fff_ffff);
    assert_eq!(masks.collect::<Vec<_>>(), [0, 0], "{said}");
    world.ok("daemon stop");
    let log = world.ok("daemon logs");
    assert_has(&log, "reason=\"a signal\"");
    assert_eq!(daemons_started(&world), 1);
}

#[test]
fn a_sandboxed_client_serves_itself_and_starts_no_daemon() {
    let mut world = World::new();
    wrap(&mut world, &SANDBOX);
    world.install_tool("a", "grep NoNewPrivs /proc/self/status; umask; exit 3");
    let run = "setpriv --no-new-privs env --ignore-signal=CHLD autohand tools run a --yes";
    assert_eq!(world.sh(&format!("umask 027; {run} || echo $?")), "NoNewPrivs:\t1\n0027\n3\n");
    assert_eq!(daemons_started(&world), 0);
}

#[test]
fn a_client_that_serves_itself_deletes_what_it_removed_before_it_exits() {
    let mut world = World::new();
    wrap(&mut world, &SANDBOX);
    for _ in 0..5 {
        world.install_tool("a", "true");
        world.ok("extensions remove acme.a --yes");
        assert_eq!(world.sh("find ~/.autohand -name '.tmp-*'"), "");
    }
}

#[test]
fn a_client_that_serves_itself_leaves_no_tool_behind() {
    let mut world = World::new();
    world.install_tool("slow", "echo $$ > pid; exec sleep 600");
    wrap(&mut world, &SANDBOX);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut run = world.command("tools run slow --yes").stderr(Stdio::null()).spawn().unwrap();
        let tool = world.process_in("pid");
        Process(run.id() as i32).signal(signal);
        assert!(!run.wait().unwrap().success());
        tool.wait_until_gone();
        world.sh("rm pid");
    }
}

#[test]
fn a_socket_that_cannot_be_connected_to_is_done_without() {
    let world = World::new();
    world.install_tool("a", "echo ran");
    let socket = world.json("daemon status")["socket"].as_str().unwrap().to_owned();
    world.ok("daemon stop");
    // A link to itself makes `connect` fail for root too.
    std::os::unix::fs::symlink(&socket, &socket).unwrap();
    assert_eq!(world.ok("tools run a --yes"), "ran\n");
    world.fails("daemon start", "cannot connect to");
    assert_eq!(daemons_started(&world), 1);
}

#[test]
fn a_daemon_does_nothing_for_a_peer_that_is_more_confined() {
    let world = World::new();
    world.install_tool("a", "touch ran");
    world.ok("permissions allow a --yes");
    let socket = world.json("daemon status")["socket"].as_str().unwrap().to_owned();
    // This test's own executable plays the sandboxed API client.
    let mut peer = world.program(SANDBOX[0]);
    peer.arg(SANDBOX[1]).arg(std::env::current_exe().unwrap());
    peer.args(["--exact", "daemon::worlds::the_confined_peer", "--ignored"])
        .env("PEER_SOCKET", socket);
    let outcome = Outcome::from(peer.output().unwrap());
    assert_has(&outcome.stdout, "1 passed");
    assert!(!world.has("ran"));

    world.grpc().run("a", &json!({})).unwrap();
    assert!(world.has("ran"));
}

#[test]
#[ignore = "a part of the test above, which starts it"]
fn the_confined_peer() {
    let grpc = Grpc::connect(&std::env::var("PEER_SOCKET").unwrap(), Default::default());
    let refusal = grpc.run("a", &json!({})).unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::PermissionDenied);
    assert_eq!(autohand_proto::Error::from_status(&refusal).unwrap().code, "other_world");
}

mod privileged {
    use super::*;

    /// Runs a script with mounts and a network of its own.
    fn unshared(world: &World, script: &str) -> String {
        world
            .sh(&format!("unshare --user --map-root-user --mount --net bash -ec {}", quote(script)))
    }

    #[test]
    #[ignore = "needs user namespaces"]
    fn nobody_gets_anothers_mounts_or_network() {
        let world = World::new();
        let probe = "readlink /proc/self/ns/net /proc/self/ns/mnt";
        let package = world.package("acme.a").tool("a", probe).access("a", "unconfined".into());
        let inside = unshared(
            &world,
            &format!(
                "mkdir ../other; mount --bind ../other \"$PWD\"; cd \"$PWD\"
                autohand extensions install {package} >/dev/null
                {probe}; autohand tools run a --yes"
            ),
        );
        let (own, tools) = inside.split_at(inside.len() / 2);
        assert_eq!(own, tools);

        assert_eq!(world.ok("tools run a --yes"), world.sh(probe));
        world.ok(&format!("extensions install {package} --scope project"));
        assert!(world.has(".autohand/extensions/acme.a") && !world.has("../other/.autohand"));
        assert_eq!(world.ok("daemon stop"), "2 daemons stopped\n");
    }

    #[test]
    #[ignore = "needs user namespaces"]
    fn a_read_only_home_needs_no_daemon() {
        let world = World::new();
        world.install_tool("a", "echo ran");
        let script = "mount --bind ~ ~; mount -o remount,bind,ro ~; autohand tools run a --yes";
        assert_eq!(unshared(&world, script), "ran\n");
        assert_eq!(world.ok("daemon stop"), "Daemon stopped\n");
    }
}
