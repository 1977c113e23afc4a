//! Turns connections into calls, and gives each call a span in the log.

use std::{
    convert::Infallible,
    future,
    io::{self, IoSlice},
    pin::Pin,
    sync::atomic::{AtomicU64, Ordering},
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{
    Request, Status,
    codegen::http,
    service::interceptor::InterceptedService,
    transport::{Server, server::Connected},
};

use crate::{error::Error, rpc::Services};

pub trait Stream: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Stream for T {}

pub struct Connection {
    pub stream: Pin<Box<dyn Stream>>,
    pub admission: Admission,
}

#[derive(Clone)]
pub enum Admission {
    Admitted,
    /// Every call gets this error. Closing the connection would leave the client guessing.
    Refused(Error),
}

pub type Connections = tokio::sync::mpsc::UnboundedSender<Connection>;

/// Returns a way to add connections, and the future that serves them. Once the sender is dropped,
/// the future lets the calls under way finish, and ends.
pub fn open(services: Services) -> (Connections, impl Future<Output = io::Result<()>>) {
    let (connections, incoming) = tokio::sync::mpsc::unbounded_channel();
    let serving = async {
        let routes = services.routes().prepare();
        let incoming = UnboundedReceiverStream::new(incoming).map(Ok::<_, Infallible>);
        let service = InterceptedService::new(routes, check_admission);
        Server::builder()
            .trace_fn(span)
            .serve_with_incoming_shutdown(service, incoming, future::pending())
            .await
            .map_err(io::Error::other)
    };
    (connections, serving)
}

/// Several servers write one log, so the span names the process as well as the call.
fn span(request: &http::Request<()>) -> tracing::Span {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    let number = CALLS.fetch_add(1, Ordering::Relaxed);
    let method = request.uri().path().trim_start_matches("/autohand.v1.");
    tracing::error_span!("request", pid = std::process::id(), number, %method)
}

fn check_admission(request: Request<()>) -> Result<Request<()>, Status> {
    match request.extensions().get() {
        Some(Admission::Admitted) => Ok(request),
        Some(Admission::Refused(error)) => Err(error.clone().into()),
        None => Err(Status::internal("the connection was never admitted")),
    }
}

impl Connected for Connection {
    type ConnectInfo = Admission;

    fn connect_info(&self) -> Admission {
        self.admission.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream.as_mut().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream.as_mut().poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
