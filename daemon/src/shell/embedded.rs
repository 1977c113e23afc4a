//! Commands that another program is given among its arguments, and then runs.

use super::{
    invocation::{Invocation, is_shell},
    syntax::{Command, Word},
};

/// What `find -exec` runs, or a shell's `-c` behind any program, as in `docker exec box sh -c …`.
pub fn commands_inside(command: &Command) -> Vec<Command> {
    let invocation = Invocation::new(command);
    let is_run_by_find = invocation.program() == "find";
    let inner = if is_run_by_find {
        find_actions(&invocation)
    } else {
        Vec::from_iter(shell_in_arguments(&invocation))
    };
    inner.into_iter().map(|words| Command { words, is_run_by_find, ..command.clone() }).collect()
}

/// The words of each `-exec`, and of the actions like it.
fn find_actions(find: &Invocation) -> Vec<Vec<Word>> {
    let texts = &find.words;
    let words = &find.command.words;
    let arguments = find.first_argument()..texts.len();
    // `{}` stands for a path, which begins with one of the starting points. So a word that has
    // `{}` also has whatever those hold that is not fixed text.
    let starting_points =
        arguments.clone().take_while(|at| !texts[*at].starts_with('-') || texts[*at].len() == 2);
    let unknown: Vec<_> = starting_points
        .filter(|at| !words[*at].is_literal())
        .flat_map(|at| words[at].0.clone())
        .collect();
    let word_at = |at: usize| {
        let mut word = words[at].clone();
        if texts[at].contains("{}") {
            word.0.extend(unknown.clone());
        }
        word
    };
    let ends_action = |at: usize| texts[at] == ";" || (texts[at] == "+" && texts[at - 1] == "{}");
    arguments
        .filter(|at| ["-exec", "-execdir", "-ok", "-okdir"].contains(&&*texts[*at]))
        .map(|at| (at + 1..texts.len()).take_while(|at| !ends_action(*at)).map(word_at).collect())
        .collect()
}

/// The words from a shell's name on, where `-c` follows it.
fn shell_in_arguments(invocation: &Invocation) -> Option<Vec<Word>> {
    let only_reads_text = ["echo", "printf", "grep", "egrep", "rg", "ag", "git"];
    if invocation.code.is_some() || only_reads_text.contains(&invocation.program()) {
        return None;
    }
    let texts = &invocation.words;
    // An option that is not fixed text could turn out to be `-c`.
    let may_be_c = |at: usize| {
        !texts[at].starts_with("--")
            && (texts[at].contains('c') || !invocation.command.words[at].is_literal())
    };
    let is_given_a_script = |at: usize| {
        (at + 1..texts.len()).take_while(|at| texts[*at].starts_with('-')).any(may_be_c)
    };
    let start = (invocation.first_argument()..texts.len())
        .find(|at| is_shell(&texts[*at]) && is_given_a_script(*at))?;
    Some(invocation.command.words[start..].to_vec())
}
