//! Agents that come from `--agents` or `externalAgents`, and not from a package.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    caller::Caller,
    config::JsonFile,
    diagnostic::{Code, Report},
    error::{Error, ErrorCode, Result},
    package::{Agent, FILE_SIZE_LIMIT},
    tree::{Links, read_text},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    enabled: Option<bool>,
    paths: Vec<String>,
}

/// A file that cannot be used is added to `problems`, and the others still load.
pub fn agents(
    flag: Option<&str>,
    config: &JsonFile,
    caller: &Caller,
    problems: &mut Vec<String>,
) -> Result<Vec<Agent>> {
    let mut agents = match flag {
        Some(json) if json.trim_start().starts_with('{') => inline(json)?,
        Some(path) => folder(&caller.cwd.join(path), problems)?,
        None => Vec::new(),
    };
    let section: Section =
        if caller.bare { Section::default() } else { config.section("externalAgents")? };
    for path in section.paths.iter().filter(|_| section.enabled != Some(false)) {
        let in_home =
            path.strip_prefix("~/").and_then(|rest| Some(caller.env.user_home()?.join(rest)));
        match folder(&in_home.unwrap_or_else(|| caller.workspace.join(path)), problems) {
            Ok(more) => agents.extend(more),
            Err(error) => problems.push(format!("External agents were left out: {error}")),
        }
    }
    Ok(agents)
}

fn folder(path: &Path, problems: &mut Vec<String>) -> Result<Vec<Agent>> {
    let is_agent = |file: &PathBuf| {
        file.extension().is_some_and(|found| Agent::EXTENSIONS.iter().any(|known| found == *known))
    };
    let mut files: Vec<_> =
        fs_err::read_dir(path)?.flatten().map(|entry| entry.path()).filter(is_agent).collect();
    files.sort();
    let read = |file: &PathBuf| {
        let agent = read_text(file, FILE_SIZE_LIMIT, Links::Follow)
            .map_err(|error| error.to_string())
            .and_then(|text| parse(file, &text));
        agent
            .map_err(|reason| {
                problems.push(format!("The agent {} was left out: {reason}", file.display()))
            })
            .ok()
    };
    Ok(files.iter().filter_map(read).collect())
}

/// Each entry is read as the JSON agent file that it amounts to.
fn inline(json: &str) -> Result<Vec<Agent>> {
    let invalid =
        |reason: String| Error::new(ErrorCode::Usage, format!("--agents cannot be used: {reason}"));
    let entries: Map<String, Value> =
        serde_json::from_str(json).map_err(|error| invalid(error.to_string()))?;
    let convert = |(name, mut fields): (String, Value)| {
        if let Some(prompt) = fields.get("prompt").cloned() {
            fields["systemPrompt"] = prompt;
        }
        parse(format!("{name}.json").as_ref(), &fields.to_string())
            .map_err(|reason| invalid(format!("in `{name}`, {reason}")))
    };
    entries.into_iter().map(convert).collect()
}

fn parse(file: &Path, text: &str) -> Result<Agent, String> {
    Report::first_error(Code::InvalidAgent, file, text, Agent::parse)
}
