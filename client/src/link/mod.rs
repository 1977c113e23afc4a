//! The connection to a server, and the rules for trying a call again.
//!
//! The server is the daemon of this build and world if one can be had, and otherwise this process.

mod connector;
mod conversation;
mod launch;
pub mod own_process;
mod stream;
mod watch;

use std::{
    error::Error as _,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use autohand_proto::{self as api, MESSAGE_LIMIT};
use autohand_shared::ErrorCode;
pub use conversation::{Conversation, Step};
pub use launch::{Launcher, does_not_answer};
pub use stream::{Dialled, Greeting};
use tokio::{sync::SetOnce, time::sleep};
use tonic::{Response, Status, transport::Channel};
pub use watch::Watch;

use self::connector::{Chooser, Connector};
use crate::failure::{Failure, Result};

/// How often a call is repeated after its server went away.
const RECONNECTIONS: u32 = 4;
/// How long a call waits for a server that has too many others under way.
const BUSY_LIMIT: Duration = Duration::from_secs(120);
const BUSY_PAUSE: Duration = Duration::from_millis(100);

/// Connects on first use, and starts a daemon whenever there is none.
#[derive(Clone)]
pub struct Link {
    pub launcher: Arc<Launcher>,
    channel: Arc<Mutex<Option<Channel>>>,
    /// Set once this process serves itself. It never goes back, because its sessions live here.
    serves_itself: Arc<SetOnce<()>>,
    tell: Tell,
}

/// Tells the user why a call is slow.
type Tell = fn(String);

/// The means to make one call.
#[derive(Clone)]
pub struct Wire(Channel);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
}

macro_rules! clients {
    ($($method:ident: $module:ident::$client:ident),*) => {
        impl Wire {$(
            pub fn $method(self) -> api::$module::$client<Channel> {
                api::$module::$client::new(self.0).max_decoding_message_size(MESSAGE_LIMIT)
            }
        )*}
    };
}

clients! {
    authoring: authoring_client::AuthoringClient,
    daemon: daemon_client::DaemonClient,
    hosts: hosts_client::HostsClient,
    library: library_client::LibraryClient,
    permissions: permissions_client::PermissionsClient,
    registry: registry_client::RegistryClient,
    sessions: sessions_client::SessionsClient,
    tools: tools_client::ToolsClient
}

/// Makes a call, as in `call!(link.read, registry.list, request)`.
macro_rules! call {
    ($link:ident $(. $way:ident)+, $service:ident . $method:ident, $request:expr) => {
        $link$(.$way)+($request, |wire, request| async move {
            wire.$service().$method(request).await
        })
    };
}
pub(crate) use call;

impl Link {
    pub fn new(tell: Tell) -> Result<Self> {
        Ok(Self {
            launcher: Arc::new(Launcher::new()?),
            channel: Arc::default(),
            serves_itself: Arc::default(),
            tell,
        })
    }

    /// A query, which is repeated if the daemon goes away.
    pub async fn read<R: Clone, T, F>(&self, request: R, send: impl Fn(Wire, R) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.attempt(Kind::Read, |wire| send(wire, request.clone())).await
    }

    /// A change, which is repeated only if the daemon cannot have made it.
    pub async fn write<R: Clone, T, F>(&self, request: R, send: impl Fn(Wire, R) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        self.attempt(Kind::Write, |wire| send(wire, request.clone())).await
    }

    pub fn serves_itself(&self) -> bool {
        self.serves_itself.initialized()
    }

    /// Ends at a Ctrl-C that comes while this process serves itself. Left to the system, that
    /// would end the process and leave its tools running.
    pub async fn interrupted(&self) {
        self.serves_itself.wait().await;
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }

    async fn attempt<T, F>(&self, kind: Kind, mut send: impl FnMut(Wire) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let started = Instant::now();
        let mut reconnections = 0;
        let mut has_said_busy = false;
        loop {
            let status = match send(self.wire()).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            let is_unsent = is_unsent(&status);
            let failure = Failure::from(status);
            let is_safe_to_repeat = is_unsent
                || failure.is(ErrorCode::Stopping)
                || (kind == Kind::Read && failure.is(ErrorCode::Unavailable));
            if failure.is(ErrorCode::OtherWorld) {
                let _ = self.serves_itself.set(());
            } else if failure.is(ErrorCode::Busy) && started.elapsed() < BUSY_LIMIT {
                if !has_said_busy {
                    (self.tell)(format!("Waiting, because {}", failure.error.message));
                    has_said_busy = true;
                }
                // The refused connection is itself one of the daemon's open files.
                self.disconnect();
                sleep(BUSY_PAUSE).await;
            } else if is_safe_to_repeat && reconnections < RECONNECTIONS {
                reconnections += 1;
                sleep(Duration::from_millis(2 << reconnections)).await;
            } else {
                return Err(failure);
            }
            self.disconnect();
        }
    }

    fn wire(&self) -> Wire {
        let mut channel = lock(&self.channel);
        let channel = channel.get_or_insert_with(|| {
            let chooser = Chooser {
                launcher: self.launcher.clone(),
                serves_itself: self.serves_itself.clone(),
                tell: self.tell,
            };
            Connector::Any(chooser).into_channel()
        });
        Wire(channel.clone())
    }

    fn disconnect(&self) {
        lock(&self.channel).take();
    }
}

impl From<Dialled> for Wire {
    /// A wire to one daemon, which does not connect again.
    fn from(dialled: Dialled) -> Self {
        Self(Connector::Once(Some(dialled)).into_channel())
    }
}

/// Over HTTP/2, hyper calls a request cancelled only if its connection closed before taking it.
fn is_unsent(status: &Status) -> bool {
    std::iter::successors(status.source(), |cause| (*cause).source())
        .any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_canceled))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
