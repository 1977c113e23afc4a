//! The messages of `common.proto`, to and from our own types.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use autohand_proto::{self as api, activity::Kind};
use tonic::{Code, Status};

use crate::{
    approval::{Activity, Answer, CallReport, Choice},
    caller::{Caller, Environment, Mode, find_workspace},
    diagnostic::{Diagnostic, shorten},
    error::{Error, ErrorCode, Result},
    names::Scope,
};

pub fn caller(context: Option<api::Context>) -> Result<Caller> {
    let context = context.unwrap_or_default();
    let mode = match context.mode() {
        api::Mode::Unspecified => None,
        api::Mode::Restricted => Some(Mode::Restricted),
        api::Mode::Unrestricted => Some(Mode::Unrestricted),
    };
    let raw = context.raw_env.iter().filter_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
    });
    let env = Environment(
        context
            .env
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .chain(raw)
            .collect(),
    );
    let (cwd, exact) = (
        PathBuf::from(context.cwd),
        Some(Path::new(&context.workspace)).filter(|path| !path.as_os_str().is_empty()),
    );
    let workspace = find_workspace(&cwd, exact, &env)?;
    Ok(Caller {
        cwd: if cwd.is_absolute() { cwd } else { workspace.clone() },
        workspace,
        env,
        // Whatever the caller's umask is, we must be able to read back what we write.
        umask: context.umask.unwrap_or(0o022) & 0o077,
        yes: context.yes,
        mode,
        bare: context.bare,
    })
}

pub fn scope(scope: api::Scope) -> Option<Scope> {
    match scope {
        api::Scope::Unspecified => None,
        api::Scope::User => Some(Scope::User),
        api::Scope::Project => Some(Scope::Project),
    }
}

pub fn wire_scope(scope: impl Into<Option<Scope>>) -> i32 {
    match scope.into() {
        None => api::Scope::Unspecified,
        Some(Scope::User) => api::Scope::User,
        Some(Scope::Project) => api::Scope::Project,
    }
    .into()
}

pub fn path(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn diagnostics<'a>(all: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<api::Diagnostic> {
    all.into_iter().map(Into::into).collect()
}

impl From<&Diagnostic> for api::Diagnostic {
    fn from(diagnostic: &Diagnostic) -> Self {
        let location = diagnostic.location.as_ref();
        Self {
            code: diagnostic.code.as_str().to_owned(),
            message: diagnostic.message.clone(),
            file: path(&diagnostic.file),
            scope: wire_scope(diagnostic.scope),
            extension_id: diagnostic.extension_id.clone(),
            line: location.map(|location| location.start.line),
            column: location.map(|location| location.start.column),
            hint: diagnostic.hint.clone(),
            excerpt: location.map(|location| api::Excerpt {
                text: location.excerpt.clone(),
                start: location.highlight.start as u32,
                end: location.highlight.end as u32,
            }),
        }
    }
}

impl From<Error> for api::Error {
    fn from(error: Error) -> Self {
        // Trailers hold 8 KiB in many clients, and the message is in them twice, once escaped.
        let cut = |text: &str, bytes| {
            shorten(text, text[..text.floor_char_boundary(bytes)].chars().count())
        };
        let hint = error.hint.or_else(|| {
            error.diagnostics.iter().find(|one| one.message == error.message)?.hint.clone()
        });
        Self {
            code: error.code.as_str().to_owned(),
            message: cut(&error.message, 1_200),
            hint: hint.map(|hint| cut(&hint, 1_200)),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error.code {
            ErrorCode::Usage | ErrorCode::InvalidArguments | ErrorCode::InvalidPackage => {
                Code::InvalidArgument
            }
            ErrorCode::NotFound => Code::NotFound,
            ErrorCode::AlreadyExists => Code::AlreadyExists,
            ErrorCode::ApprovalRequired | ErrorCode::Refused => Code::PermissionDenied,
            ErrorCode::Changed | ErrorCode::Cancelled => Code::Aborted,
            ErrorCode::Unavailable | ErrorCode::Stopping => Code::Unavailable,
            ErrorCode::Io | ErrorCode::Internal => Code::Internal,
            _ => Code::FailedPrecondition,
        };
        tracing::debug!(code = error.code.as_str(), "a call failed");
        api::Error::from(error).into_status(code)
    }
}

impl From<Activity> for api::Activity {
    fn from(activity: Activity) -> Self {
        let kind = match activity {
            Activity::Prompt { id, prompt } => Kind::Prompt(api::Prompt {
                id,
                question: prompt.question,
                facts: prompt
                    .facts
                    .into_iter()
                    .map(|(label, value)| api::Fact { label: label.to_owned(), value })
                    .collect(),
                details: prompt.details,
                notes: prompt.notes,
                choices: CHOICES
                    .iter()
                    .filter(|(ours, _)| prompt.choices.contains(ours))
                    .map(|(_, wire)| (*wire).into())
                    .collect(),
            }),
            Activity::Progress { label, done, total } => {
                Kind::Progress(api::Progress { label, done, total })
            }
            Activity::Stdout(bytes) => Kind::Stdout(bytes),
            Activity::Stderr(bytes) => Kind::Stderr(bytes),
            Activity::Notice(text) => Kind::Notice(text),
            Activity::Opened { session, model } => Kind::Opened(api::Opened { session, model }),
            Activity::Text(text) => Kind::Text(text),
            Activity::Call(report) => Kind::Call(report.into()),
        };
        Self { kind: Some(kind) }
    }
}

impl From<CallReport> for api::ToolCall {
    fn from(CallReport { name, arguments, agent, outcome }: CallReport) -> Self {
        let success = outcome.as_ref().map(Result::is_ok);
        Self {
            name,
            arguments_json: arguments,
            agent,
            success,
            error: outcome.and_then(Result::err),
        }
    }
}

const CHOICES: [(Choice, api::Choice); 3] = [
    (Choice::Once, api::Choice::Once),
    (Choice::Session, api::Choice::Session),
    (Choice::Always, api::Choice::Always),
];

impl From<api::Answer> for Answer {
    fn from(answer: api::Answer) -> Self {
        let choice = CHOICES
            .iter()
            .find(|(_, wire)| *wire == answer.choice())
            .map_or(Choice::No, |(ours, _)| *ours);
        Self { id: answer.id, choice }
    }
}
