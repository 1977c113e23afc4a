//! How much of the registry a query must check.

use std::sync::Arc;

use super::Installation;

pub enum Extent {
    All,
    /// One installation, and those that get names before it does. No later one can take a name
    /// from it or change its status. That none has come or gone is checked in any case.
    Through(Arc<Installation>),
}

impl Extent {
    pub fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    pub fn covers(&self, installation: &Installation) -> bool {
        match self {
            Self::All => true,
            Self::Through(last) => installation.rank() <= last.rank(),
        }
    }
}
