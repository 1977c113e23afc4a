//! Queries share scans and replies, and some check only a part of the registry. None may be stale.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use autohand_proto as api;

use crate::support::*;

fn place(world: &World, name: &str) -> Package {
    let id = format!("acme.{name}");
    Package::new(world.home.join("extensions").join(&id), &id).tool(name, &format!("echo {name}"))
}

/// Files that have just been written are read again anyway, which would hide a stale cache.
fn warm_up(world: &World) {
    thread::sleep(Duration::from_millis(50));
    world.ok("extensions list");
}

#[test]
fn a_call_or_show_follows_a_name_from_one_package_to_another() {
    let world = World::new();
    let [first, _, last] = ["a", "m", "z"].map(|name| place(&world, name));
    let status = |id: &str| world.json(&format!("extensions show {id}"))["status"].clone();

    warm_up(&world);
    last.edit("tools/z.json", r#""z""#, r#""m""#);
    assert_eq!(world.ok("tools run m --yes"), "m\n");
    assert_eq!(status("acme.z"), "conflicted");

    warm_up(&world);
    first.edit("tools/a.json", r#""a""#, r#""m""#);
    assert_eq!(status("acme.m"), "conflicted");
    assert_eq!(world.ok("tools run m --yes"), "a\n");

    // The name passes to the second package, unless that has changed too.
    warm_up(&world);
    first.edit("tools/a.json", r#""m""#, r#""a""#);
    world.write(world.home.join("extensions/acme.m/tools/m.json"), "{");
    assert_eq!(world.ok("tools run m --yes"), "z\n");

    warm_up(&world);
    last.edit("tools/z.json", r#""m""#, r#""new""#);
    assert_eq!(world.ok("tools run a --yes"), "a\n");
    assert_eq!(world.tools(), ["a", "new"]);
}

#[test]
fn a_query_never_gets_a_scan_that_began_before_its_own_write() {
    let world = World::new();
    // It is checked first, so an edit often lands behind a scan that is under way.
    let mut edited = place(&world, "a");
    for index in 0..200 {
        place(&world, &format!("p{index}"));
    }
    world.write("../other/file", "");
    let writer = world.grpc();
    let readers = ["work", "work", "other"].map(|workspace| {
        let mut reader = world.grpc();
        reader.context.cwd = world.root.join(workspace).display().to_string();
        reader
    });
    let is_done = AtomicBool::new(false);
    let mut stale = Vec::new();
    thread::scope(|scope| {
        for reader in &readers {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    reader.list();
                }
            });
        }
        for round in 0..40 {
            let version = format!("1.0.{round}");
            edited = edited.clone().with("version", &*version);
            let listed = writer.list().extensions.first().map(|first| first.version.clone());
            if listed != Some(version) {
                stale.push(round);
            }
        }
        is_done.store(true, Ordering::Relaxed);
    });
    assert_eq!(stale, [0; 0]);
}

#[test]
fn each_scope_and_each_watcher_gets_its_own_view_of_one_snapshot() {
    let world = World::new();
    let user = place(&world, "a");
    let project = Package::new(world.workspace.join(".autohand/extensions/acme.p"), "acme.p")
        .tool("p", "true");
    warm_up(&world);
    let grpc = world.grpc();
    let request =
        |scope: api::Scope| api::ListRequest { context: grpc.context(), scope: scope.into() };
    let ids = |listing: api::ListResponse| {
        Vec::from_iter(listing.extensions.into_iter().map(|one| one.id))
    };
    let mut watchers = Vec::new();
    for (scope, expected) in [
        (api::Scope::Unspecified, &["acme.a", "acme.p"][..]),
        (api::Scope::User, &["acme.a"]),
        (api::Scope::Project, &["acme.p"]),
    ] {
        assert_eq!(ids(grpc.reply(grpc.registry().list(request(scope)))), expected);
        let mut watcher = grpc.reply(grpc.registry().watch(request(scope)));
        assert_eq!(ids(grpc.next(&mut watcher)), expected);
        watchers.push(watcher);
    }

    user.with("version", "2.0.0");
    assert_eq!(grpc.next(&mut watchers[0]).changed, ["acme.a"]);
    assert_eq!(grpc.next(&mut watchers[1]).changed, ["acme.a"]);
    assert_eq!(grpc.next(&mut grpc.watch()).changed, [""; 0]);
    project.with("version", "2.0.0");
    assert_eq!(grpc.next(&mut watchers[2]).changed, ["acme.p"]);
}

#[test]
fn a_new_watcher_hears_of_files_that_no_snapshot_covers() {
    let world = World::new();
    let package = world.package("acme.a").tool("a", "true");
    world.ok(&format!("extensions install {package} --link"));
    warm_up(&world);
    let grpc = world.grpc();
    assert_eq!(grpc.next(&mut grpc.watch()).warnings, []);
    package.write("tools/b.json", package.read("tools/a.json"));
    assert_has(&grpc.next(&mut grpc.watch()).warnings[0].file, "tools/b.json");
}
