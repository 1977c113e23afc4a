//! The options that several commands share.

use std::path::PathBuf;

use autohand_proto as api;
use clap::{Args, ValueEnum};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Use exactly this folder as the workspace
    #[arg(long = "path", global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Print one JSON document, whatever happens
    #[arg(long, global = true)]
    pub json: bool,
    /// Answer yes in advance; deny and prompt rules still apply
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Leave out hooks, AGENTS.md, slash commands, and configured MCP servers and agents
    #[arg(long, global = true)]
    pub bare: bool,
    /// Refuse all but built-in reads, and what allowReadOnly allows
    #[arg(long, global = true, conflicts_with = "unrestricted")]
    pub restricted: bool,
    /// Run tools without asking, up to the standard access; deny rules still apply
    #[arg(long, global = true)]
    pub unrestricted: bool,
    /// Run tools outside the sandbox, with all of your rights
    #[arg(long, global = true)]
    pub unconfined: bool,
}

#[derive(Args, Clone, Copy)]
pub struct ScopeOption {
    /// The extension root to use
    #[arg(long)]
    scope: Option<Scope>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scope {
    User,
    Project,
}

#[derive(Args, Clone)]
pub struct SessionOptions {
    /// openai, anthropic, openrouter, gemini, ollama, or another that the manual lists
    #[arg(long)]
    provider: Option<String>,
    /// The model's name
    #[arg(long)]
    model: Option<String>,
    /// The provider's address, such as that of an OpenAI-compatible server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// More agents: a folder, or {"name": {"description", "prompt", "tools"}}
    #[arg(long, value_name = "DIR|JSON")]
    pub agents: Option<String>,
    /// A JSON file that lists MCP servers
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub mcp_config: Option<String>,
}

impl Globals {
    pub fn mode(&self) -> api::Mode {
        if self.restricted {
            api::Mode::Restricted
        } else if self.unrestricted {
            api::Mode::Unrestricted
        } else {
            api::Mode::Unspecified
        }
    }
}

impl ScopeOption {
    pub fn scope(self) -> api::Scope {
        match self.scope {
            None => api::Scope::Unspecified,
            Some(Scope::User) => api::Scope::User,
            Some(Scope::Project) => api::Scope::Project,
        }
    }

    /// The value for a request's `scope` field.
    pub fn wire(self) -> i32 {
        self.scope().into()
    }
}

impl From<SessionOptions> for api::SessionOptions {
    fn from(options: SessionOptions) -> Self {
        let SessionOptions { provider, model, base_url, agents, mcp_config } = options;
        Self { provider, model, base_url, agents, mcp_config }
    }
}
