//! The `autohand.v1` gRPC API, generated from the schema in `autohand/v1/`.

mod codes;
mod conversation;
mod encoded;
mod json;

use std::fmt;

pub use codes::{DriftKind, UpdateOutcome};
pub use conversation::{ClientMessage, DaemonMessage, Event, Input};
pub use encoded::Encoded;
pub use generated::*;
use prost::Message;
use tonic::metadata::MetadataValue;

#[allow(clippy::large_enum_variant, reason = "the schema sets the shapes")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/autohand.v1.rs"));
}

/// The encoded schema, for reflection.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

/// The largest message that either side reads.
pub const MESSAGE_LIMIT: usize = 256 << 20;

const ERROR_TRAILER: &str = "autohand-error-bin";

impl Error {
    /// Ends a call with this error.
    pub fn into_status(self, code: tonic::Code) -> tonic::Status {
        let encoded = MetadataValue::from_bytes(&self.encode_to_vec());
        let mut status = tonic::Status::new(code, self.message);
        status.metadata_mut().insert_bin(ERROR_TRAILER, encoded);
        status
    }

    /// The daemon's own account of a failure. A broken connection has none.
    pub fn from_status(status: &tonic::Status) -> Option<Self> {
        let encoded = status.metadata().get_bin(ERROR_TRAILER)?.to_bytes().ok()?;
        Self::decode(encoded).ok()
    }
}

impl CapabilitiesResponse {
    /// All that this build's schema has.
    pub fn of_this_build() -> Self {
        let names = |list: &str| list.lines().map(str::to_owned).collect();
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            calls: names(include_str!(concat!(env!("OUT_DIR"), "/calls.txt"))),
            fields: names(include_str!(concat!(env!("OUT_DIR"), "/fields.txt"))),
            enum_values: names(include_str!(concat!(env!("OUT_DIR"), "/enum_values.txt"))),
        }
    }
}

impl Scope {
    /// The word that users know it by.
    pub fn word(self) -> &'static str {
        match self {
            Self::Unspecified => "any",
            Self::User => "user",
            Self::Project => "project",
        }
    }
}

/// Leaves out the environment, which holds keys.
impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Context")
            .field("cwd", &self.cwd)
            .field("workspace", &self.workspace)
            .finish_non_exhaustive()
    }
}
