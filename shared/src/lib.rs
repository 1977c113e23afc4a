//! What the client and the daemon must agree on: where things live, which build is which, and
//! the names of failures.

mod build;
mod code;
mod home;
mod text;

pub use build::{Executable, VERSION};
pub use code::ErrorCode;
pub use home::{Home, RunFolder, resolve_existing_part};
pub use text::{MODEL_TEXT_LIMIT, bounded, describe_change, describe_run, hex};
