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

#[derive(Default)]
pub struct ExternalAgents {
    pub agents: Vec<Agent>,
    /// The files and folders that cannot be used. The others still load.
    pub problems: Vec<String>,
}

impl ExternalAgents {
    pub fn load(flag: Option<&str>, config: &JsonFile, caller: &Caller) -> Result<Self> {
        let mut found = Self::default();
        match flag {
            Some(json) if json.trim_start().starts_with('{') => found.agents = inline(json)?,
            Some(path) => found.add_folder(&caller.cwd.join(path))?,
            None => {}
        }
        if caller.bare {
            return Ok(found);
        }
        let section: Section = config.section("externalAgents")?;
        if section.enabled.is_none() && !section.paths.is_empty() {
            let problem =
                r#"External agents were left out: `externalAgents` needs "enabled": true"#;
            found.problems.push(problem.to_owned());
        }
        if section.enabled != Some(true) {
            return Ok(found);
        }
        for path in &section.paths {
            let folder = match (path.strip_prefix("~/"), caller.env.user_home()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => caller.workspace.join(path),
            };
            if let Err(error) = found.add_folder(&folder) {
                found.problems.push(format!("External agents were left out: {error}"));
            }
        }
        Ok(found)
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let is_agent = |file: &PathBuf| {
            let extension = file.extension().unwrap_or_default();
            Agent::EXTENSIONS.iter().any(|known| extension == *known)
        };
        let files = fs_err::read_dir(folder)?.flatten().map(|entry| entry.path());
        let mut files: Vec<_> = files.filter(is_agent).collect();
        files.sort();
        for file in files {
            let text = read_text(&file, FILE_SIZE_LIMIT, Links::Follow);
            match text.map_err(|error| error.to_string()).and_then(|text| parse(&file, &text)) {
                Ok(agent) => self.agents.push(agent),
                Err(reason) => {
                    let file = file.display();
                    self.problems.push(format!("The agent {file} was left out: {reason}"));
                }
            }
        }
        Ok(())
    }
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
