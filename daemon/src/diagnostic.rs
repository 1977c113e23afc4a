//! Problems in files, with their place and a way to fix them.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use autohand_shared::redact_urls;

use crate::names::Scope;

/// How much of a long line is shown on each side of a problem's start, in bytes.
const EXCERPT_REACH: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    pub file: PathBuf,
    pub scope: Option<Scope>,
    pub extension_id: Option<String>,
    pub location: Option<Box<Location>>,
    pub hint: Option<String>,
}

/// A stretch of a file, with enough of its text to show it.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub start: Position,
    pub end: Position,
    pub excerpt: String,
    /// The bytes of `excerpt` that are at fault.
    pub highlight: Range<usize>,
    /// Text that fixes the problem when it takes the stretch's place.
    pub replacement: Option<String>,
}

/// A line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
    /// The offset in its line in UTF-16 code units, from 0, as editors count.
    pub utf16: u32,
}

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The stable name of a kind of error or warning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($variant,)*
        }

        impl Code {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    InvalidManifest = "invalid_manifest",
    InvalidState = "invalid_state",
    InvalidTool = "invalid_tool",
    InvalidAgent = "invalid_agent",
    InvalidSkill = "invalid_skill",
    InvalidRuntime = "invalid_runtime",
    InvalidPackageDirectory = "invalid_package_directory",
    ContributionConflict = "contribution_conflict",
    UnreadableRoot = "unreadable_root",
    InvalidConfig = "invalid_config",
    InvalidLock = "invalid_lock",
    HiddenText = "hidden_text",
    BashSyntax = "bash_syntax",
    DanglingOption = "dangling_option",
    IgnoredByGit = "ignored_by_git",
    IgnoredSetting = "ignored_setting",
    Leftover = "leftover",
    LooseFrontmatter = "loose_frontmatter",
    MissingPackage = "missing_package",
    MissingProgram = "missing_program",
    MissingScript = "missing_script",
    NotAPlaceholder = "not_a_placeholder",
    OptionalPlaceholder = "optional_placeholder",
    PastedString = "pasted_string",
    PlaceholderInScript = "placeholder_in_script",
    ShadowedPackage = "shadowed_package",
    ToolsList = "tools_list",
    UndeclaredFile = "undeclared_file",
    UnknownTool = "unknown_tool",
    UnportableLink = "unportable_link",
    UnquotedRoot = "unquoted_root",
    UnsupportedRuntime = "unsupported_runtime",
    UnusableSchema = "unusable_schema",
    UnusedParameter = "unused_parameter",
}

impl Diagnostic {
    pub fn new(code: Code, file: impl Into<PathBuf>, message: impl Into<String>) -> Self {
        // A URL that was typed for a folder may have a password in it.
        let file = file.into();
        Self {
            code,
            message: redact_urls(&message.into()),
            file: file.to_str().map(|text| redact_urls(text).into()).unwrap_or(file),
            scope: None,
            extension_id: None,
            location: None,
            hint: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn at(self, location: Location) -> Self {
        Self { location: Some(Box::new(location)), ..self }
    }

    /// Says that the text at a location is a slip for `meant`, which an editor can then write.
    pub fn misspelt(self, location: Location, meant: &str) -> Self {
        let location = Location { replacement: Some(meant.to_owned()), ..location };
        self.at(location).hint(format!("did you mean `{meant}`?"))
    }

    /// Attributes it to an installation.
    pub fn of(self, id: &str, scope: Scope) -> Self {
        Self { scope: Some(scope), extension_id: Some(id.to_owned()), ..self }
    }
}

impl Location {
    /// Locates a range of bytes, which is clamped to the text.
    pub fn new(text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let end = text.ceil_char_boundary(span.end.clamp(start, text.len()));
        let line_end = text[start..].find('\n').map_or(text.len(), |offset| start + offset);
        let from = text.floor_char_boundary(start.saturating_sub(EXCERPT_REACH));
        let from = from.max(line_start(text, start));
        let to = text.floor_char_boundary(start + EXCERPT_REACH).min(line_end);
        Self {
            start: Position::of(text, start),
            end: Position::of(text, end),
            excerpt: text[from..to].to_owned(),
            highlight: start - from..end.min(to) - from,
            replacement: None,
        }
    }
}

impl Position {
    fn of(text: &str, offset: usize) -> Self {
        let start = line_start(text, offset);
        let line = text[..start].bytes().filter(|byte| *byte == b'\n').count() + 1;
        let column = text[start..offset].chars().count() + 1;
        let utf16 = text[start..offset].encode_utf16().count();
        Self { line: line as u32, column: column as u32, utf16: utf16 as u32 }
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Collects the problems of one file.
pub struct Report<'a> {
    pub file: &'a Path,
    pub text: &'a str,
    code: Code,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Report<'a> {
    /// A generated file can hold thousands of one mistake, and locating each costs a pass.
    const LIMIT: usize = 200;

    pub fn new(code: Code, file: &'a Path, text: &'a str) -> Self {
        Self { file, text, code, errors: Vec::new(), warnings: Vec::new() }
    }

    /// Parses a file where one reason for failing is enough.
    pub fn first_error<T>(
        code: Code,
        file: &'a Path,
        text: &'a str,
        parse: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Result<T, String> {
        let mut report = Self::new(code, file, text);
        let parsed = parse(&mut report);
        match report.errors.into_iter().next() {
            Some(error) => Err(error.message),
            None => parsed.ok_or_else(|| "it cannot be read".to_owned()),
        }
    }

    pub fn locate(&self, span: Range<usize>) -> Location {
        Location::new(self.text, span)
    }

    pub fn error(
        &mut self,
        span: Range<usize>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        if self.errors.len() < Self::LIMIT {
            let error = Diagnostic::new(self.code, self.file, message);
            self.errors.push(error.at(self.locate(span)).hint(hint));
        }
    }

    /// An error that writing `replacement` over the span would fix.
    pub fn misspelling(
        &mut self,
        span: Range<usize>,
        message: String,
        meant: &str,
        replacement: String,
    ) {
        let index = self.errors.len();
        self.error(span, message, format!("did you mean `{meant}`?"));
        if let Some(location) = self.errors.get_mut(index).and_then(|error| error.location.as_mut())
        {
            location.replacement = Some(replacement);
        }
    }

    pub fn warn(
        &mut self,
        code: Code,
        span: Range<usize>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        if self.warnings.len() < Self::LIMIT {
            let warning = Diagnostic::new(code, self.file, message);
            self.warnings.push(warning.at(self.locate(span)).hint(hint));
        }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 100).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 3).clamp(1, 3))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Cuts text that is quoted in a message to `limit` characters.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A TOML error on one line. The library's own text has an excerpt, which may be of any length.
pub fn describe_toml_error(error: &toml_edit::TomlError, text: &str) -> String {
    let Some(span) = error.span() else { return error.message().to_owned() };
    let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
    format!("{} on line {line}", error.message())
}
