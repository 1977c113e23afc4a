//! The POSIX shell grammar: lists, pipelines, compound commands and redirections.

use std::mem;

use super::parser::{Dialect, HereDocument, Parsed, Parser};
use crate::shell::{
    embedded::commands_inside,
    quoting::is_plain,
    syntax::{Assignment, Command, Part, Quoting, Script, Word, assigned_name, leading_name},
};

const CLOSERS: &[&str] = &["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// An operator comes before any other that it starts with.
const REDIRECTIONS: &[&str] = &["<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
const BASH_REDIRECTIONS: &[&str] = &["<<<", "&>>", "&>"];

impl Parser<'_> {
    /// Reads all of the text.
    pub fn program(mut self) -> Parsed<Script> {
        self.list()?;
        if self.rest().is_empty() { Ok(self.script) } else { Err(self.unexpected()) }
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
            let starts_job = self.eat("&");
            self.script.starts_jobs |= starts_job;
            let separated = starts_job
                || self.rest().starts_with('\n')
                || (!self.rest().starts_with(";;") && self.eat(";"));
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

    /// Reads a compound command. Returns false if none starts here.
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
                    self.script.assignments.push(Assignment { name: name.to_owned(), word });
                }
            } else {
                let all = Part::Variable { name: "@".into(), rest: Word::default(), quoted: true };
                let word = Word(vec![all]);
                self.script.assignments.push(Assignment { name: name.to_owned(), word });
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
                let assigned = assigned_name(self.rest());
                let Some(word) = self.word()? else { break };
                if assigned.is_some() && self.eat_bash("(") {
                    self.words_until(")")?;
                }
                if let Some(name) = assigned
                    && command.words.is_empty()
                {
                    self.script.assignments.push(Assignment { name: name.to_owned(), word });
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
        if let [name] = &command.words[..]
            && self.rest().starts_with('(')
            && self.text[command.span.clone()] == name.text()
        {
            return self.function(name);
        }
        let inner = commands_inside(&command);
        self.script.commands.push(command);
        self.script.commands.extend(inner);
        Ok(())
    }

    /// Notes a bare placeholder that is all of a word.
    fn mark_whole(&mut self, word: &Word) {
        if let [Part::Placeholder(index)] = word.0[..] {
            let placeholder = &mut self.script.placeholders[index];
            placeholder.whole_argument = placeholder.quoting == Some(Quoting::Bare);
        }
    }

    /// Notes what surrounds the placeholders of the argument that was just read.
    fn mark_argument(&mut self, word: &Word) {
        self.mark_whole(word);
        // Bare digits before `>` would name a descriptor.
        let plain = !self.rest().starts_with(['<', '>'])
            && word.0.iter().all(|part| match part {
                Part::Text { text, quoted } => *quoted || is_plain(text),
                part => matches!(part, Part::Placeholder(_)),
            });
        for index in word.placeholders() {
            self.script.placeholders[index].plain_surroundings = plain;
        }
    }

    /// Reads a redirection, and adds it to `inputs` if it is one. Returns false if none is here.
    fn redirection(&mut self, inputs: &mut Vec<usize>) -> Parsed<bool> {
        self.skip_blanks();
        if self.at_process_substitution() {
            return Ok(false);
        }
        let rest = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        let extensions = if self.dialect == Dialect::Bash { BASH_REDIRECTIONS } else { &[] };
        let mut operators = extensions.iter().chain(REDIRECTIONS);
        let Some(&operator) = operators.find(|operator| rest.starts_with(**operator)) else {
            return Ok(false);
        };
        // To dash, the `10` of `10>` is an argument.
        self.script.reaches_beyond_words |= self.rest().len() - rest.len() > 1;
        self.at = self.text.len() - rest.len() + operator.len();
        self.skip_blanks();
        // Bash ends the word of `>&-` at once, so that `>&-""` also gives an argument.
        let is_descriptor = matches!(self.peek_word().as_bytes(), [b'0'..=b'9' | b'-']);
        let target = self.required_word()?;
        let input = self.script.inputs.len();
        match operator {
            "<&" | ">&" if is_descriptor => {
                return Ok(true);
            }
            ">" | ">>" | "&>" if target.is_literal() && target.text() == "/dev/null" => {
                return Ok(true);
            }
            "<<" | "<<-" => {
                self.forbid_placeholders(&target);
                let quoted =
                    target.0.iter().any(|part| matches!(part, Part::Text { quoted: true, .. }));
                let strip_tabs = operator == "<<-";
                self.pending.push(HereDocument {
                    delimiter: target.text(),
                    quoted,
                    strip_tabs,
                    input,
                });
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
                self.here_document(&document)?;
            }
        }
        Ok(())
    }

    /// Reads the body of a here-document, and the line that ends it.
    fn here_document(&mut self, document: &HereDocument) -> Parsed {
        let mut body_end = self.at;
        let mut delimiter_length = 0;
        let mut is_continued = false;
        for line in self.rest().split_inclusive('\n') {
            let mut content = line.trim_end_matches('\n');
            if document.strip_tabs {
                content = content.trim_start_matches('\t');
            }
            if content == document.delimiter && !is_continued {
                delimiter_length = line.len();
                break;
            }
            let backslashes = content.bytes().rev().take_while(|byte| *byte == b'\\').count();
            is_continued = !document.quoted && backslashes % 2 == 1;
            body_end += line.len();
        }
        self.script.inputs[document.input] = if document.quoted {
            Word::quoted(&self.text[self.at..body_end])
        } else {
            self.document_body(body_end)?
        };
        self.at = body_end + delimiter_length;
        Ok(())
    }

    fn required_word(&mut self) -> Parsed<Word> {
        self.word()?.ok_or_else(|| self.unexpected())
    }
}
