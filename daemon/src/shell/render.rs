//! Puts values into a template, quoted for the place that each is in.

use std::ops::Range;

use super::{
    CommandLine, Folders, Template,
    reading::{Invocation, Reading},
    syntax::{Hole, Part, Problem, Quoting, Script, Word},
};

/// Linux passes no single argument of more than 128 KiB, and the command is one.
const LENGTH_LIMIT: usize = 128_000;

/// What a caller gave for one parameter.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    pub text: String,
    /// An array's items, which a whole-word placeholder turns into one argument each.
    pub items: Option<Vec<String>>,
    /// Those of the above that the schema lets start an argument with `-`.
    pub may_lead_with_dash: Vec<String>,
}

impl Template {
    /// Fills each placeholder with the argument of its name.
    pub fn render<'a>(
        &self,
        argument: impl Fn(&str) -> Option<&'a Argument>,
        folders: Folders,
    ) -> Result<CommandLine, Problem> {
        let values = self.script.holes.iter().map(|hole| Value::new(hole, argument(&hole.name)));
        let values: Vec<_> = values.collect::<Result<_, _>>()?;
        self.refuse_options(&values)?;

        let mut text = String::new();
        let quoted: Vec<_> = values.iter().map(|value| value.quote(&mut text)).collect();
        let written = |span: Range<usize>| {
            let (mut text, mut at) = (String::new(), span.start);
            let inside = values
                .iter()
                .zip(&quoted)
                .filter(|(value, _)| span.contains(&value.hole.span.start));
            for (value, quoted) in inside {
                text.extend([&self.text[at..value.hole.span.start], quoted]);
                at = value.hole.span.end;
            }
            text + &self.text[at..span.end]
        };
        text.push_str(&written(0..self.text.len()));
        if text.len() > LENGTH_LIMIT {
            let message = format!("the command would be longer than {LENGTH_LIMIT} bytes");
            return Err(Problem { span: 0..0, message, hint: "pass large values in a file" });
        }
        let reading = Reading::of(&fill(&self.script, &values), &written, folders)?;
        Ok(CommandLine { text, reading })
    }

    /// Quoting keeps a value from the shell, but a program would still take `--output=x` as an option.
    fn refuse_options(&self, values: &[Value]) -> Result<(), Problem> {
        for (index, value) in values.iter().enumerate() {
            let is_option = |item: &&String| {
                let mut pieces = item.split(|c: char| c.is_whitespace() || ",/:=".contains(c));
                (self.findings.leading.has(index)
                    && item.starts_with('-')
                    && !self.is_preceded(index, values))
                    || (self.findings.split.has(index)
                        && pieces.any(|piece| {
                            piece.trim_start_matches(['\'', '"', '\\']).starts_with('-')
                        }))
            };
            value.items.iter().filter(is_option).try_for_each(|item| value.allow_dash(item))?;
        }
        // An empty value lets the text after it lead.
        for command in &self.script.commands {
            for word in &command.words[..Invocation::new(command).options_end()] {
                let mut empty = None;
                for part in &word.0 {
                    match (part, empty) {
                        (Part::Hole(index), _) if values[*index].is_empty() => {
                            empty = Some(&values[*index])
                        }
                        (Part::Text { text, .. }, Some(value)) if text.starts_with('-') => {
                            Value::allow_dash(value, "")?
                        }
                        (Part::Text { text, .. }, _) if text.is_empty() => {}
                        (Part::Variable { .. } | Part::Substitution { .. }, _) => {}
                        _ => break,
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether a placeholder comes straight after one that is not empty, as in `{{a}}{{b}}`.
    fn is_preceded(&self, index: usize, values: &[Value]) -> bool {
        index.checked_sub(1).is_some_and(|before| {
            values[before].hole.span.end == values[index].hole.span.start
                && !values[before].is_empty()
        })
    }
}

/// What goes into one placeholder.
struct Value<'a> {
    hole: &'a Hole,
    argument: &'a Argument,
    /// Exactly one, unless an array fills a whole argument.
    items: &'a [String],
}

impl<'a> Value<'a> {
    fn new(hole: &'a Hole, argument: Option<&'a Argument>) -> Result<Self, Problem> {
        let problem = |what: &str, hint| Problem {
            span: hole.span.clone(),
            message: format!("`{}` {what}", hole.name),
            hint,
        };
        let argument = argument
            .ok_or_else(|| problem("is missing, and the handler needs it", "give it a value"))?;
        let items = match &argument.items {
            Some(items) if hole.whole_argument => items,
            _ => std::slice::from_ref(&argument.text),
        };
        if items.iter().any(|item| item.contains('\0')) {
            return Err(problem(
                "holds a NUL character, which no program can be given",
                "remove it",
            ));
        }
        Ok(Self { hole, argument, items })
    }

    fn is_empty(&self) -> bool {
        self.items.iter().all(String::is_empty)
    }

    fn allow_dash(&self, item: &str) -> Result<(), Problem> {
        if self.argument.may_lead_with_dash.iter().any(|allowed| allowed == item) {
            return Ok(());
        }
        Err(Problem {
            span: self.hole.span.clone(),
            message: format!(
                "`{}` would make an argument start with `-`, which reads as an option",
                self.hole.name
            ),
            hint: "the tool's author can allow that with `--`, `enum` or `\"x-allow-dash\": true`; a path can start with `./`",
        })
    }

    /// The shell text for the placeholder. A value for a here-document goes through a variable,
    /// assigned in `prelude`, because no quoting there could stop one of its lines ending the document.
    fn quote(&self, prelude: &mut String) -> String {
        let quoting = self.hole.quoting.unwrap_or(Quoting::Bare);
        let words = self.items.iter().enumerate().map(|(index, item)| {
            if self.hole.in_document {
                let variable = format!("autohand_{}_{index}", self.hole.span.start);
                prelude.push_str(&format!("{variable}={}; ", single_quoted(item)));
                return match quoting {
                    Quoting::Bare => format!("\"${{{variable}}}\""),
                    Quoting::Single => format!("'\"${{{variable}}}\"'"),
                    Quoting::Double | Quoting::Document => format!("${{{variable}}}"),
                };
            }
            match quoting {
                Quoting::Single => item.replace('\'', r"'\''"),
                _ if self.hole.plain_surroundings && is_plain(item) => item.clone(),
                Quoting::Double => format!("\"{}\"", single_quoted(item)),
                Quoting::Bare | Quoting::Document => single_quoted(item),
            }
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// The script as the shell will see it, with values in place of placeholders.
fn fill(script: &Script, values: &[Value]) -> Script {
    let mut filled = script.clone();
    for command in &mut filled.commands {
        let words = command.words.iter().flat_map(|word| match word.0[..] {
            [Part::Hole(index)] => {
                values[index].items.iter().map(|item| Word::quoted(item)).collect()
            }
            _ => vec![Word(
                word.0
                    .iter()
                    .map(|part| match part {
                        Part::Hole(index) => {
                            Part::Text { text: values[*index].items.concat(), quoted: true }
                        }
                        other => other.clone(),
                    })
                    .collect(),
            )],
        });
        command.words = words.collect();
    }
    filled
}

/// Whether a shell takes the text as it stands.
pub fn is_plain(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:=@%+,".contains(&byte))
}

pub fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
