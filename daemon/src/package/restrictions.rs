//! Which tools an agent may use, in each of the ways that programs write it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::aliases::{built_in_named, forbids, is_server_of};
use crate::diagnostic::closest;

pub const ALLOWING_KEYS: [&str; 4] = ["tools", "allowed-tools", "allowedTools", "allowed_tools"];
pub const FORBIDDING_KEYS: [&str; 3] = ["disallowedTools", "disallowed-tools", "disallowed_tools"];
/// OpenCode's map of actions, Claude Code's plan mode, and Cursor's flag.
const MODE_KEYS: [&str; 3] = ["permission", "permissionMode", "readonly"];
/// Keeps a skill from the model.
pub const PEOPLE_ONLY_KEY: &str = "disable-model-invocation";

const READING_TOOLS: [&str; 7] =
    ["read_file", "list_tree", "fff_find", "fff_grep", "git_status", "skill", "tool_search"];

#[derive(Clone, Debug)]
pub struct Restrictions {
    /// `*` stands for all.
    pub(super) allowed: Vec<String>,
    /// These win over `allowed`.
    forbidden: Vec<String>,
    only_reads: bool,
}

impl Restrictions {
    /// The error is the key whose value cannot be read.
    pub fn read(fields: &Map<String, Value>) -> Result<Self, &'static str> {
        let mut read = Self { allowed: vec!["*".into()], forbidden: Vec::new(), only_reads: false };
        let present = |key: &'static str| Some((key, fields.get(key)?));
        for (key, value) in ALLOWING_KEYS.into_iter().filter_map(present) {
            match value {
                // A map that turns nothing off would say nothing, unless it is meant as a list.
                Value::Object(switches) if switches.values().all(|on| *on == true) => {
                    let ours = |name: &String| built_in_named(name).unwrap_or(name).to_owned();
                    read.narrow_to(switches.keys().map(ours).collect());
                }
                Value::Object(switches) => read.apply(switches, Value::as_bool).ok_or(key)?,
                names => read.narrow_to(tool_names(names).ok_or(key)?),
            }
        }
        for (key, names) in FORBIDDING_KEYS.into_iter().filter_map(present) {
            // Part of a tool, as in `Bash(rm:*)`, cannot be forbidden here, so all of it is.
            for name in tool_names(names).ok_or(key)? {
                read.forbidden.extend(without_limits(&name));
            }
        }
        match fields.get("permission") {
            None | Some(Value::Null) => {}
            Some(Value::Object(actions)) => read.apply(actions, permits).ok_or("permission")?,
            Some(action) if permits(action).ok_or("permission")? => {}
            Some(_) => read.allowed.clear(),
        }
        let is_planning = match fields.get("permissionMode") {
            None | Some(Value::Null) => false,
            Some(mode) => mode.as_str().ok_or("permissionMode")?.eq_ignore_ascii_case("plan"),
        };
        read.only_reads = is_planning || flag(fields.get("readonly")).ok_or("readonly")?;
        Ok(read)
    }

    pub fn allow(&self, tool: &str) -> bool {
        let lists = |name: &String| {
            name == "*" || name == tool || is_server_of(name.trim_end_matches("__*"), tool)
        };
        self.allowed.iter().any(lists) && !self.forbid(tool)
    }

    /// Those of the tools that it allows. Most agents name a few, and then the rest cost nothing.
    pub fn allowed_among<'a>(&self, tools: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
        let is_allowed = |tool: &&str| self.allow(tool);
        if self.allowed.iter().any(|name| name == "*" || name.starts_with("mcp__")) {
            return tools.iter().copied().filter(is_allowed).collect();
        }
        let named = self.allowed.iter().filter_map(|name| tools.get(name.as_str()));
        named.copied().filter(is_allowed).collect()
    }

    pub fn forbid(&self, tool: &str) -> bool {
        // Another agent would do what this one may not, so delegating has to be listed by name.
        let is_a_way_round = tool == "delegate_task"
            && !self.forbidden.is_empty()
            && !self.allowed.iter().any(|name| built_in_named(name) == Some(tool));
        is_a_way_round
            || self.forbidden.iter().any(|name| forbids(name, tool))
            || (self.only_reads && !READING_TOOLS.contains(&tool))
    }

    /// Whether they leave out any tool.
    pub fn exist(&self) -> bool {
        self.forbid_any() || !self.allowed.iter().any(|name| name == "*")
    }

    /// Whether there is more to them than the list of what is allowed.
    pub fn forbid_any(&self) -> bool {
        self.only_reads || !self.forbidden.is_empty()
    }

    fn narrow_to(&mut self, names: Vec<String>) {
        if self.allowed.iter().any(|name| name == "*") {
            self.allowed = names;
        } else if !names.iter().any(|name| name == "*") {
            self.allowed.retain(|name| names.contains(name));
        }
    }

    /// Applies a map from tools to on or off, where `*` sets the rest.
    fn apply(&mut self, map: &Map<String, Value>, is_on: fn(&Value) -> Option<bool>) -> Option<()> {
        let mut on = Vec::new();
        for (name, value) in map.iter().filter(|(name, _)| *name != "*") {
            if is_on(value)? {
                on.push(built_in_named(name).unwrap_or(name).to_owned());
            } else {
                self.forbidden.push(name.clone());
            }
        }
        if !map.get("*").map_or(Some(true), is_on)? {
            self.narrow_to(on);
        }
        Some(())
    }
}

/// Whether a key of an agent or skill restricts it, or is a slip for one that forbids something.
pub fn is_restricting_key(key: &str) -> bool {
    ALLOWING_KEYS.contains(&key)
        || MODE_KEYS.contains(&key)
        || closest(key, FORBIDDING_KEYS.into_iter().chain([PEOPLE_ONLY_KEY])).is_some()
}

/// Reads an OpenCode action, or a map from patterns to actions. `ask` is what the gate does anyway.
fn permits(action: &Value) -> Option<bool> {
    match action {
        Value::Object(patterns) => {
            patterns.values().try_fold(true, |all, action| Some(permits(action)? && all))
        }
        _ if action == "allow" || action == "ask" => Some(true),
        _ if action == "deny" => Some(false),
        _ => None,
    }
}

/// Reads a yes or no, also in quotes or in YAML 1.1's words. An absent one is no.
pub fn flag(value: Option<&Value>) -> Option<bool> {
    match value {
        None | Some(Value::Null) => Some(false),
        Some(Value::Bool(flag)) => Some(*flag),
        Some(Value::String(word)) => match word.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        },
        Some(_) => None,
    }
}

/// Reads a list of tools, or one text with commas between them.
fn tool_names(tools: &Value) -> Option<Vec<String>> {
    let names: Vec<&str> = match tools {
        Value::Null => Vec::new(),
        Value::String(names) => split_outside_parentheses(names, |character| character == ','),
        Value::Array(names) => names.iter().map(Value::as_str).collect::<Option<_>>()?,
        _ => return None,
    };
    let names = names.into_iter().map(str::trim).filter(|name| !name.is_empty());
    Some(names.map(str::to_owned).collect())
}

/// The names in a text such as `Write Bash(rm *)`.
fn without_limits(text: &str) -> impl Iterator<Item = String> {
    let words = split_outside_parentheses(text, |c| c.is_whitespace() || c == ',');
    let names = words.into_iter().filter_map(|word| word.split('(').next());
    names.filter(|name| !name.is_empty()).map(str::to_owned)
}

/// Other programs write limits in parentheses, and nothing in there separates tools.
fn split_outside_parentheses(text: &str, separates: impl Fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        separates(character) && depth <= 0
    };
    text.split(is_separator).collect()
}

#[cfg(test)]
mod tests {
    use crate::{
        diagnostic::{Code, Report},
        package::{Agent, Skill},
    };

    const TOOLS: [&str; 5] = ["read_file", "write_file", "run_command", "mcp__db__drop", "deploy"];

    #[test]
    fn an_agents_restriction_binds_in_every_spelling_or_is_an_error() {
        // The frontmatter, and the first word of each of `TOOLS` that it leaves.
        for (frontmatter, left) in [
            ("description: d", Some("read write run mcp deploy")),
            ("disallowedTools: Write, Bash", Some("read mcp deploy")),
            ("disallowedTools: Write Bash(rm *)", Some("read mcp deploy")),
            ("disallowed-tools: [write_file, deploy]", Some("read run mcp")),
            ("disallowedTools: Edit, mcp__db", Some("read run deploy")),
            ("disallowedTools: mcp__*", Some("read write run deploy")),
            ("description: a: b\ndisallowedTools: Bash", Some("read write mcp deploy")),
            ("tools: read_file, deploy\ndisallowedTools: deploy", Some("read")),
            ("tools: mcp__db", Some("mcp")),
            ("allowed-tools: read_file", Some("read")),
            ("tools:\n  write: false\n  bash: false", Some("read mcp deploy")),
            ("tools:\n  '*': false\n  read: true", Some("read")),
            ("permission:\n  edit: deny\n  bash:\n    'rm *': deny", Some("read mcp deploy")),
            ("permission: deny", Some("")),
            ("permissionMode: plan", Some("read")),
            ("readonly: true", Some("read")),
            ("disalowedTools: Bash", None),
            ("disallowedTools: 3", None),
            ("permission:\n  edit: never", None),
        ] {
            let text = format!("---\n{frontmatter}\n---\nPrompt");
            let agent =
                Report::first_error(Code::InvalidAgent, "a.md".as_ref(), &text, Agent::parse);
            let found = agent.ok().map(|agent| {
                let usable = TOOLS.into_iter().filter(|tool| agent.may_use(tool));
                usable.filter_map(|tool| tool.split('_').next()).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(found.as_deref(), left, "{frontmatter}");
        }
    }

    #[test]
    fn a_skill_is_kept_from_the_model_in_every_spelling_or_is_an_error() {
        for (line, is_kept) in [
            ("disable-model-invocation: true", Some(true)),
            ("disable-model-invocation: 'True'", Some(true)),
            ("disableModelInvocation: yes", Some(true)),
            ("note: a: b\ndisable-model-invocation: true", Some(true)),
            ("disable-model-invocation: false", Some(false)),
            ("disable-model-invocation: sometimes", None),
        ] {
            let text = format!("---\nname: a\ndescription: d\n{line}\n---\nBody");
            let skill =
                Report::first_error(Code::InvalidSkill, "a.md".as_ref(), &text, Skill::parse);
            assert_eq!(skill.ok().map(|skill| skill.is_for_people_only), is_kept, "{line}");
        }
    }
}
