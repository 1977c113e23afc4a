//! Finds the daemon, or starts exactly one however many clients try at once.

use std::{
    env,
    fs::File,
    io::{self, Read},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use autohand_shared::{ErrorCode, Executable, Home, RunFolder};
use tokio::{net::UnixStream, time::sleep};

use crate::failure::{Failure, Result};

/// Long enough for a daemon that is stopping to finish a large write.
const PATIENCE: Duration = Duration::from_secs(35);
/// The only variables that the daemon inherits. All else comes with each request.
const INHERITED: [&str; 3] = ["AUTOHAND_LOG", "AUTOHAND_IDLE_SECONDS", "AUTOHAND_KILL_AT_STEP"];

pub struct Launcher {
    pub home: Home,
    pub folder: RunFolder,
    pub executable: Executable,
}

impl Launcher {
    pub fn new() -> Result<Self> {
        let home = Home::from_env()?;
        Ok(Self { folder: home.run_folder(), home, executable: Executable::current()? })
    }

    /// `None` if nothing is listening.
    pub async fn connect(&self) -> Result<Option<UnixStream>> {
        let Ok(stream) = UnixStream::connect(self.folder.socket()).await else { return Ok(None) };
        // Requests carry the environment, so they must not reach anyone else.
        if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
            let message = format!("{} belongs to another user", self.folder.socket().display());
            return Err(Failure::new(ErrorCode::Refused, message)
                .hint("set AUTOHAND_HOME to a folder of your own"));
        }
        Ok(Some(stream))
    }

    pub async fn connect_or_start(&self) -> Result<UnixStream> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(stream) = self.connect().await? {
                return Ok(stream);
            }
            let start_lock = self.folder.open_lock(&self.folder.start_lock())?;
            if start_lock.try_lock().is_ok() && !self.is_alive() {
                self.spawn()?;
            } else {
                // Another client is starting one, or the daemon is leaving or mending its socket.
                drop(start_lock);
                sleep(Duration::from_millis(2)).await;
            }
        }
        let message = format!(
            "a daemon holds {}, but does not answer",
            self.folder.lifetime_lock().display()
        );
        Err(Failure::new(ErrorCode::Io, message).hint("`autohand daemon logs` names its process"))
    }

    /// Whether a daemon holds the lifetime lock.
    pub fn is_alive(&self) -> bool {
        File::open(self.folder.lifetime_lock()).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Returns once the new daemon is listening.
    fn spawn(&self) -> Result<()> {
        let failed = |reason: &str| {
            Failure::new(ErrorCode::Io, format!("cannot start the daemon: {reason}"))
        };
        let (mut complaints, stderr) = io::pipe()?;
        let mut child = Command::new(self.executable.path())
            .args(["daemon", "run", "--detached"])
            .env_clear()
            .env(Home::VARIABLE, self.home.path())
            .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr)
            .spawn()
            .map_err(|error| failed(&format!("{}: {error}", self.executable.path().display())))?;
        let mut said = String::new();
        complaints.read_to_string(&mut said)?;
        if !self.is_alive() {
            let status = child.wait()?;
            return Err(failed(said.trim().strip_prefix("error: ").unwrap_or(&status.to_string())));
        }
        // A client that outlives the daemon must not leave it a zombie.
        thread::spawn(move || child.wait());
        Ok(())
    }
}
