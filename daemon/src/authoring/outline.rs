//! Finds the strings in JSON that is still being typed, and so does not parse.

use std::ops::Range;

/// A string, or the empty place at a cursor where one could start.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    /// The keys of the objects that it is in. For a value, that includes its own key.
    pub path: Vec<String>,
    pub is_key: bool,
    /// Without the quotes.
    pub span: Range<usize>,
}

#[derive(Default)]
struct Level {
    is_object: bool,
    /// The key whose value is being read.
    key: Option<String>,
}

/// Every string, and what a string at the end of the text would be.
pub fn tokens(text: &str) -> (Vec<Token>, Token) {
    let (mut tokens, mut levels, mut at) = (Vec::<Token>::new(), Vec::<Level>::new(), 0);
    let token = |levels: &[Level], span| Token {
        path: levels.iter().take(8).filter_map(|level| level.key.clone()).collect(),
        is_key: levels.last().is_some_and(|level| level.is_object && level.key.is_none()),
        span,
    };
    while let Some(&byte) = text.as_bytes().get(at) {
        at += 1;
        match (byte, levels.last_mut()) {
            (b'{' | b'[', _) => levels.push(Level { is_object: byte == b'{', key: None }),
            (b'}' | b']', _) => drop(levels.pop()),
            (b':', Some(level)) if level.is_object => {
                level.key = tokens.last().map(|key| text[key.span.clone()].to_owned())
            }
            (b',', Some(level)) => level.key = None,
            (b'"', _) => {
                let mut escaped = false;
                let is_end = |c: char| {
                    c == '\n'
                        || (!std::mem::replace(&mut escaped, false) && {
                            escaped = c == '\\';
                            c == '"'
                        })
                };
                let end = text[at..].find(is_end).map_or(text.len(), |length| at + length);
                tokens.push(token(&levels, at..end));
                at = end + 1;
            }
            _ => {}
        }
    }
    (tokens, token(&levels, text.len()..text.len()))
}
