//! The optional state file of an installation, shared with Autohand Code.

use std::path::Path;

use serde::Serialize;

use crate::{
    diagnostic::{Code, Diagnostic, Report},
    package::{
        format::{Field, Shape},
        json,
    },
    tree::{Links, read_optional_text},
};

pub const STATE_FOLDER: &str = ".state";

const FIELDS: &[Field] = &[flag("disabled"), flag("linked"), flag("trusted")];
const HINT: &str = "`autohand extensions enable` or `disable` writes this file afresh";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct State {
    pub disabled: bool,
    /// Written for Autohand Code. We go by the entry itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub linked: bool,
    /// Lets Autohand Code run the package's code, and grants nothing here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trusted: bool,
}

const fn flag(name: &'static str) -> Field {
    Field { name, required: false, shape: Shape::Boolean, doc: HINT }
}

impl State {
    /// Reads as much as can be read, with the file's problems.
    pub(super) fn read(file: &Path) -> (Self, Vec<Diagnostic>) {
        let text = match read_optional_text(file, 64 << 10, Links::Refuse) {
            Ok(Some(text)) => text,
            Ok(None) => return Default::default(),
            Err(error) => {
                let message = format!("cannot read the state file: {error}");
                return (
                    Self::default(),
                    vec![Diagnostic::new(Code::InvalidState, file, message).hint(HINT)],
                );
            }
        };
        let mut report = Report::new(Code::InvalidState, file, &text);
        let object = json::parse_object(&mut report)
            .inspect(|object| json::check_fields(&mut report, object, FIELDS));
        let flag = |key| {
            object
                .as_ref()
                .and_then(|object| object.get_boolean(key))
                .is_some_and(|flag| flag.value)
        };
        let state =
            Self { disabled: flag("disabled"), linked: flag("linked"), trusted: flag("trusted") };
        (state, report.errors.into_iter().map(|error| error.hint(HINT)).collect())
    }
}
