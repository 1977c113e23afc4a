//! What `/proc` says of a process.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process(pub i32);

impl Process {
    pub fn is_alive(self) -> bool {
        // The first thread turns into a zombie while the others may still hold descriptors.
        self.status("State").is_some_and(|state| !state.starts_with(['Z', 'X']))
            || self.number("Threads") > 1
    }

    #[track_caller]
    pub fn wait_until_gone(self) {
        eventually("the process has ended", || !self.is_alive());
    }

    pub fn signal(self, signal: Signal) {
        kill_process(Pid::from_raw(self.0).unwrap(), signal).unwrap();
    }

    pub fn kill(self) {
        self.signal(Signal::KILL);
        self.wait_until_gone();
    }

    /// A field of its status, such as `Threads`, or `VmRSS` in KiB.
    pub fn number(self, key: &str) -> u64 {
        self.status(key).map_or(0, |text| text.trim_end_matches(" kB").parse().unwrap())
    }

    pub fn descriptors(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    pub fn watches(self) -> usize {
        let details = fs::read_dir(format!("/proc/{}/fdinfo", self.0)).unwrap().flatten();
        details
            .map(|entry| {
                fs::read_to_string(entry.path()).unwrap_or_default().matches("inotify wd:").count()
            })
            .sum()
    }

    fn status(self, key: &str) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
    }
}
