//! Follows callers' values through variables, pipes, substitutions and inner shells, to find where
//! one could become code or an option.

use std::{
    collections::HashMap,
    ops::{BitOr, Range},
};

use super::{
    reading::{Code, Invocation, assigned_name},
    syntax::{Part, Script, Word, is_name_byte},
};

/// A set of placeholders. Past 128, several share a bit, which can only refuse more.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holes(u128);

/// Where values end up.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Those that would run as code, with the place.
    pub code: Vec<(Holes, String)>,
    /// Those that may start an argument where a program takes options.
    pub leading: Holes,
    /// Those that are split or cut, so that any piece may.
    pub split: Holes,
}

/// How some text depends on values.
#[derive(Clone, Copy, Default, PartialEq)]
struct Carried {
    /// It may be anything that these make a program print.
    derived: Holes,
    /// It holds these as they are.
    verbatim: Holes,
    /// It may start with these.
    leading: Holes,
    /// It may start in the middle of these, because something cut them.
    cut: Holes,
}

struct Flow<'a> {
    script: &'a Script,
    invocations: Vec<Invocation<'a>>,
    /// All the positional parameters are `@`.
    variables: HashMap<String, Carried>,
    stdin: Carried,
    /// For each command, what it prints, and the first command of the stage that reads it.
    outputs: Vec<Carried>,
    readers: Vec<usize>,
}

pub fn follow(script: &Script) -> Findings {
    let mut findings = Findings::default();
    Flow::new(script, HashMap::new(), Carried::default()).report(&mut findings);
    findings
}

impl<'a> Flow<'a> {
    fn new(script: &'a Script, variables: HashMap<String, Carried>, stdin: Carried) -> Self {
        let mut readers = vec![usize::MAX; script.commands.len()];
        for stages in script.commands.iter().flat_map(|command| &command.upstream) {
            readers[stages.clone()].iter_mut().for_each(|reader| *reader = stages.end.min(*reader));
        }
        let invocations = script.commands.iter().map(Invocation::new).collect();
        let outputs = vec![Carried::default(); readers.len()];
        let mut flow = Self { script, invocations, variables, stdin, outputs, readers };
        // Order is ignored, because loops and functions can run any line after any other.
        while flow.spread() {}
        flow
    }

    /// Passes values one step on, and says whether any reached a new place.
    fn spread(&mut self) -> bool {
        let known = (self.variables.clone(), self.outputs.clone());
        for (name, word) in &self.script.assignments {
            self.assign(name, self.assigned(name, word));
        }
        for index in 0..self.invocations.len() {
            let invocation = &self.invocations[index];
            let (words, program) = (&invocation.command.words, invocation.program());
            let (input, mut assigned) = (self.input_of(invocation), Vec::new());
            if program == "set" || self.script.functions.iter().any(|name| name == program) {
                assigned.push(("@".to_owned(), self.carried_by_any(words)));
            }
            let declares = ["export", "readonly", "local", "declare", "typeset", "env"]
                .iter()
                .any(|name| invocation.runs(name));
            for (text, word) in invocation.words.iter().zip(words).skip(1) {
                match assigned_name(text) {
                    _ if program == "read" => {
                        assigned.push((text.clone(), Carried { cut: input.verbatim, ..input }))
                    }
                    Some(name) if declares => {
                        assigned.push((name.to_owned(), self.assigned(name, word)))
                    }
                    _ => {}
                }
            }
            self.outputs[index] = self.outputs[index] | self.printed_by(invocation, input);
            for (name, carried) in assigned {
                self.assign(&name, carried);
            }
        }
        (&known.0, &known.1) != (&self.variables, &self.outputs)
    }

    fn printed_by(&self, invocation: &Invocation, input: Carried) -> Carried {
        let start = invocation.first_argument();
        let given = self.carried_by_any(&invocation.command.words[start..]);
        let is_operand = |at: &usize| !["--", "-n", "-e"].contains(&&*invocation.words[*at]);
        let first = (start..invocation.words.len()).find(is_operand);
        let unrelated = Carried { derived: given.derived | input.derived, ..Carried::default() };
        match (invocation.program(), first) {
            ("printf", Some(at)) if invocation.words[at].starts_with('%') => given,
            ("echo" | "printf", Some(at)) => {
                given.behind_text() | self.carried_by(&invocation.command.words[at])
            }
            ("basename" | "dirname" | "expr", _) => Carried { cut: given.verbatim, ..given },
            ("cut" | "sed" | "tr" | "awk", _) => {
                unrelated | Carried { cut: input.verbatim, ..input }
            }
            (program, _) if program == "wc" || program.ends_with("sum") => unrelated,
            _ => unrelated | input,
        }
    }

    fn report(&self, findings: &mut Findings) {
        for expression in &self.script.arithmetic {
            let text = expression.text();
            let names = text.split(|c: char| !c.is_ascii() || !is_name_byte(c as u8));
            let named = names.filter_map(|name| self.variables.get(name).copied());
            // What a program works out from a value, such as a count, is what arithmetic is for.
            let carried = named.fold(self.carried_by(expression), BitOr::bitor);
            findings.run(Carried { derived: carried.verbatim, ..carried }, "arithmetic");
        }
        for invocation in &self.invocations {
            let (words, input) = (&invocation.command.words, self.input_of(invocation));
            // What `xargs` reads takes the place of its marker, or else follows the last word.
            let fed = match invocation.runs("xargs") {
                true if invocation.words.iter().any(|word| word == "-0" || word == "--null") => {
                    input
                }
                true => Carried { cut: input.verbatim, ..input },
                false => Carried::default(),
            };
            let marker = invocation.xargs_marker();
            let carried = |range: Range<usize>| {
                let is_marked = marker.is_some_and(|marker| {
                    invocation.words[range.clone()].iter().any(|word| word.contains(marker))
                });
                self.carried_by_any(&words[range])
                    | if is_marked { fed } else { Carried::default() }
            };
            invocation
                .programs
                .iter()
                .for_each(|&at| findings.run(carried(at..at + 1), "a command's name"));

            let program = invocation.program();
            let has_integers =
                || invocation.words.iter().any(|word| word.starts_with('-') && word.contains('i'));
            let evaluated = match &invocation.code {
                Some(Code::Words(range)) => carried(range.clone()),
                Some(Code::File(at)) => carried(*at..at + 1),
                Some(Code::Stdin) => input,
                None if invocation.ends_in_wrapper() && program != "xargs" => fed,
                None if matches!(program, "let" | "[[") => self.carried_by_any(words),
                None if matches!(program, "declare" | "typeset" | "local") && has_integers() => {
                    let declared = invocation
                        .words
                        .iter()
                        .filter_map(|word| self.variables.get(assigned_name(word).unwrap_or(word)));
                    declared.copied().fold(Carried::default(), BitOr::bitor)
                }
                None => Carried::default(),
            };
            findings.run(evaluated, &format!("what `{program}` evaluates"));
            self.report_options(invocation, fed, findings);

            if let Some(Ok((_, nested))) = invocation.nested_script(self.script) {
                let mut variables = self.variables.clone();
                if invocation.is_shell() {
                    let arguments = self.carried_by_any(&words[invocation.first_argument()..]);
                    variables.insert("@".to_owned(), arguments | fed);
                }
                Flow::new(&nested, variables, input).report(findings);
            }
        }
    }

    fn report_options(&self, invocation: &Invocation, fed: Carried, findings: &mut Findings) {
        let words = &invocation.command.words[..invocation.options_end()];
        let takes_input = match invocation.xargs_marker() {
            Some(marker) => invocation.words[invocation.first_argument()..words.len()]
                .iter()
                .any(|word| word.starts_with(marker)),
            None => words.len() == invocation.words.len(),
        };
        let only_prints = matches!(invocation.program(), "echo" | "printf");
        for carried in
            words.iter().map(|word| self.carried_by(word)).chain(takes_input.then_some(fed))
        {
            findings.leading = findings.leading | carried.leading;
            findings.split =
                findings.split | if only_prints { Holes::default() } else { carried.cut };
        }
        for word in words {
            for part in word.0.iter().filter(|_| !only_prints) {
                if let Part::Variable { quoted: false, .. }
                | Part::Substitution { quoted: false, .. } = part
                {
                    findings.split = findings.split | self.carried_by_part(part).verbatim;
                }
            }
        }
    }

    fn assign(&mut self, name: &str, carried: Carried) {
        let held = self.variables.entry(name.to_owned()).or_default();
        *held = *held | carried;
    }

    /// What a variable is given by `name=value`, or by a word of a `for` loop.
    fn assigned(&self, name: &str, word: &Word) -> Carried {
        let is_prefix = |part: &Part| matches!(part, Part::Text { text, .. } if text.strip_suffix('=') == Some(name));
        self.carried_by_parts(&word.0[usize::from(word.0.first().is_some_and(is_prefix))..])
    }

    fn carried_by_part(&self, part: &Part) -> Carried {
        match part {
            Part::Hole(index) => {
                let holes = Holes::only(*index);
                Carried { derived: holes, verbatim: holes, leading: holes, cut: Holes::default() }
            }
            Part::Variable { name, rest, .. } => {
                let is_positional =
                    name == "*" || name.starts_with(|first: char| first.is_ascii_digit());
                let held = self.variables.get(if is_positional { "@" } else { name });
                let held = held.copied().unwrap_or_default();
                let is_cut = matches!(
                    rest.text().as_bytes(),
                    [b'#' | b'/', ..] | [b':', b'0'..=b'9' | b'$' | b' ', ..]
                );
                Carried { cut: if is_cut { held.verbatim } else { held.cut }, ..held }
                    | self.carried_by(rest)
            }
            Part::Substitution { commands, .. } => self.output_of(commands),
            Part::Text { .. } | Part::Arithmetic => Carried::default(),
        }
    }

    fn carried_by(&self, word: &Word) -> Carried {
        self.carried_by_parts(&word.0)
    }

    /// Any expansion may be empty, so only text stops what follows it from leading.
    fn carried_by_parts(&self, parts: &[Part]) -> Carried {
        let mut is_first = true;
        parts.iter().fold(Carried::default(), |all, part| {
            let carried = self.carried_by_part(part);
            let carried = if is_first { carried } else { carried.behind_text() };
            is_first &= !matches!(part, Part::Text { text, .. } if !text.is_empty());
            all | carried
        })
    }

    fn carried_by_any(&self, words: &[Word]) -> Carried {
        words.iter().fold(Carried::default(), |all, word| all | self.carried_by(word))
    }

    /// What some commands print, apart from what they pipe to each other.
    fn output_of(&self, commands: &Range<usize>) -> Carried {
        let last = commands.clone().filter(|index| self.readers[*index] >= commands.end);
        last.fold(Carried::default(), |all, index| all | self.outputs[index])
    }

    fn input_of(&self, invocation: &Invocation) -> Carried {
        let command = invocation.command;
        let piped = command.upstream.iter().map(|commands| self.output_of(commands));
        let redirected =
            command.inputs.iter().map(|input| self.carried_by(&self.script.inputs[*input]));
        piped.chain(redirected).fold(self.stdin, BitOr::bitor)
    }
}

impl Findings {
    fn run(&mut self, carried: Carried, place: &str) {
        if carried.derived != Holes::default() {
            self.code.push((carried.derived, place.to_owned()));
        }
    }
}

impl Carried {
    fn behind_text(self) -> Self {
        Self { leading: Holes::default(), cut: Holes::default(), ..self }
    }
}

impl Holes {
    pub fn has(self, index: usize) -> bool {
        self.0 & Self::only(index).0 != 0
    }

    fn only(index: usize) -> Self {
        Self(1 << (index % 128))
    }
}

impl BitOr for Holes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOr for Carried {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            derived: self.derived | other.derived,
            verbatim: self.verbatim | other.verbatim,
            leading: self.leading | other.leading,
            cut: self.cut | other.cut,
        }
    }
}
