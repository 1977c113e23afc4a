//! Shows a problem with its place in the source.

use std::{env, path::Path};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use autohand_proto as api;

use super::{styled, visible};

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    Warning,
}

pub fn diagnostics(errors: &[api::Diagnostic], warnings: &[api::Diagnostic]) {
    errors.iter().for_each(|error| diagnostic(error, Severity::Error));
    warnings.iter().for_each(|warning| diagnostic(warning, Severity::Warning));
}

pub fn diagnostic(diagnostic: &api::Diagnostic, severity: Severity) {
    let level = match severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let cwd = env::current_dir().unwrap_or_default();
    let file = Path::new(&diagnostic.file);
    let file = file
        .strip_prefix(&cwd)
        .ok()
        .filter(|inside| !inside.as_os_str().is_empty())
        .unwrap_or(file)
        .to_string_lossy();
    let (file, hint) = (visible(&file), diagnostic.hint.as_deref().map(visible));
    let message = match (&diagnostic.extension_id, diagnostic.scope()) {
        (Some(id), api::Scope::User | api::Scope::Project) if !diagnostic.message.contains(id) => {
            format!("{id}: {}", diagnostic.message)
        }
        _ => diagnostic.message.clone(),
    };
    let group = Group::with_title(level.primary_title(visible(&message)).id(&diagnostic.code));

    let parts = diagnostic.excerpt.as_ref().and_then(|api::Excerpt { text, start, end }| {
        let (start, end) = (*start as usize, *end as usize);
        Some(
            [text.get(..start)?, text.get(start..end)?, text.get(end..)?]
                .map(|part| visible(&part.replace('\t', " ")).into_owned()),
        )
    });
    let (line, column) = (diagnostic.line() as usize, diagnostic.column() as usize);
    let mut text = match parts {
        Some(parts) => {
            let span = parts[0].len()..parts[0].len() + parts[1].len();
            let annotation = AnnotationKind::Primary.span(span).label(hint);
            let rendered = render(
                group.element(
                    Snippet::source(parts.concat())
                        .path(&*file)
                        .line_start(line)
                        .annotation(annotation),
                ),
            );
            // The renderer counts the column in the excerpt, which may be only part of the line.
            let shown = parts[0].chars().count() + 1;
            rendered.replacen(
                &format!("{file}:{line}:{shown}"),
                &format!("{file}:{line}:{column}"),
                1,
            )
        }
        None => render(
            group
                .element(Origin::path(&*file))
                .elements(hint.map(|hint| Level::HELP.with_name("hint").message(hint))),
        ),
    };
    text.push_str("\n\n");
    styled(&text);
}

fn render(group: Group) -> String {
    Renderer::styled().render(&[group])
}
