//! A tool's JSON Schema: checking it, and reading what it says of each argument.

use jsonc_parser::ast::Value as Node;
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

use super::json;
use crate::diagnostic::{Code, Report, shorten};

/// Compiles a schema without letting `$ref` read a file or a URL.
pub fn validator(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options().offline().build(schema)
}

/// A keyword of a property, which may stand behind a `$ref` into the same schema.
pub fn keyword<'a>(schema: &'a Value, property: &'a Value, name: &str) -> Option<&'a Value> {
    let follow = |node: &&Value| schema.pointer(node["$ref"].as_str()?.strip_prefix('#')?);
    std::iter::successors(Some(property), follow).take(8).find_map(|node| node.get(name))
}

pub(super) fn check(report: &mut Report, node: &Node) -> Option<Value> {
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
    let defaults = Value::from_iter(properties(schema).filter_map(|(name, property)| {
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

/// Such as `latest_commits count=<integer> [path=<string>]`.
pub fn usage(name: &str, schema: &Value) -> String {
    let words = properties(schema).map(|(key, property)| {
        let get = |name| keyword(schema, property, name).unwrap_or(&Value::Null);
        let choices =
            |values: &Vec<Value>| values.iter().map(text_of).collect::<Vec<_>>().join("|");
        let kind = match (get("enum"), get("type")) {
            (Value::Array(values), _) | (_, Value::Array(values)) => choices(values),
            (_, kind) => kind.as_str().unwrap_or("value").to_owned(),
        };
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == key));
        if is_required && keyword(schema, property, "default").is_none() {
            format!(" {key}=<{kind}>")
        } else {
            format!(" [{key}=<{kind}>]")
        }
    });
    shorten(&format!("{name}{}", words.collect::<String>()), 1_000)
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flat_map(Map::iter)
}

/// A string as it is, a whole number without a fraction, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
