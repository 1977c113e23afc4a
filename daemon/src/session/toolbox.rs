//! What a session is offered. `session snapshot` and the model loop both ask here.

use std::{collections::HashSet, sync::Arc};

use futures_util::future::join_all;
use serde_json::Value;

use super::{
    Options,
    builtin::{self, BuiltIn},
    external,
    http::Clients,
    mcp::{self, McpTool, Server},
};
use crate::{
    error::Result,
    library,
    names::Scope,
    package::{Agent, Skill},
    registry::{ActiveTool, Entry, Snapshot},
    tools::Gate,
};

/// The parts that are set up once for a session.
pub struct Toolbox {
    pub gate: Gate,
    /// What was left out, and why.
    pub problems: Vec<String>,
    agents: Arc<Vec<Agent>>,
    servers: Vec<Arc<Server>>,
}

/// All that one step of a model may use.
#[derive(Clone)]
pub struct Offer {
    pub snapshot: Arc<Snapshot>,
    scope: Option<Scope>,
    external: Arc<Vec<Agent>>,
    mcp: Arc<Vec<McpTool>>,
}

#[derive(Clone, Copy)]
pub enum Offered<'a> {
    BuiltIn(&'static BuiltIn),
    Contributed(&'a ActiveTool),
    Mcp(&'a McpTool),
}

impl Toolbox {
    pub async fn open(gate: Gate, options: &Options, clients: &Arc<Clients>) -> Result<Arc<Self>> {
        let options = options.clone();
        let (agents, wanted, mut problems) = gate
            .blocking(move |gate| {
                let (config, mut problems) = (gate.config()?.file, Vec::new());
                let agents = external::agents(
                    options.agents.as_deref(),
                    &config,
                    &gate.caller,
                    &mut problems,
                )?;
                Ok((
                    agents,
                    mcp::configured(options.mcp_config.as_deref(), &config, &gate.caller)?,
                    problems,
                ))
            })
            .await?;
        let mut servers = Vec::new();
        for (config, started) in wanted.iter().zip(
            join_all(wanted.iter().map(|config| Server::start(config, &gate.caller, clients)))
                .await,
        ) {
            match started {
                Ok(server) => servers.push(server),
                Err(error) => {
                    problems.push(format!("The MCP server `{}` was left out: {error}", config.name))
                }
            }
        }
        Ok(Arc::new(Self { gate, problems, agents: Arc::new(agents), servers }))
    }

    /// Takes one whole snapshot of the registry.
    pub async fn offer(&self, scope: Option<Scope>) -> Result<Offer> {
        let mut mcp = join_all(self.servers.iter().map(Server::tools)).await.concat();
        let mut names = HashSet::new();
        mcp.retain(|tool| names.insert(tool.name.clone()));
        let snapshot =
            self.gate.blocking(|gate| Ok(gate.registry.snapshot(&gate.caller.workspace))).await?;
        Ok(Offer { snapshot, scope, external: self.agents.clone(), mcp: Arc::new(mcp) })
    }
}

impl Offer {
    /// In a stable order, which lets a provider cache the start of each request.
    pub fn tools(&self) -> Vec<Offered<'_>> {
        let in_scope = |tool: &&ActiveTool| {
            self.scope.is_none_or(|scope| tool.owner.scope == self.snapshot.actual(scope))
        };
        let contributed =
            self.snapshot.tools().into_iter().filter(in_scope).map(Offered::Contributed);
        builtin::ALL
            .iter()
            .map(Offered::BuiltIn)
            .chain(contributed)
            .chain(self.mcp.iter().map(Offered::Mcp))
            .collect()
    }

    /// By name, each with its package's id. One that the user named outranks a package's.
    pub fn agents(&self) -> Vec<(&Agent, Option<&str>)> {
        let packaged = library::agents(&self.snapshot, self.scope)
            .into_iter()
            .map(|(agent, owner)| (agent, Some(&*owner.id)));
        let mut agents: Vec<_> =
            self.external.iter().map(|agent| (agent, None)).chain(packaged).collect();
        agents.sort_by_key(|(agent, _)| &agent.name);
        agents.dedup_by_key(|(agent, _)| &agent.name);
        agents
    }

    pub fn skills(&self) -> Vec<(&Skill, &Entry)> {
        library::skills(&self.snapshot, self.scope)
    }
}

impl<'a> Offered<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Self::BuiltIn(tool) => tool.name,
            Self::Contributed(tool) => &tool.name,
            Self::Mcp(tool) => &tool.name,
        }
    }

    pub fn description(self) -> &'a str {
        match self {
            Self::BuiltIn(tool) => tool.description,
            Self::Contributed(tool) => &tool.description,
            Self::Mcp(tool) => tool.tool.description.as_deref().unwrap_or_default(),
        }
    }

    pub fn schema(self) -> Value {
        match self {
            Self::BuiltIn(tool) => tool.schema.clone(),
            Self::Contributed(tool) => tool.schema(),
            Self::Mcp(tool) => tool.tool.schema_as_json_value(),
        }
    }

    pub fn owner(self) -> Option<&'a str> {
        match self {
            Self::Contributed(tool) => Some(&tool.owner.id),
            Self::BuiltIn(_) | Self::Mcp(_) => None,
        }
    }
}
