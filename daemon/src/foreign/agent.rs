//! Rewrites another program's agent file for ours, never widening what it may use.

use std::path::Path;

use serde_json::{Map, Value};

use super::{
    Note, NoteKind,
    markdown::{Markdown, scalar},
};
use crate::{
    diagnostic::{Code, Report},
    package::{
        Agent, BUILT_IN_TOOLS,
        aliases::{CLAUDE_ONLY_TOOLS, built_in_named},
        is_restricting_key,
    },
};

const CARRIED_KEYS: [&str; 3] = ["name", "description", "model"];

pub fn agent(file: &Path, text: &str, name: &str, notes: &mut Vec<Note>) -> Result<String, String> {
    let original = text;
    let (text, keys) = if Agent::is_json(file) {
        let mut fields: Map<_, _> =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        let guarded = guarded_tools(&fields, text)?;
        let mut keys = fields.clone();
        keys.shift_remove("systemPrompt");
        fields.extend(guarded.map(|(key, tools)| (key.to_owned(), tools)));
        (Value::from(fields).to_string(), keys)
    } else {
        let markdown = Markdown::parse(text)?;
        if let Some(key) = markdown.slip_for("tools") {
            let text = format!("the `{key}` of {name} (only `tools` limits an agent)");
            notes.push(NoteKind::NotActivated.note(text));
        }
        (readable(text, &markdown, name, notes)?, markdown.fields)
    };
    if let Some((_, tools)) = guarded_tools(&keys, original)? {
        let tools = tools.as_str().unwrap_or_default();
        let text = format!("{name} (without {tools}, which a hook or a prompt guarded)");
        notes.push(NoteKind::Narrowed.note(text));
    }
    let agent = Report::first_error(Code::InvalidAgent, file, &text, Agent::parse)?;
    for key in keys.keys() {
        if key == "hooks" || key == "mcpServers" {
            notes.push(NoteKind::NotActivated.note(format!("the `{key}` of {name}")));
        } else if !CARRIED_KEYS.contains(&key.as_str()) && !is_restricting_key(key) {
            notes.push(NoteKind::Ignored.note(key));
        }
    }

    let mut text = format!("---\ndescription: {}\n", Value::from(agent.description.as_str()));
    if agent.restrictions.exist() {
        let tools = tools(&agent, name, notes);
        let list = if tools.is_empty() { "[]".to_owned() } else { tools.join(", ") };
        text.push_str(&format!("tools: {list}\n"));
    }
    if let Some(model) = agent.model.as_deref()
        && model != "inherit"
    {
        text.push_str(&format!("model: {}\n", scalar(&model.into())));
    }
    Ok(format!("{text}---\n{}\n", agent.prompt))
}

/// The text, with the values that other programs allow and our reader does not.
fn readable(
    text: &str,
    markdown: &Markdown,
    name: &str,
    notes: &mut Vec<Note>,
) -> Result<String, String> {
    let mut changes = Vec::from_iter(guarded_tools(&markdown.fields, text)?);
    if let Some(Value::Array(models)) = markdown.fields.get("model") {
        notes.push(NoteKind::Rewritten.note(format!("{name} (the first of its models)")));
        changes.push(("model", models.first().cloned().unwrap_or_default()));
    }
    let is_text = markdown.fields.get("description").is_none_or(Value::is_string);
    if markdown.is_loose || !is_text {
        changes.push(("description", markdown.text_of("description").into()));
    }
    Ok(if changes.is_empty() { text.to_owned() } else { markdown.with(&changes) })
}

/// The tools that an agent has only behind its own hook or prompt, as a key that forbids them. We
/// carry neither guard, and the bare tool would be more.
fn guarded_tools(
    fields: &Map<String, Value>,
    text: &str,
) -> Result<Option<(&'static str, Value)>, String> {
    let mut tools = Vec::new();
    match fields.get("hooks").map(|hooks| &hooks["PreToolUse"]) {
        Some(Value::Array(hooks)) => {
            for hook in hooks {
                // A matcher is a regular expression. Any but a plain list of names counts as all.
                let matcher = hook["matcher"].as_str().unwrap_or_default().replace(".*", "*");
                let is_plain = matcher.chars().all(|c| c.is_alphanumeric() || "|*_-".contains(c));
                let matcher = if is_plain && !matcher.is_empty() { &matcher } else { "*" };
                tools.extend(matcher.split('|').map(str::to_owned));
            }
        }
        Some(Value::Null) => {}
        // Loose frontmatter has no such field, whatever it says.
        None if !(text.contains("\nhooks:") && text.contains("PreToolUse:")) => {}
        _ => tools.push("*".to_owned()),
    }
    match fields.get("permission") {
        Some(Value::Object(actions)) => {
            tools.extend(
                actions.iter().filter(|(_, action)| asks(action)).map(|(tool, _)| tool.clone()),
            );
        }
        Some(action) if asks(action) => tools.push("*".to_owned()),
        _ => {}
    }
    if tools.is_empty() {
        return Ok(None);
    }
    let key =
        ["disallowed_tools", "disallowed-tools"].into_iter().find(|key| !fields.contains_key(*key));
    Ok(Some((key.ok_or("it forbids tools under several keys")?, tools.join(", ").into())))
}

/// Reads an OpenCode action, or a map from patterns to actions.
fn asks(action: &Value) -> bool {
    action == "ask" || action.as_object().is_some_and(|patterns| patterns.values().any(asks))
}

/// One list of our own names stands for every way of restricting, as all readers understand that.
fn tools<'a>(agent: &'a Agent, name: &str, notes: &mut Vec<Note>) -> Vec<&'a str> {
    let mut listed = Vec::new();
    let mut lost = Vec::new();
    for tool in &agent.tools {
        match our_name(tool, agent) {
            Some(ours) => listed.push(ours),
            None if tool == "*" => {
                listed.extend(BUILT_IN_TOOLS);
                lost.push("all but the built-in tools");
            }
            None => lost.push(tool),
        }
    }
    if !lost.is_empty() {
        notes.push(NoteKind::Narrowed.note(format!("{name} (without {})", lost.join(", "))));
    }
    let claudes: Vec<_> =
        listed.iter().copied().filter(|tool| CLAUDE_ONLY_TOOLS.contains(tool)).collect();
    if !claudes.is_empty() {
        let text = format!("{name} ({} only in Claude Code)", claudes.join(", "));
        notes.push(NoteKind::Narrowed.note(text));
    }
    let mut tools = Vec::new();
    for tool in listed {
        if !agent.restrictions.forbid(tool) && !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    tools
}

/// A limited form such as `Bash(git:*)` has no match, because the whole tool would be more. Nor
/// has a whole MCP server, if some of its tools may be forbidden.
fn our_name<'a>(name: &'a str, agent: &Agent) -> Option<&'a str> {
    let is_mcp = name.starts_with("mcp__")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let is_one_tool = name.matches("__").count() > 1;
    let is_kept = is_mcp && (is_one_tool || !agent.restrictions.forbid_any());
    let is_claudes = CLAUDE_ONLY_TOOLS.contains(&name) && !agent.restrictions.forbid_any();
    built_in_named(name).or((is_kept || is_claudes).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_list_never_widens() {
        for (frontmatter, expected) in [
            ("description: d", Some("*")),
            ("tools: Read, Grep, WebFetch", Some("read_file fff_grep WebFetch")),
            ("tools: Read, NotebookEdit\ndisallowedTools: Edit", Some("read_file")),
            ("tools: Unheard", Some("")),
            ("allowed-tools: Read", Some("read_file")),
            ("tools: Read, Write\npermissionMode: plan", Some("read_file")),
            ("tools: Bash(git log:*, git show), Edit, MultiEdit", Some("search_replace")),
            ("tools: Task(a, Bash, b)", Some("")),
            ("tools: Read, Bash\ndisallowedTools: Bash(rm:*)", Some("read_file")),
            ("tools: Read, mcp__db\ndisallowed-tools: mcp__db__drop", Some("read_file")),
            ("tools:\n  '*': false\n  read: true", Some("read_file")),
            ("permission: deny", Some("")),
            ("tools: Read, Bash\npermission: {bash: {'rm *': ask}}", Some("read_file")),
            ("tools: Read, Bash\nhooks: {PreToolUse: [{matcher: Bash}]}", Some("read_file")),
            ("tools: Read, Bash\nhooks: {PreToolUse: [{matcher: '(?!R)'}]}", Some("")),
            ("tools: Bash\nhooks: {Stop: []}", Some("run_command")),
            ("model: [a, b]\ntools: [Read]", Some("read_file")),
            ("description: a: b\ntools: Read, Write\ndisallowedTools: Write", Some("read_file")),
            ("description: a: b\ntools: [Read, *]x]", None),
            ("description: a: b\n  disallowedTools: Write", None),
        ] {
            let file = Path::new("a.md");
            let text = format!("---\n{frontmatter}\n---\nPrompt");
            let tools = agent(file, &text, "a", &mut Vec::new()).ok().map(|text| {
                let read = Report::first_error(Code::InvalidAgent, file, &text, Agent::parse);
                read.unwrap().tools.join(" ")
            });
            assert_eq!(tools.as_deref(), expected, "{frontmatter}");
        }
    }
}
