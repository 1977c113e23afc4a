//! Sessions: a model, the tools that it is offered, and the conversation so far.

mod builtin;
mod external;
mod history;
mod http;
mod instructions;
mod mcp;
mod model;
mod provider;
mod toolbox;
mod turn;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use serde_json::json;
pub use toolbox::Toolbox;

use self::{http::Clients, provider::Provider, turn::Conversation};
use crate::{
    approval::{Activity, Console},
    config::HookEvent,
    error::{Error, ErrorCode, Result},
    lock,
    registry::watch::Seen,
    tools::{Gate, hooks::Decision},
};

/// What a command line may set.
#[derive(Clone, Default)]
pub struct Options {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub agents: Option<String>,
    pub mcp_config: Option<String>,
}

#[derive(Default)]
pub struct Sessions {
    open: Mutex<HashMap<String, Arc<Session>>>,
    pub clients: Arc<Clients>,
}

pub struct Session {
    pub toolbox: Arc<Toolbox>,
    options: Options,
    clients: Arc<Clients>,
    /// Held through a turn, so that turns come one at a time.
    conversation: tokio::sync::Mutex<Conversation>,
    /// The registry as the user last heard of it.
    seen: Mutex<Seen>,
}

/// Ends a session however its client leaves.
struct Hosted<'a> {
    sessions: &'a Sessions,
    gate: Option<Gate>,
}

impl Sessions {
    /// Opens a session, and keeps it until the client hangs up.
    pub async fn host(&self, gate: Gate, options: Options) -> Result<()> {
        let toolbox = Toolbox::open(gate.clone(), &options, &self.clients).await?;
        let offer = toolbox.offer(None).await?;
        for problem in &offer.left_out {
            gate.console.notice(problem).await;
        }
        let chosen = options.clone();
        let model = gate
            .blocking(move |gate| {
                Ok(Provider::choose(&gate.config()?.file, &chosen, &gate.caller.env).ok())
            })
            .await?;
        let mut hosted = Hosted { sessions: self, gate: Some(gate.clone()) };
        let (context, _) = announce(&gate, HookEvent::SessionStart, json!({})).await?;
        let conversation = tokio::sync::Mutex::new(Conversation::new(context));
        let seen = Mutex::new(Seen::of(&offer.snapshot, None));
        let session =
            Session { toolbox, options, clients: self.clients.clone(), conversation, seen };
        lock(&self.open).insert(gate.session.clone(), Arc::new(session));
        gate.console
            .send(Activity::Opened {
                session: gate.session.clone(),
                model: model.map(|model| model.to_string()),
            })
            .await;

        gate.console.hung_up().await;
        if let Some(gate) = hosted.close() {
            end(gate).await;
        }
        Ok(())
    }

    pub fn get(&self, id: &str) -> Result<Arc<Session>> {
        lock(&self.open).get(id).cloned().ok_or_else(|| {
            Error::new(ErrorCode::Unavailable, "the session has ended, because its daemon stopped")
        })
    }
}

impl Session {
    pub async fn clear(&self) {
        self.conversation.lock().await.clear();
    }

    /// The session's gate, with questions going to one turn's client.
    fn gate(&self, console: Console) -> Gate {
        Gate { console, ..self.toolbox.gate.clone() }
    }
}

impl Hosted<'_> {
    fn close(&mut self) -> Option<Gate> {
        self.gate.take().inspect(|gate| drop(lock(&self.sessions.open).remove(&gate.session)))
    }
}

impl Drop for Hosted<'_> {
    fn drop(&mut self) {
        if let (Some(gate), Ok(runtime)) = (self.close(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(end(gate));
        }
    }
}

async fn end(gate: Gate) {
    let _ = announce(&gate, HookEvent::SessionEnd, json!({})).await;
}

/// Runs the hooks of a session event. Returns what they add for the model, and any objection.
async fn announce(
    gate: &Gate,
    event: HookEvent,
    fields: serde_json::Value,
) -> Result<(Vec<String>, Option<String>)> {
    if gate.caller.bare {
        return Ok(Default::default());
    }
    let verdicts = gate.fire(&gate.blocking(Gate::config).await?, event, &fields).await;
    let objection = verdicts.iter().find(|verdict| verdict.decision == Some(Decision::Deny));
    let objection = objection.map(|verdict| verdict.reason.clone().unwrap_or_default());
    Ok((verdicts.into_iter().filter_map(|verdict| verdict.additional_context).collect(), objection))
}
