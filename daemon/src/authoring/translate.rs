//! Rewrites another program's agent file for ours, never widening what it may use.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{
    diagnostic::{Code, Report},
    package::{Agent, BUILT_IN_TOOLS, Document, tool_names},
};

#[rustfmt::skip]
const TOOLS: &[(&str, &str)] = &[
    ("Read", "read_file"), ("LS", "list_tree"), ("Glob", "fff_find"), ("Grep", "fff_grep"),
    ("Write", "write_file"), ("Edit", "search_replace"), ("MultiEdit", "search_replace"),
    ("Bash", "run_command"), ("Task", "delegate_task"), ("Agent", "delegate_task"), ("Skill", "skill"),
];
const CARRIED_KEYS: &[&str] =
    &["name", "description", "tools", "model", "disallowedTools", "allowed-tools", "allowedTools"];

/// Returns the new file's text, and a line for each thing that it lacks.
pub fn agent(file: &Path, text: &str) -> Result<(String, Vec<String>), String> {
    let mut agent = Report::first_error(Code::InvalidAgent, file, text, Agent::parse)?;
    let fields = Report::first_error(Code::InvalidAgent, file, text, |report| {
        if Agent::is_json(file) {
            let mut fields: Map<_, _> = serde_json::from_str(text).ok()?;
            fields.shift_remove("systemPrompt");
            Some(fields)
        } else {
            Some(Document::parse(report)?.fields)
        }
    })?;
    let mut lost: Vec<_> = fields
        .keys()
        .filter(|key| !CARRIED_KEYS.contains(&key.as_str()))
        .map(|key| format!("the key `{key}`"))
        .collect();

    // In loose frontmatter the key is not read, and guessing could let a forbidden tool through.
    let header = text.split(&agent.prompt).next().unwrap_or_default();
    let list = |key: &str| match fields.get(key) {
        None if !header.contains(&format!("\n{key}")) => Ok(None),
        found => found
            .and_then(|names| tool_names(Some(names)))
            .map(Some)
            .ok_or(format!("its `{key}` cannot be read")),
    };
    let mut forbidden = list("disallowedTools")?.unwrap_or_default();
    if fields.get("permissionMode").is_some_and(|mode| mode == "plan")
        || header.lines().any(|line| line.starts_with("permissionMode") && line.contains("plan"))
    {
        forbidden.extend(["Write", "Edit", "Bash", "Task"].map(str::to_owned));
    }
    if let Some(allowed) =
        list("allowed-tools")?.or(list("allowedTools")?).filter(|_| agent.tools == ["*"])
    {
        agent.tools = allowed;
    }
    // Part of a tool, as in `Bash(rm:*)`, cannot be forbidden here, so all of it is.
    let forbidden: Vec<_> = forbidden
        .iter()
        .map(|name| name.split('(').next().unwrap_or(name))
        .map(|name| ours(name).unwrap_or(name))
        .collect();

    let mut tools = Vec::new();
    for name in agent.tools.iter().filter(|_| !forbidden.contains(&"*")) {
        match (name.as_str(), ours(name)) {
            ("*", _) if forbidden.is_empty() => tools.push("*"),
            ("*", _) => tools.extend(BUILT_IN_TOOLS),
            (_, Some(mapped)) => tools.push(mapped),
            (_, None) => lost.push(format!("the tool `{name}`")),
        }
    }
    let mut seen = Vec::new();
    tools.retain(|tool| {
        !forbidden.contains(tool) && !seen.contains(tool) && {
            seen.push(*tool);
            true
        }
    });

    let mut text = format!("---\ndescription: {}\n", Value::from(agent.description.as_str()));
    match tools[..] {
        [] => text.push_str("tools: []\n"),
        _ if tools.contains(&"*") => {}
        _ => text.push_str(&format!("tools: {}\n", tools.join(", "))),
    }
    if let Some(model) = agent.model.as_deref().filter(|model| *model != "inherit") {
        let is_plain = model.chars().all(|c| c.is_ascii_alphanumeric() || "-./_".contains(c));
        text.push_str(&format!(
            "model: {}\n",
            if is_plain { model.to_owned() } else { Value::from(model).to_string() }
        ));
    }
    Ok((format!("{text}---\n{}\n", agent.prompt), lost))
}

/// A limited form such as `Bash(git:*)` has no match, because the whole tool would be more.
fn ours(name: &str) -> Option<&str> {
    let is_mcp = name.starts_with("mcp__")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let mapped =
        TOOLS.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(name)).map(|(_, ours)| *ours);
    mapped.or((is_mcp || BUILT_IN_TOOLS.contains(&name)).then_some(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_list_never_widens() {
        for (frontmatter, expected) in [
            ("description: d", Some("*")),
            ("tools: Read, Grep, WebFetch", Some("read_file fff_grep")),
            ("tools: WebFetch", Some("")),
            ("allowed-tools: Read", Some("read_file")),
            ("tools: Read, Write\npermissionMode: plan", Some("read_file")),
            ("tools: Bash(git log:*, git show), Edit, MultiEdit", Some("search_replace")),
            ("tools: Task(a, Bash, b)", Some("")),
            ("tools: Read, Bash\ndisallowedTools: Bash(rm:*)", Some("read_file")),
            (
                "disallowedTools: [Write, Edit, Bash, Task]",
                Some("read_file list_tree fff_find fff_grep git_status skill"),
            ),
            ("description: a: b\ndisallowedTools: Write", None),
        ] {
            let written = agent("a.md".as_ref(), &format!("---\n{frontmatter}\n---\nPrompt")).ok();
            let read = written.map(|(text, _)| {
                Report::first_error(Code::InvalidAgent, "a.md".as_ref(), &text, Agent::parse)
                    .unwrap()
            });
            assert_eq!(
                read.map(|agent| agent.tools.join(" ")).as_deref(),
                expected,
                "{frontmatter}"
            );
        }
    }
}
