//! A model's call as one line.

use autohand_proto::ToolCall;
use autohand_shared::text_of;
use serde_json::{Map, Value};
use textwrap::core::display_width;

use super::live::{clip, wrapping};
use crate::ui::{DIM, RED, visible};

/// The arguments that say most about a call. They are shown first, and without their names.
const MAIN_ARGUMENTS: [&str; 5] = ["command", "query", "path", "agent_name", "name"];
/// These would fill the line, and a diff or the agent's own calls show them better.
const BULKY_ARGUMENTS: [&str; 4] = ["contents", "search", "replace", "task"];

/// Such as `[reviewer] read_file src/main.rs limit=20`.
pub fn title(call: &ToolCall) -> String {
    let mut words = Vec::from_iter(call.agent.iter().map(|agent| format!("[{agent}]")));
    words.push(call.name.clone());
    match serde_json::from_str::<Map<String, Value>>(&call.arguments_json) {
        Ok(mut arguments) => {
            let main = MAIN_ARGUMENTS.iter().find_map(|name| arguments.shift_remove(*name));
            if main.is_some() {
                arguments.retain(|name, _| !BULKY_ARGUMENTS.contains(&name.as_str()));
            }
            words.extend(main.as_ref().map(text_of));
            words
                .extend(arguments.iter().map(|(name, value)| format!("{name}={}", text_of(value))));
        }
        Err(_) => words.push(call.arguments_json.clone()),
    }
    on_one_line(&words.join(" "))
}

/// A success fits in one row. A failure takes the rows that its reason needs.
pub fn ended(call: &ToolCall, width: usize) -> String {
    if let Some(error) = &call.error {
        return failed(call, error.trim_start_matches("Error: "), width);
    }
    let result = match call.result() {
        "" => String::new(),
        result => format!(" → {}", clip(&on_one_line(result), width / 2)),
    };
    let title = clip(&title(call), width.saturating_sub(display_width(&result) + 2));
    format!("{DIM}* {title}{result}{DIM:#}\n")
}

pub fn failed(call: &ToolCall, reason: &str, width: usize) -> String {
    let line = format!("{RED}!{RED:#} {} → {}", clip(&title(call), width / 2), on_one_line(reason));
    textwrap::fill(&line, wrapping(width).subsequent_indent("  ")) + "\n"
}

fn on_one_line(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    visible(&lines.join(" ⏎ ")).into_owned()
}
