//! Writes a skill in each host's form: where it can, as a link to the package's own folder.

use std::{fs, path::PathBuf};

use serde_json::json;

use super::{
    host::{CLAUDE_COMMANDS, CommandForm, Host, REWRITTEN_SKILLS, SHARED_SKILLS},
    places::Places,
    references::unqualify,
    wanted::{Wanted, Written, markdown, toml},
};
use crate::{
    diagnostic::{Code, Report},
    package::{Document, FILE_SIZE_LIMIT, Skill, aliases::fill_in_folders},
    registry::Installation,
    tree::{Links, read_text},
};

const CODEX_POLICY: &str = "policy:\n  allow_implicit_invocation: false\n";
const PEOPLE_ONLY_KEY: &str = "disable-model-invocation";

/// A skill, read once for all hosts.
pub struct Prepared<'a> {
    skill: &'a Skill,
    places: &'a Places<'a>,
    /// Its folder in the extension root, which does not exist until the transaction commits.
    folder: PathBuf,
    /// With its variables filled, and a line that says where its other files are.
    body: String,
    frontmatter: String,
    /// Whether hosts can read the package's own file as it is.
    is_portable: bool,
}

impl<'a> Prepared<'a> {
    pub fn new(
        skill: &'a Skill,
        owner: &Installation,
        places: &'a Places<'a>,
    ) -> Result<Self, String> {
        let package = places.root.join(&owner.id);
        let inside =
            skill.folder().strip_prefix(&owner.package.root).map_err(|error| error.to_string())?;
        let folder: PathBuf = package.join(inside).components().collect();
        let shown = places.for_model(&folder);

        let file = &skill.origin.file;
        let text =
            read_text(file, FILE_SIZE_LIMIT, Links::Refuse).map_err(|error| error.to_string())?;
        let document = Report::first_error(Code::InvalidSkill, file, &text, Document::parse)?;
        let shown_package = places.for_model(&package);
        let mut body = unqualify(document.body, owner);
        fill_in_folders(&mut body, &shown_package, Some(&shown));
        let original = &text[..text.trim_end().len() - document.body.len()];
        let mut frontmatter = frontmatter_for_hosts(skill, &document, original)?;
        // `allowed-tools` must name a script as the body does. Any other path could break the YAML.
        if shown.chars().all(|c| c.is_alphanumeric() || "/._- ".contains(c)) {
            fill_in_folders(&mut frontmatter, &shown_package, Some(&shown));
        }
        let is_portable =
            body == document.body && frontmatter == original && file.ends_with("SKILL.md");
        body.push_str(&format!("\n\nThis skill's other files are in `{shown}`."));
        Ok(Self { skill, places, folder, body, frontmatter, is_portable })
    }

    pub fn write(&self, host: Host) -> Written {
        let scope = self.places.scope();
        let own_command = format!("{}/{}.md", CLAUDE_COMMANDS.in_scope(scope), self.skill.name);
        if host == Host::Claude && self.places.has(&own_command) {
            return Err(format!("it would take the place of {}", self.places.show(&own_command)));
        }
        if !self.skill.is_for_people_only {
            return self.linked_in(host.facts().skills.in_scope(scope));
        }
        let Some((place, form)) = host.facts().commands else {
            return Err("it cannot keep a skill from the model".to_owned());
        };
        let folder = place.in_scope(scope);
        if self.places.resolve(folder) == self.places.resolve(SHARED_SKILLS.in_scope(scope)) {
            return Err(format!("{folder} is shared with hosts that would offer it to the model"));
        }
        let name = &self.skill.name;
        let description = &self.skill.description;
        let runs_commands =
            || Err("it would run commands or read files that the text names".to_owned());
        match form {
            CommandForm::Skill => self.linked_in(folder),
            CommandForm::CodexSkill => {
                // It has a folder of its own, whose `agents` is never a link into the package.
                let rewritten = format!("{REWRITTEN_SKILLS}/{name}.codex");
                let policy = format!("{rewritten}/agents/openai.yaml");
                let mut files = vec![Wanted::text(policy, CODEX_POLICY.to_owned())];
                files.extend(self.rewritten_in(folder, &rewritten, &["agents"])?);
                Ok(files)
            }
            CommandForm::GeminiToml if self.body.contains("!{") || self.body.contains("@{") => {
                runs_commands()
            }
            CommandForm::GeminiToml => {
                let prompt = self.body.replace("$ARGUMENTS", "{{args}}");
                let text = toml(&json!({"description": description, "prompt": prompt}));
                Ok(vec![Wanted::text(format!("{folder}/{name}.toml"), text)])
            }
            CommandForm::OpencodeMarkdown if self.body.contains("!`") => runs_commands(),
            CommandForm::OpencodeMarkdown => {
                let text = markdown(&json!({"description": description}), &self.body);
                Ok(vec![Wanted::text(format!("{folder}/{name}.md"), text)])
            }
        }
    }

    fn linked_in(&self, folder: &str) -> Written {
        let name = &self.skill.name;
        if self.is_portable {
            return Ok(vec![Wanted::link(format!("{folder}/{name}"), self.folder.clone())]);
        }
        self.rewritten_in(folder, &format!("{REWRITTEN_SKILLS}/{name}"), &[])
    }

    /// A new `SKILL.md` in `rewritten`, with a link to each of the original's neighbours that is
    /// not `left_out`, and a link to that folder in the host's `folder`.
    fn rewritten_in(&self, folder: &str, rewritten: &str, left_out: &[&str]) -> Written {
        let text = format!("{}{}\n", self.frontmatter, self.body);
        let mut files = vec![Wanted::text(format!("{rewritten}/SKILL.md"), text)];
        let entries = fs::read_dir(self.skill.folder()).map_err(|error| error.to_string())?;
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        for name in names {
            let is_skipped = name.starts_with('.')
                || name.eq_ignore_ascii_case("SKILL.md")
                || name == "__pycache__"
                || left_out.contains(&&*name);
            if !is_skipped {
                files.push(Wanted::link(format!("{rewritten}/{name}"), self.folder.join(name)));
            }
        }
        let name = format!("{folder}/{}", self.skill.name);
        files.push(Wanted::link(name, self.places.resolve(rewritten)?));
        Ok(files)
    }
}

/// Drops `hooks`, which Claude Code would run unasked, and anything above the first `---`. Hosts
/// know only one spelling of "not for the model", so any other becomes that.
fn frontmatter_for_hosts(
    skill: &Skill,
    document: &Document,
    original: &str,
) -> Result<String, String> {
    let must_respell =
        skill.is_for_people_only && document.fields.get(PEOPLE_ONLY_KEY) != Some(&json!(true));
    let dropped: &[&str] = if must_respell { &["hooks", PEOPLE_ONLY_KEY] } else { &["hooks"] };
    let mut spans = Vec::new();
    for key in dropped {
        let span = document.span_of(key);
        if span.is_empty() && document.fields.contains_key(*key) {
            return Err(format!("`{key}` cannot be taken out of its frontmatter"));
        }
        spans.push(span);
    }
    spans.sort_by_key(|span| span.start);
    let mut text = original.to_owned();
    for span in spans.into_iter().rev() {
        text.replace_range(span, "");
    }
    text.drain(..text.find("---").unwrap_or_default());
    if must_respell {
        text = text.replacen('\n', &format!("\n{PEOPLE_ONLY_KEY}: true\n"), 1);
    }
    Ok(text)
}
