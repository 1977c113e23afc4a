//! The one reading of a command that validation, the dangerous list and rules share: by the
//! program's base name, through wrappers, and into the scripts that shells are given.

use std::ops::Range;

use super::{
    danger::{self, Folders},
    doubt,
    invocation::{Invocation, base_name},
    parse::{InnerScript, parse, parse_bash, parse_inner},
    syntax::{Problem, Script},
};

const NESTING_LIMIT: usize = 8;
const WRAPPER_LIMIT: usize = 16;

/// A command that is ready to run, with what the gate needs to judge it.
#[derive(Clone, Debug)]
pub struct CommandLine {
    pub text: String,
    pub reading: Reading,
}

/// All that a script would run.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub commands: Vec<SimpleCommand>,
    /// Whether there is more to it than its commands' words: a file redirection, a substitution,
    /// an assignment, a function, or anything else that `doubt` names.
    pub reaches_beyond_words: bool,
    /// Whether it starts something with `&`.
    pub starts_jobs: bool,
    /// What it does that is on the fixed dangerous list.
    pub dangers: Vec<Problem>,
}

#[derive(Clone, Debug)]
pub struct SimpleCommand {
    /// Its source text, quotes and all.
    pub written: String,
    /// Its words without their quotes.
    pub words: Vec<String>,
    /// The index of each word that names a program: any wrappers, then the one that they run.
    pub programs: Vec<usize>,
    /// The index from which its arguments are known only when it runs, as for `*.rs`.
    pub open_from: Option<usize>,
}

impl CommandLine {
    /// Reads text that has no placeholders, such as a model's command.
    pub fn parse(text: &str, folders: Folders) -> Result<Self, Problem> {
        Self::read(text, &parse(text, Vec::new())?, folders)
    }

    /// The same for bash, whose extensions are then no error.
    pub fn parse_bash(text: &str, folders: Folders) -> Result<Self, Problem> {
        Self::read(text, &parse_bash(text)?, folders)
    }

    fn read(text: &str, script: &Script, folders: Folders) -> Result<Self, Problem> {
        let reading = Reading::of(script, &|span| text[span].to_owned(), folders)?;
        Ok(Self::new(text.to_owned(), reading))
    }

    pub(super) fn new(text: String, mut reading: Reading) -> Self {
        reading.reaches_beyond_words = reading.reaches_beyond_words || !doubt::is_read_alike(&text);
        Self { text, reading }
    }
}

impl SimpleCommand {
    /// The program that any wrappers run, and its arguments.
    pub fn unwrapped(&self) -> &[String] {
        &self.words[self.programs.last().copied().unwrap_or_default()..]
    }

    fn is_download(&self) -> bool {
        self.unwrapped()
            .first()
            .is_some_and(|program| matches!(base_name(program), "curl" | "wget"))
    }

    /// Each way to spell it that a deny rule should recognise.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        self.spellings_up_to(self.words.len()).chain([self.written.clone()])
    }

    /// The same for the words before its open ones. There are none if all of it is known.
    pub fn open_beginnings(&self) -> impl Iterator<Item = String> {
        self.spellings_up_to(self.open_from.unwrap_or(0))
    }

    fn spellings_up_to(&self, end: usize) -> impl Iterator<Item = String> {
        self.programs.iter().filter(move |start| **start < end).flat_map(move |&start| {
            let as_named = self.words[start..end].join(" ");
            let folder = self.words[start].len() - base_name(&self.words[start]).len();
            [as_named[folder..].to_owned(), as_named]
        })
    }
}

impl Reading {
    /// Reads a script. `written` gives the source text at a span.
    pub(super) fn of(
        script: &Script,
        written: &dyn Fn(Range<usize>) -> String,
        folders: Folders,
    ) -> Result<Self, Problem> {
        let mut reading = Self::default();
        reading.add(script, written, folders, 0)?;
        Ok(reading)
    }

    fn add(
        &mut self,
        script: &Script,
        written: &dyn Fn(Range<usize>) -> String,
        mut folders: Folders,
        depth: usize,
    ) -> Result<(), Problem> {
        self.reaches_beyond_words |= script.reaches_beyond_words
            || !script.assignments.is_empty()
            || !script.functions.is_empty();
        self.starts_jobs |= script.starts_jobs;
        // For each command, whether it or a script inside it downloads.
        let mut downloads = Vec::new();
        let invocations: Vec<_> = script.commands.iter().map(Invocation::new).collect();
        for invocation in &invocations {
            let span = invocation.command.span.clone();
            if depth > NESTING_LIMIT || invocation.programs.len() > WRAPPER_LIMIT {
                let message = "too many shells or wrappers inside one another".to_owned();
                return Err(Problem { span, message, hint: "run the command directly" });
            }
            let first_command = self.commands.len();
            let first_danger = self.dangers.len();
            let open_from = doubt::first_open_word(invocation);
            self.reaches_beyond_words |= doubt::hides_a_program(invocation, open_from);
            self.commands.push(SimpleCommand {
                written: written(span.clone()),
                words: invocation.words.clone(),
                programs: invocation.programs.clone(),
                open_from,
            });
            self.dangers.extend(danger::of_command(invocation, &folders));
            folders.follow(invocation);
            if let Some(InnerScript { text, script: inner }) = parse_inner(invocation, script)? {
                self.reaches_beyond_words |= !doubt::is_read_alike(&text);
                // Spans in the inner script mean nothing outside, so blame the whole command.
                self.add(&inner, &|span| text[span].to_owned(), folders.clone(), depth + 1)
                    .map_err(|problem| Problem { span: span.clone(), ..problem })?;
                for danger in &mut self.dangers[first_danger..] {
                    danger.span = span.clone();
                }
            }
            downloads.push(self.commands[first_command..].iter().any(SimpleCommand::is_download));
        }
        self.dangers.extend(danger::downloads_run_as_code(script, &invocations, &downloads));
        Ok(())
    }
}
