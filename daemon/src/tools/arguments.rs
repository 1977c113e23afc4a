//! Turns what a caller gave into arguments that the tool's schema accepts.

use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::Value;

use crate::{
    diagnostic::{closest, shorten},
    error::{Error, ErrorCode, Result},
    package::parameters::{keyword, properties, takes_argument, text_of, usage},
    shell::Argument,
};

/// Reads a JSON object. Blank text is an empty one.
pub fn parse_arguments(text: &str) -> Result<Value> {
    let invalid = |reason: String| {
        Error::new(
            ErrorCode::InvalidArguments,
            format!("the arguments are not a JSON object: {reason}"),
        )
    };
    match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(other) => Err(invalid(shorten(&other.to_string(), 60))),
        Err(error) => Err(invalid(error.to_string())),
    }
}

/// Adds `key=value` pairs to an object. A repeated key makes a list.
pub fn add_pairs(validator: &Validator, input: &mut Value, pairs: &[String]) -> Result<()> {
    let mut given: Vec<(&str, Vec<&str>)> = Vec::new();
    for pair in pairs {
        let not_a_pair = || {
            Error::new(
                ErrorCode::InvalidArguments,
                format!("`{}` is not key=value", shorten(pair, 60)),
            )
        };
        let (key, text) = pair.split_once('=').ok_or_else(not_a_pair)?;
        match given.iter_mut().find(|(known, _)| *known == key) {
            Some((_, texts)) => texts.push(text),
            None => given.push((key, vec![text])),
        }
    }
    for (key, texts) in given {
        input[key] = best_reading(validator, key, &texts);
    }
    Ok(())
}

/// Lets the schema choose between text, JSON, and a list of either. Asking it, rather than reading
/// `type`, also serves `$ref`, `anyOf` and `enum`.
fn best_reading(validator: &Validator, key: &str, texts: &[&str]) -> Value {
    let parsed: Option<Vec<Value>> =
        texts.iter().map(|text| serde_json::from_str(text).ok()).collect();
    let lists =
        [Some(texts.iter().map(|text| Value::from(*text)).collect()), parsed].into_iter().flatten();
    let singles = lists.clone().filter(|list| list.len() == 1).flatten();
    singles
        .chain(lists.map(Value::Array))
        .min_by_key(|reading| faults(validator, key, reading))
        .unwrap_or_default()
}

/// How badly one value fits its property.
fn faults(validator: &Validator, key: &str, value: &Value) -> usize {
    let trial = Value::from_iter([(key, value.clone())]);
    let errors =
        validator.iter_errors(&trial).filter(|error| !error.instance_path().as_str().is_empty());
    errors.map(|error| if error.kind().keyword() == "type" { 1_000 } else { 1 }).sum()
}

/// Fills in defaults, then reports every argument that the schema does not accept.
pub fn check_arguments(
    name: &str,
    schema: &Value,
    validator: &Validator,
    mut input: Value,
) -> Result<Value> {
    let mut problems = Vec::new();
    if let Value::Object(given) = &mut input {
        // Models often write `null` for an argument that they mean to leave out.
        given.retain(|key, value| !value.is_null() || faults(validator, key, value) == 0);
        // A misspelt name would otherwise give way to the default in silence.
        given.retain(|key, _| {
            let is_known = takes_argument(schema, key);
            if !is_known {
                let meant = closest(key, properties(schema).map(|(name, _)| name.as_str()));
                let advice =
                    meant.map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
                problems.push(format!("unknown argument `{}`{advice}", shorten(key, 60)));
            }
            is_known
        });
        for (key, default) in properties(schema)
            .filter_map(|(key, property)| Some((key, keyword(schema, property, "default")?)))
        {
            given.entry(key).or_insert_with(|| default.clone());
        }
        problems.extend(
            given
                .iter()
                .filter(|(_, value)| is_inexact(value))
                .map(|(key, _)| format!("`{key}` is too large to pass on exactly")),
        );
    }
    problems.extend(validator.iter_errors(&input).take(20).map(|error| {
        let reason = error.masked_with(shorten(&error.instance().to_string(), 60)).to_string();
        match error.instance_path().as_str().strip_prefix('/') {
            Some(path) => format!("`{path}`: {}", shorten(&reason, 300)),
            None => shorten(&reason, 300),
        }
    }));
    if problems.is_empty() {
        return Ok(input);
    }
    let message = format!("invalid arguments for {name}: {}", problems.join("; "));
    Err(Error::new(ErrorCode::InvalidArguments, message)
        .hint(format!("usage: {}", usage(name, schema))))
}

/// Checked arguments, as text for a handler.
pub fn for_shell<'a>(schema: &Value, input: &'a Value) -> HashMap<&'a str, Argument> {
    let convert = |(key, value): (&'a String, &Value)| {
        let property = &schema["properties"][key];
        let items = value.as_array();
        let own = [value].into_iter().chain(items.into_iter().flatten());
        let is_default = keyword(schema, property, "default") == Some(value);
        let trusted = own.filter(|one| is_default || permits_dash(schema, property, one, 0));
        let argument = Argument {
            text: if value.is_null() { String::new() } else { text_of(value) },
            items: items
                .map(|items| items.iter().map(text_of).collect())
                .or(value.is_null().then(Vec::new)),
            may_lead_with_dash: trusted.map(text_of).collect(),
        };
        (key.as_str(), argument)
    };
    input.as_object().into_iter().flatten().map(convert).collect()
}

fn permits_dash(schema: &Value, property: &Value, value: &Value, depth: usize) -> bool {
    let get = |name| keyword(schema, property, name);
    let listed = |name| get(name).and_then(Value::as_array).into_iter().flatten();
    let mut inner = listed("anyOf").chain(listed("oneOf")).chain(get("items"));
    get("x-allow-dash") == Some(&Value::Bool(true))
        || get("const") == Some(value)
        || listed("enum").any(|member| member == value)
        || (depth < 3 && inner.any(|branch| permits_dash(schema, branch, value, depth + 1)))
}

/// Whether reading it as a float may have changed a whole number's digits.
fn is_inexact(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|float| float.abs() > 2_f64.powi(53))
        }
        Value::Array(items) => items.iter().any(is_inexact),
        Value::Object(fields) => fields.values().any(is_inexact),
        _ => false,
    }
}
