//! The `autohand.v1` gRPC API, generated from the schema in `autohand/v1/`.

mod conversation;
mod json;

use std::fmt;

pub use conversation::{Event, Input};
pub use generated::*;
use prost::Message;
use tonic::metadata::MetadataValue;

#[allow(clippy::large_enum_variant, reason = "the schema sets the shapes")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/autohand.v1.rs"));
}

/// The encoded schema, for reflection.
pub const DESCRIPTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptor.bin"));

/// The request header that names the client's build.
pub const BUILD_HEADER: &str = "autohand-build";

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
        Self::decode(status.metadata().get_bin(ERROR_TRAILER)?.to_bytes().ok()?).ok()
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
