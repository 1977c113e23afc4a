//! What package authors need: a start, an import, a release test, and help in their editor.

mod assist;
mod check;
mod create;
mod dependence;
mod import;
mod outline;
mod release;
mod translate;

pub use assist::{Assistance, Cursor};
pub use check::Draft;
pub use create::create;
pub use import::import;
pub use release::test;

use crate::{
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
    names::ExtensionId,
};

fn parse_id(id: &str) -> Result<ExtensionId> {
    ExtensionId::parse(id).ok_or_else(|| {
        Error::new(ErrorCode::InvalidArguments, format!("`{}` is not a valid id", shorten(id, 100)))
            .hint(ExtensionId::RULE)
    })
}
