//! The top of the command line: it names every command, and hands over to the chosen one.

use std::ffi::OsString;

use autohand_shared::Start;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    app::App,
    commands::{completion, daemon, extensions, hosts, manual, permissions, snapshot, tools},
    failure::{Exit, Result},
    lsp, mcp,
    options::{Globals, SessionOptions},
    session,
};

/// Give AI agents reusable tools, agents and skills.
///
/// Without a command, this opens a session with a model.
#[derive(Parser)]
#[command(name = "autohand", version, propagate_version = false, max_term_width = 80)]
#[command(after_help = r#"Examples:
  autohand extensions install ./acme.git-insights
  autohand tools run latest_commits count=3
  autohand --bare -p "Use the code-health reviewer to inspect src/""#)]
pub struct Cli {
    #[command(flatten)]
    pub session: session::Arguments,
    #[command(flatten)]
    pub globals: Globals,
    #[command(subcommand)]
    pub command: Option<Command>,
}

// Here and in each group, `defer` builds only the chosen command's arguments, for a faster start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Install, inspect and write packages
    #[command(
        subcommand,
        after_help = "Example:\n  autohand extensions install ./acme.git-insights"
    )]
    Extensions(extensions::Command),
    /// List and run the tools of active packages
    #[command(subcommand, after_help = "Example:\n  autohand tools run latest_commits count=3")]
    Tools(tools::Command),
    /// Deliver packages to Claude Code, Codex and other programs
    #[command(
        subcommand,
        after_help = "Example:\n  autohand hosts add claude codex --scope project"
    )]
    Hosts(hosts::Command),
    /// Manage grants, and read the log of decisions
    #[command(subcommand, after_help = "Example:\n  autohand permissions allow latest_commits")]
    Permissions(permissions::Command),
    /// Manage saved conversations, and inspect a session
    #[command(subcommand, after_help = "Example:\n  autohand session snapshot --json")]
    Session(snapshot::Command),
    /// Serve the registry to other agents
    #[command(subcommand, after_help = "Example:\n  autohand mcp config claude")]
    Mcp(mcp::Command),
    /// Run the language server on standard input and output
    #[command(after_help = "Example, as an editor's server command:\n  autohand lsp")]
    Lsp {
        /// Accepted because some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Control the daemon, which other commands start by themselves
    #[command(subcommand, after_help = "Example:\n  autohand daemon status")]
    Daemon(daemon::Command),
    /// Print the script that sets up completion in a shell
    #[command(after_help = "Example:\n  source <(autohand completion bash)")]
    Completion(completion::Arguments),
    /// Print the manual, for packaging
    #[command(hide = true)]
    Manual(manual::Arguments),
}

impl Cli {
    /// Like `try_parse`, but `tools run NAME --help` asks for that tool's own help.
    pub fn read() -> Result<Self, clap::Error> {
        if let Some(cli) = Self::read_plain_command() {
            return Ok(cli);
        }
        let help = match Self::try_parse() {
            Err(error) if error.kind() == clap::error::ErrorKind::DisplayHelp => error,
            parsed => return parsed,
        };
        let rest = std::env::args_os().filter(|word| word != "--help" && word != "-h");
        let Ok(mut cli) = Self::try_parse_from(rest) else { return Err(help) };
        let Some(Command::Tools(tools::Command::Run(run))) = cli.command else { return Err(help) };
        cli.command = Some(Command::Tools(tools::Command::Show { name: run.name }));
        Ok(cli)
    }

    /// Parses a line that starts with a command's name, knowing only that command. clap copies
    /// each global option into every command that it knows, which would be half of a client's work.
    /// `None` leaves all else to the whole parser, such as help and errors.
    fn read_plain_command() -> Option<Self> {
        fn only<S: Subcommand>(name: OsString) -> Option<clap::Command> {
            S::augment_subcommands(clap::Command::new("all")).find_subcommand(name).cloned()
        }
        let mut words = std::env::args_os().skip(1);
        let group =
            match words.next()? {
                name if name == "extensions" => clap::Command::new("extensions")
                    .subcommand(only::<extensions::Command>(words.next()?)?),
                name => only::<Command>(name)?,
            };
        let root = session::Arguments::augment_args(clap::Command::new("autohand"));
        let mut matches = Globals::augment_args(root).subcommand(group).try_get_matches().ok()?;
        Self::from_arg_matches_mut(&mut matches).ok()
    }

    /// Whether this process is to be the daemon, and if so, how it was started.
    pub fn daemon_start(&self) -> Option<Start> {
        match &self.command {
            Some(Command::Daemon(daemon::Command::Run { detached: true })) => Some(Start::Detached),
            Some(Command::Daemon(daemon::Command::Run { .. })) => Some(Start::Foreground),
            _ => None,
        }
    }
}

impl Command {
    /// `options` are the session options that came before the command.
    pub async fn run(self, app: &App, options: SessionOptions) -> Result<Exit> {
        match self {
            Self::Extensions(command) => command.run(app).await,
            Self::Tools(command) => command.run(app).await,
            Self::Hosts(command) => command.run(app).await,
            Self::Permissions(command) => command.run(app).await,
            Self::Session(command) => command.run(app, options).await,
            Self::Mcp(command) => command.run(app).await,
            Self::Lsp { .. } => lsp::serve(app).await,
            Self::Daemon(command) => command.run(app).await,
            Self::Completion(arguments) => arguments.run(app),
            Self::Manual(arguments) => arguments.run(Cli::command()),
        }
    }
}
