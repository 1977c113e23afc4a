//! Allow, deny and prompt rules, and their globs.

use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{diagnostic::closest, package::BUILT_IN_TOOLS};

#[derive(Clone, Debug)]
pub struct Rule {
    pub action: Action,
    /// A glob for the tool's name. Without one, the rule is for `run_command`.
    tool: Option<String>,
    pattern: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    Deny,
    Prompt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Permissions {
    allow_list: Vec<String>,
    whitelist: Vec<String>,
    deny_list: Vec<String>,
    blacklist: Vec<String>,
    rules: Vec<WrittenRule>,
    deny_patterns: Value,
    excluded_tools: Value,
    available_tools: Value,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Deserialize)]
struct WrittenRule {
    tool: Option<String>,
    pattern: Option<String>,
    action: Action,
}

impl Permissions {
    pub fn into_rules(self) -> Result<Vec<Rule>, String> {
        let unhonoured = [
            ("denyPatterns", &self.deny_patterns),
            ("excludedTools", &self.excluded_tools),
            ("availableTools", &self.available_tools),
        ];
        let is_empty =
            |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        if let Some((key, _)) = unhonoured.iter().find(|(_, value)| !is_empty(value)) {
            return Err(format!(
                "`{key}` restricts tools in a way that is not supported; write it as `denyList` entries"
            ));
        }
        for (key, _) in self.unknown.iter().filter(|(_, value)| !is_empty(value)) {
            if let Some(meant) = closest(key, ["denyList", "blacklist", "rules"])
                .or((key == "deny").then_some("denyList"))
            {
                return Err(format!("`{key}` would be ignored; did you mean `{meant}`?"));
            }
        }
        let allowed = self
            .allow_list
            .iter()
            .chain(&self.whitelist)
            .map(|entry| Rule::from_entry(entry, Action::Allow));
        let denied = self
            .deny_list
            .iter()
            .chain(&self.blacklist)
            .map(|entry| Rule::from_entry(entry, Action::Deny));
        let written = self.rules.into_iter().map(|WrittenRule { tool, pattern, action }| Rule {
            action,
            tool,
            pattern: pattern.unwrap_or_else(|| "*".into()),
        });
        Ok(allowed.chain(denied).chain(written).collect())
    }
}

impl Rule {
    /// `TOOL:GLOB`, or a bare glob.
    fn from_entry(entry: &str, action: Action) -> Self {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c))
        };
        match entry.trim().split_once(':') {
            Some((tool, pattern)) if is_name(tool) => {
                Self { action, tool: Some(tool.into()), pattern: pattern.trim().into() }
            }
            _ => Self { action, tool: None, pattern: entry.trim().into() },
        }
    }

    /// The strict reading, for allowing: the rule is for this tool, and its glob matches.
    pub fn covers(&self, tool: &str, subject: &str) -> bool {
        self.is_for(tool) && glob(&self.pattern, subject)
    }

    /// The generous reading, for denying and prompting. `git push *` and `git push:*` also catch a
    /// plain `git push`, and an entry that only looks like `TOOL:GLOB` is tried whole.
    pub fn catches(&self, tool: &str, subject: &str) -> bool {
        let matches = |pattern: &str| {
            let stem = pattern.strip_suffix(" *").or_else(|| pattern.strip_suffix(":*"));
            glob(pattern, subject)
                || stem
                    .is_some_and(|stem| glob(stem, subject) || glob(&format!("{stem} *"), subject))
        };
        (self.is_for(tool) && matches(&self.pattern))
            || (tool == "run_command" && self.tool.is_some() && matches(&self.to_string()))
    }

    /// A relative glob allows only paths in the workspace, and none that would change what git or
    /// we run, unless it names that folder.
    pub fn covers_path(&self, tool: &str, path: &str) -> bool {
        let pattern = self.pattern.trim_start_matches("./");
        let start = |text: &str| {
            ["/", "~", "../"].into_iter().find(|start| format!("{text}/").starts_with(start))
        };
        let is_hidden = |folder: &&str| {
            path.split('/').any(|part| part == *folder) && !pattern.contains(folder)
        };
        start(pattern) == start(path)
            && ![".git", ".autohand"].iter().any(is_hidden)
            && self.is_for(tool)
            && glob(pattern, path)
    }

    /// A glob that matches a folder catches all that is in it.
    pub fn catches_path(&self, tool: &str, path: &str) -> bool {
        let pattern = self.pattern.trim_start_matches("./").trim_end_matches('/');
        let is_inside = !["/", "~", ".."].iter().any(|start| path.starts_with(start));
        self.is_for(tool)
            && (matches!(&*self.pattern, "." | "./") && is_inside
                || glob(pattern, path)
                || glob(&format!("{pattern}/*"), path))
    }

    fn is_for(&self, tool: &str) -> bool {
        glob(self.tool.as_deref().unwrap_or("run_command"), tool)
    }

    /// Whether it is the tool's name alone, or the name with a glob for everything.
    pub fn names(&self, tool: &str) -> bool {
        match &self.tool {
            Some(name) => glob(name, tool) && matches!(&*self.pattern, "" | "*" | "**"),
            // A bare glob is first of all for commands, so it never catches a built-in tool's name.
            None if BUILT_IN_TOOLS.contains(&tool) => self.pattern == tool,
            None => glob(&self.pattern, tool),
        }
    }
}

/// `*` matches any text and `?` one character.
fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut after_star = None;
    loop {
        match (pattern.next(), text.clone().next()) {
            (Some('*'), _) => after_star = Some((pattern.clone(), text.clone())),
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => drop(text.next()),
            _ => match &mut after_star {
                Some((rest, from)) if !from.as_str().is_empty() => {
                    from.next();
                    (pattern, text) = (rest.clone(), from.clone());
                }
                _ => return false,
            },
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tool {
            Some(tool) => write!(formatter, "{tool}:{}", self.pattern),
            None => formatter.write_str(&self.pattern),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Prompt => "prompt",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denying_is_more_generous_than_allowing() {
        for (entry, command, covers, catches) in [
            ("git log *", "git log -p", true, true),
            ("run_command:git * --force*", "git push --force-with-lease", true, true),
            ("git l?g", "git lóg", true, true),
            ("git push *", "git push", false, true),
            ("git:*", "git push", false, true),
            ("npm run test:*", "npm run test:unit", true, true),
            ("git push *", "git pushy", false, false),
            ("write_file:*", "git push", false, false),
        ] {
            let rule = Rule::from_entry(entry, Action::Deny);
            assert_eq!(
                (rule.covers("run_command", command), rule.catches("run_command", command)),
                (covers, catches),
                "{entry}"
            );
        }
    }
}
