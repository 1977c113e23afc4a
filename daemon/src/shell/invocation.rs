//! Which program a simple command runs, through wrappers such as `env`, and where that program
//! takes shell code from.

use std::ops::Range;

use super::syntax::{Command, Script, Word, leading_name};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "${SHELL}", "${BASH}"];

/// A program that runs the rest of its arguments as a command.
struct Wrapper {
    name: &'static str,
    /// The short options that take a value.
    short: &'static str,
    /// The long options that take a value.
    long: &'static [&'static str],
    /// The short options that take a value only in their own word, as in `xargs -i%`.
    joined: &'static str,
    /// How many operands come before the command.
    operands: usize,
}

const fn wrapper(name: &'static str, short: &'static str, long: &'static [&str]) -> Wrapper {
    Wrapper { name, short, long, joined: "", operands: 0 }
}

const XARGS_OPTIONS: &[&str] =
    &["arg-file", "delimiter", "max-args", "max-procs", "max-chars", "process-slot-var"];
const WRAPPERS: &[Wrapper] = &[
    wrapper("!", "", &[]),
    wrapper("builtin", "", &[]),
    wrapper("busybox", "", &[]),
    wrapper("command", "", &[]),
    wrapper("coproc", "", &[]),
    wrapper("env", "uCSa", &["unset", "chdir", "split-string", "argv0"]),
    wrapper("exec", "a", &[]),
    Wrapper { operands: 1, ..wrapper("flock", "wE", &["wait", "timeout", "conflict-exit-code"]) },
    wrapper("ionice", "cn", &["class", "classdata"]),
    wrapper("nice", "n", &["adjustment"]),
    wrapper("nohup", "", &[]),
    wrapper("setsid", "", &[]),
    wrapper("stdbuf", "ioe", &["input", "output", "error"]),
    wrapper("time", "fo", &["format", "output"]),
    Wrapper { operands: 1, ..wrapper("timeout", "ks", &["kill-after", "signal"]) },
    wrapper("watch", "nq", &["interval", "equexit"]),
    Wrapper { joined: "eil", ..wrapper("xargs", "adEIJLnPs", XARGS_OPTIONS) },
];

/// How the words of one simple command are used.
pub struct Invocation<'a> {
    pub command: &'a Command,
    /// Its words without their quotes.
    pub words: Vec<String>,
    /// The index of each word that names a program: any wrappers, then the one that they run.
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

/// What a wrapper goes on to run.
enum Wrapped {
    /// The program at this index.
    Program(usize),
    /// The words from this index on, as shell code.
    Code(usize),
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a Command) -> Self {
        let words = command.words.iter().map(Word::text).collect();
        let mut invocation = Self { command, words, programs: Vec::new(), code: None };
        let count = invocation.words.len();
        let mut start = 0;
        while start < count {
            invocation.programs.push(start);
            if start + 1 < count && is_assignment(&invocation.words[start]) {
                start += 1;
                continue;
            }
            match invocation.wrapper().and_then(|wrapper| invocation.wrapped(wrapper, start + 1)) {
                Some(Wrapped::Program(next)) => start = next,
                Some(Wrapped::Code(first)) => {
                    invocation.code = Some(Code::Words(first..count));
                    return invocation;
                }
                None => break,
            }
        }
        invocation.code = invocation.find_code();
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

    pub fn arguments(&self) -> &[String] {
        &self.words[self.first_argument()..]
    }

    pub fn is_shell(&self) -> bool {
        is_shell(self.program())
    }

    /// Whether this is the program, or one of its wrappers.
    pub fn runs(&self, name: &str) -> bool {
        self.programs.iter().any(|start| base_name(&self.words[*start]) == name)
    }

    pub fn runs_a_wrapper(&self) -> bool {
        WRAPPERS.iter().any(|wrapper| self.runs(wrapper.name))
    }

    /// Whether one more word would be the name of a program.
    pub fn ends_in_wrapper(&self) -> bool {
        self.wrapper().is_some()
    }

    fn wrapper(&self) -> Option<&'static Wrapper> {
        WRAPPERS.iter().find(|wrapper| wrapper.name == self.program())
    }

    /// Where the program stops taking options. A wrapper's `--` ends only the wrapper's.
    pub fn options_end(&self) -> usize {
        (self.first_argument()..self.words.len())
            .find(|at| self.words[*at] == "--")
            .unwrap_or(self.words.len())
    }

    /// The text that `xargs -I` replaces with its input.
    pub fn xargs_marker(&self) -> Option<&str> {
        self.xargs_markers().next().map(|(marker, _)| marker)
    }

    /// Each such text, with the index of the program that its `xargs` runs.
    pub fn xargs_markers(&self) -> impl Iterator<Item = (&str, usize)> {
        let pairs = self.programs.windows(2);
        pairs.filter(|pair| base_name(&self.words[pair[0]]) == "xargs").flat_map(move |pair| {
            (pair[0] + 1..pair[1]).filter_map(move |at| Some((self.marker_in_option(at)?, pair[1])))
        })
    }

    /// Reads `-I X`, `-IX`, `-J X`, `-i[X]` and `--replace[=X]`.
    fn marker_in_option(&self, at: usize) -> Option<&str> {
        let option = self.words[at].strip_prefix('-')?;
        if option.starts_with("-rep") {
            return Some(option.split_once('=').map_or("{}", |(_, marker)| marker));
        }
        if option.starts_with('-') {
            return None;
        }
        match &option[option.find(['I', 'i', 'J'])?..] {
            "i" => Some("{}"),
            "I" | "J" => Some(&self.words[at + 1]),
            joined => Some(&joined[1..]),
        }
    }

    /// The shell code that it is given, unless that is in a file.
    pub fn code_text(&self, script: &Script) -> Option<String> {
        match self.code.as_ref()? {
            Code::Words(range) if self.program() == "env" => {
                let words = self.words[range.clone()].join(" ");
                // The first word may still hold the option, as in `-Sls` or `--split-string=ls`.
                let after_option = match words.as_bytes() {
                    [b'-', b'-', ..] => words.split_once('='),
                    [b'-', ..] => words.split_once('S'),
                    _ => None,
                };
                Some(format!("env {}", after_option.map_or(&*words, |(_, rest)| rest)))
            }
            Code::Words(range) => Some(self.words[range.clone()].join(" ")),
            Code::Stdin => Some(script.inputs[*self.command.inputs.last()?].text()),
            Code::File(_) => None,
        }
    }

    /// Skips a wrapper's own arguments, which start at `at`.
    fn wrapped(&self, wrapper: &Wrapper, mut at: usize) -> Option<Wrapped> {
        while let Some(option) = self.words.get(at)?.strip_prefix('-') {
            at += 1;
            if option == "-" {
                break;
            }
            if wrapper.name == "command" && option.contains(['v', 'V']) {
                return None;
            }
            let value_follows = wrapper.takes_next_word(option);
            if wrapper.splits_a_string(option) {
                return Some(Wrapped::Code(if value_follows { at } else { at - 1 }));
            }
            at += usize::from(value_follows);
        }
        while wrapper.name == "env" && self.words.get(at)?.contains('=') {
            at += 1;
        }
        at += wrapper.operands;
        Some(match (wrapper.name, self.words.get(at)?.as_str()) {
            ("flock", "-c" | "--command") => Wrapped::Code(at + 1),
            ("watch", _) => Wrapped::Code(at),
            _ => Wrapped::Program(at),
        })
    }

    fn find_code(&self) -> Option<Code> {
        let mut at = self.first_argument();
        let count = self.words.len();
        match self.program() {
            "eval" | "alias" => {
                at += usize::from(self.words.get(at).is_some_and(|word| word == "--"));
                Some(Code::Words(at..count))
            }
            "trap" => {
                at += usize::from(self.words.get(at)? == "--");
                (at < count).then_some(Code::Words(at..at + 1))
            }
            "." | "source" => (at < count).then_some(Code::File(at)),
            _ if self.is_shell() => self.code_of_shell(at),
            _ => None,
        }
    }

    /// Reads a shell's options, which start at `at`. `sh -n` only checks syntax, and runs nothing.
    fn code_of_shell(&self, mut at: usize) -> Option<Code> {
        let mut letters = String::new();
        let is_undone = self.words[at..].iter().any(|word| word.starts_with('+'));
        while let Some(option) = self.words.get(at).and_then(|word| word.strip_prefix(['-', '+'])) {
            if !self.command.words[at].is_literal() {
                return Some(Code::File(at));
            }
            at += 1;
            match option {
                "" | "-" => break,
                "-rcfile" | "-init-file" => at += 1,
                long if long.starts_with('-') => {}
                "n" if self.words[at - 1] == "-n" && !is_undone => return None,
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

/// Each of these takes an option without its first `-`.
impl Wrapper {
    fn takes_next_word(&self, option: &str) -> bool {
        match option.strip_prefix('-') {
            Some(long) => self.long.iter().any(|name| name.starts_with(long)),
            None => {
                let rest = self.first_with_value(option);
                rest.len() == 1 && self.short.contains(rest)
            }
        }
    }

    /// Whether it is `env -S`, whose value is a whole command line.
    fn splits_a_string(&self, option: &str) -> bool {
        self.name == "env"
            && match option.strip_prefix('-') {
                Some(long) => long.starts_with('s'),
                None => self.first_with_value(option).starts_with('S'),
            }
    }

    /// A group of short options, from the first one that takes a value.
    fn first_with_value<'a>(&self, options: &'a str) -> &'a str {
        options.trim_start_matches(|letter| {
            !self.short.contains(letter) && !self.joined.contains(letter)
        })
    }
}

/// Bash takes `name+=value` as an assignment, and `name=value` also after `time` or `coproc`.
fn is_assignment(word: &str) -> bool {
    let name = leading_name(word);
    !name.is_empty() && word[name.len()..].trim_start_matches('+').starts_with('=')
}

pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&base_name(program))
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
