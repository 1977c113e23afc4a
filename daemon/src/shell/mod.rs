//! Shell text: how it parses, what it would run, and how values get into it as data.

mod danger;
mod embedded;
mod flow;
mod parse;
mod reading;
mod render;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod words;

pub use danger::Folders;
pub use reading::{Reading, SimpleCommand};
pub use render::Argument;
pub use syntax::Problem;
pub use template::Template;

/// A command that is ready to run, with what the gate needs to judge it.
#[derive(Clone, Debug)]
pub struct CommandLine {
    pub text: String,
    pub reading: Reading,
}

/// Quotes a word for a POSIX shell, unless it needs none.
pub fn quote(word: &str) -> String {
    if render::is_plain(word) { word.to_owned() } else { render::single_quoted(word) }
}

impl CommandLine {
    /// Reads text that has no placeholders, such as a model's command.
    pub fn parse(text: &str, folders: Folders) -> Result<Self, Problem> {
        let script = parse::parse(text, Vec::new(), parse::Dialect::Posix)?;
        let reading = Reading::of(&script, &|span| text[span].to_owned(), folders)?;
        Ok(Self { text: text.to_owned(), reading })
    }
}
