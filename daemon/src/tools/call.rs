//! One use of a tool, as the gate sees it, and what the rules say about it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::LogEntry;
use crate::{
    access::{Access, Effective},
    caller::Caller,
    config::{Action, Rule},
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
    process::{Launch, SharedLoopback},
    registry::ActiveTool,
    shell::{Problem, Reading},
};

const RUN_COMMAND: &str = "run_command";

#[derive(Clone)]
pub struct Call {
    pub tool: String,
    /// The checked arguments.
    pub input: Value,
    pub subject: Subject,
    /// Absent for a built-in or MCP tool.
    pub contributed: Option<ActiveTool>,
    /// What the prompt should add, such as a diff.
    pub details: String,
    pub needs: Needs,
    pub chosen_by: ChosenBy,
}

/// A person who names a tool and adds `--yes` has approved that very tool. In a session or behind
/// MCP, `--yes` was given before anyone knew what would be called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChosenBy {
    Person,
    Model,
}

/// What a call asks of the sandbox.
#[derive(Clone, Default)]
pub struct Needs {
    pub access: Access,
    /// The folders of the packages that it may read.
    pub packages: Vec<PathBuf>,
    pub loopback: Option<SharedLoopback>,
}

/// What rules are matched against.
#[derive(Clone)]
pub enum Subject {
    Command {
        launch: Box<Launch>,
        /// What the launch's script would run.
        reading: Reading,
    },
    Path {
        /// The ways to write its real path. The first is the one to show.
        real: Vec<String>,
        /// The same for the path as it was given, which only deny rules look at.
        given: Vec<String>,
        /// Whether the call only reads, inside the workspace or an active skill's folder.
        harmless: bool,
    },
    Other {
        label: &'static str,
        text: String,
        harmless: bool,
    },
}

impl Call {
    pub fn new(tool: &str, input: Value, subject: Subject) -> Self {
        Self {
            tool: tool.to_owned(),
            input,
            subject,
            contributed: None,
            details: String::new(),
            needs: Needs::default(),
            chosen_by: ChosenBy::Model,
        }
    }

    /// The text to show. What runs is [`Self::launch`].
    pub fn summary(&self) -> &str {
        match &self.subject {
            Subject::Command { launch, .. } => &launch.script,
            Subject::Path { real, .. } => real.first().map_or("", String::as_str),
            Subject::Other { text, .. } => text,
        }
    }

    pub fn launch(&self) -> Option<&Launch> {
        match &self.subject {
            Subject::Command { launch, .. } => Some(launch),
            Subject::Path { .. } | Subject::Other { .. } => None,
        }
    }

    /// Its effective access, once the gate has confined it. Only a process has any.
    pub fn access(&self) -> Option<Effective> {
        self.launch().map(Launch::access)
    }

    /// The first thing that it does that is on the dangerous list.
    pub(super) fn danger(&self) -> Option<&Problem> {
        match &self.subject {
            Subject::Command { reading, .. } => reading.dangers.first(),
            Subject::Path { .. } | Subject::Other { .. } => None,
        }
    }

    pub(super) fn is_harmless(&self) -> bool {
        matches!(
            self.subject,
            Subject::Path { harmless: true, .. } | Subject::Other { harmless: true, .. }
        )
    }

    /// The dangerous list and the deny rules, which nothing overrides.
    pub fn check_not_forbidden(&self, rules: &[Rule]) -> Result<()> {
        if let Some(danger) = self.danger() {
            return Err(self
                .refusal(&format!("the command is dangerous: {}", danger.message))
                .hint(danger.hint));
        }
        match self.caught_by(rules, Action::Deny) {
            Some(rule) => Err(self.refusal(&format!("it is denied by the rule `{rule}`"))),
            None => Ok(()),
        }
    }

    pub(super) fn caught_by<'a>(&self, rules: &'a [Rule], action: Action) -> Option<&'a Rule> {
        rules.iter().find(|rule| rule.action == action && self.is_caught_by(rule))
    }

    /// A rule also holds for the tools that could do the same.
    fn is_caught_by(&self, rule: &Rule) -> bool {
        let tool = self.tool.as_str();
        if rule.names(tool) {
            return true;
        }
        match &self.subject {
            Subject::Command { launch, reading } => {
                let simple = reading.commands.iter().flat_map(|simple| simple.spellings());
                let mut spellings = simple.chain([launch.script.clone()]);
                rule.names(RUN_COMMAND)
                    || spellings
                        .any(|text| rule.matches(RUN_COMMAND, &text) || rule.matches(tool, &text))
            }
            Subject::Path { real, given, .. } => {
                let alike: &[&str] = match tool {
                    "search_replace" => &["read_file", "write_file"],
                    "fff_grep" => &["read_file"],
                    // Names are not content, so turning `read_file` off leaves these on.
                    "list_tree" | "fff_find" if !rule.names("read_file") => &["read_file"],
                    _ => &[],
                };
                alike.iter().chain([&tool]).any(|tool| {
                    let mut paths = real.iter().chain(given);
                    rule.names(tool) || paths.any(|path| rule.catches_path(tool, path))
                })
            }
            Subject::Other { text, .. } => rule.matches(tool, text),
        }
    }

    /// Whether allow rules cover all of it. A contributed tool's name earns it nothing, because
    /// any package could take that name.
    pub(super) fn is_covered_by(&self, rules: &[Rule]) -> bool {
        let allows = |tool, text: &str| {
            rules.iter().any(|rule| rule.action == Action::Allow && rule.matches(tool, text))
        };
        let reading = match &self.subject {
            Subject::Command { reading, .. } => reading,
            Subject::Path { real, .. } => {
                let mut rules = rules.iter().filter(|rule| rule.action == Action::Allow);
                return rules
                    .any(|rule| real.iter().any(|path| rule.catches_path(&self.tool, path)));
            }
            Subject::Other { text, .. } => return allows(&self.tool, text),
        };
        !reading.reaches_beyond_words
            && !reading.commands.is_empty()
            && !self.could_be_caught(reading, rules)
            && reading.commands.iter().all(|simple| {
                let is_unambiguous = !simple
                    .words
                    .iter()
                    .any(|word| word.is_empty() || word.contains(char::is_whitespace));
                allows(RUN_COMMAND, &simple.written)
                    || (is_unambiguous && allows(RUN_COMMAND, &simple.words.join(" ")))
            })
    }

    /// Whether a deny or prompt rule could catch what it becomes. `git pus?` is `git push` in a
    /// folder that has a file called `push`.
    fn could_be_caught(&self, reading: &Reading, rules: &[Rule]) -> bool {
        let mut beginnings = reading.commands.iter().flat_map(|simple| simple.open_beginnings());
        beginnings.any(|beginning| {
            rules.iter().filter(|rule| rule.action != Action::Allow).any(|rule| {
                rule.could_catch(RUN_COMMAND, &beginning)
                    || rule.could_catch(&self.tool, &beginning)
            })
        })
    }

    /// Whether it is a built-in tool that changes the file that it is given.
    pub(super) fn is_edit(&self) -> bool {
        matches!(self.tool.as_str(), "write_file" | "search_replace")
    }

    /// The path that it is known to touch.
    pub(super) fn real_path(&self) -> Option<&Path> {
        let Subject::Path { real, .. } = &self.subject else { return None };
        real.iter().map(Path::new).find(|path| path.is_absolute())
    }

    /// The path that its arguments name, whatever the tool does with it.
    pub(super) fn given_path(&self) -> Option<&str> {
        self.input["path"].as_str().or(self.input["file_path"].as_str())
    }

    pub(super) fn log_entry(&self, caller: &Caller) -> LogEntry {
        LogEntry {
            tool: self.tool.clone(),
            extension_id: self.contributed.as_ref().map(|tool| tool.owner.id.clone()),
            command: shorten(self.summary(), 2_000),
            access: self.access().map(|access| access.to_string()),
            ..LogEntry::by(caller)
        }
    }

    pub(super) fn refusal(&self, reason: &str) -> Error {
        Error::new(ErrorCode::Refused, format!("{} was not run: {reason}", self.tool))
    }
}
