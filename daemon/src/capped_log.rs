//! A private, append-only file that never holds much more than its cap.

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use fs_err::os::unix::fs::OpenOptionsExt;

use crate::lock;

/// At this size the file becomes `NAME.1`, in place of the previous one.
const CAP: u64 = 2 << 20;

pub struct CappedLog {
    path: PathBuf,
    writing: Mutex<()>,
}

impl CappedLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, writing: Mutex::new(()) }
    }

    /// Opens the file each time, so that deleting it loses only the past.
    pub fn append(&self, line: &[u8]) -> io::Result<()> {
        let _writing = lock(&self.writing);
        let open =
            || fs_err::OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path);
        let mut file = open()?;
        if file.metadata()?.len() >= CAP {
            fs_err::rename(&self.path, self.path.with_added_extension("1"))?;
            file = open()?;
        }
        file.write_all(line)
    }

    /// All that is kept, oldest first.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let _writing = lock(&self.writing);
        let mut bytes = Vec::new();
        for path in [&self.path.with_added_extension("1"), &self.path] {
            match fs_err::read(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                part => bytes.extend(part?),
            }
        }
        Ok(bytes)
    }
}

impl Write for &CappedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.append(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_latest_and_stays_small() {
        let folder = tempfile::tempdir().unwrap();
        let log = CappedLog::new(folder.path().join("log"));
        for byte in 0..100 {
            log.append(&[byte; 100_000]).unwrap();
        }
        let kept = log.read().unwrap();
        assert!((CAP..2 * CAP + 200_000).contains(&(kept.len() as u64)));
        assert!(kept.is_sorted() && kept.ends_with(&[99]));
    }
}
