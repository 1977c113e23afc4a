//! The YAML at the top of an agent or skill, including the almost-YAML that people write.

use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::Error as YamlError;

use super::json::DEPTH_LIMIT;
use crate::diagnostic::{Code, Report};

const ALIAS_LIMIT: usize = 100;

/// A Markdown file, split.
pub struct Document<'a> {
    pub fields: Map<String, Value>,
    pub body: &'a str,
    entries: Vec<Entry<'a>>,
}

/// A line that starts with a key, and the lines that continue it.
struct Entry<'a> {
    key: &'a str,
    /// All that follows the colon.
    value: &'a str,
    span: Range<usize>,
}

impl<'a> Document<'a> {
    /// Reads the report's file. Without frontmatter, all of it is the body.
    pub fn parse(report: &mut Report<'a>) -> Option<Self> {
        let text = report.text;
        let start = text.len() - skip_preamble(text).len();
        let mut lines = lines(text, start..text.len());
        let Some((opening, _)) = lines.next().filter(|(_, line)| line.starts_with("---")) else {
            return Some(Self { fields: Map::new(), body: text.trim(), entries: Vec::new() });
        };
        let Some((closing, _)) = lines.find(|(_, line)| line.trim_end() == "---") else {
            report.error(
                start..start + 3,
                "the frontmatter is never closed",
                "end it with a line that is `---`",
            );
            return None;
        };
        let yaml = opening.end..closing.start;
        let entries = entries(text, yaml.clone());
        let fields = match read_yaml(&text[yaml.clone()]) {
            Ok(Value::Object(fields)) => fields,
            Ok(Value::Null) => Map::new(),
            Err(error) if passes_a_limit(&error) => {
                let message = format!(
                    "the frontmatter passes a limit: {DEPTH_LIMIT} levels of nesting, or {ALIAS_LIMIT} alias expansions"
                );
                report.error(start..start + 3, message, "simplify it");
                return None;
            }
            other => {
                let line =
                    other.err().and_then(|error| error.location()).map_or(1, |at| at.line().max(1));
                let at = self::lines(text, yaml.clone())
                    .nth(line as usize - 1)
                    .map_or(opening, |(span, _)| span);
                let message = "the frontmatter is not valid YAML, so each line is read as `key: rest of line`";
                report.warn(
                    Code::LooseFrontmatter,
                    at.start..at.end - 1,
                    message,
                    "put quotes around a value that holds `: `",
                );
                read_loosely(report, &entries, yaml)?
            }
        };
        Some(Self { fields, body: text[closing.end..].trim(), entries })
    }

    /// Where a key and its value stand, or the start of the file.
    pub fn span_of(&self, key: &str) -> Range<usize> {
        self.entries.iter().find(|entry| entry.key == key).map_or(0..0, |entry| entry.span.clone())
    }

    /// A key's value as text, unless it is absent or blank. A list or mapping is an error.
    pub fn text(&self, report: &mut Report, key: &str) -> Option<String> {
        let text = match self.fields.get(key)? {
            Value::Null => return None,
            Value::String(text) => text.trim().to_owned(),
            scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
            Value::Array(_) | Value::Object(_) => {
                report.error(
                    self.span_of(key),
                    format!("`{key}` must be text"),
                    "put quotes around it",
                );
                return None;
            }
        };
        (!text.is_empty()).then_some(text)
    }
}

/// Blank lines or a licence comment above the frontmatter must not hide a restriction in it.
fn skip_preamble(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        match text.strip_prefix("<!--").and_then(|comment| comment.split_once("-->")) {
            Some((_, rest)) if !is_rule(rest) => text = rest,
            _ => return text,
        }
    }
}

/// After a comment, `---` with no key below it is only a horizontal rule.
fn is_rule(text: &str) -> bool {
    let mut lines = text.trim_start().lines();
    lines.next().is_some_and(|line| line.starts_with("---"))
        && !lines.take_while(|line| !line.trim().is_empty()).any(|line| line.contains(':'))
}

fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &str)> {
    text[range.clone()].split_inclusive('\n').scan(range.start, |at, line| {
        *at += line.len();
        Some((*at - line.len()..*at, line))
    })
}

fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    Some((key.trim().trim_matches(['"', '\'']), value))
}

fn entries(text: &str, range: Range<usize>) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    for (span, line) in lines(text, range) {
        let end = span.start + line.trim_end().len();
        match (
            split_key(line).filter(|_| !line.starts_with([' ', '\t', '-', '#'])),
            entries.last_mut(),
        ) {
            (Some((key, _)), _) => entries.push(Entry { key, value: "", span: span.start..end }),
            (None, Some(last)) if end > span.start => last.span.end = end,
            (None, _) => {}
        }
    }
    for entry in &mut entries {
        entry.value = split_key(&text[entry.span.clone()]).map_or("", |(_, value)| value);
    }
    entries
}

fn read_yaml(yaml: &str) -> Result<Value, Box<YamlError>> {
    let mut options = serde_saphyr::Options::default();
    options.budget = serde_saphyr::budget! { max_depth: DEPTH_LIMIT, max_aliases: ALIAS_LIMIT, flow_nesting_limit: 2 * DEPTH_LIMIT };
    options.alias_limits.max_alias_expansions_per_anchor = ALIAS_LIMIT;
    options.alias_limits.max_total_replayed_events = 10 * ALIAS_LIMIT;
    (options.strict_booleans, options.with_snippet) = (true, false);
    serde_saphyr::from_str_with_options(yaml, options).map_err(Box::new)
}

fn passes_a_limit(error: &YamlError) -> bool {
    match error {
        YamlError::Budget { .. }
        | YamlError::AliasExpansionLimitExceeded { .. }
        | YamlError::AliasReplayLimitExceeded { .. }
        | YamlError::AliasReplayStackDepthExceeded { .. }
        | YamlError::AliasError { .. } => true,
        // The scanner's own bound on nesting has no variant.
        other => other.to_string().contains("recursion limit"),
    }
}

fn read_loosely(
    report: &mut Report,
    entries: &[Entry],
    yaml: Range<usize>,
) -> Option<Map<String, Value>> {
    let mut fields = Map::new();
    let hint = "write `tools: a, b` once, at the start of a line";
    for entry in entries
        .iter()
        .filter(|entry| ["name", "description", "model", "tools"].contains(&entry.key))
    {
        let line = entry.value.lines().next().unwrap_or_default().trim();
        let as_yaml =
            || Some(read_yaml(&format!("key: {}", entry.value)).ok()?.get_mut("key")?.take());
        let value = if entry.key == "tools" {
            let Some(tools) = as_yaml()
                .or_else(|| loose_list(entry.value))
                .filter(|_| !fields.contains_key("tools"))
            else {
                report.error(entry.span.clone(), "`tools` cannot be read", hint);
                return None;
            };
            tools
        } else {
            let is_marked_up = line.is_empty() || line.starts_with(['"', '\'', '>', '|']);
            is_marked_up
                .then(as_yaml)
                .flatten()
                .filter(Value::is_string)
                .unwrap_or_else(|| line.into())
        };
        fields.insert(entry.key.to_owned(), value);
    }
    let names_tools =
        |line: &str| line.trim_start_matches([' ', '\t', '-', '{', '"', '\'']).starts_with("tools");
    let stray = lines(report.text, yaml).find(|(_, line)| names_tools(line));
    if let Some((span, _)) = stray.filter(|_| !fields.contains_key("tools")) {
        report.error(span.start..span.end - 1, "`tools` cannot be read", hint);
        return None;
    }
    Some(fields)
}

/// Reads the three spellings of a list where YAML will not, as for an unquoted `*` or a tab.
fn loose_list(value: &str) -> Option<Value> {
    let lines = value.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let is_block = lines.iter().all(|line| line.starts_with('-'));
    let joined = if is_block {
        lines.iter().map(|line| &line[1..]).collect::<Vec<_>>().join(",")
    } else {
        lines.join(" ")
    };
    let flow = joined.strip_prefix('[').and_then(|inside| inside.strip_suffix(']'));
    let names: Vec<_> = flow
        .unwrap_or(&joined)
        .split(',')
        .map(|name| name.trim().trim_matches(['"', '\'']))
        .collect();
    if names.iter().any(|name| name.contains(['[', ']', '{', '}', '"', '\'', ' ']))
        || (flow.is_none() && !is_block && joined.contains(['"', '\'']))
    {
        return None;
    }
    Some(if is_block || flow.is_some() { names.into() } else { joined.into() })
}
