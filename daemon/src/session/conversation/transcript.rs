//! Saved conversations: `conversations/ID.jsonl` in the home, a header and then one entry a line.
//!
//! A file is only ever appended to, so a kill can tear only its last line, which is dropped.

use std::{
    fs::{DirBuilder, File, OpenOptions, TryLockError},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use super::entry::Entry;
use crate::{
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
    tree::crash_point,
};

const VERSION: u32 = 1;
const SIZE_LIMIT: u64 = 256 << 20;
const HEADER_LIMIT: u64 = 64 << 10;
/// How long a session that is just ending may take to let go of its transcript.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// The folder of transcripts.
#[derive(Clone)]
pub struct Transcripts(PathBuf);

/// A transcript that this session alone may write.
pub struct Transcript(File);

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    workspace: String,
    #[serde(default)]
    title: String,
}

/// A saved conversation, as a list shows it.
pub struct Saved {
    pub id: String,
    pub workspace: String,
    /// The start of its first prompt.
    pub title: String,
    pub updated: SystemTime,
}

impl Transcripts {
    /// Autohand Code keeps its own, in another format, in `sessions`.
    pub fn in_home(home: &Path) -> Self {
        Self(home.join("conversations"))
    }

    pub fn create(&self, id: &str, workspace: &Path, prompt: &str) -> io::Result<Transcript> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let file =
            OpenOptions::new().append(true).create_new(true).mode(0o600).open(self.path(id))?;
        file.lock()?;
        let header = Header {
            version: VERSION,
            workspace: workspace.display().to_string(),
            title: shorten(prompt.trim().lines().next().unwrap_or_default(), 80),
        };
        let mut transcript = Transcript(file);
        transcript.append_line(serde_json::to_string(&header)?)?;
        Ok(transcript)
    }

    /// Newest first. A file whose header cannot be read has no workspace, and says so as its title.
    pub fn list(&self) -> Result<Vec<Saved>> {
        let mut all = self.newest_first()?;
        // A kill before the header leaves an empty file, which is no conversation.
        all.retain(|(_, id)| self.path(id).metadata().is_ok_and(|metadata| metadata.len() > 0));
        Ok(all.into_iter().map(|(updated, id)| self.describe(id, updated)).collect())
    }

    pub fn latest_in(&self, workspace: &Path) -> Result<Saved> {
        let workspace = workspace.display().to_string();
        let mut all = self.newest_first()?.into_iter().map(|(time, id)| self.describe(id, time));
        all.find(|saved| saved.workspace == workspace).ok_or_else(|| {
            Error::new(ErrorCode::NotFound, format!("no conversation is saved for {workspace}"))
                .hint("`autohand session list --all` shows those of other workspaces")
        })
    }

    pub fn find(&self, id: &str) -> Result<Saved> {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        match self.path(id).metadata() {
            Ok(metadata) if is_id && metadata.is_file() => {
                Ok(self.describe(id.to_owned(), metadata.modified()?))
            }
            _ => {
                let message = format!("there is no saved conversation `{}`", shorten(id, 40));
                Err(Error::new(ErrorCode::NotFound, message)
                    .hint("`autohand session list` shows their ids"))
            }
        }
    }

    pub fn read(&self, saved: &Saved) -> Result<Vec<Entry>> {
        let path = self.path(&saved.id);
        let bytes = read_all(fs_err::File::open(&path)?.file(), &path)?;
        parse(&path, whole_lines(&bytes))
    }

    /// Opens a transcript to go on with it.
    pub fn resume(&self, saved: &Saved) -> Result<(Transcript, Vec<Entry>)> {
        let mut file = self.lock(&saved.id, LOCK_WAIT)?;
        let path = self.path(&saved.id);
        let bytes = read_all(&file, &path)?;
        let whole = whole_lines(&bytes);
        let entries = parse(&path, whole)?;
        if whole.len() < bytes.len() {
            file.set_len(whole.len() as u64)?;
        }
        if !whole.ends_with(b"\n") {
            file.write_all(b"\n")?;
        }
        Ok((Transcript(file), entries))
    }

    pub fn delete(&self, saved: &Saved) -> Result<()> {
        let _lock = self.lock(&saved.id, LOCK_WAIT)?;
        Ok(fs_err::remove_file(self.path(&saved.id))?)
    }

    /// Deletes those that have not been written for this long, unless a session has them open.
    pub fn prune(&self, age: Duration) -> Result<()> {
        for (updated, id) in self.newest_first()? {
            if updated.elapsed().is_ok_and(|elapsed| elapsed > age)
                && let Ok(_lock) = self.lock(&id, Duration::ZERO)
            {
                fs_err::remove_file(self.path(&id))?;
            }
        }
        Ok(())
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.jsonl"))
    }

    fn newest_first(&self) -> Result<Vec<(SystemTime, String)>> {
        let files = match fs_err::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let identify = |file: fs_err::DirEntry| {
            let id = file.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
            let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
            Some((metadata.modified().ok()?, id))
        };
        let mut all: Vec<_> = files.flatten().filter_map(identify).collect();
        all.sort_by(|a, b| b.cmp(a));
        Ok(all)
    }

    fn describe(&self, id: String, updated: SystemTime) -> Saved {
        let read_header = || -> io::Result<Header> {
            let mut line = String::new();
            BufReader::new(File::open(self.path(&id))?.take(HEADER_LIMIT)).read_line(&mut line)?;
            Ok(serde_json::from_str(&line)?)
        };
        match read_header() {
            Ok(Header { workspace, title, .. }) => Saved { id, workspace, title, updated },
            Err(error) => {
                let title = format!("(cannot be read: {error})");
                Saved { id, workspace: String::new(), title, updated }
            }
        }
    }

    fn lock(&self, id: &str, patience: Duration) -> Result<File> {
        let file = fs_err::OpenOptions::new().read(true).append(true).open(self.path(id))?;
        let (file, _) = file.into_parts();
        let deadline = Instant::now() + patience;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(TryLockError::WouldBlock) => {
                    let message = format!("the conversation {id} is open in another session");
                    return Err(
                        Error::new(ErrorCode::Refused, message).hint("leave that one first")
                    );
                }
            }
        }
    }
}

impl Transcript {
    /// Wherever one of the `keys` occurs, as in a command's output, stars are written.
    pub fn append(&mut self, entry: &Entry, keys: &[String]) -> io::Result<()> {
        let line = serde_json::to_string(entry)?;
        if !keys.iter().any(|key| line.contains(key)) {
            return self.append_line(line);
        }
        let mut value = serde_json::to_value(entry)?;
        hide_keys_within(&mut value, keys);
        self.append_line(value.to_string())
    }

    fn append_line(&mut self, line: String) -> io::Result<()> {
        crash_point();
        self.0.write_all((line + "\n").as_bytes())
    }
}

pub fn hide_keys(text: &str, keys: &[String]) -> String {
    keys.iter().fold(text.to_owned(), |text, key| text.replace(key, "***"))
}

fn hide_keys_within(value: &mut Value, keys: &[String]) {
    match value {
        Value::String(text) => *text = hide_keys(text, keys),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_keys_within(item, keys)),
        Value::Object(fields) => fields.values_mut().for_each(|item| hide_keys_within(item, keys)),
        _ => {}
    }
}

fn read_all(mut file: &File, path: &Path) -> Result<Vec<u8>> {
    if file.metadata()?.len() > SIZE_LIMIT {
        let limit = SIZE_LIMIT >> 20;
        let message = format!("{} is larger than the limit of {limit} MiB", path.display());
        return Err(Error::new(ErrorCode::Io, message).hint("start a new conversation"));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All but a torn last line. One that lacks only its line break, as an editor may leave it, stays.
fn whole_lines(bytes: &[u8]) -> &[u8] {
    let last_start = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let last = &bytes[last_start..];
    let is_whole = last.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(last).is_ok();
    if is_whole { bytes } else { &bytes[..last_start] }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Entry>> {
    let unusable = |reason: String| {
        Error::new(ErrorCode::Io, format!("cannot read {}: {reason}", path.display()))
    };
    let damaged = |error: serde_json::Error| {
        unusable(format!("it is damaged on line {}", error.line()))
            .hint("remove that line and those after it, or delete the conversation")
    };
    let mut lines = serde_json::Deserializer::from_slice(bytes);
    let Header { version, .. } = Header::deserialize(&mut lines).map_err(damaged)?;
    if version != VERSION {
        return Err(unusable(format!("its format is version {version}")).hint("upgrade autohand"));
    }
    lines.into_iter().map(|entry| entry.map_err(damaged)).collect()
}
