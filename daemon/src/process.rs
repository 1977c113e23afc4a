//! Child processes: started in the caller's world, and ended with their whole group.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    approval::{Activity, Console},
    caller::Caller,
    error::{Error, ErrorCode, Result},
};

/// The most that is kept of each stream.
pub const CAPTURE_LIMIT: usize = 1 << 20;
/// How long a group has between `SIGTERM` and `SIGKILL`, to remove its own lock files.
const GRACE: Duration = Duration::from_millis(250);
const CHUNK: usize = 64 << 10;

/// Where a process's output goes.
#[derive(Clone, Copy)]
pub enum Output<'a> {
    Capture,
    Stream(&'a Console),
}

#[derive(Debug, Default)]
pub struct Finished {
    /// As a shell reports it: 128 plus a fatal signal, or 124 after the time limit.
    pub exit_code: i32,
    pub timed_out: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub truncated: bool,
}

/// Ends a process group when it is dropped.
pub struct Group(Option<Pid>);

/// Prepares `/bin/sh` to run a script in the caller's workspace, environment and umask.
pub fn shell(caller: &Caller, script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    // The shell sets the umask: a hook between fork and exec would rule out `posix_spawn`.
    command
        .arg("-c")
        .arg(format!("umask {:03o}; {script}", caller.umask))
        .current_dir(&caller.workspace)
        .env_clear()
        .envs(&caller.env.0)
        .process_group(0);
    command
}

/// Like [`shell`], for a program on the caller's `PATH`. Arguments added later stay arguments.
pub fn program(caller: &Caller, name: &str) -> Command {
    let mut command = shell(caller, r#"exec "$@""#);
    command.args(["autohand", name]);
    command
}

/// Starts a command from [`shell`] or [`program`].
pub fn spawn(command: &mut Command) -> Result<(Child, Group)> {
    let child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            Error::new(ErrorCode::InvalidArguments, "the command is too long for the system to run")
                .hint("pass large values in a file")
        }
        _ => {
            let folder = command.as_std().get_current_dir().unwrap_or("/".as_ref()).display();
            Error::new(ErrorCode::Io, format!("cannot start /bin/sh in {folder}: {error}"))
        }
    })?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
    Ok((child, group))
}

/// Runs a command to its end. Nothing of its group outlives the call, even if the call is dropped.
pub async fn run(
    mut command: Command,
    input: Option<&[u8]>,
    limit: Duration,
    output: Output<'_>,
) -> Result<Finished> {
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    let (mut child, group) =
        spawn(command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (end, ended) = watch::channel(false);

    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program may exit without reading.
            let _ = stdin.write_all(input).await;
        }
        std::future::pending().await
    };
    let supervise = async {
        let status = tokio::select! {
            status = timeout(limit, child.wait()) => status.ok(),
            never = feed => never,
        };
        group.end(&mut child).await;
        end.send_replace(true);
        status.transpose()
    };
    let (status, (stdout, stdout_cut), (stderr, stderr_cut)) = tokio::join!(
        supervise,
        pump(stdout, output, Activity::Stdout, ended.clone()),
        pump(stderr, output, Activity::Stderr, ended.clone()),
    );
    let status = status?;
    let exit_code = status.map_or(124, |status| {
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
    });
    let truncated = stdout_cut || stderr_cut;
    Ok(Finished { exit_code, timed_out: status.is_none(), stdout, stderr, truncated })
}

/// Moves a pipe's bytes to their place, and returns what was captured and whether more was lost.
async fn pump(
    pipe: Option<impl AsyncRead + Unpin>,
    output: Output<'_>,
    wrap: fn(Vec<u8>) -> Activity,
    mut ended: watch::Receiver<bool>,
) -> (Vec<u8>, bool) {
    let (mut kept, mut truncated) = (Vec::new(), false);
    let Some(mut pipe) = pipe else { return (kept, truncated) };
    // A process that left the group can hold the pipe open for ever. So once the group has ended,
    // read no more than a pipe can hold, and stop at the first lull.
    let mut read_since_end = 0;
    while read_since_end <= 1 << 20 {
        let mut chunk = Vec::with_capacity(CHUNK);
        let lull = async {
            let _ = ended.wait_for(|ended| *ended).await;
            sleep(Duration::from_millis(100)).await;
        };
        let length = tokio::select! {
            biased;
            read = pipe.read_buf(&mut chunk) => read.unwrap_or(0),
            () = lull => 0,
        };
        if length == 0 {
            break;
        }
        if *ended.borrow() {
            read_since_end += length.max(4096);
        }
        match output {
            Output::Stream(console) => console.send(wrap(chunk)).await,
            Output::Capture => {
                let room = CAPTURE_LIMIT - kept.len();
                truncated |= length > room;
                kept.extend_from_slice(&chunk[..length.min(room)]);
            }
        }
    }
    (kept, truncated)
}

impl Group {
    async fn end(mut self, leader: &mut Child) {
        if let Some(survivors) = self.terminate() {
            let waiting = tokio::task::spawn_blocking(move || survivors.wait());
            let _ = tokio::join!(waiting, leader.wait());
        }
    }

    fn terminate(&mut self) -> Option<Survivors> {
        let group = self.0.take()?;
        kill_process_group(group, Signal::TERM).ok().map(|()| Survivors(group))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let (Some(survivors), Ok(runtime)) =
            (self.terminate(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn_blocking(move || survivors.wait());
        }
    }
}

/// A group that was asked to end. The kill is in `Drop`, so that it happens even when a runtime
/// that is shutting down discards the wait.
struct Survivors(Pid);

impl Survivors {
    fn wait(self) {
        let deadline = Instant::now() + GRACE;
        while test_kill_process_group(self.0).is_ok() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Survivors {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}
