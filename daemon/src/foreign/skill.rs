//! Makes a skill that every host accepts from another program's skill or command.

use std::path::Path;

use serde_json::Value;

use super::{Note, NoteKind, markdown::Markdown};
use crate::diagnostic::{describe_toml_error, shorten};

const DESCRIPTION_LIMIT: usize = 1_024;

/// Where Codex has a skill's settings, from the skill's folder.
pub const CODEX_SETTINGS: &str = "agents/openai.yaml";

/// `None` if the file can stay as it is.
pub fn skill(
    text: &str,
    name: &str,
    codex_settings: Option<Result<String, String>>,
    notes: &mut Vec<Note>,
) -> Result<Option<String>, String> {
    let markdown = Markdown::parse(text)?;
    if markdown.fields.contains_key("hooks") {
        notes.push(NoteKind::NotActivated.note(format!("the `hooks` of {name}")));
    }
    let mut note = |what: &str| notes.push(NoteKind::Rewritten.note(format!("{name} ({what})")));
    let mut changes = Vec::new();
    if markdown.fields.get("name").is_none_or(|own| own != name) {
        if markdown.text_of("name").is_none() {
            note("name added");
        }
        changes.push(("name", Value::from(name)));
    }
    let own = markdown.text_of("description");
    let description = description(&markdown, name);
    match own {
        None => note("description added"),
        Some(ref own) if *own != description => note("description shortened"),
        Some(_) => {}
    }
    let is_text = markdown.fields.get("description").is_some_and(Value::is_string);
    if own.as_ref() != Some(&description) || !is_text {
        changes.push(("description", description.into()));
    }
    if codex_settings.is_some_and(keeps_from_the_model) {
        note("only a person may invoke it, as in Codex");
        changes.push(("disable-model-invocation", true.into()));
    }
    if markdown.is_loose {
        note("frontmatter quoted");
    }
    Ok((markdown.is_loose || !changes.is_empty()).then(|| markdown.with(&changes)))
}

/// A policy that is there but cannot be read counts as a no.
fn keeps_from_the_model(settings: Result<String, String>) -> bool {
    const KEY: &str = "allow_implicit_invocation";
    let Ok(settings) = settings else { return true };
    let text = format!("---\n{}\n---\n", settings.trim_start_matches("---"));
    match Markdown::parse(&text) {
        Ok(read) if !read.is_loose => read
            .fields
            .get("policy")
            .and_then(|policy| policy.get(KEY))
            .is_some_and(|it| it != true),
        _ => settings.contains(KEY),
    }
}

/// A command is in Markdown, or for Gemini CLI in TOML.
pub fn command(
    file: &Path,
    text: &str,
    name: &str,
    notes: &mut Vec<Note>,
) -> Result<String, String> {
    let from_toml;
    let mut text = text;
    if file.extension().is_some_and(|extension| extension == "toml") {
        if ["!{", "@{"].iter().any(|opening| text.contains(opening)) {
            let text = format!("the `!{{…}}` and `@{{…}}` of {name}");
            notes.push(NoteKind::NotActivated.note(text));
        }
        from_toml = toml_as_markdown(text)?;
        text = &from_toml;
    }
    let markdown = Markdown::parse(text)?;
    let description = description(&markdown, name);
    if markdown.text_of("description").is_some_and(|own| own != description) {
        notes.push(NoteKind::Rewritten.note(format!("{name} (description shortened)")));
    }
    Ok(markdown.with(&[
        ("name", name.into()),
        ("description", description.into()),
        ("disable-model-invocation", true.into()),
    ]))
}

fn toml_as_markdown(text: &str) -> Result<String, String> {
    let command =
        toml_edit::Document::parse(text).map_err(|error| describe_toml_error(&error, text))?;
    let field = |key: &str| command.get(key).and_then(|value| value.as_str());
    let prompt = field("prompt").ok_or("it has no `prompt`")?.replace("{{args}}", "$ARGUMENTS");
    Ok(format!("---\ndescription: {}\n---\n{prompt}", Value::from(field("description"))))
}

/// Its own, within the limit, or else its first line.
fn description(markdown: &Markdown, name: &str) -> String {
    let lines = markdown.body().lines().map(|line| line.trim_start_matches('#').trim());
    let first_line = lines.into_iter().find(|line| !line.is_empty()).unwrap_or(name);
    let text = markdown.text_of("description").unwrap_or_else(|| first_line.to_owned());
    if text.chars().count() > DESCRIPTION_LIMIT {
        shorten(&text, DESCRIPTION_LIMIT - 1)
    } else {
        text
    }
}
