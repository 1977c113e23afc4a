//! The streams that follow a registry.

use std::sync::Arc;

use autohand_proto as api;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Response;

use super::{Events, Reply, Services};
use crate::{
    approval::Console,
    error::{Error, ErrorCode},
    lifecycle::CallGuard,
    names::Scope,
    registry::{Snapshot, watch::Start},
};

impl Services {
    /// Sends a report at once, and another, with the ids that differ, after each change.
    pub(super) async fn follow<T: Send + 'static>(
        &self,
        guard: CallGuard,
        context: Option<api::Context>,
        scope: Option<Scope>,
        start: Start,
        report: impl Fn(&Snapshot, Vec<String>) -> T + Send + Sync + 'static,
    ) -> Reply<Events<T>> {
        let workspace =
            self.operation(context, Console::unattended()).await?.caller.workspace.clone();
        let mut subscription = self.watches.subscribe(workspace, start);
        let lifecycle = self.lifecycle.clone();
        let listings = self.listings.clone();
        let (outbound, events) = mpsc::channel(1);
        tokio::spawn(async move {
            let _guard = guard;
            let publish = async {
                let mut last: Option<Arc<Snapshot>> = None;
                // Waiting for room before taking a snapshot is what gives a slow reader the latest.
                while let Ok(room) = outbound.reserve().await {
                    let snapshot = subscription.next().await?;
                    let changed = match &last {
                        Some(before) => listings.changes(before, &snapshot, scope),
                        None => Some(Vec::new()),
                    };
                    if let Some(changed) = changed {
                        room.send(Ok(report(&snapshot, changed)));
                    }
                    last = Some(snapshot);
                }
                Ok::<_, Error>(())
            };
            let stopped = || Error::new(ErrorCode::Stopping, "the daemon is stopping");
            let ending = tokio::select! {
                published = publish => published,
                () = outbound.closed() => Ok(()),
                () = lifecycle.stopping() => Err(stopped()),
            };
            if let Err(error) = ending {
                let _ = outbound.send(Err(error.into())).await;
            }
        });
        Ok(Response::new(Box::pin(ReceiverStream::new(events))))
    }
}
