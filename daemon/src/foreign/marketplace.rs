//! A marketplace: a list of plugins, each in its own folder or in another repository.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::manifest::{CLAUDE, CODEX, inner_path};
use crate::{
    diagnostic::{closest, shorten},
    error::{Error, ErrorCode, Result},
    tree::{Links, confine, read_optional_text},
};

const SIZE_LIMIT: u64 = 16 << 20;
const PLUGIN_LIMIT: usize = 10_000;

pub struct Marketplace {
    pub plugins: Vec<Listed>,
    /// Whether its folder is a plugin too, which is then what people mean.
    pub is_a_plugin: bool,
}

#[derive(Clone)]
pub struct Listed {
    pub name: String,
    pub description: String,
    /// The error says why we cannot get it, which matters only if it is chosen.
    pub source: Result<Whereabouts, String>,
    /// It may stand in for the plugin's manifest.
    pub(super) entry: Map<String, Value>,
}

#[derive(Clone)]
pub enum Whereabouts {
    /// From the marketplace's folder. That folder itself is the empty path.
    Folder(String),
    Repository {
        url: String,
        subdir: Option<String>,
        rev: Option<String>,
    },
}

#[derive(Deserialize)]
struct Format {
    #[serde(default)]
    metadata: Value,
    plugins: Vec<Map<String, Value>>,
}

impl Marketplace {
    /// Claude Code's and Codex's.
    pub const FILES: [&str; 2] =
        [".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json"];

    /// `None` if the folder has none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        for name in Self::FILES {
            let unreadable = |reason: String| {
                Error::new(ErrorCode::InvalidPackage, format!("cannot read {name}: {reason}"))
            };
            let Some(file) = confine(&folder.join(name), folder) else { continue };
            let text = read_optional_text(&file, SIZE_LIMIT, Links::Refuse)
                .map_err(|error| unreadable(error.to_string()))?;
            let Some(text) = text else { continue };
            let Format { metadata, plugins } =
                serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
            if plugins.len() > PLUGIN_LIMIT {
                return Err(unreadable(format!("it passes the limit of {PLUGIN_LIMIT} plugins")));
            }
            let plugin_root = metadata["pluginRoot"].as_str().unwrap_or(".");
            return Ok(Some(Self {
                plugins: plugins.into_iter().map(|entry| Listed::new(entry, plugin_root)).collect(),
                is_a_plugin: [CLAUDE, CODEX].iter().any(|file| folder.join(file).exists()),
            }));
        }
        Ok(None)
    }

    pub fn require(&self, name: &str) -> Result<&Listed> {
        self.plugins.iter().find(|listed| listed.name == name).ok_or_else(|| {
            let hint = match closest(name, self.plugins.iter().map(|listed| &*listed.name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "leave out --plugin to see what it lists".to_owned(),
            };
            let message = format!("the marketplace has no plugin `{}`", shorten(name, 100));
            Error::new(ErrorCode::NotFound, message).hint(hint)
        })
    }
}

impl Listed {
    fn new(entry: Map<String, Value>, plugin_root: &str) -> Self {
        let text =
            |key: &str| entry.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let source = Whereabouts::read(entry.get("source").unwrap_or(&Value::Null), plugin_root);
        Self { name: text("name"), description: text("description"), source, entry }
    }
}

impl Whereabouts {
    fn read(source: &Value, plugin_root: &str) -> Result<Self, String> {
        let text = |key: &str| source[key].as_str().map(str::to_owned);
        let folder = |path: &str| {
            // Only a bare name is relative to `pluginRoot`.
            let base = if path.starts_with(['.', '/']) { "." } else { plugin_root };
            let inside = inner_path(path).and_then(|_| inner_path(&format!("{base}/{path}")));
            let inside = inside.ok_or("its folder is outside the marketplace")?;
            Ok(Self::Folder(inside.to_string_lossy().into_owned()))
        };
        if let Some(path) = source.as_str() {
            return folder(path);
        }
        match source["source"].as_str().unwrap_or_default() {
            "local" => folder(&text("path").ok_or("its source has no `path`")?),
            "github" | "url" | "git-subdir" => Ok(Self::Repository {
                url: text("url").or(text("repo")).ok_or("its source has no `url` or `repo`")?,
                subdir: text("path"),
                rev: text("sha").or(text("ref")),
            }),
            other => Err(format!("its source is `{}`, and not git", shorten(other, 40))),
        }
    }
}
