//! Shows what happens while a call is under way.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use autohand_proto::{self as api, Event, Input, activity::Kind};
use indicatif::{ProgressBar, ProgressStyle};
use rustix::termios::{QueueSelector, tcflush};

use super::{DIM, RED, note, prompt, styled, visible, visible_lines, write};
use crate::{
    failure::{Failure, Result},
    link::{Conversation, Step},
};

/// Work that ends sooner than this shows no progress.
const QUIET_START: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Screen {
    /// Whether a model's text is left out, because the result is to be JSON.
    quiet: bool,
    /// Whether the user may have been typing their next prompt, which is no answer to a question.
    discards_type_ahead: bool,
    bar: Option<ProgressBar>,
    mid_line: bool,
    finished_calls: Vec<api::ToolCall>,
}

/// Shows a conversation, answers its questions, and returns its result.
pub async fn attend<I: Input, E: Event>(
    conversation: impl Future<Output = Result<Conversation<I, E>>>,
) -> Result<E::Result> {
    Screen::default().attend(conversation).await
}

impl Screen {
    pub fn for_session(quiet: bool) -> Self {
        Self { quiet, discards_type_ahead: true, ..Self::default() }
    }

    /// Ctrl-C drops the conversation, which ends its work in the daemon.
    pub async fn attend<I: Input, E: Event>(
        &mut self,
        conversation: impl Future<Output = Result<Conversation<I, E>>>,
    ) -> Result<E::Result> {
        let started = Instant::now();
        let follow = async {
            let mut conversation = conversation.await?;
            loop {
                match conversation.next().await? {
                    Step::Done(result) => return Ok(result),
                    Step::Activity(Kind::Progress(progress))
                        if started.elapsed() > QUIET_START || progress.total == 0 =>
                    {
                        self.progress(&progress)
                    }
                    Step::Activity(Kind::Prompt(prompt)) => {
                        self.settle();
                        if self.discards_type_ahead {
                            let _ = tcflush(io::stdin(), QueueSelector::IFlush);
                        }
                        conversation.answer(&prompt, prompt::ask(&prompt).await);
                    }
                    Step::Activity(activity) => self.show(activity)?,
                }
            }
        };
        let result = tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => Err(Failure::interrupted()),
            result = follow => result,
        };
        self.settle();
        result.map_err(|mut failure| {
            failure.calls = std::mem::take(&mut self.finished_calls);
            failure
        })
    }

    pub fn show(&mut self, activity: Kind) -> Result<()> {
        let is_read = match activity {
            Kind::Stdout(bytes) => write(&bytes),
            Kind::Stderr(bytes) => io::stderr().write_all(&bytes).is_ok(),
            Kind::Text(text) if !self.quiet && !text.is_empty() => {
                self.mid_line = !text.ends_with('\n');
                write(visible_lines(&text).as_bytes())
            }
            Kind::Call(call) if self.quiet && call.success.is_some() => {
                self.finished_calls.push(call);
                true
            }
            Kind::Notice(text) => {
                self.settle();
                note(text);
                true
            }
            Kind::Call(call) if !self.quiet => {
                self.settle();
                show_call(&call);
                true
            }
            _ => true,
        };
        if is_read { Ok(()) } else { Err(Failure::closed_pipe()) }
    }

    fn progress(&mut self, progress: &api::Progress) {
        if !io::stderr().is_terminal() {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let bar = ProgressBar::new_spinner();
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        let template = if progress.total == 0 {
            "{spinner} {wide_msg}"
        } else {
            "{msg} {wide_bar} {percent:>3}%"
        };
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        bar.set_message(visible(&progress.label).into_owned());
    }

    /// Leaves the cursor at the start of an empty line.
    fn settle(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        if std::mem::take(&mut self.mid_line) {
            write(b"\n");
        }
    }
}

fn show_call(call: &api::ToolCall) {
    let agent =
        call.agent.as_ref().map(|agent| format!("[{}] ", visible(agent))).unwrap_or_default();
    match (call.success, &call.error) {
        (None, _) => {
            let arguments = &call.arguments_json[..call.arguments_json.floor_char_boundary(160)];
            let more = if arguments.len() < call.arguments_json.len() { "…" } else { "" };
            styled(&format!(
                "{DIM}* {agent}{} {}{more}{DIM:#}\n",
                visible(&call.name),
                visible(arguments)
            ));
        }
        (_, Some(error)) => {
            styled(&format!("{RED}!{RED:#} {agent}{}\n", visible(&error.replace('\n', "; "))))
        }
        _ => {}
    }
}
