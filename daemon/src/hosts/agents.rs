//! Writes an agent in each host's form. Its list of tools may get shorter, but never longer, and
//! nothing in its file overrides what the user has told the host to ask about or deny.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    host::{AgentForm, Host},
    server::SERVER_NAME,
    wanted::{Wanted, Written, markdown, toml},
};
use crate::{
    names::Scope,
    package::{Agent, aliases::CLAUDE_ONLY_TOOLS},
};

const CANNOT_LIMIT: &str = "it cannot limit an agent's tools";
/// OpenCode applies an agent's rules after the user's, and the last match wins. A list of tools
/// would have to deny `*` and then allow, or ask about, what the user may have denied.
const WOULD_OVERRIDE: &str = "it cannot limit an agent's tools without overriding your permissions";

/// One of our built-in tools, and the host's tool that can do no more than it.
type Counterpart = (&'static str, &'static str);

const CLAUDE_TOOLS: &[Counterpart] = &[
    ("read_file", "Read"),
    ("list_tree", "Glob"),
    ("fff_find", "Glob"),
    ("fff_grep", "Grep"),
    ("write_file", "Write"),
    ("search_replace", "Edit"),
    ("run_command", "Bash"),
    ("skill", "Skill"),
];
const GEMINI_TOOLS: &[Counterpart] = &[
    ("read_file", "read_file"),
    ("list_tree", "list_directory"),
    ("fff_find", "glob"),
    ("fff_grep", "grep_search"),
    ("write_file", "write_file"),
    ("search_replace", "replace"),
    ("run_command", "run_shell_command"),
    ("skill", "activate_skill"),
];
const COPILOT_TOOLS: &[Counterpart] = &[
    ("read_file", "read"),
    ("fff_grep", "search"),
    ("write_file", "edit"),
    ("run_command", "execute"),
];

/// `packaged` has the names of the scope's own tools, which hosts reach through our server.
pub fn write(host: Host, scope: Scope, agent: &Agent, packaged: &BTreeSet<&str>) -> Written {
    let Some((place, form)) = host.facts().agents else {
        return Err("it has no sub-agents".to_owned());
    };
    let name = &agent.name;
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    if form == AgentForm::Gemini && !name.chars().all(is_allowed) {
        return Err("its agents' names are lower-case letters, digits, `-` and `_`".to_owned());
    }
    if own_agents(form).contains(&name.as_str()) {
        return Err("it would take the place of the host's own agent of that name".to_owned());
    }
    let mut fields = json!({"name": name, "description": agent.description});
    if agent.restrictions.exist() {
        restrict(&mut fields, form, agent, packaged)?;
    }
    let is_claude_model = |model: &&String| {
        model.starts_with("claude-") || ["opus", "sonnet", "haiku"].contains(&model.as_str())
    };
    let mut extension = "md";
    match form {
        AgentForm::Claude => {
            if let Some(model) = agent.model.as_ref().filter(is_claude_model) {
                fields["model"] = json!(model);
            }
        }
        AgentForm::Codex => {
            fields["developer_instructions"] = json!(agent.prompt);
            let name = format!("{}/{name}.toml", place.in_scope(scope));
            return Ok(vec![Wanted::text(name, toml(&fields))]);
        }
        AgentForm::Copilot => extension = "agent.md",
        AgentForm::Opencode => fields["mode"] = json!("subagent"),
        AgentForm::Gemini | AgentForm::Cursor => {}
    }
    let name = format!("{}/{name}.{extension}", place.in_scope(scope));
    Ok(vec![Wanted::text(name, markdown(&fields, &agent.prompt))])
}

/// A host's built-in agents that a file of the same name replaces. Some are its read-only modes.
fn own_agents(form: AgentForm) -> &'static [&'static str] {
    match form {
        AgentForm::Claude => &["Explore", "Plan", "general-purpose"],
        AgentForm::Opencode => {
            &["build", "plan", "general", "explore", "compaction", "summary", "title"]
        }
        AgentForm::Codex | AgentForm::Gemini | AgentForm::Copilot | AgentForm::Cursor => &[],
    }
}

fn restrict(
    fields: &mut Value,
    form: AgentForm,
    agent: &Agent,
    packaged: &BTreeSet<&str>,
) -> Result<(), String> {
    let tools = |table, prefix: String| host_tools(agent, packaged, table, &prefix);
    match form {
        AgentForm::Codex | AgentForm::Cursor => return Err(CANNOT_LIMIT.to_owned()),
        AgentForm::Opencode => return Err(WOULD_OVERRIDE.to_owned()),
        AgentForm::Claude => {
            let mut tools = tools(CLAUDE_TOOLS, format!("mcp__{SERVER_NAME}__"));
            // A whole server, as in `mcp__github`, could hold a tool that is forbidden.
            let restrictions = &agent.restrictions;
            if !restrictions.forbid_any() {
                let others = agent.tools.iter().filter(|name| {
                    name.starts_with("mcp__") || CLAUDE_ONLY_TOOLS.contains(&name.as_str())
                });
                tools.extend(others.cloned());
            }
            fields["tools"] = json!(tools);
        }
        AgentForm::Gemini => {
            fields["tools"] = json!(tools(GEMINI_TOOLS, format!("mcp_{SERVER_NAME}_")));
        }
        AgentForm::Copilot => {
            fields["tools"] = json!(tools(COPILOT_TOOLS, format!("{SERVER_NAME}/")));
        }
    }
    Ok(())
}

/// The host's names for what the agent may use. `prefix` is how it names our server's tools.
fn host_tools(
    agent: &Agent,
    packaged: &BTreeSet<&str>,
    table: &[Counterpart],
    prefix: &str,
) -> Vec<String> {
    let built_in = table.iter().filter(|(ours, _)| agent.may_use(ours));
    let mut tools: Vec<_> = built_in.map(|(_, theirs)| (*theirs).to_owned()).collect();
    tools.dedup();
    let served = agent.restrictions.allowed_among(packaged).into_iter();
    tools.extend(served.map(|name| format!("{prefix}{name}")));
    tools
}
