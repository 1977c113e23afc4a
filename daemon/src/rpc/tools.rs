//! The `Tools` service.

use std::time::Duration;

use autohand_proto::{self as api, tools_server::Tools};
use serde_json::Value;
use tonic::{Request, Streaming};

use super::{Events, Reply, Services, convert::wire_scope, reports};
use crate::{
    error::{Error, ErrorCode, Result},
    lifecycle::Use,
    package::parameters,
    process::DEFAULT_TIME_LIMIT,
    registry::ActiveTool,
    tools::{AccessPreview, Author, ChosenBy, Ran, RequestContext, Run, parse_arguments},
};

#[tonic::async_trait]
impl Tools for Services {
    type RunStream = Events<api::RunEvent>;

    async fn list(&self, request: Request<api::ListToolsRequest>) -> Reply<api::ListToolsResponse> {
        let (pass, request) = self.admit(request, Use::Read)?;
        self.answer(pass, request.context, move |call| {
            let context = call.context();
            let preview = AccessPreview::new(&context);
            let convert = |tool| active_tool(tool, &preview);
            let snapshot = call.snapshot();
            let tools = snapshot.tools().into_iter().map(convert).collect();
            Ok(api::ListToolsResponse { tools })
        })
        .await
    }

    async fn show(&self, request: Request<api::ShowToolRequest>) -> Reply<api::ShowToolResponse> {
        let (guard, api::ShowToolRequest { context, name }) = self.admit(request, Use::Read)?;
        self.answer(guard, context, move |call| {
            let tool = call.services.registry.tool(&call.caller.workspace, &name)?;
            let schema = tool.schema();
            let arguments = parameters::properties(&schema).map(|(key, _)| parameter(&schema, key));
            Ok(api::ShowToolResponse {
                tool: Some(active_tool(&tool, &AccessPreview::new(&call.context()))),
                arguments: arguments.collect(),
                timeout_seconds: tool.timeout.unwrap_or(DEFAULT_TIME_LIMIT).as_secs_f64(),
            })
        })
        .await
    }

    async fn run(&self, request: Request<Streaming<api::RunInput>>) -> Reply<Self::RunStream> {
        self.converse(request, |call, request| async move {
            let api::RunRequest {
                name,
                arguments,
                pairs,
                timeout_seconds,
                dry_run,
                capture,
                session,
                ..
            } = request;
            // Only a program that lets a model choose has a series of calls to name.
            let chosen_by = if session.is_empty() { ChosenBy::Person } else { ChosenBy::Model };
            let author = if session.is_empty() { Author::Person } else { Author::Host };
            let context = if session.is_empty() {
                call.context()
            } else {
                RequestContext { session, ..call.context() }
            };
            let run = Run {
                name,
                input: parse_arguments(&arguments)?,
                pairs,
                time_limit: timeout_seconds.map(time_limit).transpose()?,
                dry_run,
                capture,
                chosen_by,
                author,
            };
            Ok(run.through_gate(&context).await?.into())
        })
        .await
    }
}

fn time_limit(seconds: f64) -> Result<Duration> {
    let limit = Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero());
    limit.ok_or_else(|| {
        Error::new(ErrorCode::Usage, "the timeout must be a positive number of seconds")
    })
}

fn active_tool(tool: &ActiveTool, preview: &AccessPreview) -> api::ActiveTool {
    let access = preview.of(tool, Some(&tool.owner));
    api::ActiveTool {
        tool: Some(reports::tool(&tool.owner.package, tool, &access)),
        extension_id: tool.owner.id.clone(),
        scope: wire_scope(tool.owner.scope),
        usage: tool.usage.clone(),
    }
}

fn parameter(schema: &Value, name: &str) -> api::Parameter {
    let property = &schema["properties"][name];
    let get = |keyword| parameters::keyword(schema, property, keyword);
    let value = parameters::keyword_of_any_branch(schema, property, "items").unwrap_or(property);
    let default = get("default").map(parameters::text_of);
    api::Parameter {
        name: name.to_owned(),
        r#type: parameters::describe_type(schema, property),
        required: parameters::is_required(schema, name) && default.is_none(),
        default,
        description: get("description").and_then(Value::as_str).unwrap_or_default().to_owned(),
        choices: parameters::choices(schema, value).unwrap_or_default(),
        path: parameters::is_path(schema, property) || parameters::is_path(schema, value),
        flag: parameters::flag(schema, property).map(str::to_owned),
    }
}

impl From<Ran> for api::RunResult {
    fn from(Ran { command, access, finished, notes, .. }: Ran) -> Self {
        let exit_code = finished.as_ref().map(|finished| finished.exit_code);
        let finished = finished.unwrap_or_default();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            command,
            exit_code,
            stdout: text(&finished.stdout),
            stderr: text(&finished.stderr),
            truncated: finished.truncated,
            timed_out: finished.timed_out,
            access: access.as_ref().map(Into::into),
            notes,
        }
    }
}
