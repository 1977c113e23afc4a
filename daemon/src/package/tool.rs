//! Tool files: a name, a schema and a handler.

use std::{path::PathBuf, sync::OnceLock};

use jsonc_parser::ast::StringLit;
use jsonschema::Validator;
use serde_json::Value;

use super::{
    Origin, format, json,
    parameters::{self, keyword, usage, validator},
    reserved::is_reserved_tool,
};
use crate::{
    diagnostic::{Code, Diagnostic, Report, closest},
    names::ToolName,
    shell::Template,
};

#[derive(Debug)]
pub struct Tool {
    pub name: ToolName,
    pub description: String,
    /// The schema as compact JSON. Parsed, it would take ten times the memory.
    pub parameters: String,
    pub usage: String,
    pub handler: String,
    /// The programs that the handler names.
    pub programs: Vec<String>,
    /// A warning for each placeholder that a valid call could leave without a value.
    pub optional_placeholders: Vec<Diagnostic>,
    pub origin: Origin,
    compiled: OnceLock<Option<Box<Compiled>>>,
}

/// What running a tool needs. Most installed tools are never run, so it is made on first use.
#[derive(Debug)]
pub struct Compiled {
    pub schema: Value,
    pub validator: Validator,
    pub template: Template,
}

impl Tool {
    /// Reads the report's file. A disabled tool is checked, then left out.
    pub fn parse(report: &mut Report) -> Option<Self> {
        let object = json::parse_object(report)?;
        json::check_fields(report, &object, format::TOOL);
        let name = object.get_string("name");
        if let Some(name) = name.filter(|name| is_reserved_tool(&name.value)) {
            let message = format!("the tool name `{}` is reserved", name.value);
            report.error(
                json::span(name),
                message,
                "choose another, such as one with your own prefix",
            );
        }
        let schema =
            object.get("parameters").and_then(|found| parameters::check(report, &found.value));
        let handler = object
            .get_string("handler")
            .filter(|handler| handler.value.trim().chars().count() <= 2_000)?;
        let optional_placeholders = check_placeholders(report, handler, schema.as_ref());
        let template = Template::parse(&handler.value).map_err(|problems| {
            for problem in problems {
                report.error(
                    json::span_within(report.text, handler, &problem.span),
                    problem.message,
                    problem.hint,
                );
            }
        });
        for span in template.iter().flat_map(Template::interpreted_placeholders) {
            report.warn(
                Code::PlaceholderInScript,
                json::span_within(report.text, handler, &span),
                "this value becomes part of a script in another language, which could run it as code",
                "pass it as an argument after the script",
            );
        }
        if object.get_boolean("disabled").is_some_and(|disabled| disabled.value) {
            return None;
        }
        Some(Self {
            name: ToolName::parse(&name?.value)?,
            description: json::trimmed(&object, "description"),
            usage: usage(&name?.value, schema.as_ref()?),
            parameters: schema?.to_string(),
            handler: handler.value.to_string(),
            programs: template
                .map(|template| template.programs().into_iter().collect())
                .unwrap_or_default(),
            optional_placeholders,
            origin: Origin {
                file: PathBuf::from(report.file),
                name: report.locate(json::span(name?)),
            },
            compiled: OnceLock::new(),
        })
    }

    pub fn schema(&self) -> Value {
        serde_json::from_str(&self.parameters).unwrap_or_default()
    }

    /// `None` only for a tool of an invalid package.
    pub fn compiled(&self) -> Option<&Compiled> {
        let compile = || {
            let (schema, template) = (self.schema(), Template::parse(&self.handler).ok()?);
            Some(Box::new(Compiled { validator: validator(&schema).ok()?, schema, template }))
        };
        self.compiled.get_or_init(compile).as_deref()
    }
}

fn check_placeholders(
    report: &mut Report,
    handler: &StringLit,
    schema: Option<&Value>,
) -> Vec<Diagnostic> {
    let Some(schema) = schema else { return Vec::new() };
    let properties = || {
        schema["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str))
    };
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name))
    };
    let mut optional = Vec::new();
    for (name, range) in Template::placeholders(&handler.value) {
        let span = json::span_within(report.text, handler, &range);
        match schema["properties"].get(&name) {
            Some(property)
                if is_required(&name) || keyword(schema, property, "default").is_some() => {}
            Some(_) => {
                let message = format!(
                    "the placeholder `{{{{{name}}}}}` is neither required nor has a default"
                );
                let warning = Diagnostic::new(Code::OptionalPlaceholder, report.file, message);
                optional.push(
                    warning
                        .at(report.locate(span))
                        .hint("a call without it is refused; require it, or give it a default"),
                );
            }
            None => {
                let message = format!("the placeholder `{{{{{name}}}}}` names no property");
                match closest(&name, properties()) {
                    Some(meant) => {
                        report.misspelling(span, message, meant, format!("{{{{{meant}}}}}"))
                    }
                    None => report.error(span, message, format!("add it to `parameters.properties`, or write `{{{{ {name} }}}}` to keep it as text")),
                }
            }
        }
    }
    for (start, _) in handler.value.match_indices("{{") {
        let Some((inside, _)) = handler.value[start + 2..].split_once("}}") else { break };
        if properties().any(|name| name == inside.trim())
            && inside.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        {
            let span = json::span_within(report.text, handler, &(start..start + inside.len() + 4));
            let hint = "a placeholder is only letters, digits and `_`, with no spaces";
            report.warn(
                Code::NotAPlaceholder,
                span,
                format!("`{{{{{inside}}}}}` is text, and will not be filled"),
                hint,
            );
        }
    }
    optional
}
