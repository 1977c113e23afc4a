//! The POSIX shell grammar: lists, pipelines, compound commands and redirections.
//!
//! It never backtracks, so its time is linear in the text. `words.rs` has the other half.

use std::{mem, ops::Range};

use super::{
    embedded::commands_inside,
    render::is_plain,
    syntax::{Command, Hole, Part, Problem, Quoting, Script, Word, leading_name},
};

pub type Parsed<T = ()> = Result<T, Problem>;

const DEPTH_LIMIT: usize = 64;
const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    /// Also reads the common extensions, for the script of `bash -c` or `zsh -c`.
    Bash,
}

pub fn parse(text: &str, holes: Vec<Hole>, dialect: Dialect) -> Parsed<Script> {
    let mut parser = Parser::new(text, Script { holes, ..Script::default() }, dialect, 0);
    parser.program()?;
    Ok(parser.script)
}

pub struct Parser<'a> {
    /// Cut short while a here-document is being read.
    pub text: &'a str,
    pub at: usize,
    pub script: Script,
    pub dialect: Dialect,
    pub depth: usize,
    pub in_document: bool,
    /// Here-documents whose bodies start after the next newline.
    pub pending: Vec<Document>,
}

pub struct Document {
    delimiter: String,
    quoted: bool,
    strip_tabs: bool,
    input: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, script: Script, dialect: Dialect, depth: usize) -> Self {
        Self { text, at: 0, script, dialect, depth, in_document: false, pending: Vec::new() }
    }

    pub fn program(&mut self) -> Parsed {
        self.list()?;
        if self.rest().is_empty() { Ok(()) } else { Err(self.unexpected()) }
    }

    /// Reads commands up to whatever closes them, and returns how many there were.
    pub fn list(&mut self) -> Parsed<usize> {
        let mut count = 0;
        loop {
            self.skip_lines()?;
            let rest = self.rest();
            if rest.is_empty()
                || rest.starts_with(')')
                || rest.starts_with(";;")
                || CLOSERS.contains(&self.peek_word())
            {
                return Ok(count);
            }
            self.pipeline()?;
            while self.eat("&&") || self.eat("||") {
                self.skip_lines()?;
                self.pipeline()?;
            }
            count += 1;
            let separated = self.rest().starts_with('\n')
                || (!self.rest().starts_with(";;") && (self.eat(";") || self.eat("&")));
            if !separated {
                return Ok(count);
            }
        }
    }

    fn pipeline(&mut self) -> Parsed {
        self.eat_keyword("!");
        let first = self.script.commands.len();
        self.nested(Self::command)?;
        while !self.rest().starts_with("||") && (self.eat_bash("|&") || self.eat("|")) {
            self.skip_lines()?;
            let stage = self.script.commands.len();
            self.nested(Self::command)?;
            for command in &mut self.script.commands[stage..] {
                command.upstream.push(first..stage);
            }
        }
        Ok(())
    }

    fn command(&mut self) -> Parsed {
        self.skip_blanks();
        let first = self.script.commands.len();
        if !self.compound()? {
            return self.simple();
        }
        let mut inputs = Vec::new();
        while self.redirection(&mut inputs)? {}
        for command in &mut self.script.commands[first..] {
            command.inputs.extend(&inputs);
        }
        Ok(())
    }

    fn compound(&mut self) -> Parsed<bool> {
        if self.eat("((") {
            self.arithmetic()?;
        } else if self.eat("(") {
            self.body(")")?;
        } else if self.eat_keyword("{") {
            self.body("}")?;
        } else if self.eat_keyword("if") {
            self.conditional()?;
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            self.body("do")?;
            self.body("done")?;
        } else if self.eat_keyword("for") {
            self.for_loop()?;
        } else if self.eat_keyword("case") {
            self.case()?;
        } else if self.dialect == Dialect::Bash && self.eat_keyword("[[") {
            self.test()?;
        } else if self.dialect == Dialect::Bash && self.eat_keyword("function") {
            let name = self.required_word()?;
            self.function(&name)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn body(&mut self, closer: &str) -> Parsed {
        self.required_list()?;
        self.expect(closer)
    }

    fn required_list(&mut self) -> Parsed {
        if self.list()? == 0 { Err(self.unexpected()) } else { Ok(()) }
    }

    fn conditional(&mut self) -> Parsed {
        loop {
            self.body("then")?;
            self.required_list()?;
            if !self.eat_keyword("elif") {
                break;
            }
        }
        if self.eat_keyword("else") { self.body("fi") } else { self.expect("fi") }
    }

    fn for_loop(&mut self) -> Parsed {
        self.skip_blanks();
        if self.eat_bash("((") {
            self.arithmetic()?;
        } else {
            let name = self.peek_word();
            if name.is_empty() || leading_name(name) != name {
                return Err(self.unexpected());
            }
            self.at += name.len();
            self.skip_lines()?;
            if self.eat_keyword("in") {
                while let Some(word) = self.word()? {
                    self.mark_whole(&word);
                    self.script.assignments.push((name.to_owned(), word));
                }
            } else {
                let all = Part::Variable { name: "@".into(), rest: Word::default(), quoted: true };
                self.script.assignments.push((name.to_owned(), Word(vec![all])));
            }
        }
        self.eat(";");
        self.skip_lines()?;
        self.expect("do")?;
        self.body("done")
    }

    fn case(&mut self) -> Parsed {
        self.required_word()?;
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(());
            }
            self.eat("(");
            self.required_word()?;
            while self.eat("|") {
                self.required_word()?;
            }
            self.expect(")")?;
            self.list()?;
            if !self.eat(";;") {
                return self.expect("esac");
            }
        }
    }

    fn function(&mut self, name: &Word) -> Parsed {
        let name = name.text();
        if self.dialect == Dialect::Posix && (name.is_empty() || leading_name(&name) != name) {
            return Err(self.unexpected());
        }
        self.script.functions.push(name);
        if self.eat("(") {
            self.expect(")")?;
        }
        self.skip_lines()?;
        self.nested(Self::command)
    }

    /// Bash's `[[ … ]]`, which evaluates both sides of a numeric comparison.
    fn test(&mut self) -> Parsed {
        for words in self.words_until("]]")?.windows(3) {
            if ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"].contains(&&*words[1].text()) {
                self.script.arithmetic.extend([words[0].clone(), words[2].clone()]);
            }
        }
        Ok(())
    }

    /// Reads past operators to a closer, as in `[[ … ]]` or an array.
    fn words_until(&mut self, closer: &str) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat(closer) {
                return Ok(words);
            }
            match self.word()? {
                None if self.bump().is_none() => self.expect(closer)?,
                word => words.extend(word),
            }
        }
    }

    fn simple(&mut self) -> Parsed {
        let mut command = Command { span: self.at..self.at, ..Command::default() };
        if CLOSERS.contains(&self.peek_word()) {
            return Err(self.unexpected());
        }
        loop {
            if !self.redirection(&mut command.inputs)? {
                let name = leading_name(self.rest());
                let assigns = !name.is_empty() && self.rest()[name.len()..].starts_with('=');
                let Some(word) = self.word()? else { break };
                if assigns && self.eat_bash("(") {
                    self.words_until(")")?;
                }
                if assigns && command.words.is_empty() {
                    self.script.assignments.push((name.to_owned(), word));
                } else {
                    self.mark_argument(&word);
                    command.words.push(word);
                }
            }
            command.span.end = self.at;
        }
        if command.span.is_empty() {
            return Err(self.unexpected());
        }
        if let ([name], true) = (&command.words[..], self.rest().starts_with('('))
            && self.text[command.span.clone()] == name.text()
        {
            return self.function(name);
        }
        let inner = commands_inside(&command);
        self.script.commands.extend([command].into_iter().chain(inner));
        Ok(())
    }

    fn mark_whole(&mut self, word: &Word) {
        if let [Part::Hole(index)] = word.0[..] {
            let hole = &mut self.script.holes[index];
            hole.whole_argument = hole.quoting == Some(Quoting::Bare);
        }
    }

    fn mark_argument(&mut self, word: &Word) {
        self.mark_whole(word);
        // Bare digits before `>` would name a descriptor.
        let plain = !self.rest().starts_with(['<', '>'])
            && word.0.iter().all(|part| match part {
                Part::Text { text, quoted } => *quoted || is_plain(text),
                part => matches!(part, Part::Hole(_)),
            });
        for part in &word.0 {
            if let Part::Hole(index) = part {
                self.script.holes[*index].plain_surroundings = plain;
            }
        }
    }

    fn redirection(&mut self, inputs: &mut Vec<usize>) -> Parsed<bool> {
        self.skip_blanks();
        let rest = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        let bash: &[&str] = if self.dialect == Dialect::Bash { &["<<<", "&>>", "&>"] } else { &[] };
        let mut operators =
            bash.iter().chain(&["<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"]);
        let operator = operators.find(|operator| rest.starts_with(**operator));
        let Some(&operator) = operator.filter(|_| !self.at_process_substitution()) else {
            return Ok(false);
        };
        self.at = self.text.len() - rest.len() + operator.len();
        let target = self.required_word()?;
        let input = self.script.inputs.len();
        match operator {
            "<&" | ">&" if target.text().bytes().all(|b| b.is_ascii_digit() || b == b'-') => {
                return Ok(true);
            }
            "<<" | "<<-" => {
                self.forbid_holes(&target);
                let quoted =
                    target.0.iter().any(|part| matches!(part, Part::Text { quoted: true, .. }));
                let strip_tabs = operator == "<<-";
                self.pending.push(Document { delimiter: target.text(), quoted, strip_tabs, input });
                self.script.inputs.push(Word::default());
                inputs.push(input);
            }
            "<" | "<<<" | "<>" => {
                self.script.inputs.push(target);
                inputs.push(input);
            }
            _ => {}
        }
        self.script.reaches_beyond_words = true;
        Ok(true)
    }

    /// Skips blanks, comments and newlines, reading the here-documents that the newlines start.
    fn skip_lines(&mut self) -> Parsed {
        while self.eat("\n") {
            for document in mem::take(&mut self.pending) {
                let (body, after) = self.find_body(&document);
                self.script.inputs[document.input] = if document.quoted {
                    Word::quoted(&self.text[body])
                } else {
                    self.document(body.end)?
                };
                self.at = after;
            }
        }
        Ok(())
    }

    fn find_body(&self, document: &Document) -> (Range<usize>, usize) {
        let (mut end, mut continued) = (self.at, false);
        for line in self.rest().split_inclusive('\n') {
            let content = line.trim_end_matches('\n');
            let content =
                if document.strip_tabs { content.trim_start_matches('\t') } else { content };
            if content == document.delimiter && !continued {
                return (self.at..end, end + line.len());
            }
            let backslashes = content.bytes().rev().take_while(|byte| *byte == b'\\').count();
            continued = !document.quoted && backslashes % 2 == 1;
            end += line.len();
        }
        (self.at..end, end)
    }

    pub fn skip_blanks(&mut self) {
        loop {
            let rest = self.rest();
            self.at += match rest.as_bytes() {
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'#', ..] => rest.find('\n').unwrap_or(rest.len()),
                _ => return,
            };
        }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn bump(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let length = rest.chars().next()?.len_utf8();
        self.at += length;
        Some(&rest[..length])
    }

    /// Takes the text if it comes next, with no blanks before it.
    pub fn take(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn eat(&mut self, operator: &str) -> bool {
        self.skip_blanks();
        self.take(operator)
    }

    fn eat_bash(&mut self, operator: &str) -> bool {
        self.dialect == Dialect::Bash && self.take(operator)
    }

    fn peek_word(&self) -> &'a str {
        self.rest().split(is_delimiter).next().unwrap_or_default()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.peek_word() == keyword && self.take(keyword)
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        if if token == ")" { self.eat(token) } else { self.eat_keyword(token) } {
            return Ok(());
        }
        let found = self.unexpected();
        Err(Problem { message: format!("{}: expected `{token}`", found.message), ..found })
    }

    fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.ok_or_else(|| self.unexpected())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= DEPTH_LIMIT {
            return Err(self.problem(self.at, format!("nesting deeper than {DEPTH_LIMIT} levels")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn unexpected(&self) -> Problem {
        let word = self.peek_word();
        self.problem(
            self.at,
            match self.rest().chars().next() {
                None => "unexpected end".to_owned(),
                Some('\n') => "unexpected end of line".to_owned(),
                Some(operator) if word.is_empty() => format!("unexpected `{operator}`"),
                Some(_) => format!("unexpected `{word}`"),
            },
        )
    }

    pub fn problem(&self, at: usize, message: impl Into<String>) -> Problem {
        Problem {
            span: at..at + 1,
            message: message.into(),
            hint: "write POSIX shell, as `/bin/sh` reads it; longer code belongs in a script file",
        }
    }
}

pub fn is_delimiter(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')')
}
