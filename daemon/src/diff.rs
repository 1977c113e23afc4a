//! Compares two texts line by line.

use std::time::{Duration, Instant};

use similar::{
    DiffOp,
    algorithms::{Capture, Compact, Replace, myers},
};

/// After this long, what is left counts as changed whole.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// The steps from `old` to `new`. The library's shorthands would build in five more algorithms.
pub fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let deadline = Some(Instant::now() + TIME_LIMIT);
    let mut steps = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline(&mut steps, old, 0..old.len(), new, 0..new.len(), deadline);
    steps.into_inner().into_inner().into_ops()
}

/// The changed lines, with a little context and no file headers.
pub fn diff_lines(before: &str, after: &str) -> String {
    let old: Vec<_> = before.split_inclusive('\n').collect();
    let new: Vec<_> = after.split_inclusive('\n').collect();
    let hunks = similar::group_diff_ops(steps(&old, &new), 2).into_iter().map(|group| {
        let changes = group.iter().flat_map(|step| step.iter_changes(&old, &new));
        changes
            .map(|change| format!("{}{}\n", change.tag(), change.value().trim_end_matches('\n')))
            .collect::<String>()
    });
    hunks.collect::<Vec<_>>().join(" …\n")
}
