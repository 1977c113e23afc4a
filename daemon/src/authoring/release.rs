//! `extensions test`: proves that a copy works by itself, in a registry that holds nothing else.

use std::{path::Path, sync::Arc};

use serde_json::Value;

use crate::{
    caller::Caller,
    diagnostic::{Diagnostic, shorten},
    doctor,
    error::{Error, Result},
    names::Scope,
    package::Tool,
    registry::{Registry, Status},
    store::{Install, Staging, Store, Switch},
    tools::{Gate, Run},
};

/// Programs whose first argument is a file that the package should ship.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", ".", "source", "node", "python", "python3", "perl", "ruby", "bun",
    "deno",
];

#[derive(Default)]
pub struct Tested {
    pub id: String,
    /// Each step's name, and why it failed if it did.
    pub steps: Vec<(String, Option<String>)>,
    pub untested: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

/// The gate keeps the user's rules and grants. Only the registry is swapped.
pub async fn test(store: Store, gate: Gate, path: &str) -> Result<Tested> {
    let home = store.blocking(|store| Ok(Staging::scratch(&store.scratch)?)).await?;
    let registry = Arc::new(Registry::isolated(home.path()));
    let store = Store {
        registry: registry.clone(),
        caller: Arc::new(Caller { yes: true, ..(*store.caller).clone() }),
        ..store
    };
    let tested = prove(&store, &Gate { registry, ..gate }, path).await;
    store
        .blocking(move |_| {
            drop(home);
            tested
        })
        .await
}

async fn prove(store: &Store, gate: &Gate, path: &str) -> Result<Tested> {
    let source = store.caller.cwd.join(path).to_string_lossy().into_owned();
    let request = Install {
        source,
        rev: None,
        subdir: None,
        scope: Scope::User,
        link: false,
        replace: false,
        dry_run: false,
    };
    let original = store.install(request).await?.source.package;
    let id = original.id.as_deref().unwrap_or_default().to_owned();
    let mut tested = Tested {
        id: id.clone(),
        steps: vec![("install a copy".to_owned(), None)],
        ..Tested::default()
    };

    let checkup = doctor::examine(gate).await?;
    tested
        .steps
        .push(("doctor".to_owned(), checkup.errors.first().map(|error| error.message.clone())));
    let copy = checkup.snapshot.require(&id, None)?.package.clone();
    let in_source = |warning: Diagnostic| Diagnostic {
        file: warning
            .file
            .strip_prefix(&copy.root)
            .map_or(warning.file.clone(), |inside| original.root.join(inside)),
        scope: None,
        ..warning
    };
    tested.warnings = checkup.warnings.into_iter().map(in_source).collect();

    for (index, tool) in copy.tools.iter().enumerate() {
        let (copy, source) = (copy.clone(), original.root.clone());
        let dependence = gate
            .blocking(move |gate| {
                Ok(dependence(&copy.tools[index], &source, &copy.root, &gate.caller))
            })
            .await?;
        tested.steps.push((format!("{} needs nothing but the copy", tool.name), dependence));
        let examples = tool.schema()["examples"].as_array().cloned().unwrap_or_default();
        if examples.is_empty() {
            tested.untested.push(tool.name.to_string());
        }
        for example in examples {
            let name = format!("run {} {}", tool.name, shorten(&example.to_string(), 100));
            tested.steps.push((name, run_example(gate, tool, example).await));
        }
    }

    for (name, switch, expected) in
        [("disable", Switch::Disable, Status::Disabled), ("enable", Switch::Enable, Status::Active)]
    {
        let id = id.clone();
        let status = store.blocking(move |store| Ok(store.switch(&id, None, switch)?.status)).await;
        tested.steps.push((
            name.to_owned(),
            status.map_or_else(describe, |status| {
                (status != expected).then(|| format!("it is {status:?}"))
            }),
        ));
    }
    tested.steps.push(("remove".to_owned(), store.remove(id, None).await.err().and_then(describe)));
    Ok(tested)
}

async fn run_example(gate: &Gate, tool: &Tool, example: Value) -> Option<String> {
    gate.console.progress(&format!("Running {}", tool.name), 0, 0);
    let finished = match gate.run(Run::new(&tool.name, example)).await {
        Ok(ran) => ran.finished?,
        Err(error) if error.code == crate::error::ErrorCode::ApprovalRequired => {
            return Some(format!("{error}; pass --yes"));
        }
        Err(error) => return describe(error),
    };
    let stderr = String::from_utf8_lossy(&finished.stderr);
    (finished.exit_code != 0)
        .then(|| format!("exit code {}: {}", finished.exit_code, shorten(stderr.trim(), 500)))
}

fn describe(error: Error) -> Option<String> {
    Some(error.message)
}

/// How a handler relies on something that only the author's machine has.
fn dependence(tool: &Tool, source: &Path, copy: &Path, caller: &Caller) -> Option<String> {
    let home = caller.env.user_home().unwrap_or_default();
    let home = home.to_string_lossy();
    let in_source = |word: &str| {
        caller.workspace.join(word).canonicalize().is_ok_and(|real| real.starts_with(source))
    };
    let commands = tool.compiled()?.template.commands();
    let mut words = commands.iter().flat_map(|command| {
        let program = command.programs.last().copied().unwrap_or_default();
        let is_code = move |at: usize| {
            at == program || (at == program + 1 && INTERPRETERS.contains(&&*command.words[program]))
        };
        command.words.iter().enumerate().map(move |(at, word)| (word, is_code(at), at == program))
    });
    let names_source = |text: &str| {
        text.match_indices(&*source.to_string_lossy()).any(|(at, found)| {
            !text[at + found.len()..]
                .starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c))
        })
    };
    let authors = || {
        Some(format!(
            "the handler names the author's folder {}; use \"$AUTOHAND_EXTENSION_ROOT\"",
            source.display()
        ))
    };
    words
        .find_map(|(word, is_code, is_program)| {
            if let Some((_, inside)) = word.split_once("${AUTOHAND_EXTENSION_ROOT}/") {
                let is_missing =
                    !inside.contains(['$', '*', '?', '[']) && !copy.join(inside).exists();
                return is_missing
                    .then(|| format!("the handler needs {inside}, which the copy does not hold"));
            }
            let word = word
                .strip_prefix("~/")
                .map_or_else(|| word.replace("${HOME}", &home), |rest| format!("{home}/{rest}"));
            // When the workspace is the package itself, any relative path leads into it.
            let is_path = if caller.workspace.starts_with(source) {
                is_code && (!is_program || word.contains('/'))
            } else {
                word.contains('/')
            };
            (names_source(&word) || (is_path && in_source(&word))).then(authors)?
        })
        .or_else(|| names_source(&tool.handler).then(authors)?)
}
