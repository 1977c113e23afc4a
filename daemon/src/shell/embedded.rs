//! Commands that another program is given among its arguments, and then runs.

use super::{
    reading::{Invocation, is_shell},
    syntax::{Command, Word},
};

/// What `find -exec` runs, or a shell's `-c` behind any program, as in `docker exec box sh -c …`.
pub fn commands_inside(command: &Command) -> Vec<Command> {
    let invocation = Invocation::new(command);
    let (texts, start) = (&invocation.words, invocation.first_argument());
    let inner = |words: Vec<Word>| Command { words, ..command.clone() };
    if invocation.program() == "find" {
        let is_action = |at: &usize| ["-exec", "-execdir", "-ok", "-okdir"].contains(&&*texts[*at]);
        // `{}` stands for a path, which begins with one of the starting points.
        let origins = (start..texts.len())
            .take_while(|at| !texts[*at].starts_with('-') || texts[*at].len() == 2);
        let unknown: Vec<_> = origins
            .map(|at| &command.words[at])
            .filter(|word| !word.is_literal())
            .flat_map(|word| word.0.clone())
            .collect();
        let word = |at: usize| {
            Word(
                [&command.words[at].0[..], if texts[at].contains("{}") { &unknown } else { &[] }]
                    .concat(),
            )
        };
        let is_inside =
            |at: &usize| texts[*at] != ";" && (texts[*at] != "+" || texts[at - 1] != "{}");
        let action =
            |at: usize| inner((at + 1..texts.len()).take_while(is_inside).map(word).collect());
        return (start..texts.len()).filter(is_action).map(action).collect();
    }
    let has_script = |at: &usize| {
        let mut options = texts[at + 1..].iter().take_while(|word| word.starts_with('-'));
        is_shell(&texts[*at])
            && options.any(|option| !option.starts_with("--") && option.contains('c'))
    };
    let only_reads = invocation.code.is_some()
        || matches!(
            invocation.program(),
            "echo" | "printf" | "grep" | "egrep" | "rg" | "ag" | "git"
        );
    let shell = (start..texts.len()).find(has_script).filter(|_| !only_reads);
    shell.map(|at| inner(command.words[at..].to_vec())).into_iter().collect()
}
