//! Tests that mount file systems, lower limits or change user. As root, run them with
//! `cargo test privileged -- --ignored`.

use std::{
    net::{Ipv4Addr, UdpSocket},
    thread,
};

use crate::support::*;

/// Runs a script, and the daemon that it starts, with mounts and limits of their own.
fn isolated(world: &World, script: &str) -> String {
    let script = format!("trap 'autohand daemon stop >/dev/null' EXIT; exec 2>&1\n{script}");
    world.sh(&format!("unshare --user --map-root-user --mount bash -ec {}", quote(script)))
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_loses_nothing_and_removing_still_works() {
    let world = World::new();
    let old = Package::new(world.root.join("old"), "acme.a").tool("a", "echo old");
    let new = Package::new(world.root.join("new"), "acme.a").tool("a", "echo new");
    let said = isolated(
        &world,
        &format!(
            "mkdir ~/.autohand; mount -t tmpfs -o size=1m none ~/.autohand
            autohand extensions install {old}; cat /dev/zero > ~/.autohand/filler || true
            autohand extensions install {new} --replace && exit 1
            autohand extensions disable acme.a && exit 1
            autohand daemon stop; autohand tools run a --yes; autohand extensions sync --check --scope user
            autohand extensions remove acme.a --yes; autohand extensions sync --check --scope user"
        ),
    );
    assert_eq!(said.matches("hint: free some disk space").count(), 2, "{said}");
    assert_has(
        &said,
        "old\nIn sync with the lock file (1 package)\nRemoved acme.a\nIn sync with the lock file (0 packages)\n",
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_does_not_stop_a_revocation() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "echo ran a").tool("b", "echo ran b");
    let said = isolated(
        &world,
        &format!(
            "mkdir ~/.autohand; mount -t tmpfs -o size=1m none ~/.autohand
            autohand extensions install {package}
            autohand permissions allow a --yes; autohand permissions allow b --yes
            cat /dev/zero > ~/.autohand/filler && exit 1
            autohand permissions revoke a
            autohand tools run a && exit 1
            autohand tools run b"
        ),
    );
    assert_has(&said, "a was not run: it needs approval");
    assert_has(&said, "ran b\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_home_and_workspace_still_run_tools() {
    let world = World::new();
    let package = world.install_tool("a", "echo ran");
    world.ok("daemon stop");
    let said = isolated(
        &world,
        &format!(
            "for folder in ~ \"$PWD\"; do mount --bind $folder $folder; mount -o remount,bind,ro $folder; done; cd \"$PWD\"
            autohand tools run a --yes
            autohand extensions disable acme.a && exit 1
            autohand extensions remove acme.a --yes && exit 1
            autohand extensions install {package} --scope project && exit 1
            true"
        ),
    );
    assert!(
        said.starts_with("ran\n") && said.matches("Read-only file system").count() == 3,
        "{said}"
    );
    assert_eq!(world.tools(), ["a"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_watch_survives_the_limit_on_watches() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "true");
    world.ok(&format!("extensions install {package} --link"));
    world.ok("daemon stop");
    let mut limited = world.program("unshare");
    limited.args(["--user", "--map-root-user", "bash", "-ec"]).arg(
        "echo 2 > /proc/sys/user/max_inotify_watches
        autohand daemon start --json > daemon.json
        exec autohand extensions watch --json",
    );
    let mut watch = Pipe::open(limited, Framing::Lines);
    watch.next();
    for version in ["2.0.0", "3.0.0"] {
        package.clone().with("version", version);
        watch.until(|listing| listing["extensions"][0]["version"] == version);
    }
    let daemon: serde_json::Value = serde_json::from_str(&world.read("daemon.json")).unwrap();
    assert!(Process(daemon["pid"].as_i64().unwrap() as i32).watches() <= 2);
}

#[test]
#[ignore = "needs root"]
fn another_user_is_refused_at_the_socket() {
    let mut world = World::new();
    world.sh(&format!(
        "cp {} ../copy; chmod a+rx .. ../copy; chown -R 65534 ~",
        quote(&world.executable)
    ));
    world.executable = world.root.join("copy");
    world.wrapper =
        ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"].map(Into::into).into();
    // Root passes every file mode, so only the two ends' own checks stand in its way.
    let grpc = world.grpc();
    assert!(
        grpc.wait(
            grpc.registry().list(autohand_proto::ListRequest { context: grpc.context(), scope: 0 })
        )
        .is_err()
    );
    assert_has(world.ok("daemon logs"), "refused a connection from another user");
    assert_has(world.sh("! autohand extensions list 2>&1"), "belongs to another user");
}

/// Answers each query for an IPv4 address with 127.0.0.1, and any other with none.
fn answer_dns(socket: &UdpSocket) {
    const TYPE_A: [u8; 4] = [0, 1, 0, 1];
    let mut query = [0; 512];
    while let Ok((length, client)) = socket.recv_from(&mut query) {
        let mut reply = query[..length].to_vec();
        reply[2..4].copy_from_slice(&[0x81, 0x80]);
        if reply.ends_with(&TYPE_A) {
            reply[7] = 1;
            reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1]);
        }
        socket.send_to(&reply, client).unwrap();
    }
}

#[test]
#[ignore = "needs root, and user namespaces"]
fn host_names_are_found_in_the_hosts_file_and_in_dns() {
    let world = World::new();
    let dns = UdpSocket::bind((Ipv4Addr::new(127, 53, fastrand::u8(1..), 1), 53)).unwrap();
    world.write("resolv.conf", format!("nameserver {}\n", dns.local_addr().unwrap().ip()));
    world.write("hosts", "127.0.0.1 listed.test\n");
    world.write("nsswitch.conf", "hosts: files mymachines resolve myhostname dns\n");
    let provider = Provider::new(|_| Reply::Text("Found."));
    let said = |host: &str| {
        let options = provider.options("openai").replace("127.0.0.1", host);
        isolated(
            &world,
            &format!(
                "for file in resolv.conf hosts nsswitch.conf; do mount --bind $file /etc/$file; done
                autohand -p go {options}
                cat /proc/$(autohand daemon status --json | sed -n 's/.*\"pid\": \\([0-9]*\\).*/\\1/p')/maps"
            ),
        )
    };
    assert_has(said("listed.test"), "Found.");
    thread::spawn(move || answer_dns(&dns));
    let said = said("served.test");
    assert_has(&said, "Found.");
    // Modules would bring a second C library into a static executable.
    assert_eq!(said.contains("libc.so"), !cfg!(static_glibc), "{said}");
}
