//! Puts values into a template, quoted for the place that each is in.

use std::ops::Range;

use super::{
    danger::Folders,
    invocation::Invocation,
    quoting::{inside_single_quotes, is_plain, single_quoted},
    reading::{CommandLine, Reading},
    syntax::{Part, Placeholder, Problem, Quoting, Script, Word},
    template::Template,
};

/// Linux passes no single argument of more than 128 KiB, and the command is one.
const LENGTH_LIMIT: usize = 128_000;

/// What a caller gave for one parameter.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    /// All of the value, as one text.
    pub whole: Piece,
    /// What a placeholder that is a whole word gives in its place: one argument for each item.
    pub items: Option<Vec<Piece>>,
}

/// Text that stays within one argument.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub text: String,
    /// Whether the schema lets it start an argument with `-`.
    pub may_be_option: bool,
}

impl Template {
    /// Fills each placeholder with the argument of its name.
    pub fn render<'a>(
        &self,
        argument: impl Fn(&str) -> Option<&'a Argument>,
        folders: Folders,
    ) -> Result<CommandLine, Problem> {
        let mut values = Vec::new();
        for (placeholder, demand) in self.script.placeholders.iter().zip(&self.demands) {
            let value = Value::new(placeholder, argument(&placeholder.name))?;
            // The schema has been checked, but some drafts ignore the keywords beside a `$ref`.
            if !value.texts().all(|text| demand.has(text)) {
                let what = "is not a value that the shell may calculate with or run";
                return Err(problem(placeholder, what, "give one that its schema allows"));
            }
            values.push(value);
        }
        self.refuse_options(&values)?;
        self.refuse_uncovered_dashes(&values)?;

        let mut prelude = String::new();
        let quoted: Vec<_> = values.iter().map(|value| value.quote(&mut prelude)).collect();
        let text = prelude + &self.filled_text(0..self.text.len(), &quoted);
        if text.len() > LENGTH_LIMIT {
            let message = format!("the command would be longer than {LENGTH_LIMIT} bytes");
            return Err(Problem { span: 0..0, message, hint: "pass large values in a file" });
        }
        let script = filled_script(&self.script, &values);
        let reading = Reading::of(&script, &|span| self.filled_text(span, &quoted), folders)?;
        Ok(CommandLine::new(text, reading))
    }

    /// A stretch of the handler, with each placeholder replaced by its entry in `quoted`.
    fn filled_text(&self, span: Range<usize>, quoted: &[String]) -> String {
        let mut text = String::new();
        let mut at = span.start;
        for (placeholder, quoted) in self.script.placeholders.iter().zip(quoted) {
            if span.contains(&placeholder.span.start) {
                text.extend([&self.text[at..placeholder.span.start], quoted]);
                at = placeholder.span.end;
            }
        }
        text + &self.text[at..span.end]
    }

    /// Quoting keeps a value from the shell, but a program still takes `--output=x` as an option.
    fn refuse_options(&self, values: &[Value]) -> Result<(), Problem> {
        for (index, value) in values.iter().enumerate() {
            let may_lead = self.findings.leading.has(index) && !is_preceded(index, values);
            let is_split = self.findings.split.has(index);
            for piece in value.pieces.iter().filter(|piece| !piece.may_be_option) {
                if (may_lead && piece.text.starts_with('-'))
                    || (is_split && has_word_with_dash(&piece.text))
                {
                    return Err(value.reads_as_option());
                }
            }
        }
        Ok(())
    }

    /// An empty value lets the text after it lead: `{{name}}-p` would become `-p`.
    fn refuse_uncovered_dashes(&self, values: &[Value]) -> Result<(), Problem> {
        for command in &self.script.commands {
            for word in &command.words[..Invocation::new(command).options_end()] {
                if let Some(empty) = empty_value_before_dash(word, values)
                    && !empty.pieces.iter().all(|piece| piece.may_be_option)
                {
                    return Err(empty.reads_as_option());
                }
            }
        }
        Ok(())
    }
}

/// Whether a placeholder comes straight after one that is not empty, as in `{{a}}{{b}}`.
fn is_preceded(index: usize, values: &[Value]) -> bool {
    values[..index].last().is_some_and(|before| {
        before.placeholder.span.end == values[index].placeholder.span.start && !before.is_empty()
    })
}

/// Whether a word of it starts with `-`, once `xargs` has removed its quotes.
fn has_word_with_dash(text: &str) -> bool {
    text.split_whitespace().any(|word| word.trim_start_matches(['\'', '"', '\\']).starts_with('-'))
}

fn empty_value_before_dash<'a>(word: &Word, values: &'a [Value<'a>]) -> Option<&'a Value<'a>> {
    let mut empty = None;
    for part in &word.0 {
        match part {
            Part::Placeholder(index) if values[*index].is_empty() => empty = Some(&values[*index]),
            Part::Text { text, .. } if text.starts_with('-') => return empty,
            Part::Text { text, .. } if text.is_empty() => {}
            // These may be empty too.
            Part::Variable { .. } | Part::Substitution { .. } => {}
            _ => return None,
        }
    }
    None
}

/// What goes into one placeholder.
struct Value<'a> {
    placeholder: &'a Placeholder,
    /// Exactly one, unless a list fills a whole argument.
    pieces: &'a [Piece],
}

impl<'a> Value<'a> {
    fn new(placeholder: &'a Placeholder, argument: Option<&'a Argument>) -> Result<Self, Problem> {
        let Some(argument) = argument else {
            let what = "is missing, and the handler needs it";
            return Err(problem(placeholder, what, "give it a value"));
        };
        let pieces = match &argument.items {
            Some(items) if placeholder.whole_argument => items,
            _ => std::slice::from_ref(&argument.whole),
        };
        if pieces.iter().any(|piece| piece.text.contains('\0')) {
            let what = "holds a NUL character, which no program can be given";
            return Err(problem(placeholder, what, "remove it"));
        }
        Ok(Self { placeholder, pieces })
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(|piece| piece.text.as_str())
    }

    fn is_empty(&self) -> bool {
        self.texts().all(str::is_empty)
    }

    fn reads_as_option(&self) -> Problem {
        let what = "would make an argument start with `-`, which reads as an option";
        let hint = "the tool's author can allow that with `--`, `enum` or \
                    `\"x-allow-dash\": true`; a path can start with `./`";
        problem(self.placeholder, what, hint)
    }

    /// The shell text for the placeholder. A value for a here-document goes through a variable that
    /// `prelude` sets, because no quoting there could stop one of its lines ending the document.
    fn quote(&self, prelude: &mut String) -> String {
        let placeholder = self.placeholder;
        let quoting = placeholder.quoting.unwrap_or(Quoting::Bare);
        let mut words = Vec::new();
        for (index, text) in self.texts().enumerate() {
            words.push(if placeholder.in_document && quoting != Quoting::Arithmetic {
                let variable = format!("autohand_{}_{index}", placeholder.span.start);
                prelude.push_str(&format!("{variable}={}; ", single_quoted(text)));
                match quoting {
                    Quoting::Bare => format!("\"${{{variable}}}\""),
                    Quoting::Single => format!("'\"${{{variable}}}\"'"),
                    _ => format!("${{{variable}}}"),
                }
            } else {
                match quoting {
                    Quoting::Arithmetic if text.starts_with('-') => format!("({text})"),
                    Quoting::Arithmetic => text.to_owned(),
                    Quoting::Single => inside_single_quotes(text),
                    _ if placeholder.plain_surroundings && is_plain(text) => text.to_owned(),
                    Quoting::Double => format!("\"{}\"", single_quoted(text)),
                    Quoting::Bare | Quoting::Document => single_quoted(text),
                }
            });
        }
        words.join(" ")
    }
}

fn problem(placeholder: &Placeholder, what: &str, hint: &'static str) -> Problem {
    let message = format!("`{}` {what}", placeholder.name);
    Problem { span: placeholder.span.clone(), message, hint }
}

/// The script as the shell will see it, with values in place of placeholders.
fn filled_script(script: &Script, values: &[Value]) -> Script {
    let mut filled = script.clone();
    for command in &mut filled.commands {
        command.words = command.words.iter().flat_map(|word| filled_words(word, values)).collect();
    }
    filled
}

fn filled_words(word: &Word, values: &[Value]) -> Vec<Word> {
    if let [Part::Placeholder(index)] = word.0[..] {
        return values[index].texts().map(Word::quoted).collect();
    }
    let fill = |part: &Part| match part {
        Part::Placeholder(index) => {
            Part::Text { text: values[*index].texts().collect(), quoted: true }
        }
        other => other.clone(),
    };
    vec![Word(word.0.iter().map(fill).collect())]
}
