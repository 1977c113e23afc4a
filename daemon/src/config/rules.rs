//! Allow, deny and prompt rules.
//!
//! An allow rule is read strictly. A deny or prompt rule is read generously: in any letter case,
//! and in each way that its author could have meant it.

use std::{
    fmt,
    path::Path,
    sync::{Arc, OnceLock},
};

use serde::Deserialize;

use super::paths::{PathPattern, Places};
use crate::package::{
    BUILT_IN_TOOLS,
    aliases::{built_in_named, forbids, is_server_of, names_of, wildcard_matches},
};

const RUN_COMMAND: &str = "run_command";
/// Bounds the work for a command with thousands of options.
const LEADING_OPTION_LIMIT: usize = 64;
const FILE_TOOLS: [&str; 6] =
    ["read_file", "list_tree", "fff_find", "fff_grep", "write_file", "search_replace"];

#[derive(Clone, Debug)]
pub struct Rule {
    pub action: Action,
    /// As it stands in the file.
    written: String,
    /// A tool's name, or a glob for it. Without one, the rule is for `run_command`.
    tool: Option<String>,
    pattern: String,
    places: Arc<Places>,
    /// Compiled on first use, because most calls have no path.
    paths: OnceLock<Result<PathPattern, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Allow,
    Deny,
    Prompt,
}

impl Rule {
    pub(super) fn new(
        action: Action,
        tool: Option<&str>,
        pattern: &str,
        places: &Arc<Places>,
    ) -> Self {
        let tool = tool.map(|tool| tool.trim().to_owned());
        let pattern = pattern.trim().to_owned();
        let written = match &tool {
            Some(tool) => format!("{tool}:{pattern}"),
            None => pattern.clone(),
        };
        Self { action, written, tool, pattern, places: places.clone(), paths: OnceLock::new() }
    }

    /// Reads `TOOL:GLOB`, `TOOL(GLOB)` or a bare glob.
    pub(super) fn from_entry(action: Action, entry: &str, places: &Arc<Places>) -> Self {
        let entry = entry.trim();
        let is_name = |name: &str| {
            let name = name.trim_end();
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-*".contains(c))
        };
        let with_colon = entry.split_once(':');
        let with_parentheses = entry.strip_suffix(')').and_then(|open| open.split_once('('));
        let named = [with_colon, with_parentheses].into_iter().flatten().find(|(n, _)| is_name(n));
        let rule = match named {
            // In `bash:*` or `ls:*` the word is a program, and not Claude Code's `Bash` or `LS`.
            Some((name, "*")) if is_program(name) && entry.ends_with(":*") => {
                Self::new(action, None, entry, places)
            }
            Some((tool, pattern)) => Self::new(action, Some(tool), pattern, places),
            None => Self::new(action, None, entry, places),
        };
        Self { written: entry.to_owned(), ..rule }
    }

    /// The name that it gives a tool, if it seems to give one.
    pub(super) fn tool_name(&self) -> Option<&str> {
        let is_snake_case = self.pattern.contains('_') && !self.pattern.contains(' ');
        match &self.tool {
            Some(tool) => Some(tool),
            None if is_snake_case => Some(&self.pattern),
            None => None,
        }
    }

    /// Says why the rule could never restrict what it seems to.
    pub(super) fn check(&self) -> Result<(), String> {
        if let Some(odd) = self.written.chars().find(|c| is_invisible(*c)) {
            let code = u32::from(odd);
            return Err(format!("it has the invisible character U+{code:04X}; type it again"));
        }
        let opened = self.pattern.split_once('(').map(|(name, _)| name);
        if self.tool.is_none() && opened.is_some_and(|name| built_in_named(name).is_some()) {
            return Err("it does not end in `)`".to_owned());
        }
        let is_for_files_only =
            !self.is_for(RUN_COMMAND) && FILE_TOOLS.iter().any(|tool| self.is_for(tool));
        if is_for_files_only && let Err(reason) = self.paths() {
            return Err(reason.clone());
        }
        Ok(())
    }

    /// Whether it is for this tool, and for this command or other text.
    pub fn matches(&self, tool: &str, text: &str) -> bool {
        if self.action == Action::Allow {
            return self.is_for(tool) && covers(&self.pattern, text);
        }
        // An entry such as `make:clean` only looks like `TOOL:GLOB`, so it is also tried whole.
        (self.is_for(tool) && catches(&self.pattern, text))
            || (tool == RUN_COMMAND && self.tool.is_some() && catches(&self.written, text))
    }

    /// Whether it could catch a command that has more arguments after this `beginning`.
    pub fn could_catch(&self, tool: &str, beginning: &str) -> bool {
        (self.is_for(tool) && could_catch(&self.pattern, beginning))
            || (tool == RUN_COMMAND && self.tool.is_some() && could_catch(&self.written, beginning))
    }

    /// Whether it is for this tool and this absolute path.
    pub fn catches_path(&self, tool: &str, path: impl AsRef<Path>) -> bool {
        self.is_for(tool)
            && !self.pattern.is_empty()
            && self.paths().as_ref().is_ok_and(|paths| paths.matches(path.as_ref()))
    }

    /// Whether it is the tool's name alone, or the name with a glob for everything.
    pub fn names(&self, tool: &str) -> bool {
        match &self.tool {
            Some(_) => self.is_for(tool) && matches!(&*self.pattern, "" | "*" | "**"),
            // A bare glob is first of all for commands, so only a whole name counts for these.
            None if BUILT_IN_TOOLS.contains(&tool) => {
                !is_program(&self.pattern)
                    && built_in_named(&self.pattern).is_some()
                    && forbids(&self.pattern, tool)
            }
            None => forbids(&self.pattern, tool),
        }
    }

    pub(super) fn is_for(&self, tool: &str) -> bool {
        let name = self.tool.as_deref().unwrap_or(RUN_COMMAND);
        if self.action == Action::Allow {
            names_of(tool).any(|known| known == name)
                || wildcard_matches(name, tool)
                || is_server_of(name, tool)
        } else {
            forbids(name, tool)
        }
    }

    pub(super) fn paths(&self) -> &Result<PathPattern, String> {
        self.paths.get_or_init(|| match self.action {
            Action::Allow => PathPattern::strict(&self.pattern, &self.places),
            Action::Deny | Action::Prompt => PathPattern::generous(&self.pattern, &self.places),
        })
    }
}

/// Whether a word is another program's name for a tool only by ignoring its case, as `grep` is.
fn is_program(word: &str) -> bool {
    let Some(tool) = built_in_named(word) else { return false };
    !word.contains('_') && !names_of(tool).any(|name| name == word)
}

/// `git:*` covers `git` with any arguments.
fn covers(pattern: &str, text: &str) -> bool {
    wildcard_matches(pattern, text)
        || pattern.strip_suffix(":*").is_some_and(|stem| starts_with_words(stem, text))
}

/// `git push *` also catches a plain `git push`, and spacing does not matter.
fn catches(pattern: &str, text: &str) -> bool {
    let pattern = plain(pattern);
    let text = plain(text);
    let catches_text = |text: &str| {
        let is_under = |folder: &str| wildcard_matches(&format!("{folder}/*"), text);
        covers(&pattern, text)
            || pattern.strip_suffix(" *").is_some_and(|stem| starts_with_words(stem, text))
            || pattern.strip_suffix(":*").is_some_and(is_under)
    };
    catches_text(&text) || without_leading_options(&text).any(|text| catches_text(&text))
}

/// Whether the pattern, up to its first wildcard, agrees with a command's `beginning`.
fn could_catch(pattern: &str, beginning: &str) -> bool {
    let pattern = plain(pattern);
    let fixed = pattern.split(['*', '?']).next().unwrap_or_default().trim_end_matches(':');
    let agrees = |beginning: &str| {
        let beginning = format!("{beginning} ");
        fixed.starts_with(&beginning) || beginning.starts_with(fixed)
    };
    let beginning = plain(beginning);
    agrees(&beginning) || without_leading_options(&beginning).any(|text| agrees(&text))
}

/// In lower case, with one space between words.
fn plain(text: &str) -> String {
    text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// For `git -C . push`: `git . push` and `git push`. Nothing says which options take a value.
fn without_leading_options(command: &str) -> impl Iterator<Item = String> {
    let words: Vec<_> = command.split(' ').collect();
    let is_option = |index: usize| words[index].starts_with('-');
    let leading = (1..words.len()).take_while(|index| is_option(*index) || is_option(index - 1));
    let count = leading.take(LEADING_OPTION_LIMIT).count();
    (1..=count).map(move |last| [&words[..1], &words[last + 1..]].concat().join(" "))
}

fn starts_with_words(words: &str, text: &str) -> bool {
    wildcard_matches(words, text) || wildcard_matches(&format!("{words} *"), text)
}

/// What a copy from a web page leaves in place of a space, or between two letters.
fn is_invisible(character: char) -> bool {
    let is_zero_width = matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    );
    is_zero_width || (character.is_whitespace() && !character.is_ascii())
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.action == other.action && self.written == other.written && self.places == other.places
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(action: Action, entry: &str) -> Rule {
        Rule::from_entry(
            action,
            entry,
            &Arc::new(Places { workspace: "/ws".into(), user_home: None }),
        )
    }

    #[test]
    fn denying_is_more_generous_than_allowing() {
        for (entry, command, allows, denies) in [
            ("git log *", "git log -p", true, true),
            ("run_command:git * --force*", "git push --force-with-lease", true, true),
            ("run_command : git push", "git push", true, true),
            ("git l?g", "git lóg", true, true),
            ("git push *", "git push", false, true),
            ("git push *", "git -C . --no-pager push origin", false, true),
            ("git push *", "git log --grep push", false, false),
            ("git  push *", "git push origin", false, true),
            ("GIT PUSH *", "git push origin", false, true),
            ("git:*", "git push", false, true),
            ("run_command:git:*", "git push", true, true),
            ("run_command:git:*", "gitea", false, false),
            ("Bash(git push:*)", "git push origin", true, true),
            ("bash(git push:*)", "git push origin", false, true),
            ("shell:git push", "git push", true, true),
            ("bash:*", "git push", false, false),
            ("npm run test:*", "npm run test:unit", true, true),
            ("git push *", "git pushy", false, false),
            ("write_file:*", "git push", false, false),
        ] {
            assert_eq!(rule(Action::Allow, entry).matches(RUN_COMMAND, command), allows, "{entry}");
            assert_eq!(rule(Action::Deny, entry).matches(RUN_COMMAND, command), denies, "{entry}");
        }
    }

    #[test]
    fn a_deny_rule_could_catch_only_what_begins_as_it_does() {
        for (entry, beginning, could) in [
            ("git push *", "git", true),
            ("git push *", "git -C .", true),
            ("Bash(git push:*)", "git", true),
            ("git * --force", "git push", true),
            ("git push *", "git add", false),
            ("github *", "git", false),
            ("read_file:*.pem", "cat", false),
        ] {
            let rule = rule(Action::Deny, entry);
            assert_eq!(rule.could_catch(RUN_COMMAND, beginning), could, "{entry}");
        }
    }

    #[test]
    fn a_bare_name_denies_a_whole_tool_unless_it_is_a_program() {
        for (entry, tool, denies) in [
            ("Bash", "run_command", true),
            ("shell", "run_command", true),
            ("Write_File", "write_file", true),
            ("Edit", "write_file", true),
            ("mcp__github", "mcp__github__merge", true),
            ("mcp__git", "mcp__github__merge", false),
            ("bash", "run_command", false),
            ("grep:*", "fff_grep", false),
            ("r*", "read_file", false),
        ] {
            assert_eq!(rule(Action::Deny, entry).names(tool), denies, "{entry}");
        }
    }
}
