//! Compares what we say a command runs with what dash and bash really run.
//!
//! Where a reading does not reach beyond its words, allow rules trust it. So every program that
//! then runs, with its arguments, must be in it.
//!
//! `PATH` holds only stubs that record their arguments. No piece below can spell a path outside
//! the scratch folder but `/dev/null`, which always has a space after it, or a loop. A
//! `coproc` is always of a stub that reads no input, because that input would never end.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use fastrand::Rng;
use tempfile::TempDir;

use super::setting;
use crate::shell::{CommandLine, Folders, Reading, SimpleCommand, quote};

/// Each prints `pb`, for whatever reads its output. The working folder has a file of each name.
const PROGRAMS: [&str; 3] = ["pa", "pb", "pc"];
/// These stubs go on to the real program, which again finds only stubs.
const WRAPPERS: [&str; 7] = ["sh", "bash", "env", "nice", "timeout", "xargs", "find"];
const END_OF_RUN: &str = "end of run";

#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "! ", "time ", "time -p ", "command ", "command -- ", "builtin ", "exec ", "exec -- ", "eval ",
    "eval -- ", "coproc pa ", "jobs -x ", "env ", "env -- ", "env -u x ", "env x=y ",
    "env -S ",
    "nice ", "nice -n 1 ", "nice -1 ", "nice --adj 1 ", "timeout 9 ", "timeout -k 9 9 ", "xargs ",
    "xargs -n 1 ", "xargs -I% ", "xargs -i ", "xargs -ia ", "xargs -ea ", "xargs -l ",
    "xargs --max-lines ", "xargs --replace=x ", "x=y ", "x+=y ", "x[0]=y ", "2>&1 ", ">/dev/null ",
    "pa | ", "alias pa=pb\n", "alias -- p-a=pb\n", "hash -p pb pa; ", "set -k; ", "set -f; ",
];
#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "x", "pb", "-n", "--", "x=y", "'x y'", "\"x y\"", "''", "x\\ y", "\"\\x\"", "\"\\\\\"", "'\\'",
    "é", "%", "{}", "x#y", "\"$\"", "x$", "!", "}", "]]", "*", "p?", "p[ab]", "'*'", "~", "~+",
    "x=~+", "{x,y}", "{1..2}", "x{y}", "2>&1", ">&2", "1>&-", ">&-1", "10>&1", "{x}>&1", "<&0",
    ">/dev/null ", "2>/dev/null ", "&>/dev/null ", "$x", "$(pc)", "`pc`", "$'x'", "'x[$(pc)]'",
];
const SEPARATORS: &[&str] = &["; ", "\n", " && ", " || ", " | ", " & ", " |& ", " # x\n", ";"];
/// What goes before and after a list of commands.
const COMPOUNDS: &[(&str, &str)] = &[
    ("{ ", "; }"),
    ("(", ")"),
    ("((", "))"),
    ("if pa; then ", "; fi"),
    ("if ! pa; then pb; else ", "\nfi"),
    ("case x in x) ", ";; esac"),
    ("case x in (y|*) ", "\nesac"),
    ("pa; [[ x || ", " ]]"),
    ("find pa -exec ", " \\;"),
    ("find pa -exec ", " {} +"),
];
/// What goes before and after a quoted script.
const INTERPRETERS: &[(&str, &str)] = &[
    ("sh -c ", ""),
    ("sh -ec -- ", " x y"),
    ("sh -n +n -c ", ""),
    ("sh -sc ", ""),
    ("bash -c ", ""),
    ("bash -o pipefail -c ", ""),
    ("bash -k -c ", ""),
    ("eval ", ""),
    ("trap ", " EXIT"),
    ("env -S ", ""),
    ("echo ", " | sh"),
    ("test -v ", ""),
];
#[rustfmt::skip]
const NOISE: &[&str] = &[
    " ", "\t", "\n", "\r", "\\", "\\\n", "'", "\"", "''", "\"\"", "#", ";", "&", "|", "(", ")", "{",
    "}", "!", "$", "=", "-", "1", "2", "?", "~", ",", "\u{a0}",
];

fn pick<T: Copy>(choices: &[T], random: &mut Rng) -> T {
    choices[random.usize(..choices.len())]
}

/// One or two commands, with now and then a stray character between two of their pieces.
fn script(depth: usize, random: &mut Rng) -> String {
    let mut pieces = command(depth, random);
    if random.u8(..3) == 0 {
        pieces.push(pick(SEPARATORS, random).to_owned());
        pieces.extend(command(depth, random));
    }
    while random.u8(..4) == 0 {
        pieces.insert(random.usize(..=pieces.len()), pick(NOISE, random).to_owned());
    }
    pieces.concat()
}

fn command(depth: usize, random: &mut Rng) -> Vec<String> {
    let mut pieces = Vec::new();
    while random.u8(..3) == 0 {
        pieces.push(pick(PREFIXES, random).to_owned());
    }
    match random.u8(..6) {
        0 if depth > 0 => {
            let (before, after) = pick(COMPOUNDS, random);
            pieces.extend([before.to_owned(), script(depth - 1, random), after.to_owned()]);
        }
        1 if depth > 0 => {
            let (before, after) = pick(INTERPRETERS, random);
            pieces.extend([before.to_owned(), quote(&script(depth - 1, random)), after.to_owned()]);
        }
        _ => {
            pieces.push(pick(&PROGRAMS, random).to_owned());
            for _ in 0..random.u8(..3) {
                pieces.extend([" ".to_owned(), pick(ARGUMENTS, random).to_owned()]);
            }
        }
    }
    pieces
}

/// A scratch folder with the stubs in `bin`, their `log`, and the working folder `work`.
struct Stubs(TempDir);

impl Stubs {
    fn new() -> Self {
        let stubs = Self(tempfile::tempdir().unwrap());
        fs::create_dir(stubs.path("bin")).unwrap();
        fs::create_dir(stubs.path("work")).unwrap();
        for name in PROGRAMS {
            stubs.write(name, "echo pb 2>&-; exit 0");
            fs::write(stubs.path("work").join(name), "").unwrap();
        }
        for name in WRAPPERS {
            stubs.write(name, &format!("exec {} \"$@\"", quoted(&real_program(name))));
        }
        stubs
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Another process writes the file. One that we had open could still be open in a child that
    /// another test is starting, and could then not be run.
    fn write(&self, name: &str, then: &str) {
        let log = quoted(&self.path("log"));
        let text =
            format!("#!/bin/sh\nprintf '%s\\0' {name} \"$@\" '{END_OF_RUN}' >>{log}\n{then}");
        let file = self.path("bin").join(name);
        let mut writer = Command::new("/bin/sh");
        writer.args(["-c", "printf '%s\\n' \"$0\" >\"$1\"", &text]).arg(&file);
        assert!(writer.status().unwrap().success());
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The name and arguments of each stub that ran.
    fn run(&self, shell: &Path, text: &str) -> Vec<Vec<String>> {
        fs::write(self.path("log"), "").unwrap();
        // Every descendant holds descriptor 9, so the output ends only after the last of them.
        Command::new("/bin/sh")
            .args(["-c", "exec \"$0\" -c -- \"$1\" 9>&1"])
            .arg(shell)
            .arg(text)
            .current_dir(self.path("work"))
            .env_clear()
            .env("PATH", self.path("bin"))
            // A reading leaves `~` as it is, and so does a shell with this home.
            .env("HOME", "~")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let log = fs::read_to_string(self.path("log")).unwrap();
        let words_of = |run: &str| run.split_terminator('\0').map(str::to_owned).collect();
        log.split_terminator(&format!("{END_OF_RUN}\0")).map(words_of).collect()
    }
}

fn real_program(name: &str) -> PathBuf {
    let folders = env::var_os("PATH").unwrap();
    let mut files = env::split_paths(&folders).map(|folder| folder.join(name));
    files.find(|file| file.is_file()).unwrap_or_else(|| panic!("{name} is not on PATH"))
}

fn quoted(path: &Path) -> String {
    quote(path.to_str().unwrap())
}

fn claims(reading: &Reading, run: &[String]) -> bool {
    let is_run_of = |command: &SimpleCommand| {
        command.programs.iter().any(|&start| match command.open_from {
            None => command.words[start..] == *run,
            Some(open) => start < open && run.starts_with(&command.words[start..open]),
        })
    };
    reading.commands.iter().any(is_run_of)
}

/// Both parsers must be sure only of what every shell does, because `sh` may be either.
#[test]
fn what_a_shell_runs_is_in_the_reading() {
    let stubs = Stubs::new();
    let shells = ["sh", "bash"].map(real_program);
    let mut random = Rng::with_seed(setting("SEED", 1));
    let mut runs_checked = 0;
    let mut disagreements = Vec::new();
    for _ in 0..setting("CASES", 600) {
        let text = script(2, &mut random);
        let lines = [CommandLine::parse, CommandLine::parse_bash]
            .map(|parse| parse(&text, Folders::default()));
        let mut readings = Vec::from_iter(lines.into_iter().flatten().map(|line| line.reading));
        readings.retain(|reading| !reading.reaches_beyond_words);
        if readings.is_empty() {
            continue;
        }
        for shell in &shells {
            for run in stubs.run(shell, &text) {
                runs_checked += 1;
                if !readings.iter().all(|reading| claims(reading, &run)) {
                    disagreements.push(format!("{} ran {run:?} for {text:?}", shell.display()));
                }
            }
        }
    }
    assert!(runs_checked > 0);
    assert!(disagreements.is_empty(), "of {runs_checked} runs:\n{}", disagreements.join("\n"));
}
