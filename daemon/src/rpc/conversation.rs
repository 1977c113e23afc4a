//! Drives a two-way stream: answers in, activity out, and the work in between.

use autohand_proto::{self as api, Event, Input, activity::Kind};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Events, Operation, Reply, Services};
use crate::{
    approval::{Console, Remote},
    error::{Error, ErrorCode, Result},
    lifecycle::Use,
};

impl Services {
    /// Starts `work`, which is dropped if the client goes away or the daemon stops.
    pub(super) async fn converse<I: Input, E: Event, F>(
        &self,
        request: Request<Streaming<I>>,
        work: impl FnOnce(Operation, I::Request) -> F + Send + 'static,
    ) -> Reply<Events<E>>
    where
        F: Future<Output = Result<E::Result>> + Send,
    {
        let (pass, mut inbound) = self.admit(request, Use::Work)?;
        let start = inbound.message().await?.and_then(|first| first.into_parts().0);
        let mut start = start
            .ok_or_else(|| Error::new(ErrorCode::Usage, "the first message must have `start`"))?;
        let context = I::take_context(&mut start);
        let (console, Remote { mut activity, answers }) =
            Console::open(context.as_ref().is_some_and(|context| context.interactive));
        let (outbound, events) = mpsc::channel::<Result<E, Status>>(2);
        let services = self.clone();

        tokio::spawn(async move {
            let relay_answers = async move {
                while let Ok(Some(message)) = inbound.message().await {
                    if let Some(answer) = message.into_parts().1 {
                        let _ = answers.try_send(answer.into());
                    }
                }
                // The client has closed its half, so a question now gets no answer.
                drop(answers);
                std::future::pending().await
            };
            let relay_activity = async {
                // Room comes first, so that dropping this future never loses a message.
                while let Ok(room) = outbound.reserve().await
                    && let Some(next) = activity.recv().await
                {
                    room.send(Ok(E::activity(next.into())));
                }
                outbound.closed().await;
            };
            let result = tokio::select! {
                biased;
                () = outbound.closed() => return,
                () = services.lifecycle.stopping() => Err(Error::new(ErrorCode::Unavailable, "the daemon was stopped before the command finished")),
                result = async { work(services.operation(context, console).await?, start).await } => result,
                () = relay_activity => return,
                () = relay_answers => return,
            };
            drop(pass);
            while let Ok(next) = activity.try_recv() {
                let _ = outbound.send(Ok(E::activity(next.into()))).await;
            }
            // A status is too small to carry diagnostics.
            for diagnostic in result.as_ref().err().map_or(&[][..], |error| &error.diagnostics) {
                let kind = Some(Kind::Diagnostic(diagnostic.into()));
                let _ = outbound.send(Ok(E::activity(api::Activity { kind }))).await;
            }
            let _ = outbound.send(result.map(E::result).map_err(Status::from)).await;
        });
        Ok(Response::new(Box::pin(ReceiverStream::new(events))))
    }
}
