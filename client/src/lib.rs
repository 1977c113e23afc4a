//! The command line, and the MCP and LSP adapters. They forward and render; the daemon decides.
//!
//! Each module uses only those before it: `failure` and `options`; `link`; `ui`; `app`; `commands`,
//! `lsp` and `mcp`; `session`; `cli`.

mod app;
mod changes;
mod cli;
mod commands;
mod failure;
mod json_rpc;
mod link;
mod lsp;
mod mcp;
mod options;
mod session;
mod ui;

use std::process::ExitCode;

use clap::CommandFactory;

pub use crate::link::own_process::Server;
use crate::{
    app::App,
    cli::Cli,
    failure::{Exit, Failure, Result},
    link::own_process,
};

pub fn main(server: Server) -> ExitCode {
    own_process::provide(server);
    let to_complete = || commands::complete_arguments::command().unwrap_or_else(Cli::command);
    clap_complete::CompleteEnv::with_factory(to_complete)
        .var(commands::completion::VARIABLE)
        .complete();
    let cli = match Cli::read() {
        Ok(cli) => cli,
        Err(error) => {
            let wants_json = std::env::args_os().any(|argument| argument == "--json");
            return ui::report_usage(&error, wants_json).into();
        }
    };
    let json = cli.globals.json;
    let outcome = match cli.daemon_start() {
        // This comes before any runtime, because detaching closes descriptors.
        Some(start) => (server.run_daemon)(start).map(|()| Exit::SUCCESS).map_err(Failure::from),
        None => run(cli),
    };
    outcome.unwrap_or_else(|failure| ui::report(&failure, json)).into()
}

fn run(cli: Cli) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let app = App::new(cli.globals)?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Some(command) => tokio::select! {
                biased;
                outcome = command.run(&app, cli.session.options) => outcome,
                () = app.link.interrupted() => Err(Failure::interrupted()),
            },
            None => session::run(&app, cli.session).await,
        }
    });
    if app.link.serves_itself() {
        // A thread may still be reading standard input.
        runtime.shutdown_background();
        own_process::shut_down();
    } else {
        // Exiting closes the connection sooner than taking it apart would.
        std::mem::forget((runtime, app));
    }
    outcome
}
