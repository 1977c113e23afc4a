//! Feeds mutated input to each of our parsers, which must answer without a panic, and keep their
//! promises about what they accept. A parser that is private has a `fuzz` module beside it.
//!
//! `CASES` sets the length of the run, and `SEED` its course.

mod access;
mod handlers;
mod packages;
mod plugins;
mod shells;

use std::panic;

use fastrand::Rng;

const CASES: u64 = 1_500;
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\"", "'", "\\", "\\u", "\\ud83d", "{", "}", "[", "]", "(", ")", ":", ",", " ", "\n", "\t",
    "\r", "é", "🙂", "\u{feff}", "\u{2028}", "\0", "{{x}}", "{{", "$", "$(", "${", "$((", "`", "<<",
    "<<EOF", "#", "|", "&", ";", "*", "-", "=", "!", "---\n", "tools:", "null", "1e999",
    "\"$ref\": \"#\",", "eval ", "env ", "sh -c ", "--", "<<<<<<<", "..", "/", "@",
    "[]", "{}", "\"\"", "true", "0", "\"\"\"", "'''", "~", ".", "\r\n", "//", "/*", "\n[", "]\n", "- ",
];

fn mutate(seed: &str, random: &mut Rng) -> String {
    let mut text = seed.to_owned();
    for _ in 0..random.usize(1..5) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..12));
        match random.u8(..8) {
            0 => text.truncate(start),
            1 => text.replace_range(start..end, ""),
            2 => text.insert_str(end, &text[start..end].repeat(random.usize(..100))),
            3 => text.replace_range(start..end, random.choice(PIECES).unwrap()),
            _ => text.insert_str(start, random.choice(PIECES).unwrap()),
        }
    }
    text
}

/// `accepts` says whether the text parsed. A run that sees only one verdict has tested too little.
pub fn fuzz(seed: &str, accepts: impl Fn(&str, &mut Rng) -> bool) {
    run(setting("CASES", CASES), seed, accepts);
}

/// A tenth as many cases, for a check that writes a whole package each time.
fn fuzz_slowly(seed: &str, accepts: impl Fn(&str, &mut Rng) -> bool) {
    run(setting("CASES", CASES) / 10, seed, accepts);
}

fn run(cases: u64, seed: &str, accepts: impl Fn(&str, &mut Rng) -> bool) {
    let mut random = Rng::with_seed(setting("SEED", 1));
    assert!(accepts(seed, &mut random), "{seed}");
    let mut accepted = 0;
    for _ in 0..cases {
        let text = mutate(seed, &mut random);
        match panic::catch_unwind(panic::AssertUnwindSafe(|| accepts(&text, &mut random))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => panic!("on {text:?}"),
        }
    }
    assert!((1..cases).contains(&accepted), "{seed}");
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
