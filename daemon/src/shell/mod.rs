//! Shell text: how it parses, what it would run, and how values get into it as data.
//!
//! Quoting is what keeps a value data, and it is exact. The rest reads a command as well as its
//! text allows, for rules to match and for early warnings. It cannot see what a program does with
//! an argument, so it is not what confines a tool.
//!
//! Each module uses only those before it: `syntax` and `quoting`, `invocation`, `embedded`,
//! `parse`, `danger` and `doubt`, `reading` and `flow`, `template`, `render` and `lints`.

mod danger;
mod doubt;
mod embedded;
mod flow;
mod invocation;
mod lints;
mod parse;
mod quoting;
mod reading;
mod render;
mod syntax;
mod template;
#[cfg(test)]
mod tests;

pub use danger::Folders;
pub use lints::{Language, Use, script_file};
pub use quoting::quote;
pub use reading::{CommandLine, Reading, SimpleCommand};
pub use render::{Argument, Piece};
pub use syntax::Problem;
pub use template::{Domain, Template};
