//! The connection to the daemon, and the rules for trying a call again.

mod conversation;
mod launch;
mod watch;

use std::{
    error::Error as _,
    io,
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
    time::Duration,
};

use autohand_proto::{self as api, BUILD_HEADER, MESSAGE_LIMIT};
use autohand_shared::ErrorCode;
pub use conversation::{Conversation, Step};
use hyper_util::rt::TokioIo;
pub use launch::Launcher;
use tokio::net::UnixStream;
use tonic::{
    Request, Response, Status,
    codegen::Service,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint, Uri},
};
pub use watch::Watch;

use crate::failure::{Failure, Result};

const ATTEMPTS: u32 = 5;

/// Connects on first use, and starts a daemon whenever there is none.
#[derive(Clone)]
pub struct Link {
    pub launcher: Arc<Launcher>,
    channel: Arc<Mutex<Option<Channel>>>,
    build: Arc<Mutex<String>>,
}

/// The means to make one call.
#[derive(Clone)]
pub struct Wire(InterceptedService<Channel, BuildHeader>);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Write,
}

#[derive(Clone)]
pub struct BuildHeader(Option<AsciiMetadataValue>);

macro_rules! clients {
    ($($method:ident: $module:ident::$client:ident),*) => {
        impl Wire {$(
            pub fn $method(self) -> api::$module::$client<InterceptedService<Channel, BuildHeader>> {
                api::$module::$client::new(self.0).max_decoding_message_size(MESSAGE_LIMIT)
            }
        )*}
    };
}

clients! {
    authoring: authoring_client::AuthoringClient,
    daemon: daemon_client::DaemonClient,
    library: library_client::LibraryClient,
    permissions: permissions_client::PermissionsClient,
    registry: registry_client::RegistryClient,
    sessions: sessions_client::SessionsClient,
    tools: tools_client::ToolsClient
}

/// Makes a call, as in `call!(link.read, registry.list, request)`.
macro_rules! call {
    ($link:ident $(. $way:ident)+, $service:ident . $method:ident, $request:expr) => {
        $link$(.$way)+($request, |wire, request| async move { wire.$service().$method(request).await })
    };
}
pub(crate) use call;

impl Link {
    pub fn new() -> Result<Self> {
        let launcher = Launcher::new()?;
        let build = Arc::new(Mutex::new(launcher.executable.build()?));
        Ok(Self { launcher: Arc::new(launcher), channel: Arc::default(), build })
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

    /// A wire to a daemon that is already running, of any build.
    pub async fn running(&self) -> Result<Option<Wire>> {
        let Some(stream) = self.launcher.connect().await? else { return Ok(None) };
        let first = Arc::new(Mutex::new(Some(stream)));
        Ok(Some(Wire(InterceptedService::new(open(Connector::Once(first)), BuildHeader(None)))))
    }

    async fn attempt<T, F>(&self, kind: Kind, mut send: impl FnMut(Wire) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (mut names_build, mut was_declined, mut attempts) = (true, false, 0);
        loop {
            let (is_unsent, failure) = match send(self.wire(names_build)).await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => (is_unsent(&status), Failure::from(status)),
            };
            attempts += 1;
            if failure.is(ErrorCode::OtherBuild) && attempts < ATTEMPTS {
                if self.notice_upgrade() || self.retire_daemon().await {
                    continue;
                }
                // The one that declined may be the successor, which another client has started.
                if !std::mem::replace(&mut was_declined, true) {
                    continue;
                }
                if kind == Kind::Write {
                    let message = "the daemon is another build of autohand, and is busy with a write, a run or a session";
                    return Err(Failure::new(ErrorCode::OtherBuild, message)
                        .hint("try again when that ends, or run `autohand daemon stop`"));
                }
                names_build = false;
            } else if attempts < ATTEMPTS
                && (is_unsent
                    || failure.is(ErrorCode::Stopping)
                    || (kind == Kind::Read && failure.is(ErrorCode::Unavailable)))
            {
                self.disconnect();
                tokio::time::sleep(Duration::from_millis(2 << attempts)).await;
            } else {
                return Err(failure);
            }
        }
    }

    fn wire(&self, names_build: bool) -> Wire {
        let channel = lock(&self.channel)
            .get_or_insert_with(|| open(Connector::Starting(self.launcher.clone())))
            .clone();
        let build = names_build.then(|| lock(&self.build).parse().ok()).flatten();
        Wire(InterceptedService::new(channel, BuildHeader(build)))
    }

    /// A long-lived client may find that the executable was replaced under it.
    fn notice_upgrade(&self) -> bool {
        self.launcher
            .executable
            .build()
            .is_ok_and(|now| std::mem::replace(&mut *lock(&self.build), now.clone()) != now)
    }

    /// Asks a daemon of another build to make way, and says whether it will.
    async fn retire_daemon(&self) -> bool {
        let reply = self.wire(true).daemon().stop(api::StopRequest { unless_busy: true }).await;
        let is_leaving = reply.map_or(true, |reply| reply.into_inner().stopping);
        if is_leaving {
            self.disconnect();
        }
        is_leaving
    }

    fn disconnect(&self) {
        lock(&self.channel).take();
    }
}

/// Over HTTP/2, hyper calls a request cancelled only if its connection closed before taking it.
fn is_unsent(status: &Status) -> bool {
    std::iter::successors(status.source(), |cause| (*cause).source())
        .any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_canceled))
}

fn open(connector: Connector) -> Channel {
    Endpoint::from_static("http://localhost")
        .max_frame_size(1 << 20)
        .connect_with_connector_lazy(connector)
}

pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Interceptor for BuildHeader {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(build) = &self.0 {
            request.metadata_mut().insert(BUILD_HEADER, build.clone());
        }
        Ok(request)
    }
}

#[derive(Clone)]
enum Connector {
    Starting(Arc<Launcher>),
    Once(Arc<Mutex<Option<UnixStream>>>),
}

impl Service<Uri> for Connector {
    type Response = TokioIo<UnixStream>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            Ok(TokioIo::new(match connector {
                Self::Starting(launcher) => launcher.connect_or_start().await?,
                Self::Once(stream) => {
                    lock(&stream).take().ok_or_else(|| io::Error::other("the daemon has gone"))?
                }
            }))
        })
    }
}
