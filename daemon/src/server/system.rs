//! Cuts the daemon loose from whoever started it. All `unsafe` code and `/dev/fd` use is here.

use std::{fs, io, os::fd::RawFd};

use rustix::stdio;

/// Starts a new session and closes every inherited descriptor but the standard three, so that
/// `autohand … 3>&1 | cat` ends. Call it before anything opens a file or starts a thread.
#[allow(unsafe_code)]
pub fn leave_parent() -> io::Result<()> {
    rustix::process::setsid()?;
    let open: Vec<RawFd> = fs::read_dir("/dev/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    // The listing had a descriptor of its own, which is closed by now.
    for descriptor in
        open.into_iter().filter(|open| *open > 2 && fs::metadata(format!("/dev/fd/{open}")).is_ok())
    {
        // SAFETY: it is open, and nothing owns it: it was inherited, and this is the only thread.
        unsafe { rustix::io::close(descriptor) };
    }
    Ok(())
}

/// Closes standard error, which is how the client that started us learns that we are listening.
pub fn announce_ready() -> io::Result<()> {
    Ok(stdio::dup2_stderr(fs::File::options().write(true).open("/dev/null")?)?)
}
