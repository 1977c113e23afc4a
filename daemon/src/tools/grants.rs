//! Standing consent, bound to a package's content and kept under the home.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, ErrorCode, Result},
    lock,
    names::Scope,
    registry::ActiveTool,
    tree::{Digest, Links, read_optional_text, replace_file},
};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub tool: String,
    pub extension_id: String,
    /// For a project package, the only workspace where the grant holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
    pub digest: Digest,
}

pub struct Grants {
    path: PathBuf,
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
    grants: Vec<Grant>,
}

impl Grant {
    /// The grant that would let this tool run, as its package is on disk now.
    pub fn needed_by(tool: &ActiveTool, workspace: &Path) -> Result<Self> {
        let digest = tool.owner.digest().map_err(|error| {
            let message = format!(
                "cannot approve {}, because its package cannot be read whole: {error}",
                tool.name
            );
            Error::new(ErrorCode::InvalidPackage, message)
                .hint("`autohand extensions validate` on its folder says more")
        })?;
        Ok(Self {
            tool: tool.name.to_string(),
            extension_id: tool.owner.id.clone(),
            workspace: (tool.owner.scope == Scope::Project).then(|| workspace.to_owned()),
            digest,
        })
    }

    /// Whether the two differ at most in the package's content.
    pub fn is_for_same_tool(&self, other: &Self) -> bool {
        (&self.tool, &self.extension_id, &self.workspace)
            == (&other.tool, &other.extension_id, &other.workspace)
    }
}

impl Grants {
    pub fn new(home: &Path) -> Self {
        Self { path: home.join("grants.json"), writing: Mutex::new(()) }
    }

    pub fn read(&self) -> Result<Vec<Grant>> {
        let invalid = |reason: String| {
            Error::new(
                ErrorCode::InvalidConfig,
                format!("cannot use {}: {reason}", self.path.display()),
            )
            .hint("mend it, or delete it to start with no grants")
        };
        let text = read_optional_text(&self.path, 16 << 20, Links::Follow)
            .map_err(|error| invalid(error.to_string()))?;
        match text
            .map(|text| serde_json::from_str(&text))
            .transpose()
            .map_err(|error| invalid(error.to_string()))?
        {
            None => Ok(Vec::new()),
            Some(Format { version: FORMAT_VERSION, grants }) => Ok(grants),
            Some(Format { version, .. }) => Err(invalid(format!(
                "its version is {version}, and this autohand reads {FORMAT_VERSION}"
            ))),
        }
    }

    pub fn add(&self, grant: Grant) -> Result<()> {
        self.edit(|grants| {
            grants.retain(|old| !old.is_for_same_tool(&grant));
            grants.push(grant);
        })
    }

    /// Removes every grant of a tool, and says how many there were.
    pub fn revoke(&self, tool: &str) -> Result<usize> {
        self.edit(|grants| grants.extract_if(.., |grant| grant.tool == tool).count())
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Vec<Grant>) -> T) -> Result<T> {
        let _writing = lock(&self.writing);
        let mut grants = self.read()?;
        let outcome = change(&mut grants);
        grants.sort_by(|a, b| a.tool.cmp(&b.tool));
        replace_file(
            &self.path,
            crate::to_json_file(&Format { version: FORMAT_VERSION, grants }).as_bytes(),
            0o600,
        )?;
        Ok(outcome)
    }
}
