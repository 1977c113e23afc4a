//! The one error type: what failed, what to do next, and the problems behind it.

use std::{any::Any, fmt, io};

pub use autohand_shared::ErrorCode;
use autohand_shared::redact_urls;

use crate::diagnostic::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    pub hint: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// The tool that a grant would let run.
    pub tool_to_allow: Option<String>,
}

impl Error {
    /// Messages quote what people typed, which may be a URL with a password in it.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: redact_urls(&message.into()),
            hint: None,
            diagnostics: Vec::new(),
            tool_to_allow: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn because(self, diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// File calls go through `fs_err`, so the message already names the path.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let converted = Self::new(ErrorCode::Io, error.to_string());
        if is_out_of_descriptors(&error) {
            return converted.hint("run fewer calls at once, or raise `ulimit -Hn`");
        }
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                converted.hint("free some disk space, then try again")
            }
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => {
                converted.hint("check the folder's permissions, and that it is not read-only")
            }
            _ => converted,
        }
    }
}

/// Such a failure says nothing about the file that was being opened.
pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// Runs file work off the async workers, in the request's span.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let result = run_boxed(Box::new(move || Box::new(work()))).await?;
    *result.downcast().expect("it is what `work` returned")
}

type Boxed = Box<dyn Any + Send>;

/// It is not generic, because tokio's code for a task is large, and is made again for each type.
async fn run_boxed(work: Box<dyn FnOnce() -> Boxed + Send>) -> Result<Boxed> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.map_err(|error| {
        Error::new(ErrorCode::Internal, error.to_string()).hint("see `autohand daemon logs`")
    })
}
