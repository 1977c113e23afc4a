//! Finds how a handler relies on something that only its author's machine has.

use std::path::Path;

use crate::{caller::Caller, package::Tool, shell::SimpleCommand};

const ROOT: &str = "AUTOHAND_EXTENSION_ROOT";
/// Programs whose first operand is a file that the package should ship.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", ".", "source", "node", "python", "python3", "perl", "ruby", "bun",
    "deno",
];

/// `source` is the author's folder, and `copy` its installed copy.
pub fn dependence(tool: &Tool, source: &Path, copy: &Path, caller: &Caller) -> Option<String> {
    let commands = tool.compiled()?.template.commands();
    // Then any relative path leads into the package, though it will not for its users.
    let is_inside = caller.workspace.starts_with(source);
    if let Some(file) = missing_file(tool, source, copy, is_inside) {
        return Some(format!("the handler needs {file}, which the copy does not hold"));
    }

    let home = caller.env.user_home().unwrap_or_default();
    let home = home.to_string_lossy();
    let leads_to_source = |word: &str| {
        let word = word
            .strip_prefix("~/")
            .map_or_else(|| word.replace("${HOME}", &home), |rest| format!("{home}/{rest}"));
        caller.workspace.join(word).canonicalize().is_ok_and(|real| real.starts_with(source))
    };
    let enters_package = commands.iter().any(|command| {
        command.words.first().is_some_and(|word| word == "cd")
            && command.words.concat().contains(ROOT)
    });
    let mut paths = commands.iter().flat_map(|command| match is_inside {
        true => code_files(command).filter(|_| !enters_package).collect(),
        false => Vec::from_iter(command.words.iter().filter(|word| word.contains('/'))),
    });
    let names_source = tool.handler.match_indices(&*source.to_string_lossy()).any(|(at, found)| {
        !tool.handler[at + found.len()..]
            .starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c))
    });
    (names_source || paths.any(|word| leads_to_source(word))).then(|| {
        format!("the handler names the author's folder {}; use \"${ROOT}\"", source.display())
    })
}

fn missing_file<'a>(
    tool: &'a Tool,
    source: &Path,
    copy: &Path,
    is_inside: bool,
) -> Option<&'a str> {
    let handler = &tool.handler;
    let is_separator = |c: char| c.is_whitespace() || "\"'`;:,&|<>()=}".contains(c);
    let is_left_out = |name: &&str| source.join(name).exists() && !copy.join(name).exists();
    let after_root = handler
        .split(ROOT)
        .skip(1)
        .filter_map(|rest| rest.trim_start_matches(['}', '"']).strip_prefix('/'));
    let named = after_root.filter_map(|rest| rest.split(is_separator).next()).find(is_left_out);
    // A workspace has dot files of its own, such as `.env`, and an output need not exist.
    let is_input = |name: &&str| {
        let is_written = handler
            .match_indices(*name)
            .any(|(at, _)| handler[..at].trim_end_matches([' ', '"', '\'']).ends_with('>'));
        !name.trim_start_matches("./").starts_with(['.', '/'])
            && source.join(name).is_file()
            && !is_written
    };
    let words = handler.split(is_separator).filter(|_| is_inside || handler.contains(ROOT));
    named.or_else(|| words.filter(is_left_out).find(is_input))
}

/// The words that name a file which the command runs.
fn code_files(command: &SimpleCommand) -> impl Iterator<Item = &String> {
    let (program, arguments) =
        command.words[command.programs.last().copied().unwrap_or_default()..].split_first().unzip();
    let mut arguments = arguments.unwrap_or_default().iter();
    let script = match program.map_or("", String::as_str) {
        "awk" | "sed" | "jq" => arguments.skip_while(|word| *word != "-f").nth(1),
        name if INTERPRETERS.contains(&name) => arguments.find(|word| !word.starts_with('-')),
        _ => None,
    };
    program.filter(|name| name.contains('/')).into_iter().chain(script)
}
