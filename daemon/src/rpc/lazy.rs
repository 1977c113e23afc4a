//! A service that is built when it is first called.

use std::{
    sync::{Arc, LazyLock},
    task::{Context, Poll},
};

use tonic::{codegen::Service, server::NamedService};

/// For a service that is always ready, as tonic's generated ones are.
#[derive(Clone)]
pub struct Lazy<S>(Arc<LazyLock<S>>);

impl<S> Lazy<S> {
    pub fn new(build: fn() -> S) -> Self {
        Self(Arc::new(LazyLock::new(build)))
    }
}

impl<S: NamedService> NamedService for Lazy<S> {
    const NAME: &str = S::NAME;
}

impl<R, S: Service<R> + Clone> Service<R> for Lazy<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: R) -> S::Future {
        S::clone(&self.0).call(request)
    }
}
