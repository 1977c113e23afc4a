//! Text that both sides produce, and that must read the same from either.

use serde_json::Value;

/// A text as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Lower-case hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// The kind of change that gives a tool more access. It is the one that a reader must not miss.
pub const WIDENED: &str = "widened";

/// One entry of an upgrade report, which reads the same in a prompt and in a dry run.
pub fn describe_change(kind: &str, subject: &str, name: &str, diff: &str) -> String {
    let kind = if kind == WIDENED { kind.to_uppercase() } else { kind.to_owned() };
    let indented = diff.lines().map(|line| format!("    {line}\n"));
    format!("{kind} {subject} {name}\n{}", indented.collect::<String>())
}

/// A finished command as one text for a model, whether that is in a session or behind MCP.
pub fn describe_run(
    exit_code: i32,
    stdout: &str,
    stderr: &str,
    timed_out: bool,
    truncated: bool,
) -> String {
    let mut text = match (timed_out, exit_code) {
        (true, _) => format!("[timed out; exit code {exit_code}]\n"),
        (false, 0) => String::new(),
        (false, _) => format!("[exit code {exit_code}]\n"),
    };
    text.push_str(&bounded(stdout, MODEL_STDOUT_LIMIT));
    if !stderr.is_empty() {
        text.extend(["\n[stderr]\n", &bounded(stderr, MODEL_STDERR_LIMIT)]);
    }
    if truncated {
        text.push_str("\n[the output passed 1 MiB, so more is missing than is counted above]");
    }
    text
}

/// The most bytes that one tool call gives a model.
pub const MODEL_TEXT_LIMIT: usize = 64 << 10;
pub const MODEL_STDOUT_LIMIT: usize = MODEL_TEXT_LIMIT * 3 / 4;
pub const MODEL_STDERR_LIMIT: usize = MODEL_TEXT_LIMIT / 5;

/// Keeps the start and the end of a text that is longer than `limit` bytes.
pub fn bounded(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(limit * 3 / 4), text.ceil_char_boundary(text.len() - limit / 4));
    format!("{}\n[{} bytes truncated]\n{}", &text[..head], tail - head, &text[tail..])
}
