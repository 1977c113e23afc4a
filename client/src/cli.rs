//! The top of the command line, and what every command shares.

use std::{env, os::unix::ffi::OsStrExt, path::PathBuf};

use autohand_proto as api;
use autohand_shared::ErrorCode;
use clap::{Args, Parser, ValueEnum};
use rustix::fs::Mode;

use crate::{
    commands::Command,
    failure::{Failure, Result},
    link::Link,
    session, ui,
};

/// Give AI agents reusable tools, agents and skills.
///
/// Without a command, this opens a session with a model.
#[derive(Parser)]
#[command(name = "autohand", version, propagate_version = false)]
#[command(
    after_help = "Examples:\n  autohand extensions install ./acme.git-insights\n  autohand tools run latest_commits count=3\n  autohand --bare -p \"Use the code-health reviewer to inspect src/\""
)]
pub struct Cli {
    #[command(flatten)]
    pub session: session::Arguments,
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Use exactly this folder as the workspace
    #[arg(long = "path", global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Print one JSON document, whatever happens
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes in advance; deny and prompt rules still apply
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Leave out hooks, AGENTS.md, slash commands, and configured MCP servers and agents
    #[arg(long, global = true)]
    pub bare: bool,
    /// Refuse every tool that does more than read
    #[arg(long, global = true, conflicts_with = "unrestricted")]
    pub restricted: bool,
    /// Run tools without asking; deny rules still apply
    #[arg(long, global = true)]
    pub unrestricted: bool,
}

#[derive(Args, Clone, Copy)]
pub struct ScopeOption {
    /// The extension root to use
    #[arg(long)]
    scope: Option<Scope>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    User,
    Project,
}

#[derive(Clone)]
pub struct App {
    pub globals: Globals,
    pub link: Link,
}

impl Cli {
    /// Whether this process is to be the daemon, and if so, whether a detached one.
    pub fn daemon_mode(&self) -> Option<bool> {
        match &self.command {
            Some(Command::Daemon(crate::commands::daemon::Command::Run { detached })) => {
                Some(*detached)
            }
            _ => None,
        }
    }
}

impl ScopeOption {
    pub fn wire(self) -> i32 {
        self.scope
            .map_or(api::Scope::Unspecified, |scope| match scope {
                Scope::User => api::Scope::User,
                Scope::Project => api::Scope::Project,
            })
            .into()
    }
}

impl App {
    pub fn new(globals: Globals) -> Result<Self> {
        Ok(Self { globals, link: Link::new()? })
    }

    /// The context of a call that starts no process, and so is not given the environment.
    pub fn context(&self) -> Result<Option<api::Context>> {
        let Globals { workspace, yes, bare, restricted, unrestricted, .. } = &self.globals;
        let text = |path: PathBuf| {
            path.into_os_string().into_string().map_err(|path| {
                Failure::new(ErrorCode::Io, format!("the path {} is not UTF-8", path.display()))
            })
        };
        let cwd = env::current_dir().map_err(|error| {
            Failure::new(ErrorCode::NotFound, format!("the current folder cannot be used: {error}"))
                .hint("change to a folder that exists")
        })?;
        let mode = match (restricted, unrestricted) {
            (true, _) => api::Mode::Restricted,
            (_, true) => api::Mode::Unrestricted,
            _ => api::Mode::Unspecified,
        };
        // The only way to read the umask is to set it.
        let umask = rustix::process::umask(Mode::from_raw_mode(0o077));
        rustix::process::umask(umask);
        Ok(Some(api::Context {
            cwd: text(cwd)?,
            workspace: workspace.clone().map(text).transpose()?.unwrap_or_default(),
            env: env::var("HOME").map(|home| ("HOME".to_owned(), home)).into_iter().collect(),
            raw_env: Vec::new(),
            umask: Some(umask.bits() as _),
            interactive: ui::can_ask(),
            yes: *yes,
            mode: mode.into(),
            bare: *bare,
        }))
    }

    /// The context of a call that may start a process.
    pub fn context_with_env(&self) -> Result<Option<api::Context>> {
        let raw_env = env::vars_os()
            .map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat())
            .collect();
        Ok(self.context()?.map(|context| api::Context { raw_env, ..context }))
    }

    /// Prints a result as JSON, or else as `text` renders it.
    pub fn show<T: serde::Serialize>(&self, result: &T, text: impl FnOnce(&T)) {
        if self.globals.json { ui::json(result) } else { text(result) }
    }
}
