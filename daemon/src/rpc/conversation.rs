//! Drives a two-way stream: answers in, activity out, and the work in between.

use autohand_proto::{self as api, ClientMessage, Event, Input, activity::Kind};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument;

use super::{Events, Operation, Reply, Services};
use crate::{
    approval::{Activity, Answer, Console, Remote},
    error::{Error, ErrorCode, Result},
    lifecycle::Use,
};

type Outbound<E> = mpsc::Sender<Result<E, Status>>;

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
        let (guard, mut inbound) = self.admit(request, Use::Work)?;
        let first = inbound.message().await?.and_then(I::into_message);
        let Some(ClientMessage::Start(mut start)) = first else {
            return Err(Error::new(ErrorCode::Usage, "the first message must have `start`").into());
        };
        let context = I::take_context(&mut start);
        let is_interactive = context.as_ref().is_some_and(|context| context.interactive);
        let (console, Remote { mut activity, answers }) = Console::open(is_interactive);
        let (outbound, events) = mpsc::channel(2);
        let services = self.clone();

        let conversation = async move {
            let work = async { work(services.operation(context, console).await?, start).await };
            let result = tokio::select! {
                biased;
                () = outbound.closed() => return,
                () = services.lifecycle.stopping() => Err(stopped()),
                result = work => result,
                () = relay_activity(&mut activity, &outbound) => return,
                error = relay_answers(inbound, answers) => Err(error),
            };
            drop(guard);
            finish(activity, result, &outbound).await;
        };
        tokio::spawn(conversation.boxed().in_current_span());
        Ok(Response::new(Box::pin(ReceiverStream::new(events))))
    }
}

fn stopped() -> Error {
    Error::new(ErrorCode::Unavailable, "the daemon was stopped before the command finished")
}

/// Passes the client's answers on. It returns only if one cannot be understood.
async fn relay_answers<I: Input>(
    mut inbound: Streaming<I>,
    answers: mpsc::Sender<Answer>,
) -> Error {
    while let Ok(Some(message)) = inbound.message().await {
        if let Some(ClientMessage::Answer(answer)) = message.into_message() {
            match answer.try_into() {
                Ok(answer) => drop(answers.try_send(answer)),
                Err(error) => return error,
            }
        }
    }
    // The client has closed its half, so a question now gets no answer.
    drop(answers);
    std::future::pending().await
}

/// Passes activity on. It returns only when the client has gone.
async fn relay_activity<E: Event>(activity: &mut mpsc::Receiver<Activity>, outbound: &Outbound<E>) {
    // Room comes first, so that dropping this future never loses a message.
    while let Ok(room) = outbound.reserve().await
        && let Some(next) = activity.recv().await
    {
        room.send(Ok(E::activity(next.into())));
    }
    outbound.closed().await;
}

/// Sends the activity that is still queued, and then the result.
async fn finish<E: Event>(
    mut activity: mpsc::Receiver<Activity>,
    result: Result<E::Result>,
    outbound: &Outbound<E>,
) {
    while let Ok(next) = activity.try_recv() {
        let _ = outbound.send(Ok(E::activity(next.into()))).await;
    }
    let last = match result {
        Ok(result) => Ok(E::result(result)),
        Err(error) => {
            // A status is too small to carry diagnostics.
            for diagnostic in &error.diagnostics {
                let kind = Some(Kind::Diagnostic(diagnostic.into()));
                let _ = outbound.send(Ok(E::activity(api::Activity { kind }))).await;
            }
            Err(Status::from(error))
        }
    };
    let _ = outbound.send(last).await;
}
