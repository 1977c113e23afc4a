//! What the client and the daemon must agree on: where things live, which daemon serves whom, and
//! the names of failures.

mod build;
mod code;
mod home;
mod redact;
mod schema;
mod slot;
mod text;
mod world;

pub use build::{Executable, VERSION};
pub use code::ErrorCode;
pub use home::{Home, RunFolder, resolve_existing_part};
pub use redact::redact_urls;
pub use schema::{PortableTool, portable_tool};
pub use slot::{Liveness, Slot, SlotLock, Start};
pub use text::{
    MODEL_STDERR_LIMIT, MODEL_STDOUT_LIMIT, MODEL_TEXT_LIMIT, WIDENED, bounded, describe_change,
    describe_run, hex, text_of,
};
pub use world::{Confinement, World, is_sandboxed, starting_umask};
