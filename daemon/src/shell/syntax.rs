//! A parsed script, flattened to what decisions rest on: its simple commands and their words.

use std::ops::Range;

/// Something wrong with shell text, at a range of its bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub span: Range<usize>,
    pub message: String,
    pub hint: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Every simple command, however deeply it is nested.
    pub commands: Vec<Command>,
    pub assignments: Vec<Assignment>,
    /// Here-documents and other redirected input.
    pub inputs: Vec<Word>,
    /// Arithmetic expressions.
    pub arithmetic: Vec<Word>,
    pub functions: Vec<String>,
    /// Whether it has a file redirection, a here-document or any expansion with `$`.
    pub reaches_beyond_words: bool,
    /// Whether it starts something with `&`.
    pub starts_jobs: bool,
    pub placeholders: Vec<Placeholder>,
}

/// A variable and what it is given, by `name=value` or by a word of a `for` loop.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub word: Word,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub span: Range<usize>,
    pub words: Vec<Word>,
    /// The commands whose output is piped into this one.
    pub upstream: Vec<Range<usize>>,
    /// Indices into [`Script::inputs`].
    pub inputs: Vec<usize>,
    /// Whether it is what `find -exec` runs, with a path for each `{}`.
    pub is_run_by_find: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Word(pub Vec<Part>);

#[derive(Clone, Debug)]
pub enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    /// An index into [`Script::placeholders`].
    Placeholder(usize),
    /// `$name`, or `${name…}` with the rest of what the braces hold.
    Variable {
        name: String,
        rest: Word,
        quoted: bool,
    },
    /// The output of these commands.
    Substitution {
        commands: Range<usize>,
        quoted: bool,
    },
    Arithmetic,
}

/// A `{{name}}` placeholder.
#[derive(Clone, Debug)]
pub struct Placeholder {
    pub name: String,
    pub span: Range<usize>,
    /// `None` where no value can be put, as in a comment.
    pub quoting: Option<Quoting>,
    /// Whether it is anywhere inside a here-document, whose lines a value must not add to.
    pub in_document: bool,
    /// Whether nothing around it could give a harmless-looking value a meaning.
    pub plain_surroundings: bool,
    /// Whether it is a whole argument, which an array may turn into several.
    pub whole_argument: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Single,
    Double,
    Document,
    /// Inside `$((…))`, where nothing can be quoted.
    Arithmetic,
}

impl Word {
    pub fn quoted(text: &str) -> Self {
        Self(vec![Part::Text { text: text.to_owned(), quoted: true }])
    }

    pub fn push_text(&mut self, more: &str, is_quoted: bool) {
        match self.0.last_mut() {
            Some(Part::Text { text, quoted }) if *quoted == is_quoted => text.push_str(more),
            _ => self.0.push(Part::Text { text: more.to_owned(), quoted: is_quoted }),
        }
    }

    /// The word without its quotes. What only a running shell knows stands as `${name}` or `$_`.
    pub fn text(&self) -> String {
        let mut all = String::new();
        for part in &self.0 {
            match part {
                Part::Text { text, .. } => all.push_str(text),
                Part::Variable { name, .. } => all.extend(["${", name, "}"]),
                Part::Placeholder(_) | Part::Substitution { .. } | Part::Arithmetic => {
                    all.push_str("$_")
                }
            }
        }
        all
    }

    /// The indices of the placeholders that are directly in it.
    pub fn placeholders(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|part| match part {
            Part::Placeholder(index) => Some(*index),
            _ => None,
        })
    }

    pub fn is_literal(&self) -> bool {
        self.0.iter().all(|part| matches!(part, Part::Text { .. }))
    }
}

/// Finds each `{{word}}`. Double braces around anything else are text.
pub fn find_placeholders(text: &str) -> Vec<Placeholder> {
    let starts = (0..text.len()).filter(|start| text.as_bytes()[*start..].starts_with(b"{{"));
    starts
        .filter_map(|start| {
            let inside = &text[start + 2..];
            let length = inside.bytes().take_while(|byte| is_name_byte(*byte)).count();
            (length > 0 && inside[length..].starts_with("}}")).then(|| Placeholder {
                name: inside[..length].to_owned(),
                span: start..start + length + 4,
                quoting: None,
                in_document: false,
                plain_surroundings: false,
                whole_argument: false,
            })
        })
        .collect()
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The variable name that the text starts with, which may be empty.
pub fn leading_name(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return "";
    }
    &text[..text.bytes().take_while(|byte| is_name_byte(*byte)).count()]
}

/// The variable that a word such as `name=value` sets.
pub fn assigned_name(word: &str) -> Option<&str> {
    let name = leading_name(word);
    (!name.is_empty() && word[name.len()..].starts_with('=')).then_some(name)
}
