//! From a tool's arguments to its process: arguments, command, policy, approval, run.

mod arguments;
mod audit;
mod call;
mod gate;
mod grants;
pub mod hooks;
mod permissions;
mod run;

pub use arguments::{add_pairs, check_arguments, parse_arguments};
pub use audit::LogEntry;
pub use call::{Call, Subject};
pub use gate::{Cleared, Gate};
pub use grants::Grant;
pub use permissions::Permissions;
pub use run::{DEFAULT_TIME_LIMIT, Ran, Run, describe_run};
