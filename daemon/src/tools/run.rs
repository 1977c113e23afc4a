//! Runs a contributed tool.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Call, Gate, Subject, arguments, check_arguments, gate::Cleared};
use crate::{
    caller::Caller,
    error::{Error, ErrorCode, Result},
    package::{Compiled, Tool},
    process::{self, Finished, Output},
    registry::ActiveTool,
    shell::CommandLine,
};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(120);

pub struct Run {
    pub name: String,
    /// A JSON object.
    pub input: Value,
    /// Further arguments, as `key=value`.
    pub pairs: Vec<String>,
    pub time_limit: Duration,
    pub dry_run: bool,
    pub capture: bool,
}

pub struct Ran {
    pub command: String,
    /// Absent from a dry run.
    pub finished: Option<Finished>,
    /// What hooks added for a model to read.
    pub context: Vec<String>,
}

impl Run {
    /// A run whose output is captured.
    pub fn new(name: &str, input: Value) -> Self {
        Self {
            name: name.to_owned(),
            input,
            pairs: Vec::new(),
            time_limit: DEFAULT_TIME_LIMIT,
            dry_run: false,
            capture: true,
        }
    }
}

impl Gate {
    pub async fn run(
        &self,
        Run { name, input, pairs, time_limit, dry_run, capture }: Run,
    ) -> Result<Ran> {
        // Input that a hook has changed is whole, so the pairs apply only the first time.
        let pairs = std::sync::Mutex::new(pairs);
        let prepare = move |gate: &Self, mut input: Value| {
            let tool = gate.registry.tool(&gate.caller.workspace, &name)?;
            let compiled = compiled(&tool)?;
            arguments::add_pairs(
                &compiled.validator,
                &mut input,
                &std::mem::take(&mut *crate::lock(&pairs)),
            )
            .map_err(|error| error.hint(format!("usage: {}", tool.usage)))?;
            let (input, command) = render(&tool, input, &gate.caller)?;
            let call = Call {
                contributed: Some(tool.clone()),
                ..Call::new(&name, input, Subject::Command(command))
            };
            Ok((call, tool))
        };
        if dry_run {
            return self
                .blocking(move |gate| {
                    let (call, _) = prepare(gate, input)?;
                    call.check_not_forbidden(&gate.config()?.rules)?;
                    Ok(Ran {
                        command: call.summary().to_owned(),
                        finished: None,
                        context: Vec::new(),
                    })
                })
                .await;
        }
        let (cleared, tool): (_, ActiveTool) = self.authorize(input, prepare).await?;
        let mut command = process::shell(&self.caller, cleared.call.summary());
        command.env("AUTOHAND_EXTENSION_ROOT", &tool.owner.package.root);
        if tool.handler.contains("AUTOHAND_EXTENSION_ROOT") {
            // Python would write its cache into the package, and so void the package's grants.
            command.env("PYTHONDONTWRITEBYTECODE", "1");
        }
        let output = if capture { Output::Capture } else { Output::Stream(&self.console) };
        self.execute(cleared, command, time_limit, output).await
    }

    /// Runs the process of a call that has been cleared.
    pub async fn execute(
        &self,
        cleared: Cleared,
        command: tokio::process::Command,
        limit: Duration,
        output: Output<'_>,
    ) -> Result<Ran> {
        let text = cleared.call.summary().to_owned();
        let finished = process::run(command, None, limit, output).await;
        let exit_code = finished.as_ref().ok().map(|finished| finished.exit_code);
        let response = || {
            finished
                .as_ref()
                .map_or_else(|error| json!(error.message), |finished| json!(describe_run(finished)))
        };
        let context = self.finish(cleared, exit_code == Some(0), exit_code, response).await;
        Ok(Ran { command: text, finished: Some(finished?), context })
    }
}

/// Checks a tool's input, and returns it with its defaults and the command that it makes.
fn render(tool: &Tool, input: Value, caller: &Caller) -> Result<(Value, CommandLine)> {
    let Compiled { schema, validator, template } = compiled(tool)?;
    let input = check_arguments(&tool.name, schema, validator, input)?;
    let arguments = arguments::for_shell(schema, &input);
    let command =
        template.render(|name| arguments.get(name), caller.folders()).map_err(|problem| {
            Error::new(
                ErrorCode::InvalidArguments,
                format!("invalid arguments for {}: {}", tool.name, problem.message),
            )
            .hint(format!("{}; usage: {}", problem.hint, tool.usage))
        })?;
    Ok((input, command))
}

fn compiled(tool: &Tool) -> Result<&Compiled> {
    tool.compiled().ok_or_else(|| {
        Error::new(ErrorCode::InvalidPackage, format!("the tool {} is not valid", tool.name))
    })
}

/// A finished process as one text, for a model or a hook.
pub fn describe_run(finished: &Finished) -> String {
    autohand_shared::describe_run(
        finished.exit_code,
        &String::from_utf8_lossy(&finished.stdout),
        &String::from_utf8_lossy(&finished.stderr),
        finished.timed_out,
        finished.truncated,
    )
}
