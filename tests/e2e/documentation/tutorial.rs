//! Follows `docs/tutorial.md` on a terminal, and compares each output with the page's.

use std::{fs, ops::RangeInclusive};

use super::{blocks, page};
use crate::support::*;

/// Wide enough that no line is wrapped, however long the scratch folder's path is.
const COLUMNS: u16 = 300;
/// What the page prints for the reader's home folder.
const HOME: &str = "/home/you";

#[test]
fn the_steps_that_need_no_network_print_what_the_page_says() {
    let mut world = World::new();
    follow_steps(&mut world, 1..=6);
    follow_steps(&mut world, 8..=8);
    assert!(!world.root.join("home/autohand-tutorial").exists());
}

#[test]
#[ignore = "needs SUPERPOWERS, a clone of obra/superpowers"]
fn every_step_prints_what_the_page_says_with_superpowers() {
    follow_steps(&mut with_superpowers(), 1..=8);
}

/// A world whose git fetches `obra/superpowers` from the clone that `SUPERPOWERS` names.
pub fn with_superpowers() -> World {
    let clone = fs::canonicalize(std::env::var("SUPERPOWERS").unwrap()).unwrap();
    let key = quote(format!("url.file://{}.insteadOf", clone.display()));
    let world = World::new();
    world.sh(&format!("git config --global {key} https://github.com/obra/superpowers"));
    world
}

pub fn follow_steps(world: &mut World, steps: RangeInclusive<u32>) {
    let text = page("docs/tutorial.md");
    for number in steps {
        let step = text.split("\n## ").find(|step| step.starts_with(&format!("{number}. ")));
        for (language, block) in blocks(step.unwrap()) {
            match language {
                "sh" => run_silent(world, block),
                "console" => run_and_compare(world, block),
                _ => panic!("step {number} has a `{language}` block, which would not be run"),
            }
        }
    }
}

/// Runs commands that print nothing, and stays in the folder that they end in.
fn run_silent(world: &mut World, script: &str) {
    let printed = world.sh(&format!("exec 2>&1\n{script}\npwd"));
    assert_eq!(printed.lines().count(), 1, "`{script}` printed:\n{printed}");
    world.workspace = printed.trim_end().into();
}

fn run_and_compare(world: &mut World, block: &str) {
    for call in format!("\n{}", block.trim_end()).split("\n$ ").skip(1) {
        let Some((command, expected)) = call.split_once('\n') else {
            run_silent(world, call);
            continue;
        };
        let mut terminal = world.shell_on_terminal(COLUMNS, command);
        // A question's line ends in the key that the reader types.
        if let Some(question) = expected.lines().find(|line| line.contains("N]")) {
            terminal.answer(question.rsplit(' ').next().unwrap());
        }
        let screen = terminal.last_screen().contents().replace(&world.env["HOME"], HOME);
        let lines: Vec<_> = screen.trim_end().lines().map(str::trim_end).collect();
        assert_eq!(lines.join("\n"), expected, "{command}");
    }
}
