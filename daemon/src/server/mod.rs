//! The daemon's life: taking the lock, serving the socket, and leaving.

mod system;

use std::{
    env,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use autohand_shared::{Executable, Home, RunFolder, VERSION};
use tokio::{
    net::{UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::{interval, sleep},
};
use tokio_stream::wrappers::ReceiverStream;
use tracing_subscriber::fmt::writer::MakeWriterExt;

use crate::{capped_log::CappedLog, rpc::Services};

const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);
const HOUSEKEEPING: Duration = Duration::from_secs(1);
/// How long clients get to take their last messages.
const FAREWELL: Duration = Duration::from_millis(300);

/// Serves until it is told to stop. A `detached` daemon was started by a client, and outlives it.
pub fn run(detached: bool) -> io::Result<()> {
    if detached {
        system::leave_parent()?;
    }
    let (home, build) = (Home::from_env()?, Executable::current()?.build()?);
    let folder = home.run_folder();
    env::set_current_dir("/")?;
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    let lifetime = take_lifetime_lock(&folder)?;
    start_logging(&folder, detached);

    // Requests only pass through this thread: file work has a pool of its own.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(64)
        .build()?;
    let served = runtime.block_on(serve(
        Services::new(&home, &folder, build),
        &home,
        &folder,
        &lifetime,
        detached,
    ));
    // A write that has begun is given time to finish.
    runtime.shutdown_timeout(Duration::from_secs(30));
    tracing::info!("stopped");
    // Only the end of the process releases the lock, which is what `daemon stop` waits for.
    std::mem::forget(lifetime);
    served
}

fn take_lifetime_lock(folder: &RunFolder) -> io::Result<File> {
    let lock = folder.open_lock(&folder.lifetime_lock())?;
    // A client holds it for an instant when it looks for a daemon.
    for _ in 0..50 {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::new(
        io::ErrorKind::AddrInUse,
        format!("a daemon is already running on {}", folder.socket().display()),
    ))
}

fn start_logging(folder: &RunFolder, detached: bool) {
    use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};
    let level = env::var("AUTOHAND_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    let writer =
        Arc::new(CappedLog::new(folder.log())).and(io::stderr.with_filter(move |_| !detached));
    // Only our own events: a library's could hold a request's headers.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(writer)
        .finish()
        .with(ours)
        .init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

async fn serve(
    services: Services,
    home: &Home,
    folder: &RunFolder,
    lifetime: &File,
    detached: bool,
) -> io::Result<()> {
    let lifecycle = services.lifecycle.clone();
    // A handler also undoes an inherited "ignore", which tools would otherwise inherit in turn.
    for kind in
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup(), SignalKind::quit()]
    {
        let (mut signals, lifecycle) = (signal(kind)?, lifecycle.clone());
        tokio::spawn(async move {
            signals.recv().await;
            lifecycle.stop("a signal");
        });
    }
    let socket = folder.socket();
    let (mut listener, lock_identity) =
        (bind(&socket)?, lifetime.metadata().map(|lock| (lock.dev(), lock.ino()))?);
    let holds_lock = || {
        fs::metadata(folder.lifetime_lock())
            .is_ok_and(|lock| (lock.dev(), lock.ino()) == lock_identity)
    };
    let had_home = home.path().exists();
    tracing::info!(version = VERSION, pid = std::process::id(), socket = %socket.display(), "listening");
    if detached {
        system::announce_ready()?;
    }

    let (connections, incoming) = mpsc::channel::<io::Result<UnixStream>>(64);
    let idle_limit = env::var("AUTOHAND_IDLE_SECONDS")
        .ok()
        .and_then(|seconds| seconds.parse().ok())
        .map(Duration::from_secs);
    let idle_limit = idle_limit.or(detached.then_some(IDLE_LIMIT));
    let registry = services.registry.clone();
    let accept = async {
        let mut housekeeping = interval(HOUSEKEEPING);
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) if is_same_user(&stream) => drop(connections.send(Ok(stream)).await),
                    Ok(_) => tracing::warn!("refused a connection from another user"),
                    Err(error) => {
                        tracing::warn!(%error, "could not accept a connection");
                        sleep(Duration::from_millis(50)).await;
                    }
                },
                _ = housekeeping.tick() => {
                    if !holds_lock() || (had_home && !home.path().exists()) {
                        lifecycle.stop_unless_working("its home or lock is gone");
                    } else if !socket.exists() && let Ok(fresh) = bind(&socket) {
                        tracing::info!("made the deleted socket again");
                        listener = fresh;
                    }
                    idle_limit.inspect(|limit| lifecycle.stop_if_idle_for(*limit));
                    registry.evict();
                }
                () = lifecycle.stopping() => break,
            }
        }
        if holds_lock() {
            let _ = fs::remove_file(&socket);
        }
        lifecycle.close();
        // Whoever connected in time must hear that their call was not taken, so that they try again.
        let listener = listener.into_std()?;
        while let Ok((stream, _)) = listener.accept() {
            stream.set_nonblocking(true)?;
            let stream = UnixStream::from_std(stream)?;
            if is_same_user(&stream) {
                let _ = connections.send(Ok(stream)).await;
            }
        }
        drop(connections);
        sleep(FAREWELL).await;
        Ok(())
    };
    // The end of `incoming` starts the graceful shutdown.
    let server = tonic::transport::Server::builder()
        .add_routes(services.routes().map_err(io::Error::other)?)
        .serve_with_incoming_shutdown(ReceiverStream::new(incoming), std::future::pending());
    tokio::select! {
        biased;
        accepted = accept => accepted,
        served = server => served.map_err(io::Error::other),
    }
}

/// Only the holder of the lifetime lock calls this, so a socket that is there is a dead one.
fn bind(socket: &Path) -> io::Result<UnixListener> {
    let _ = fs::remove_file(socket);
    UnixListener::bind(socket).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on {}: {error}", socket.display()))
    })
}

fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}
