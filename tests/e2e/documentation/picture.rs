//! Draws the README's picture from what real commands leave on a real terminal.

use vt100::{Cell, Color, Screen};

use super::{
    assert_generated,
    tutorial::{follow_steps, with_superpowers},
};
use crate::support::*;

/// Each scene is a comment, and the commands below it.
const SCENES: [(&str, &[&str]); 3] = [
    ("Install a public plugin", &["autohand extensions install obra/superpowers --scope project"]),
    ("Give it to the agents that you use", &["autohand hosts add claude codex --scope project"]),
    (
        "An approved tool still cannot read your secrets",
        &[
            "autohand tools run search_file word=milk file=notes.txt",
            "autohand tools run search_file word=TOKEN file=.env",
        ],
    ),
];

const COLUMNS: u16 = 96;
/// In pixels, for a font of 15.
const CELL_WIDTH: usize = 9;
const LINE_HEIGHT: usize = 21;
const MARGIN: usize = 18;

const STYLE: &str = "\
text { font: 15px 'DejaVu Sans Mono', Menlo, Consolas, monospace; fill: #d0d7de; white-space: pre }
.comment { fill: #7ee787 }
.typed, .bold { fill: #ffffff; font-weight: bold }
.dim { fill: #9198a1 }
.red { fill: #ff7b72 }
.cyan { fill: #76e3ea }";

/// Text in one style, from a column on.
struct Span {
    column: usize,
    class: &'static str,
    text: String,
}

type Line = Vec<Span>;

/// Run with `UPDATE=1` to write it.
#[test]
#[ignore = "needs SUPERPOWERS, a clone of obra/superpowers"]
fn the_picture_of_installing_superpowers_is_current() {
    let mut world = with_superpowers();
    // These write `search_file`, and grant it.
    follow_steps(&mut world, 1..=4);

    let mut lines = Vec::new();
    for (comment, commands) in SCENES {
        lines.push(vec![Span { column: 0, class: "comment", text: format!("# {comment}") }]);
        for command in commands {
            lines.push(vec![Span { column: 0, class: "typed", text: format!("$ {command}") }]);
            lines.extend(lines_of(&world.shell_on_terminal(COLUMNS, command).last_screen()));
        }
        lines.push(Line::new());
    }
    lines.pop();

    let picture = draw(&lines);
    for outcome in ["Installed obra.superpowers", "Added codex", "buy milk", "Permission denied"] {
        assert_has(&picture, outcome);
    }
    assert_lacks(&picture, world.root.to_str().unwrap());
    assert_generated("docs/terminal.svg", &picture);
}

/// The rows above the cursor.
fn lines_of(screen: &Screen) -> Vec<Line> {
    let (rows, _) = screen.cursor_position();
    (0..rows).map(|row| spans_of(screen, row)).collect()
}

fn spans_of(screen: &Screen, row: u16) -> Line {
    let mut spans = Line::new();
    for column in 0..COLUMNS {
        let cell = screen.cell(row, column).unwrap();
        let class = class_of(cell);
        let text = if cell.has_contents() { cell.contents() } else { " " };
        match spans.last_mut() {
            Some(span) if span.class == class => span.text += text,
            _ => spans.push(Span { column: column.into(), class, text: text.into() }),
        }
    }
    spans.retain(|span| !span.text.trim().is_empty());
    spans
}

fn class_of(cell: &Cell) -> &'static str {
    match cell.fgcolor() {
        Color::Default if cell.bold() => "bold",
        Color::Default if cell.dim() => "dim",
        Color::Default => "plain",
        Color::Idx(1) => "red",
        Color::Idx(6) => "cyan",
        other => panic!("the picture has no style for {other:?}"),
    }
}

fn draw(lines: &[Line]) -> String {
    let width = usize::from(COLUMNS) * CELL_WIDTH + 2 * MARGIN;
    let height = lines.len() * LINE_HEIGHT + 2 * MARGIN;
    let size = format!(r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}""#);
    let mut svg = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} xml:space="preserve">"#),
        format!("<style>\n{STYLE}\n</style>"),
        r##"<rect width="100%" height="100%" rx="8" fill="#161b22"/>"##.to_owned(),
    ];
    for (row, line) in lines.iter().enumerate() {
        let baseline = MARGIN + row * LINE_HEIGHT + LINE_HEIGHT * 3 / 4;
        for Span { column, class, text } in line {
            let left = MARGIN + column * CELL_WIDTH;
            let text = text.trim_end().replace('&', "&amp;").replace('<', "&lt;");
            svg.push(format!(r#"<text x="{left}" y="{baseline}" class="{class}">{text}</text>"#));
        }
    }
    svg.join("\n") + "\n</svg>\n"
}
