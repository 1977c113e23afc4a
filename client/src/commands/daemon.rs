//! `autohand daemon`.

use std::{fs, time::Duration};

use autohand_proto as api;
use autohand_shared::ErrorCode;
use clap::Subcommand;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    cli::App,
    failure::{Exit, Failure, Result},
    link::call,
    ui,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start the daemon, unless it is running
    #[command(after_help = "Example:\n  autohand daemon start --json")]
    Start,
    /// Stop the daemon, with any tools and sessions that it is running
    #[command(after_help = "Example:\n  autohand daemon stop")]
    Stop,
    /// Say whether the daemon is running, without starting it
    #[command(after_help = "Example:\n  autohand daemon status --json")]
    Status,
    /// Print the end of the daemon's log
    #[command(after_help = "Example:\n  autohand daemon logs --lines 20")]
    Logs {
        /// How many lines
        #[arg(short = 'n', long, default_value_t = 200)]
        lines: usize,
    },
    /// Run the daemon in the foreground
    #[command(after_help = "Example:\n  AUTOHAND_LOG=debug autohand daemon run")]
    Run {
        #[arg(long, hide = true)]
        detached: bool,
    },
}

impl Command {
    pub async fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Start => {
                // Any ordinary call starts a daemon, or replaces one of another build.
                call!(app.link.read, permissions.log, api::LogRequest { limit: 1 }).await?;
                show_status(app).await?;
            }
            Self::Status => show_status(app).await?,
            Self::Stop => {
                let stopped = stop(app).await?;
                app.show(&json!({"running": false, "stopped": stopped}), |_| {
                    ui::line(if stopped { "Daemon stopped" } else { "Daemon is not running" })
                });
            }
            Self::Logs { lines } => {
                let path = app.link.launcher.folder.log();
                let log = [path.with_added_extension("1"), path.clone()]
                    .map(|part| fs::read(part).unwrap_or_default())
                    .concat();
                let log = String::from_utf8_lossy(&log);
                let last: Vec<_> =
                    log.lines().skip(log.lines().count().saturating_sub(lines)).collect();
                app.show(&json!({"path": path.to_string_lossy(), "lines": last}), |_| {
                    last.iter().for_each(ui::line)
                });
            }
            Self::Run { .. } => {
                return Err(Failure::new(
                    ErrorCode::Usage,
                    "the daemon cannot run inside another command",
                ));
            }
        }
        Ok(Exit::SUCCESS)
    }
}

async fn show_status(app: &App) -> Result<()> {
    let socket = app.link.launcher.folder.socket().to_string_lossy().into_owned();
    let status = match reach(app).await? {
        Some(wire) => {
            wire.daemon().status(api::StatusRequest {}).await.ok().map(tonic::Response::into_inner)
        }
        None => None,
    };
    app.show(&status.unwrap_or(api::StatusResponse { socket, ..Default::default() }), |status| {
        match status.pid {
            Some(pid) => ui::line(format!(
                "Daemon is running: pid {pid}, version {}, socket {}",
                status.version(),
                status.socket
            )),
            None => ui::line("Daemon is not running"),
        }
    });
    Ok(())
}

/// A daemon whose socket was deleted makes it again within a second.
async fn reach(app: &App) -> Result<Option<crate::link::Wire>> {
    let deadline = Instant::now() + Duration::from_secs(3);
    loop {
        let wire = app.link.running().await?;
        if wire.is_some() || !app.link.launcher.is_alive() || Instant::now() > deadline {
            return Ok(wire);
        }
        sleep(Duration::from_millis(10)).await;
    }
}

/// Returns once the daemon has gone, and says whether there was one.
async fn stop(app: &App) -> Result<bool> {
    let Some(wire) = reach(app).await? else { return Ok(false) };
    // It may be gone before its reply arrives.
    let _ = wire.daemon().stop(api::StopRequest { unless_busy: false }).await;
    let deadline = Instant::now() + Duration::from_secs(35);
    loop {
        sleep(Duration::from_millis(2)).await;
        // The old one has stopped listening, so one that answers was started by another client.
        if !app.link.launcher.is_alive() || app.link.launcher.connect().await?.is_some() {
            return Ok(true);
        }
        if Instant::now() > deadline {
            return Err(Failure::new(ErrorCode::Io, "the daemon did not stop")
                .hint("`autohand daemon logs` names its process"));
        }
    }
}
