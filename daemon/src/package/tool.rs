//! Tool files: a name, a schema and a handler.

use std::{path::PathBuf, sync::OnceLock};

use jsonc_parser::ast::{StringLit, Value as Node};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::{Origin, format, json, reserved::is_reserved_tool};
use crate::{
    diagnostic::{Code, Diagnostic, Report, closest, shorten},
    names::ToolName,
    shell::Template,
};

#[derive(Debug)]
pub struct Tool {
    pub name: ToolName,
    pub description: String,
    /// The schema as compact JSON. Parsed, it would take ten times the memory.
    pub parameters: String,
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
        let schema = object.get("parameters").and_then(|found| check_schema(report, &found.value));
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

/// Compiles a schema without letting `$ref` read a file or a URL.
pub fn validator(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().build(schema)
}

/// A keyword of a property, which may stand behind a `$ref` into the same schema.
pub fn keyword<'a>(schema: &'a Value, property: &'a Value, name: &str) -> Option<&'a Value> {
    let follow = |node: &&Value| schema.pointer(node["$ref"].as_str()?.strip_prefix('#')?);
    std::iter::successors(Some(property), follow).take(8).find_map(|node| node.get(name))
}

fn check_schema(report: &mut Report, node: &Node) -> Option<Value> {
    node.as_object()?;
    let schema = Value::from(node.clone());
    if schema["type"] != "object" {
        let message = "the `type` of `parameters` must be \"object\"";
        report.error(json::span_at(node, "/type"), message, "write `\"type\": \"object\"`");
    } else if let Err(error) =
        validator(&schema).map(|validator| check_usable(report, node, &schema, &validator))
    {
        let message = format!(
            "`parameters` is not a valid JSON Schema: {}",
            shorten(&error.to_string(), 300)
        );
        let hint = "mend this keyword; a `$ref` may point only inside the schema";
        report.error(json::span_at(node, error.instance_path().as_str()), message, hint);
    }
    Some(schema)
}

/// Warns of a schema that is valid, but that would refuse calls for its own mistake.
fn check_usable(report: &mut Report, node: &Node, schema: &Value, validator: &Validator) {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let defaults = Value::from_iter(properties.filter_map(|(name, property)| {
        Some((name, keyword(schema, property, "default")?.clone()))
    }));
    if defaults.as_object().is_some_and(|all| !all.is_empty()) {
        for error in validator.iter_errors(&defaults).take(20) {
            let Some(name) = error.instance_path().as_str().split('/').nth(1) else { continue };
            let message = format!(
                "the default of `{name}` does not fit its schema: {}",
                shorten(&error.to_string(), 200)
            );
            let span = json::span_at(node, &format!("/properties/{name}/default"));
            report.warn(Code::UnusableSchema, span, message, "a call that relies on it is refused");
        }
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for name in required.filter(|name| !takes_argument(schema, name)).take(20) {
        let message = format!("`{}` is required, but is not a property", shorten(name, 60));
        report.warn(
            Code::UnusableSchema,
            json::span_at(node, "/required"),
            message,
            "no call can succeed until it is",
        );
    }
}

/// Whether a name is a property, or the schema says that it may have others.
pub fn takes_argument(schema: &Value, name: &str) -> bool {
    let has = |key: &&str| schema.get(key).is_some();
    schema["properties"].get(name).is_some()
        || has(&"patternProperties")
        || (schema["additionalProperties"] != false
            && ["additionalProperties", "allOf", "anyOf", "oneOf", "$ref"].iter().any(has))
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
