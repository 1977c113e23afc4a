//! One use of a tool, as the gate sees it, and what the rules say about it.

use serde_json::Value;

use crate::{
    approval::{Choice, Prompt},
    caller::Caller,
    config::{Action, Rule},
    error::{Error, ErrorCode, Result},
    registry::{ActiveTool, Installation},
    shell::CommandLine,
};

const RUN_COMMAND: &str = "run_command";

/// Whether a rule catches a tool and one spelling of its subject.
type Test = fn(&Rule, &str, &str) -> bool;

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
}

/// What rules are matched against.
#[derive(Clone)]
pub enum Subject {
    Command(CommandLine),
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
        Self { tool: tool.to_owned(), input, subject, contributed: None, details: String::new() }
    }

    pub fn summary(&self) -> &str {
        match &self.subject {
            Subject::Command(command) => &command.text,
            Subject::Path { real, .. } => real.first().map_or("", String::as_str),
            Subject::Other { text, .. } => text,
        }
    }

    pub(super) fn command(&self) -> Option<&str> {
        matches!(self.subject, Subject::Command(_)).then(|| self.summary())
    }

    pub(super) fn is_harmless(&self) -> bool {
        matches!(
            self.subject,
            Subject::Path { harmless: true, .. } | Subject::Other { harmless: true, .. }
        )
    }

    /// The dangerous list and the deny rules, which nothing overrides.
    pub fn check_not_forbidden(&self, rules: &[Rule]) -> Result<()> {
        if let Subject::Command(command) = &self.subject
            && let Some(danger) = command.reading.dangers.first()
        {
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
        let mut rules = rules.iter().filter(|rule| rule.action == action).peekable();
        rules.peek()?;
        let (spellings, catches): (Vec<_>, Test) = match &self.subject {
            Subject::Command(command) => {
                let simple = command.reading.commands.iter().flat_map(|simple| simple.spellings());
                (simple.chain([command.text.clone()]).collect(), Rule::catches)
            }
            Subject::Path { real, given, .. } => ([&real[..], given].concat(), Rule::catches_path),
            Subject::Other { text, .. } => (vec![text.clone()], Rule::catches),
        };
        // A rule also holds for the tools that could do the same.
        let alike: &[&str] = match (&self.subject, &*self.tool) {
            (Subject::Command(_), _) => &[RUN_COMMAND],
            (_, "fff_grep") => &["read_file"],
            (_, "search_replace") => &["read_file", "write_file"],
            _ => &[],
        };
        rules.find(|rule| {
            let mut tools = alike.iter().copied().chain([&*self.tool]);
            tools.any(|tool| {
                rule.names(tool) || spellings.iter().any(|text| catches(rule, tool, text))
            })
        })
    }

    /// Whether allow rules cover all of it. A contributed tool's name earns it nothing, because
    /// any package could take that name.
    pub(super) fn is_covered_by(&self, rules: &[Rule]) -> bool {
        let allows = |tool, text: &str| {
            rules.iter().any(|rule| rule.action == Action::Allow && rule.covers(tool, text))
        };
        let reading = match &self.subject {
            Subject::Command(command) => &command.reading,
            Subject::Path { real, .. } => {
                let mut rules = rules.iter().filter(|rule| rule.action == Action::Allow);
                return rules
                    .any(|rule| real.iter().any(|path| rule.covers_path(&self.tool, path)));
            }
            Subject::Other { text, .. } => return allows(&self.tool, text),
        };
        !reading.reaches_beyond_words
            && !reading.commands.is_empty()
            && reading.commands.iter().all(|simple| {
                let is_unambiguous = !simple
                    .words
                    .iter()
                    .any(|word| word.is_empty() || word.contains(char::is_whitespace));
                allows(RUN_COMMAND, &simple.written)
                    || (is_unambiguous && allows(RUN_COMMAND, &simple.words.join(" ")))
            })
    }

    pub(super) fn prompt(&self, caller: &Caller, agent: Option<&str>) -> Prompt {
        let label = match self.subject {
            Subject::Command(_) => "Command",
            Subject::Path { .. } => "Path",
            Subject::Other { label, .. } => label,
        };
        let mut prompt = Prompt {
            question: format!("Run {}?", self.tool),
            facts: vec![
                (label, self.summary().to_owned()),
                ("Folder", caller.workspace.display().to_string()),
            ],
            details: self.details.clone(),
            notes: Vec::new(),
            choices: vec![Choice::Once, Choice::Session],
        };
        if let Some(tool) = &self.contributed {
            describe_owner(&mut prompt, &tool.owner);
            prompt.choices.push(Choice::Always);
        }
        prompt.facts.extend(agent.map(|agent| ("Agent", agent.to_owned())));
        prompt
    }

    pub(super) fn refusal(&self, reason: &str) -> Error {
        Error::new(ErrorCode::Refused, format!("{} was not run: {reason}", self.tool))
    }
}

pub(super) fn describe_owner(prompt: &mut Prompt, owner: &Installation) {
    let version = owner.package.version.as_deref().unwrap_or_default();
    prompt.facts.push(("Package", format!("{}@{version} ({} scope)", owner.id, owner.scope)));
    if owner.linked {
        let folder = owner.package.root.display();
        prompt.notes.push(format!(
            "The package is a link to {folder}. Its ignored files are not covered by an approval."
        ));
    }
}
