//! Many clients at once leave the daemon as they found it. `ROUNDS` sets the length of the run.

use autohand_proto::{self as api, Input};
use serde_json::json;

use crate::support::*;

#[test]
fn sixty_four_clients_cause_no_error_and_no_growth() {
    let world = World::new();
    world.install_tool("echo", "echo {{text}}");
    world.ok("permissions allow echo --yes");
    let daemon = world.daemon();
    let clients: Vec<_> = (0..64)
        .map(|index| {
            (
                world.grpc(),
                world.package(&format!("soak.p{index}")).tool(&format!("t{index}"), "true"),
            )
        })
        .collect();
    clients.iter().for_each(|(grpc, _)| drop(grpc.list()));
    let descriptors = daemon.descriptors();
    let round = || {
        std::thread::scope(|scope| {
            for (index, (grpc, package)) in clients.iter().enumerate() {
                scope.spawn(move || (0..4).for_each(|turn| act(grpc, package, index + turn)));
            }
        });
        // An idle client sends nothing, so it has to run once more for its cancellations to go out.
        eventually("watches and descriptors are released", || {
            clients.iter().for_each(|(grpc, _)| grpc.wait(tokio::task::yield_now()));
            daemon.watches() == 0 && daemon.descriptors() <= descriptors
        });
        assert!(daemon.number("Threads") <= 70, "{} threads", daemon.number("Threads"));
        daemon.number("VmRSS")
    };
    let warm = (0..3).map(|_| round()).max().unwrap();
    let later: Vec<_> = (0..setting("ROUNDS", 4)).map(|_| round()).collect();
    assert!(later.iter().all(|memory| *memory < warm + (10 << 10)), "{warm} KiB grew to {later:?}");
    assert_eq!(world.tools(), ["echo"]);
    assert_lacks(world.ok("daemon logs"), "ERROR");
}

fn act(grpc: &Grpc, package: &Package, choice: usize) {
    let context = Some(api::Context { yes: true, ..grpc.context.clone() });
    let id = package.manifest["id"].as_str().unwrap().to_owned();
    match choice % 4 {
        0 => assert_eq!(grpc.list().diagnostics, []),
        1 => assert_eq!(grpc.run("echo", &json!({"text": id})).unwrap().stdout, format!("{id}\n")),
        2 => assert_eq!(grpc.next(&mut grpc.watch()).diagnostics, []),
        _ => {
            let source = package.path.display().to_string();
            let install =
                api::InstallRequest { context: context.clone(), source, ..Default::default() };
            grpc.result(
                grpc.registry().install(tokio_stream::once(api::InstallInput::start(install))),
            )
            .unwrap();
            assert!(grpc.list().extensions.iter().any(|extension| extension.id == id));
            grpc.reply(grpc.registry().disable(api::StateRequest {
                context: context.clone(),
                id: id.clone(),
                scope: 0,
            }));
            let remove = api::RemoveRequest { context, id, scope: 0 };
            grpc.result(
                grpc.registry().remove(tokio_stream::once(api::RemoveInput::start(remove))),
            )
            .unwrap();
        }
    }
}
