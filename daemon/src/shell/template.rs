//! A handler that has been checked: no placeholder in it can become code.

use std::{collections::BTreeSet, ops::Range};

use super::{
    parse::{Dialect, parse},
    reading::{Code, Invocation, Reading, SimpleCommand, assigned_name},
    syntax::{Part, Problem, Script, Word, find_holes, is_name_byte},
};

const CODE_HINT: &str = "pass the value as an argument, as in `sh -c 'ls \"$1\"' sh {{name}}`";

#[derive(Clone, Debug)]
pub struct Template {
    pub(super) text: String,
    pub(super) script: Script,
}

impl Template {
    /// Parses a handler, and reports all that is wrong with it.
    pub fn parse(text: &str) -> Result<Self, Vec<Problem>> {
        let unreadable = |problem: Problem| {
            vec![Problem {
                message: format!("the handler does not parse: {}", problem.message),
                ..problem
            }]
        };
        if let Some(at) = text.find('\0') {
            let message = "it holds a NUL character".to_owned();
            return Err(unreadable(Problem { span: at..at + 1, message, hint: "remove it" }));
        }
        let mut script = parse(text, find_holes(text), Dialect::Posix).map_err(unreadable)?;
        let reading = Reading::of(&script, &|_| String::new(), None).map_err(unreadable)?;

        let mut problems = reading.dangers;
        for danger in &mut problems {
            danger.message.insert_str(0, "dangerous handler: ");
        }
        problems.extend(script.holes.iter().filter(|hole| hole.quoting.is_none()).map(|hole| {
            Problem {
                span: hole.span.clone(),
                message: format!(
                    "the shell could not fill the placeholder `{{{{{}}}}}` here",
                    hole.name
                ),
                hint: "move it out of any comment, backticks, `${…}` or quoted here-document, \
                   and put no bare `$` or `\\` before it",
            }
        }));
        let outermost = Flow::new(&script, Carriers::new(), None);
        problems.extend(outermost.values_run_as_code().into_iter().map(|(index, place)| {
            let hole = &script.holes[index];
            let message =
                format!("the placeholder `{{{{{}}}}}` would run as code, in {place}", hole.name);
            Problem { span: hole.span.clone(), message, hint: CODE_HINT }
        }));
        if !problems.is_empty() {
            problems.dedup_by_key(|problem| problem.span.clone());
            return Err(problems);
        }
        // Several words among a wrapper's own would shift which word it runs.
        for command in &script.commands {
            for word in &command.words[..Invocation::new(command).first_argument()] {
                if let [Part::Hole(index)] = word.0[..] {
                    script.holes[index].whole_argument = false;
                }
            }
        }
        Ok(Self { text: text.to_owned(), script })
    }

    /// The name and place of each placeholder in any text, even text that does not parse.
    pub fn placeholders(text: &str) -> impl Iterator<Item = (String, Range<usize>)> {
        find_holes(text).into_iter().map(|hole| (hole.name, hole.span))
    }

    /// Its simple commands, with `$_` for each placeholder.
    pub fn commands(&self) -> Vec<SimpleCommand> {
        Reading::of(&self.script, &|_| String::new(), None).unwrap_or_default().commands
    }

    /// The programs that it looks up on `PATH`, as far as their names are fixed.
    pub fn programs(&self) -> BTreeSet<String> {
        let commands = self.commands();
        let programs = commands
            .iter()
            .flat_map(|command| command.programs.iter().map(|at| &command.words[*at]));
        let is_fixed =
            |name: &&String| !name.contains(['$', '=']) && !self.script.functions.contains(name);
        programs.filter(is_fixed).cloned().collect()
    }
}

/// Variables that hold a caller's value, each with the placeholder that it came from.
type Carriers = Vec<(String, usize)>;

/// Follows values through variables, pipes and substitutions.
struct Flow<'a> {
    script: &'a Script,
    carriers: Carriers,
    /// The placeholder whose value arrives on standard input.
    stdin: Option<usize>,
    /// For each command, a placeholder that its output may hold.
    outputs: Vec<Option<usize>>,
}

impl<'a> Flow<'a> {
    fn new(script: &'a Script, carriers: Carriers, stdin: Option<usize>) -> Self {
        let mut flow = Self { script, carriers, stdin, outputs: vec![None; script.commands.len()] };
        // Order is ignored, because loops and functions can run any line after any other.
        while flow.spread() {}
        flow
    }

    /// Passes values one step on, and says whether any reached a new place.
    fn spread(&mut self) -> bool {
        let known = (self.carriers.len(), self.outputs.iter().flatten().count());
        for (name, word) in &self.script.assignments {
            self.assign(name, self.carried_by(word));
        }
        for (index, command) in self.script.commands.iter().enumerate() {
            let invocation = Invocation::new(command);
            let (argument, input) =
                (self.carried_by_any(&command.words), self.input_of(&invocation));
            self.outputs[index] = self.outputs[index].or(argument).or(input);
            let program = invocation.program();
            if program == "set" || self.script.functions.iter().any(|name| name == program) {
                self.assign("@", argument);
            }
            for (text, word) in invocation.words.iter().zip(&command.words).skip(1) {
                match (program, assigned_name(text)) {
                    ("read", _) => self.assign(text, input),
                    (_, Some(name))
                        if ["export", "readonly", "local", "env"]
                            .contains(&&*invocation.words[0]) =>
                    {
                        self.assign(name, self.carried_by(word));
                    }
                    _ => {}
                }
            }
        }
        known != (self.carriers.len(), self.outputs.iter().flatten().count())
    }

    fn assign(&mut self, name: &str, hole: Option<usize>) {
        if let (Some(hole), None) = (hole, self.held_by(name)) {
            self.carriers.push((name.to_owned(), hole));
        }
    }

    fn held_by(&self, variable: &str) -> Option<usize> {
        let is_positional =
            variable == "*" || variable.starts_with(|first: char| first.is_ascii_digit());
        let variable = if is_positional { "@" } else { variable };
        self.carriers.iter().find(|(name, _)| name == variable).map(|(_, hole)| *hole)
    }

    fn carried_by(&self, word: &Word) -> Option<usize> {
        word.0.iter().find_map(|part| match part {
            Part::Hole(index) => Some(*index),
            Part::Variable { name, rest } => self.held_by(name).or_else(|| self.carried_by(rest)),
            Part::Substitution(commands) => self.output_of(commands),
            Part::Text { .. } | Part::Arithmetic => None,
        })
    }

    fn carried_by_any(&self, words: &[Word]) -> Option<usize> {
        words.iter().find_map(|word| self.carried_by(word))
    }

    fn output_of(&self, commands: &Range<usize>) -> Option<usize> {
        self.outputs[commands.clone()].iter().find_map(|hole| *hole)
    }

    fn input_of(&self, invocation: &Invocation) -> Option<usize> {
        let command = invocation.command;
        let piped = command.upstream.iter().find_map(|commands| self.output_of(commands));
        let redirected =
            command.inputs.iter().find_map(|input| self.carried_by(&self.script.inputs[*input]));
        piped.or(redirected).or(self.stdin)
    }

    /// Each placeholder that reaches a place where the shell runs text, with that place.
    fn values_run_as_code(&self) -> Vec<(usize, String)> {
        let mut found = Vec::new();
        for expression in &self.script.arithmetic {
            let text = expression.text();
            let mut names = text.split(|c: char| !c.is_ascii() || !is_name_byte(c as u8));
            let by_bare_name = names.find_map(|name| {
                self.held_by(name)
                    .filter(|_| !name.starts_with(|first: char| first.is_ascii_digit()))
            });
            found.extend(
                self.carried_by(expression)
                    .or(by_bare_name)
                    .map(|hole| (hole, "arithmetic".into())),
            );
        }
        for command in &self.script.commands {
            let invocation = Invocation::new(command);
            let (program, words) = (invocation.program(), &command.words);
            let as_name = invocation.programs.iter().find_map(|at| self.carried_by(&words[*at]));
            found.extend(as_name.map(|hole| (hole, "a command's name".into())));

            let is_filled_by_xargs =
                invocation.words[0..invocation.first_argument()].iter().any(|word| {
                    ["-I", "-i", "--replace"].iter().any(|option| word.starts_with(option))
                }) && invocation.words.iter().any(|word| word.ends_with("xargs"));
            let as_script = match &invocation.code {
                Some(Code::Words(range)) => {
                    self.carried_by_any(&words[range.clone()]).or_else(|| {
                        let script = &invocation.words[range.clone()];
                        self.input_of(&invocation)
                            .filter(|_| is_filled_by_xargs && script.concat().contains("{}"))
                    })
                }
                Some(Code::File(index)) => self.carried_by(&words[*index]),
                Some(Code::Stdin) => self.input_of(&invocation),
                None if matches!(program, "let" | "[[") => self.carried_by_any(words),
                None => None,
            };
            found.extend(as_script.map(|hole| (hole, format!("what `{program}` evaluates"))));

            if let (None, Some(Ok((_, nested)))) =
                (as_script, invocation.nested_script(self.script))
            {
                let mut carriers = self.carriers.clone();
                if invocation.is_shell() {
                    carriers.retain(|(name, _)| name != "@");
                    let arguments = self.carried_by_any(&words[invocation.first_argument()..]);
                    carriers.extend(arguments.map(|hole| ("@".to_owned(), hole)));
                }
                found.extend(
                    Flow::new(&nested, carriers, self.input_of(&invocation)).values_run_as_code(),
                );
            }
        }
        found
    }
}
