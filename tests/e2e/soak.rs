//! Many clients at once leave the daemon as they found it. `ROUNDS` sets the length of the run.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    thread,
};

use autohand_proto::{self as api, Input};
use serde_json::json;

use crate::support::*;

const CLIENTS: usize = 64;
/// The pool for file work, its idle helpers, and the main thread.
const THREAD_LIMIT: u64 = 64 + 8 + 1;
/// The descriptors of its watch and of four spare loopbacks.
const KEPT_BY_SANDBOX: usize = 1 + 4 * 2;
/// In a static executable, the `getrandom` crate keeps `/dev/urandom` open.
const KEPT_FOR_RANDOMNESS: usize = 1;
const MEMORY_SLACK_KIB: u64 = 10 << 10;

struct Client {
    grpc: Grpc,
    /// The package that only this client installs and removes.
    package: Package,
}

#[test]
fn sixty_four_clients_cause_no_error_and_no_growth() {
    let world = World::new();
    // Its descriptors are counted before any client, whose connection might still be closing.
    let mut foreground = world.command("daemon run").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(foreground.stderr.take().unwrap()).lines();
    assert_has(log.next().unwrap().unwrap(), "listening");
    let log = thread::spawn(|| log.map(Result::unwrap).collect::<Vec<_>>().join("\n"));
    let daemon = Process(foreground.id() as i32);
    let at_rest = daemon.descriptors();

    world.install_tool("echo", "echo {{text}}");
    world.ok("permissions allow echo --yes");
    let clients: Vec<_> = (0..CLIENTS).map(|index| Client::new(&world, index)).collect();
    let round = || {
        thread::scope(|scope| {
            for (index, client) in clients.iter().enumerate() {
                scope.spawn(move || (0..4).for_each(|turn| client.act(index + turn)));
            }
        });
        eventually("watches, descriptors and threads are released", || {
            // A client's cancellations go out only while it is making a call.
            clients.iter().for_each(|client| drop(client.grpc.list()));
            // The sandbox watches the workspace's one folder for secrets.
            daemon.watches() == 1
                && daemon.descriptors() <= at_rest + CLIENTS + KEPT_BY_SANDBOX + KEPT_FOR_RANDOMNESS
                && daemon.number("Threads") <= THREAD_LIMIT
        });
        daemon.number("VmRSS")
    };
    let warm = (0..3).map(|_| round()).max().unwrap();
    let later: Vec<_> = (0..setting("ROUNDS", 4)).map(|_| round()).collect();
    // How much work overlaps can lift any one round. Only a leak lifts all of the last ones.
    let settled = later[later.len() / 2..].iter().min().unwrap();
    assert!(*settled < warm + MEMORY_SLACK_KIB, "{warm} KiB grew to {later:?}");
    assert_eq!(world.tools(), ["echo"]);
    world.ok("daemon stop");
    assert!(foreground.wait().unwrap().success());
    assert_lacks(log.join().unwrap(), "ERROR");
}

impl Client {
    fn new(world: &World, index: usize) -> Self {
        let package = world.package(&format!("soak.p{index}")).tool(&format!("t{index}"), "true");
        Self { grpc: world.grpc(), package }
    }

    fn act(&self, choice: usize) {
        let grpc = &self.grpc;
        let id = self.package.manifest["id"].as_str().unwrap();
        match choice % 4 {
            0 => assert_eq!(grpc.list().diagnostics, []),
            1 => {
                let ran = grpc.run("echo", &json!({"text": id})).unwrap();
                assert_eq!(ran.stdout, format!("{id}\n"));
            }
            2 => assert_eq!(grpc.next(&mut grpc.watch()).diagnostics, []),
            _ => self.install_disable_and_remove(id),
        }
    }

    fn install_disable_and_remove(&self, id: &str) {
        let grpc = &self.grpc;
        let context = || Some(api::Context { yes: true, ..grpc.context.clone() });
        let source = self.package.path.display().to_string();
        let install = api::InstallRequest { context: context(), source, ..Default::default() };
        let install = tokio_stream::once(api::InstallInput::start(install));
        grpc.result(grpc.registry().install(install)).unwrap();
        assert!(grpc.list().extensions.iter().any(|extension| extension.id == id));

        let disable = api::StateRequest { context: context(), id: id.to_owned(), scope: 0 };
        grpc.reply(grpc.registry().disable(disable));

        let remove = api::RemoveRequest { context: context(), id: id.to_owned(), scope: 0 };
        let remove = tokio_stream::once(api::RemoveInput::start(remove));
        grpc.result(grpc.registry().remove(remove)).unwrap();
    }
}
