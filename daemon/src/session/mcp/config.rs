//! Which MCP servers a session has, and how each is reached.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    caller::{Caller, Environment},
    config::JsonFile,
    error::{Error, ErrorCode, Result},
};

/// A shorter value is no credential, and hiding it would garble a message.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct ServerConfig {
    pub name: String,
    #[serde(alias = "type")]
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    disabled: bool,
    #[serde(rename = "autoConnect")]
    auto_connect: Option<bool>,
    /// The variables that [`Self::expanded`] put in, by name.
    #[serde(skip)]
    variables: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section {
    enabled: Option<bool>,
    servers: Vec<ServerConfig>,
    mcp_servers: BTreeMap<String, ServerConfig>,
}

/// The servers of `--mcp-config`, then unless the session is bare, the configured ones.
pub fn configured(
    flag: Option<&str>,
    config: &JsonFile,
    caller: &Caller,
) -> Result<Vec<ServerConfig>> {
    let mut sections: Vec<Section> = Vec::new();
    if let Some(path) = flag {
        let file = JsonFile::require(caller.cwd.join(path))?;
        sections.extend(file.at("the top level", file.value.get("mcp").unwrap_or(&file.value))?);
    }
    if !caller.bare {
        sections.push(config.section("mcp")?);
    }
    let mut servers: Vec<ServerConfig> = Vec::new();
    for section in sections.into_iter().filter(|section| section.enabled != Some(false)) {
        let named =
            section.mcp_servers.into_iter().map(|(name, server)| ServerConfig { name, ..server });
        for server in section.servers.into_iter().chain(named) {
            let is_off = server.disabled || server.auto_connect == Some(false);
            if !is_off && !servers.iter().any(|earlier| earlier.name == server.name) {
                servers.push(server);
            }
        }
    }
    Ok(servers)
}

impl ServerConfig {
    /// With each `${NAME}` and `${NAME:-default}` filled in from the caller's environment.
    pub fn expanded(&self, env: &Environment) -> Result<Self> {
        let mut config = self.clone();
        let texts = [&mut config.command, &mut config.cwd, &mut config.url].into_iter().flatten();
        let texts = texts
            .chain(&mut config.args)
            .chain(config.env.values_mut())
            .chain(config.headers.values_mut());
        for text in texts {
            *text = expand(text, env, &mut config.variables)?;
        }
        Ok(config)
    }

    /// Takes its address and its variables' values out of a message, because they may hold tokens.
    pub fn redact(&self, message: &str) -> String {
        let mut message = match &self.url {
            Some(url) if !url.is_empty() => message.replace(url, "its URL"),
            _ => message.to_owned(),
        };
        for (name, value) in &self.variables {
            if value.len() >= SHORTEST_SECRET {
                message = message.replace(value, &format!("${{{name}}}"));
            }
        }
        message
    }
}

/// `$${` stands for `${`. Anything else that does not name a variable stays as it is.
fn expand(text: &str, env: &Environment, used: &mut BTreeMap<String, String>) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        rest = after;
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
        } else if let Some(reference) = Reference::at(after) {
            let value = reference.value(env)?;
            used.insert(reference.name.to_owned(), value.to_owned());
            expanded.extend([before, value]);
            rest = reference.rest;
        } else {
            expanded.extend([before, "${"]);
        }
    }
    Ok(expanded + rest)
}

struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    /// What follows its closing brace.
    rest: &'a str,
}

impl<'a> Reference<'a> {
    /// Reads what follows a `${`.
    fn at(text: &'a str) -> Option<Self> {
        let (inside, rest) = text.split_once('}')?;
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then_some(Self { name, default, rest })
    }

    fn value(&self, env: &'a Environment) -> Result<&'a str> {
        let unusable = |reason| {
            Error::new(ErrorCode::InvalidConfig, format!("it needs ${{{}}}, {reason}", self.name))
        };
        match env.get(self.name) {
            Some(value) => value.to_str().ok_or_else(|| unusable("which is not UTF-8")),
            None => self.default.ok_or_else(|| unusable("which is unset or empty")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_expanded_once() {
        let variables = [("A", "one"), ("NESTED", "${A}")];
        let env = Environment(variables.map(|(name, value)| (name.into(), value.into())).into());
        let expanded = |text| expand(text, &env, &mut BTreeMap::new());
        for (text, expected) in [
            ("${A}/${A}", "one/one"),
            ("${A:-other} ${B:-other} ${B:-}.", "one other ."),
            ("${NESTED}", "${A}"),
            ("$${A} $A ${1} ${#x} ${A", "${A} $A ${1} ${#x} ${A"),
        ] {
            assert_eq!(expanded(text).unwrap(), expected);
        }
        assert_eq!(expanded("${B}").unwrap_err().message, "it needs ${B}, which is unset or empty");
    }
}
