//! Handlers, and the values that fill them.

use super::{fuzz, mutate};
use crate::shell::{Argument, CommandLine, Domain, Folders, Piece, Template};

const HANDLERS: [&str; 4] = [
    "git log -n {{x}} \"$(echo 'a{{x}}')\" 2>&1 | env A=1 xargs -n 1 wc",
    "cat <<-EOF\n\t{{x}} ${a:-b} $((1 + 2))\n\tEOF\nsh -c 'ls \"$1\"' sh {{x}}",
    "case {{x}} in a|b) f() { :; };; esac; for v in {{x}}; do if ! `a`; then (b) & fi; done",
    "timeout 5 env -S 'bash -lc \"[[ a =~ (b) ]] && diff <(c) d\"' # note",
];

#[test]
fn handlers() {
    for seed in HANDLERS {
        fuzz(seed, |text, random| {
            let _ = CommandLine::parse(text, Folders::default());
            let Ok(template) = Template::parse(text, |_| Domain::Any) else { return false };
            template.uses();
            template.bash_syntax();
            // The last letter keeps it from spelling `sh` for a program such as `docker exec`.
            let text = mutate("a'; b \"$(c)\" `d`\nEOF\ne", random) + "v";
            let value = Argument { whole: Piece { text, may_be_option: false }, items: None };
            // Whatever the value, the result has the commands of its template and no others.
            if let Ok(command) = template.render(|_| Some(&value), Folders::default()) {
                let reread = CommandLine::parse(&command.text, Folders::default()).unwrap();
                assert_eq!(count_commands(&reread), count_commands(&command), "{}", command.text);
            }
            true
        });
    }
}

fn count_commands(line: &CommandLine) -> usize {
    line.reading.commands.iter().filter(|command| !command.words.is_empty()).count()
}
