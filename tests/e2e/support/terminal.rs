//! Runs `autohand` on a real pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    path::Path,
    process::Child,
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    thread,
    time::Instant,
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{Winsize, tcsetwinsize},
};

use super::{PATIENCE, World};

const ROWS: u16 = 50;

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
    /// Is given all output, to tell what a person would see.
    emulator: vt100::Parser,
}

impl World {
    pub fn terminal(&self, line: &str) -> Terminal {
        self.terminal_of_width(200, line)
    }

    pub fn terminal_of_width(&self, columns: u16, line: &str) -> Terminal {
        self.start_on_terminal(columns, &self.executable, shlex::split(line).unwrap())
    }

    /// Runs a line of bash, where the others take the arguments of `autohand`.
    pub fn shell_on_terminal(&self, columns: u16, script: &str) -> Terminal {
        self.start_on_terminal(columns, "bash".as_ref(), vec!["-c".into(), script.into()])
    }

    fn start_on_terminal(&self, columns: u16, program: &Path, arguments: Vec<String>) -> Terminal {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        tcsetwinsize(&ours, Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs =
            rustix::fs::open(ptsname(&ours, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        // Only a controlling terminal turns Ctrl-C into a signal.
        let mut command = self.program("setsid");
        command.arg("--ctty").arg(program).args(arguments).env("TERM", "xterm");
        command
            .stdin(theirs.try_clone().unwrap())
            .stdout(theirs.try_clone().unwrap())
            .stderr(theirs);
        let keyboard = File::from(ours);
        let mut reader = keyboard.try_clone().unwrap();
        let (shown, screen) = channel();
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut chunk)
                && shown.send(chunk[..length].to_vec()).is_ok()
            {}
        });
        Terminal {
            child: command.spawn().unwrap(),
            keyboard,
            screen,
            unread: String::new(),
            emulator: vt100::Parser::new(ROWS, columns, 0),
        }
    }
}

impl Terminal {
    /// Waits for some text, and returns all that was shown up to its end.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(at) = self.unread.find(text) {
                return self.unread.drain(..at + text.len()).collect();
            }
            assert!(self.read(deadline), "{text:?} never came; the screen has:\n{}", self.unread);
        }
    }

    /// Waits until some text is on the screen, and returns the screen.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> &vt100::Screen {
        let deadline = Instant::now() + PATIENCE;
        while !self.emulator.screen().contents().contains(text) {
            assert!(
                self.read(deadline),
                "{text:?} never came:\n{}",
                self.emulator.screen().contents()
            );
        }
        self.emulator.screen()
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for a question, answers it, and returns it.
    #[track_caller]
    pub fn answer(&mut self, key: &str) -> String {
        let question = self.expect("N]");
        self.press(&format!("{key}\r"));
        question
    }

    /// Waits until a session's line editor is reading, and returns what came before.
    #[track_caller]
    pub fn ready(&mut self) -> String {
        // It turns on bracketed paste when it starts to read.
        self.expect("\x1b[?2004h")
    }

    /// Types a line at a session that is ready.
    #[track_caller]
    pub fn submit(&mut self, line: &str) {
        self.press(&format!("{line}\r"));
        self.expect("\x1b[?2004l");
    }

    /// Types a line, and returns all that it shows.
    #[track_caller]
    pub fn say(&mut self, line: &str) -> String {
        self.submit(line);
        self.ready()
    }

    /// Waits for the end, and returns the exit code and the rest of the screen.
    pub fn finish(mut self) -> (i32, String) {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        (self.child.wait().unwrap().code().unwrap_or(-1), std::mem::take(&mut self.unread))
    }

    /// Waits for the end, and returns what is left on the screen.
    pub fn last_screen(mut self) -> vt100::Screen {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        self.emulator.screen().clone()
    }

    /// Says whether the terminal is still open. A spinner never falls silent, hence the deadline.
    #[track_caller]
    fn read(&mut self, deadline: Instant) -> bool {
        match self.screen.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Timeout) => {
                panic!("nothing more came; the screen has:\n{}", self.unread)
            }
            Err(RecvTimeoutError::Disconnected) => false,
            Ok(chunk) => {
                self.emulator.process(&chunk);
                self.unread += &String::from_utf8_lossy(&chunk).replace('\r', "");
                true
            }
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
