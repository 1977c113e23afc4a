//! Tools in a provider's own form, made once for all the steps that offer the same ones.
//!
//! The library would copy every schema three times in each step, which is most of a step's time.

use genai::{
    adapter::AdapterKind,
    chat::{ChatOptions, Tool},
};
use serde_json::{Value, json};

pub struct Declaration<'a> {
    pub name: &'a str,
    pub description: String,
    pub schema: Value,
}

#[derive(Default)]
pub struct Declared {
    /// Its extra body holds `tools`.
    pub(super) options: ChatOptions,
    /// Gemini's schemas need translating, which the library does.
    pub(super) for_library: Option<Vec<Tool>>,
}

impl Declared {
    pub fn new(adapter: AdapterKind, tools: Vec<Declaration>) -> Self {
        if tools.is_empty() {
            return Self::default();
        }
        if adapter == AdapterKind::Gemini {
            let convert = |tool: Declaration| {
                Tool::new(tool.name).with_description(tool.description).with_schema(tool.schema)
            };
            return Self {
                for_library: Some(tools.into_iter().map(convert).collect()),
                ..Self::default()
            };
        }
        let convert = |Declaration { name, description, schema }| {
            let mut tool = json!({"name": name, "description": description});
            if adapter == AdapterKind::Anthropic {
                tool["input_schema"] = schema;
                return tool;
            }
            tool["parameters"] = schema;
            Value::from_iter([("type", "function".into()), ("function", tool)])
        };
        let body = Value::from_iter([("tools", Value::from_iter(tools.into_iter().map(convert)))]);
        Self { options: ChatOptions::default().with_extra_body(body), for_library: None }
    }
}
