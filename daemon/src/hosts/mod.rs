//! Delivers a scope's skills, agents and tools to other programs, in each one's own files.
//!
//! `skills`, `agents` and `server` say what those files should hold, `record` remembers what we
//! wrote, and `merge` compares both with the disk. Nothing here writes: the store commits a `Plan`
//! together with its own changes.

mod agents;
#[cfg(test)]
mod fuzz;
mod host;
mod merge;
mod places;
mod plan;
mod record;
mod references;
mod server;
mod settings;
mod skills;
mod wanted;

pub use host::Host;
pub use places::Machine;
pub use plan::{Plan, summarize};
pub use record::Record;
pub use wanted::Kind;
