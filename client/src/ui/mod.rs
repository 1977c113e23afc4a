//! The terminal: data on standard output, and all else on standard error.
//!
//! Text may come from a package or a model, so every function here makes it harmless first.

mod activity;
mod diagnostic;
mod failure;
mod json;
mod layout;
mod prompt;
mod turn;

use std::{
    borrow::Cow,
    fmt::Write as _,
    io::{self, Write},
};

pub use activity::{attend, show_plainly, with_spinner};
use anstyle::{AnsiColor, Style};
use autohand_proto as api;
pub use diagnostic::{Severity, diagnostic, diagnostics};
pub use failure::{report, report_usage};
pub use json::{json, json_line};
pub use prompt::{can_ask, describe};
pub use turn::{Format, TypedAhead, attend_turn};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default().bold();

/// Prints one line of data.
pub fn line(text: impl AsRef<str>) {
    write(format!("{}\n", visible(text.as_ref())).as_bytes());
}

/// Prints one line of prose, which is wrapped on a terminal.
pub fn paragraph(text: impl AsRef<str>) {
    write(layout::paragraph(&visible(text.as_ref()), layout::terminal_width()).as_bytes());
}

/// Prints data whose line breaks are its own.
pub fn lines(text: &str) {
    write(visible_lines(text).as_bytes());
}

/// Prints rows: fitted to a terminal, and two spaces apart elsewhere.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [impl AsRef<str>; N]>, if_empty: &str) {
    let rows: Vec<[String; N]> =
        rows.into_iter().map(|row| row.map(|cell| visible(cell.as_ref()).into_owned())).collect();
    if rows.is_empty() {
        return line(if_empty);
    }
    write(layout::table(&rows, layout::terminal_width()).as_bytes());
}

/// Effective access, in words.
pub fn access(access: Option<&autohand_proto::Access>) -> &str {
    access.map_or("unknown", |access| &access.summary)
}

/// Writes bytes as they are, and says whether anyone is still reading. A closed pipe is no error.
pub fn write(bytes: &[u8]) -> bool {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => exit_without_output(&error),
        written => written.is_ok(),
    }
}

/// A script that saves our output must not take its loss, as to a full disk, for success.
fn exit_without_output(cause: &dyn std::error::Error) -> ! {
    styled(&format!("{RED}error{RED:#}: cannot write the output: {cause}\n"));
    crate::link::own_process::shut_down();
    std::process::exit(1)
}

/// Prints a remark that is not data.
pub fn note(text: impl AsRef<str>) {
    styled(&format!("{}\n", visible(text.as_ref())));
}

pub fn error(error: &api::Error) {
    let mut text = format!("{RED}error{RED:#}: {}\n", visible(&error.message));
    if let Some(hint) = &error.hint {
        let _ = writeln!(text, "{CYAN}hint{CYAN:#}: {}", visible(hint));
    }
    styled(&text);
}

/// Writes to standard error, without the colours where they are not wanted.
fn styled(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Such as `1 tool` or `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Spells out each character that would move the cursor, reorder text or not be seen.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace(text, is_hidden, |c| c.escape_default().to_string())
}

/// Like [`visible`], but keeps line breaks, tabs, and the joiners that emoji and some scripts need.
fn visible_lines(text: &str) -> Cow<'_, str> {
    let is_layout = |c: char| matches!(c, '\n' | '\t' | '\u{200c}' | '\u{200d}');
    replace(text, |c| is_hidden(c) && !is_layout(c), |c| c.escape_default().to_string())
}

fn is_hidden(character: char) -> bool {
    match character {
        // The soft hyphen, the Mongolian vowel separator and the byte order mark.
        '\u{ad}' | '\u{180e}' | '\u{feff}' => true,
        // Marks of no width or of direction, line separators, and overrides of direction.
        '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' => true,
        // Invisible operators and isolates, annotations, and tags.
        '\u{2060}'..='\u{206f}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}' => true,
        _ => character.is_control(),
    }
}

fn replace(
    text: &str,
    is_replaced: impl Fn(char) -> bool,
    by: impl Fn(char) -> String,
) -> Cow<'_, str> {
    if !text.contains(&is_replaced) {
        return text.into();
    }
    let mut replaced = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if is_replaced(character) {
            replaced.push_str(&by(character));
        } else {
            replaced.push(character);
        }
    }
    replaced.into()
}
