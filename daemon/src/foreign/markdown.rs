//! Changes some keys of a file's frontmatter, and leaves every other line as it is.

use std::ops::Range;

use serde_json::{Map, Value};

use crate::{
    diagnostic::{Code, Report},
    package::Document,
};

pub struct Markdown<'a> {
    text: &'a str,
    document: Document<'a>,
    pub fields: Map<String, Value>,
    /// Whether the frontmatter is only almost YAML, which some hosts refuse.
    pub is_loose: bool,
}

impl<'a> Markdown<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut is_loose = false;
        let document = Report::first_error(Code::InvalidSkill, "".as_ref(), text, |report| {
            let document = Document::parse(report);
            is_loose = !report.warnings.is_empty();
            document
        })?;
        Ok(Self { text, fields: document.fields.clone(), document, is_loose })
    }

    pub fn body(&self) -> &'a str {
        self.document.body
    }

    /// A key that seems to be a slip for this one, which is absent.
    pub fn slip_for(&self, key: &str) -> Option<&'a str> {
        Some(&self.text[self.document.near_miss(self.text, &[key])?])
    }

    /// A key's value as text, unless it is blank. The items of a list are joined.
    pub fn text_of(&self, key: &str) -> Option<String> {
        let text = match self.fields.get(key)? {
            Value::String(first_line) if self.is_loose => self.loose_text(key, first_line),
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
            other => plain(other),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Loose frontmatter is read a line at a time, but a value may go on over indented ones.
    fn loose_text(&self, key: &str, first_line: &str) -> String {
        let entry = &self.text[self.document.span_of(key)];
        match entry.split_once(':') {
            Some((_, value)) if value.trim_start().starts_with(first_line) => unfold(value),
            _ => first_line.to_owned(),
        }
    }

    /// The file with these keys set, and with quotes around each value that YAML would refuse.
    pub fn with(&self, changes: &[(&str, Value)]) -> String {
        let mut text = "---\n".to_owned();
        for (key, value) in changes {
            text.push_str(&format!("{key}: {}\n", scalar(value)));
        }
        for entry in self.entries() {
            let (key, value) = entry.split_once(':').unwrap_or((entry, ""));
            if changes.iter().any(|(changed, _)| *changed == key.trim().trim_matches(['"', '\''])) {
                continue;
            }
            if self.is_loose && !is_yaml(entry) {
                // What we could read of it, such as a list of tools, must keep its meaning.
                let read = self.fields.get(key).filter(|value| !value.is_string()).cloned();
                let value = read.unwrap_or_else(|| unfold(value).into());
                text.push_str(&format!("{}: {value}\n", scalar(&key.into())));
            } else {
                text.push_str(entry);
            }
        }
        format!("{text}---\n\n{}\n", self.body())
    }

    /// Each key's line, with the lines that continue it.
    fn entries(&self) -> Vec<&'a str> {
        let header = &self.text[..self.text.trim_end().len() - self.body().len()];
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut rules = 0;
        let mut start = 0;
        for line in header.split_inclusive('\n') {
            let span = start..start + line.len();
            start = span.end;
            let opens_entry = line.contains(':') && !line.starts_with([' ', '\t', '-', '#']);
            match spans.last_mut() {
                _ if line.starts_with("---") => rules += 1,
                _ if rules != 1 => {}
                Some(last) if !opens_entry => last.end = span.end,
                _ => spans.push(span),
            }
        }
        spans.into_iter().map(|span| &header[span]).collect()
    }
}

/// A value as YAML: bare where that is safe, and otherwise as JSON.
pub fn scalar(value: &Value) -> String {
    let is_word = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-./_".contains(c))
            && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"]
                .iter()
                .any(|word| text.eq_ignore_ascii_case(word))
    };
    match value {
        Value::String(text) if is_word(text) => text.clone(),
        other => other.to_string(),
    }
}

fn is_yaml(entry: &str) -> bool {
    Markdown::parse(&format!("---\n{entry}---\n")).is_ok_and(|alone| !alone.is_loose)
}

fn unfold(value: &str) -> String {
    value.trim().lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
