//! Agent files, in Markdown or JSON.

use std::{ops::Range, path::Path};

use serde_json::Value;

use super::{Origin, frontmatter::Document, json};
use crate::diagnostic::{Code, Diagnostic, Location, Report, closest, shorten};

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub description: String,
    pub prompt: String,
    /// The tools that it may use. `*` stands for all.
    pub tools: Vec<String>,
    pub model: Option<String>,
    pub origin: Origin,
    tools_location: Location,
}

impl Agent {
    pub const EXTENSIONS: [&str; 3] = ["md", "markdown", "json"];

    /// Reads the report's file, whose stem is the agent's name.
    pub fn parse(report: &mut Report) -> Option<Self> {
        if Self::is_json(report.file) {
            Self::from_json(report)
        } else {
            Self::from_markdown(report)
        }
    }

    pub fn is_json(file: &Path) -> bool {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    }

    pub fn may_use(&self, tool: &str) -> bool {
        self.tools.iter().any(|listed| listed == "*" || listed == tool)
    }

    /// A warning for the tools that it lists and that nobody offers. An MCP server's cannot be known.
    pub fn unknown_tools(&self, is_offered: impl Fn(&str) -> bool) -> Option<Diagnostic> {
        let unknown = self
            .tools
            .iter()
            .filter(|name| *name != "*" && !name.starts_with("mcp__") && !is_offered(name));
        let names =
            unknown.map(|name| format!("`{name}`")).reduce(|all, name| format!("{all}, {name}"))?;
        let message = format!(
            "the agent `{}` lists {}, which nobody offers",
            self.name,
            shorten(&names, 500)
        );
        let hint = "mend the name, or install the package that has the tool";
        Some(
            Diagnostic::new(Code::UnknownTool, &self.origin.file, message)
                .at(self.tools_location.clone())
                .hint(hint),
        )
    }

    fn from_markdown(report: &mut Report) -> Option<Self> {
        let document = Document::parse(report)?;
        let (tools, span) = (document.fields.get("tools"), document.span_of("tools"));
        if tools.and_then(Value::as_array).is_some_and(|list| !list.is_empty()) {
            let message = "`tools` is a YAML list, which Autohand Code misreads";
            report.warn(Code::ToolsList, span.clone(), message, "write `tools: a, b` to suit both");
        }
        let is_near_miss = |key: &&String| closest(key, ["tools", "allowed-tools"]).is_some();
        if let Some(key) = document.fields.keys().find(is_near_miss).filter(|_| tools.is_none()) {
            let message = format!("`{key}` is ignored, so this agent may use every tool");
            report.warn(
                Code::IgnoredSetting,
                document.span_of(key),
                message,
                "did you mean `tools`?",
            );
        }
        let (description, model) =
            (document.text(report, "description"), document.text(report, "model"));
        Self::new(report, document.body, description, model, tools, span)
    }

    fn from_json(report: &mut Report) -> Option<Self> {
        let object = json::parse_object(report)?;
        let mut text = |key: &str| {
            let value = &object.get(key)?.value;
            if value.as_string_lit().is_none() && value.as_null_keyword().is_none() {
                report.error(
                    json::span(value),
                    format!("`{key}` must be a string"),
                    "put quotes around it",
                );
            }
            Some(json::trimmed(&object, key)).filter(|text| !text.is_empty())
        };
        let (prompt, description, model) =
            (text("systemPrompt"), text("description"), text("model"));
        let tools = object.get("tools").map(|tools| &tools.value);
        let span = tools.map_or(0..0, json::span);
        Self::new(
            report,
            &prompt.unwrap_or_default(),
            description,
            model,
            tools.cloned().map(Value::from).as_ref(),
            span,
        )
    }

    fn new(
        report: &mut Report,
        prompt: &str,
        description: Option<String>,
        model: Option<String>,
        tools: Option<&Value>,
        tools_span: Range<usize>,
    ) -> Option<Self> {
        if prompt.is_empty() {
            report.error(
                0..0,
                "the agent has no prompt",
                "write it below the frontmatter, or in JSON as `systemPrompt`",
            );
        }
        let tools = tool_names(tools);
        if tools.is_none() {
            report.error(
                tools_span.clone(),
                "`tools` cannot be read",
                "write `tools: a, b`, or a list of names",
            );
        }
        let first_line = || {
            shorten(prompt.lines().next().unwrap_or_default().trim_start_matches('#').trim(), 1_024)
        };
        Some(Self {
            name: report.file.file_stem()?.to_string_lossy().into_owned(),
            description: description.unwrap_or_else(first_line),
            prompt: prompt.to_owned(),
            tools: tools?,
            model,
            origin: Origin { file: report.file.to_owned(), name: report.locate(0..0) },
            tools_location: report.locate(tools_span),
        })
    }
}

/// Only an absent key means all tools.
pub fn tool_names(tools: Option<&Value>) -> Option<Vec<String>> {
    let names: Vec<&str> = match tools {
        None => vec!["*"],
        Some(Value::Null) => Vec::new(),
        Some(Value::String(names)) => {
            // Other programs write limits in parentheses, and a comma in there separates no tools.
            let mut depth = 0;
            let is_separator = |character| {
                depth += i32::from(character == '(') - i32::from(character == ')');
                character == ',' && depth <= 0
            };
            names.split(is_separator).collect()
        }
        Some(Value::Array(names)) => names.iter().map(Value::as_str).collect::<Option<_>>()?,
        Some(_) => return None,
    };
    Some(
        names
            .into_iter()
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect(),
    )
}
