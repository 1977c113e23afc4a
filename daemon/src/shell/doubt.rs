//! Where a shell may run something other than a command's words say.
//!
//! Allow rules match those words, so they cover nothing that is in doubt. `fuzz/shells.rs` checks
//! this against real shells. Any `sh` may be dash or bash, so what either would do counts.

use super::{
    invocation::{Code, Invocation, base_name},
    parse::{parse, parse_bash},
    syntax::{Part, Script, Word},
};

/// Built-in commands that assign, evaluate an argument, or change what a later word means.
#[rustfmt::skip]
const EVALUATING: &[&str] = &[
    "alias", "compgen", "declare", "enable", "export", "fc", "getopts", "hash", "let", "local",
    "mapfile", "read", "readarray", "readonly", "shopt", "typeset",
];

/// Whether dash and bash both find the same commands in a text, and nothing but their words.
pub fn is_read_alike(text: &str) -> bool {
    let (Ok(posix), Ok(bash)) = (parse(text, Vec::new()), parse_bash(text)) else { return false };
    let words_of = |script: &Script| -> Vec<Vec<String>> {
        let commands = script.commands.iter();
        commands.map(|command| command.words.iter().map(Word::text).collect()).collect()
    };
    !posix.reaches_beyond_words
        && !bash.reaches_beyond_words
        && words_of(&posix) == words_of(&bash)
        && !continues_a_token(text)
        // Bash keeps or drops a last backslash, by what came before it.
        && !text.ends_with('\\')
}

/// A backslash and a line break inside `2>` or `name=` hide from us what the token is.
fn continues_a_token(text: &str) -> bool {
    let is_visible = |character: char| !character.is_ascii_whitespace();
    text.match_indices("\\\n")
        .any(|(at, _)| text[..at].ends_with(is_visible) && text[at + 2..].starts_with(is_visible))
}

/// The index from which the real arguments are known only when it runs: those of `*.rs`, of find's
/// `{}`, and those that `xargs` adds.
pub fn first_open_word(invocation: &Invocation) -> Option<usize> {
    let words = &invocation.words;
    let holding =
        |marker: &str, from: usize| (from..words.len()).find(|at| words[*at].contains(marker));
    let mut open = Vec::from_iter(invocation.command.words.iter().position(is_pattern));
    if invocation.command.is_run_by_find {
        open.extend(holding("{}", 0));
    }
    if invocation.runs("xargs") {
        open.push(words.len());
    }
    for (marker, program) in invocation.xargs_markers() {
        open.extend(holding(marker, program));
    }
    open.into_iter().min()
}

/// Whether it may run a program that its words do not name. `open` is its [`first_open_word`].
pub fn hides_a_program(invocation: &Invocation, open: Option<usize>) -> bool {
    let is_open_before = |end: usize| open.is_some_and(|open| open < end);
    let has_unknown_code = match &invocation.code {
        // `env -S` splits its text by rules of its own.
        Some(Code::Words(_)) if invocation.program() == "env" => true,
        Some(Code::Words(range)) if invocation.is_shell() => is_open_before(range.end),
        Some(Code::Words(_)) => open.is_some(),
        Some(Code::File(at)) => is_open_before(at + 1) || is_stream(&invocation.words[*at]),
        Some(Code::Stdin) => invocation.arguments() != ["--version"],
        None => open.is_some() && (invocation.ends_in_wrapper() || invocation.is_shell()),
    };
    let mut programs = invocation.programs.iter().map(|at| &invocation.words[*at]);
    has_unknown_code
        || is_open_before(invocation.first_argument())
        || programs.any(|program| base_name(program).contains('='))
        || invocation.command.words.iter().any(has_braces)
        || evaluates(invocation)
}

fn is_stream(path: &str) -> bool {
    path.starts_with("/dev/") || path.starts_with("/proc/")
}

fn evaluates(invocation: &Invocation) -> bool {
    // What follows a shell's script is for that script.
    let end = match &invocation.code {
        Some(Code::File(script)) => *script,
        Some(Code::Words(script)) if invocation.is_shell() => script.start,
        _ => invocation.words.len(),
    };
    let arguments = &invocation.words[invocation.first_argument()..end];
    let has_option = |letters: &[char]| {
        let mut options = arguments.iter().filter(|word| word.starts_with('-'));
        options.any(|option| !option.starts_with("--") && option.contains(letters))
    };
    let has = |text: &str| arguments.iter().any(|word| word == text);
    match invocation.program() {
        "printf" => arguments.first().is_some_and(|first| first.starts_with("-v")),
        "jobs" => has_option(&['x']),
        // Each takes a variable's name, and runs the command in `'name[$(command)]'`.
        "test" | "[" | "unset" | "wait" => arguments.iter().any(|word| word.contains('[')),
        // `-k` takes `a=b` out of any command's arguments, `-H` expands `!`, and `-s` reads input.
        "set" => has_option(&['k', 'H']) || has("keyword") || has("histexpand"),
        _ if invocation.is_shell() => {
            has_option(&['k', 'H', 's']) || has("keyword") || has("histexpand")
        }
        program => EVALUATING.contains(&program),
    }
}

/// Whether the shell replaces it with file names, or with a folder other than the user's home.
fn is_pattern(word: &Word) -> bool {
    let text = word.text();
    let is_in_home = text == "~" || text.starts_with("~/");
    has_unquoted(word, &['*', '?'])
        || (has_unquoted(word, &['[']) && text.contains(']'))
        || (has_unquoted(word, &['~']) && text.starts_with('~') && !is_in_home)
        || (has_unquoted(word, &['~']) && (text.contains("=~") || text.contains(":~")))
}

/// In bash, `{a,b}` and `{1..3}` become several words, and `{name}>&1` sets a variable. `{}` and
/// `HEAD@{1}` are only text.
fn has_braces(word: &Word) -> bool {
    let text = word.text();
    has_unquoted(word, &['{'])
        && (text.contains(',') || text.contains("..") || (text.starts_with('{') && text != "{}"))
}

fn has_unquoted(word: &Word, characters: &[char]) -> bool {
    word.0.iter().any(|part| match part {
        Part::Text { text, quoted: false } => text.contains(characters),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use crate::shell::{CommandLine, Folders, Reading};

    fn reading(text: &str) -> Reading {
        CommandLine::parse_bash(text, Folders::default()).unwrap().reading
    }

    #[test]
    fn only_what_every_shell_reads_alike_is_just_its_words() {
        for text in [
            "git log HEAD@{1} HEAD~2 | head -n 3",
            "find . -exec ls {} +",
            "jq '{a, b}' file",
            "wc -l *.rs 2>&1 >/dev/null",
            "ls | xargs wc",
            "sh ~/test.sh \\\n  --all",
            "bash --version",
            "bash test.sh -k name",
            "set -eu; [ -f file ] && sh -c 'ls -l'",
        ] {
            assert!(!reading(text).reaches_beyond_words, "{text}");
        }
        for text in [
            "git {push,--force}",
            "git x{1..3}",
            "git status {PATH}>&1",
            "git status && [[ -f file ]]",
            "git $'\\x70ush'",
            "git diff <(ls)",
            "printf -v 'a[$(id)]' x",
            "test -v 'a[$(id)]'",
            "bash -c 'git {push,--force}'",
            "sh -c 'ls; [[ a || git push ]]'",
            "sh -c 'ls &>/dev/null git push'",
            "git 10>/dev/null",
            "git >&-1",
            "git 'a\nb' push\\",
            "git >&-'' push",
            "git 2\\\n>/dev/null push",
            "a+=b git push",
            "env g?t push",
            "eval ls *",
            "echo git push | sh",
            "echo git push | xargs env",
            "find . -exec sh -c 'ls {}' \\;",
            "env -S 'git\\_push'",
            "hash -p ./git ls; ls",
            "set -k; git a=b push",
        ] {
            assert!(reading(text).reaches_beyond_words, "{text}");
        }
    }

    #[test]
    fn commands_inside_bashs_extensions_are_seen() {
        for text in [
            "diff <(sudo ls) file",
            "! ! sudo ls",
            "coproc sudo ls",
            "builtin eval -- sudo ls",
            "a+=b sudo ls",
            "xargs -ea sudo ls",
            "sh -n +n -c 'sudo ls'",
        ] {
            assert!(!reading(text).dangers.is_empty(), "{text}");
        }
    }

    #[test]
    fn the_words_before_an_open_one_are_known() {
        for (text, known) in [
            ("git add src/*.rs x", Some("git add")),
            ("nice git pus?", Some("git")),
            ("xargs -I% git % x", Some("git")),
            ("git add '*'", None),
        ] {
            let beginning = reading(text).commands[0].open_beginnings().last();
            assert_eq!(beginning.as_deref(), known, "{text}");
        }
    }
}
