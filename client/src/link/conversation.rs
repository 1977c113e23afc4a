//! The client's side of a call that may ask questions and report progress.

use autohand_proto::{self as api, Event, Input, activity::Kind as Activity};
use autohand_shared::ErrorCode;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status, Streaming};

use super::{Kind, Link, Wire};
use crate::failure::{Failure, Result};

/// Dropping it cancels the call.
pub struct Conversation<I, E> {
    answers: Option<mpsc::Sender<I>>,
    events: Streaming<E>,
    diagnostics: Vec<api::Diagnostic>,
}

pub enum Step<T> {
    Activity(Activity),
    Done(T),
}

impl Link {
    pub async fn converse<I: Input, E: Event, F>(
        &self,
        request: I::Request,
        send: impl Fn(Wire, ReceiverStream<I>) -> F,
    ) -> Result<Conversation<I, E>>
    where
        F: Future<Output = Result<Response<Streaming<E>>, Status>>,
    {
        let mut answers = None;
        let events = self.attempt(Kind::Write, |wire| {
            let (sender, inputs) = mpsc::channel(2);
            let _ = answers.insert(sender).try_send(I::start(request.clone()));
            send(wire, ReceiverStream::new(inputs))
        });
        Ok(Conversation { events: events.await?, answers, diagnostics: Vec::new() })
    }
}

impl<I: Input, E: Event> Conversation<I, E> {
    pub async fn next(&mut self) -> Result<Step<E::Result>> {
        loop {
            let event = self.events.message().await.map_err(|status| {
                let mut failure = Failure::from(status);
                failure.diagnostics = std::mem::take(&mut self.diagnostics);
                failure
            })?;
            match event
                .ok_or_else(|| {
                    Failure::new(
                        ErrorCode::Unavailable,
                        "the daemon ended the call without a result",
                    )
                })?
                .into_parts()
            {
                (_, Some(result)) => return Ok(Step::Done(result)),
                (Some(api::Activity { kind: Some(Activity::Diagnostic(diagnostic)) }), _) => {
                    self.diagnostics.push(diagnostic)
                }
                (Some(api::Activity { kind: Some(activity) }), _) => {
                    return Ok(Step::Activity(activity));
                }
                // Something that only a newer daemon knows.
                _ => {}
            }
        }
    }

    pub fn answer(&self, prompt: &api::Prompt, choice: api::Choice) {
        if let Some(answers) = &self.answers {
            let _ =
                answers.try_send(I::answer(api::Answer { id: prompt.id, choice: choice.into() }));
        }
    }

    /// Says that nobody will answer any more.
    pub fn hang_up(&mut self) {
        self.answers = None;
    }
}
