//! The one error type, and the one place that renders it and picks the exit code.

use std::{error::Error as _, fmt, io, process::ExitCode};

use autohand_proto as api;
use autohand_shared::ErrorCode;
use serde_json::json;

use crate::ui;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

#[derive(Clone, Debug)]
pub struct Failure {
    pub error: Box<api::Error>,
    pub diagnostics: Vec<api::Diagnostic>,
    /// What a model had done before its turn failed.
    pub calls: Vec<api::ToolCall>,
    exit: Exit,
}

impl Exit {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const NOT_RUN: Self = Self(125);
    pub const INTERRUPTED: Self = Self(130);
    pub const CLOSED_PIPE: Self = Self(141);

    pub fn success_if(condition: bool) -> Self {
        if condition { Self::SUCCESS } else { Self::FAILURE }
    }
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        api::Error { code: code.as_str().to_owned(), message: message.into(), hint: None }.into()
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.error.hint = Some(hint.into());
        self
    }

    pub fn interrupted() -> Self {
        Self { exit: Exit::INTERRUPTED, ..Self::new(ErrorCode::Cancelled, "interrupted") }
    }

    pub fn closed_pipe() -> Self {
        Self { exit: Exit::CLOSED_PIPE, ..Self::new(ErrorCode::Cancelled, "the output was closed") }
    }

    /// Gives an ordinary failure another exit code.
    pub fn exiting(self, exit: Exit) -> Self {
        Self { exit: if self.exit == Exit::FAILURE { exit } else { self.exit }, ..self }
    }

    pub fn is(&self, code: ErrorCode) -> bool {
        self.error.code == code.as_str()
    }

    pub fn report(&self, json: bool) -> Exit {
        if json {
            let mut report = json!({"error": self.error, "diagnostics": self.diagnostics});
            if !self.calls.is_empty() {
                report["calls"] = json!(self.calls);
            }
            ui::json(&report);
        } else if self.exit != Exit::CLOSED_PIPE {
            let others = self
                .diagnostics
                .iter()
                .filter(|diagnostic| diagnostic.message != self.error.message);
            others.for_each(|diagnostic| ui::diagnostic(diagnostic, ui::Severity::Error));
            ui::error(&self.error);
        }
        self.exit
    }
}

/// Prints what clap has to say, which may be the help that was asked for.
pub fn usage(error: &clap::Error, json: bool) -> Exit {
    if error.use_stderr() && json {
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        return Failure::new(ErrorCode::Usage, message)
            .hint("add --help for the usage")
            .report(true);
    }
    let _ = error.print();
    if error.use_stderr() { Exit::USAGE } else { Exit::SUCCESS }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

impl From<api::Error> for Failure {
    fn from(error: api::Error) -> Self {
        let exit =
            if error.code == ErrorCode::Usage.as_str() { Exit::USAGE } else { Exit::FAILURE };
        Self { error: error.into(), diagnostics: Vec::new(), calls: Vec::new(), exit }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorCode::Io, error.to_string())
    }
}

impl From<tonic::Status> for Failure {
    fn from(status: tonic::Status) -> Self {
        if let Some(error) = api::Error::from_status(&status) {
            return error.into();
        }
        // The connector's own account of why there is no daemon is the best there is.
        let causes = std::iter::successors(status.source(), |cause| (*cause).source());
        causes.filter_map(|cause| cause.downcast_ref::<Self>()).next().cloned().unwrap_or_else(
            || {
                Self::new(
                    ErrorCode::Unavailable,
                    format!("lost the connection to the daemon: {}", status.message()),
                )
                .hint("the command may not have finished; `autohand daemon logs` may say why")
            },
        )
    }
}

/// The message and the hint, for a host that shows plain text.
impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.error.message)?;
        self.error.hint.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
    }
}

impl std::error::Error for Failure {}
