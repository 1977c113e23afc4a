//! The one reading of a command that validation, the dangerous list and rules share: by the
//! program's base name, through wrappers, and into the scripts that shells are given.

use std::ops::Range;

use super::{
    danger::{self, Folders},
    parse::{Dialect, parse},
    syntax::{Command, Problem, Script, Word, leading_name},
};

const NESTING_LIMIT: usize = 8;
const WRAPPER_LIMIT: usize = 16;
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "${SHELL}", "${BASH}"];

/// A program that runs the rest of its arguments as a command.
struct Wrapper {
    name: &'static str,
    /// The short options that take a value.
    short: &'static str,
    /// The long options that take a value.
    long: &'static [&'static str],
    /// How many operands come before the command.
    operands: usize,
}

#[rustfmt::skip]
const WRAPPERS: &[Wrapper] = &[
    Wrapper { name: "busybox", short: "", long: &[], operands: 0 },
    Wrapper { name: "command", short: "", long: &[], operands: 0 },
    Wrapper { name: "env", short: "uCSa", long: &["unset", "chdir", "split-string", "argv0"], operands: 0 },
    Wrapper { name: "exec", short: "a", long: &[], operands: 0 },
    Wrapper { name: "flock", short: "wE", long: &["wait", "timeout", "conflict-exit-code"], operands: 1 },
    Wrapper { name: "ionice", short: "cn", long: &["class", "classdata"], operands: 0 },
    Wrapper { name: "nice", short: "n", long: &["adjustment"], operands: 0 },
    Wrapper { name: "nohup", short: "", long: &[], operands: 0 },
    Wrapper { name: "setsid", short: "", long: &[], operands: 0 },
    Wrapper { name: "stdbuf", short: "ioe", long: &["input", "output", "error"], operands: 0 },
    Wrapper { name: "time", short: "fo", long: &["format", "output"], operands: 0 },
    Wrapper { name: "timeout", short: "ks", long: &["kill-after", "signal"], operands: 1 },
    Wrapper { name: "watch", short: "nq", long: &["interval", "equexit"], operands: 0 },
    Wrapper { name: "xargs", short: "adEILnPs", operands: 0,
        long: &["arg-file", "delimiter", "max-args", "max-procs", "max-chars", "process-slot-var"] },
];

/// All that a script would run.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub commands: Vec<SimpleCommand>,
    /// Whether there is more to it than its commands' words: a file redirection, a substitution,
    /// an assignment or a function.
    pub reaches_beyond_words: bool,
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
}

impl SimpleCommand {
    /// Each way to spell it that a deny rule should recognise.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        let unwrapped = self.programs.iter().flat_map(|&start| {
            let as_named = self.words[start..].join(" ");
            let folder = self.words[start].len() - base_name(&self.words[start]).len();
            [as_named[folder..].to_owned(), as_named]
        });
        unwrapped.chain([self.written.clone()])
    }
}

/// How the words of one simple command are used.
pub struct Invocation<'a> {
    pub command: &'a Command,
    pub words: Vec<String>,
    pub programs: Vec<usize>,
    pub code: Option<Code>,
}

/// Where a command takes shell code from.
pub enum Code {
    /// These words, joined. Any after them are the script's arguments.
    Words(Range<usize>),
    /// The file that this word names.
    File(usize),
    Stdin,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a Command) -> Self {
        let words = command.words.iter().map(Word::text).collect();
        let mut invocation = Self { command, words, programs: Vec::new(), code: None };
        let mut next = Some(0);
        while let Some(start) = next.filter(|start| *start < invocation.words.len()) {
            invocation.programs.push(start);
            let wrapper = WRAPPERS.iter().find(|wrapper| wrapper.name == invocation.program());
            next = wrapper.and_then(|wrapper| invocation.skip_wrapper(wrapper, start + 1));
        }
        invocation.code = invocation.code.take().or_else(|| invocation.find_code());
        invocation
    }

    /// The base name of the program that the wrappers run.
    pub fn program(&self) -> &str {
        self.programs.last().map_or("", |start| base_name(&self.words[*start]))
    }

    /// The index of that program's first argument.
    pub fn first_argument(&self) -> usize {
        self.programs.last().map_or(0, |start| start + 1)
    }

    pub fn is_shell(&self) -> bool {
        is_shell(self.program())
    }

    /// Whether this is the program, or one of its wrappers.
    pub fn runs(&self, name: &str) -> bool {
        self.programs.iter().any(|start| base_name(&self.words[*start]) == name)
    }

    /// Whether one more word would be the name of a program.
    pub fn ends_in_wrapper(&self) -> bool {
        WRAPPERS.iter().any(|wrapper| wrapper.name == self.program())
    }

    /// Where the program stops taking options. A wrapper's `--` ends only the wrapper's.
    pub fn options_end(&self) -> usize {
        (self.first_argument()..self.words.len())
            .find(|at| self.words[*at] == "--")
            .unwrap_or(self.words.len())
    }

    /// The text that `xargs -I` replaces with its input.
    pub fn xargs_marker(&self) -> Option<&str> {
        let own =
            self.programs.windows(2).find(|pair| base_name(&self.words[pair[0]]) == "xargs")?;
        (own[0] + 1..own[1]).find_map(|at| {
            let option = self.words[at].strip_prefix('-')?;
            let (letter, marker) = match option.strip_prefix("-rep") {
                Some(long) => ('i', long.split_once('=').map_or("", |(_, marker)| marker)),
                None if option.starts_with('-') => return None,
                None => option
                    .char_indices()
                    .find(|(_, letter)| "IiJ".contains(*letter))
                    .map(|(at, letter)| (letter, &option[at + 1..]))?,
            };
            Some(match (letter, marker) {
                ('i', "") => "{}",
                (_, "") => &self.words[at + 1],
                _ => marker,
            })
        })
    }

    /// Parses the code that it is given, as far as that can be known.
    pub fn nested_script(&self, outer: &Script) -> Option<Result<(String, Script), Problem>> {
        let text = match self.code.as_ref()? {
            Code::Words(range) if self.program() == "env" => {
                let words = self.words[range.clone()].join(" ");
                // The first word may still hold the option, as in `-Sls` or `--split-string=ls`.
                let option_end =
                    if words.starts_with("--") { words.find('=') } else { words.find('S') };
                let start = option_end.filter(|_| words.starts_with('-')).map_or(0, |end| end + 1);
                format!("env {}", &words[start..])
            }
            Code::Words(range) => self.words[range.clone()].join(" "),
            Code::Stdin => outer.inputs[*self.command.inputs.last()?].text(),
            Code::File(_) => return None,
        };
        Some(match parse(&text, Vec::new(), Dialect::Bash) {
            Ok(script) => Ok((text, script)),
            Err(problem) => Err(Problem {
                span: self.command.span.clone(),
                message: format!(
                    "in the script given to `{}`: {}",
                    self.program(),
                    problem.message
                ),
                ..problem
            }),
        })
    }

    /// The index of the word that the wrapper runs.
    fn skip_wrapper(&mut self, wrapper: &Wrapper, mut at: usize) -> Option<usize> {
        while let Some(option) = self.words.get(at)?.strip_prefix('-') {
            at += 1;
            let (is_split, value_follows) = match option.strip_prefix('-') {
                Some("") => break,
                Some(long) => {
                    (long.starts_with('s'), wrapper.long.iter().any(|name| name.starts_with(long)))
                }
                None if wrapper.name == "command" && option.contains(['v', 'V']) => return None,
                None => match option.find(|letter| wrapper.short.contains(letter)) {
                    Some(index) => (option[index..].starts_with('S'), index + 1 == option.len()),
                    None => (false, false),
                },
            };
            if wrapper.name == "env" && is_split {
                let first = if value_follows { at } else { at - 1 };
                self.code = Some(Code::Words(first..self.words.len()));
                return None;
            }
            at += usize::from(value_follows);
        }
        while matches!(wrapper.name, "env" | "time") && self.words.get(at)?.contains('=') {
            at += 1;
        }
        at += wrapper.operands;
        let script = match (wrapper.name, self.words.get(at)?.as_str()) {
            ("flock", "-c" | "--command") => at + 1,
            ("watch", _) => at,
            _ => return Some(at),
        };
        self.code = Some(Code::Words(script..self.words.len()));
        None
    }

    fn find_code(&self) -> Option<Code> {
        let (mut at, count) = (self.first_argument(), self.words.len());
        match self.program() {
            "eval" | "alias" => return Some(Code::Words(at..count)),
            "trap" => {
                at += usize::from(self.words.get(at)? == "--");
                return (at < count).then_some(Code::Words(at..at + 1));
            }
            "." | "source" => return (at < count).then_some(Code::File(at)),
            _ if !self.is_shell() => return None,
            _ => {}
        }
        let mut letters = String::new();
        while let Some(option) = self.words.get(at).and_then(|word| word.strip_prefix(['-', '+'])) {
            if !self.command.words[at].is_literal() {
                return Some(Code::File(at));
            }
            at += 1;
            match option {
                "" | "-" => break,
                "-rcfile" | "-init-file" => at += 1,
                long if long.starts_with('-') => {}
                "n" if self.words[at - 1] == "-n" => return None,
                short => {
                    letters.push_str(short);
                    at += short.matches(['o', 'O']).count();
                }
            }
        }
        Some(match self.words.get(at).map(String::as_str) {
            Some(_) if letters.contains('c') => Code::Words(at..at + 1),
            Some("/dev/stdin") | None => Code::Stdin,
            Some(_) if letters.contains('s') => Code::Stdin,
            Some(_) => Code::File(at),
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
        // For each command, whether it or a script inside it downloads.
        let mut downloads = Vec::new();
        let invocations: Vec<_> = script.commands.iter().map(Invocation::new).collect();
        for invocation in &invocations {
            let span = invocation.command.span.clone();
            if depth > NESTING_LIMIT || invocation.programs.len() > WRAPPER_LIMIT {
                let message = "too many shells or wrappers inside one another".to_owned();
                return Err(Problem { span, message, hint: "run the command directly" });
            }
            let (first_command, first_danger) = (self.commands.len(), self.dangers.len());
            self.commands.push(SimpleCommand {
                written: written(span.clone()),
                words: invocation.words.clone(),
                programs: invocation.programs.clone(),
            });
            self.dangers.extend(danger::of_command(invocation, &folders));
            folders.follow(invocation);
            if let Some((text, nested)) = invocation.nested_script(script).transpose()? {
                self.add(&nested, &|span| text[span].to_owned(), folders.clone(), depth + 1)
                    .map_err(|problem| Problem { span: span.clone(), ..problem })?;
                self.dangers[first_danger..]
                    .iter_mut()
                    .for_each(|danger| danger.span = span.clone());
            }
            downloads.push(self.commands[first_command..].iter().any(danger::is_download));
        }
        self.dangers.extend(danger::downloads_run_as_code(script, &invocations, &downloads));
        Ok(())
    }
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&base_name(program))
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// The variable that a word such as `name=value` sets.
pub fn assigned_name(word: &str) -> Option<&str> {
    let name = leading_name(word);
    (!name.is_empty() && word[name.len()..].starts_with('=')).then_some(name)
}
