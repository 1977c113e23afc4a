//! A conversation is a list of entries that only grows. What a model is sent follows from them.

mod compaction;
mod entry;
#[cfg(test)]
mod fuzz;
mod history;
#[cfg(test)]
mod tests;
mod transcript;
pub mod turn;

use std::{
    io,
    path::{Path, PathBuf},
};

use self::transcript::{Transcript, hide_keys};
pub use self::{
    compaction::{Budget, INSTRUCTIONS as SUMMARY_INSTRUCTIONS, Plan},
    entry::{Entry, StopReason},
    history::{FOUND_LIMIT, History},
    transcript::{Saved, Transcripts},
};
use super::model::Usage;
use crate::error::Result;

#[derive(Default)]
pub struct Conversation {
    history: History,
    /// Absent if it is not saved.
    saving: Option<Saving>,
    /// The providers' keys, which are kept out of the transcript.
    pub keys: Vec<String>,
    /// Why saving stopped, until the user has been told.
    pub save_error: Option<io::Error>,
}

struct Saving {
    id: String,
    transcripts: Transcripts,
    workspace: PathBuf,
    /// There is no file until something has been said.
    transcript: Option<Transcript>,
}

impl Conversation {
    pub fn saved_in(transcripts: Transcripts, workspace: PathBuf) -> Self {
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        let saving = Saving { id, transcripts, workspace, transcript: None };
        Self { saving: Some(saving), ..Self::default() }
    }

    /// Goes on with a saved conversation, and adds to its transcript.
    pub fn resume(transcripts: Transcripts, saved: Saved) -> Result<Self> {
        let (transcript, entries) = transcripts.resume(&saved)?;
        let saving = Saving {
            id: saved.id,
            transcripts,
            workspace: saved.workspace.into(),
            transcript: Some(transcript),
        };
        Ok(Self::replay(entries, Some(saving)))
    }

    /// Goes on from these entries, and saves nothing.
    pub fn unsaved(entries: Vec<Entry>) -> Self {
        Self::replay(entries, None)
    }

    fn replay(entries: Vec<Entry>, saving: Option<Saving>) -> Self {
        let mut conversation = Self { saving, ..Self::default() };
        for entry in entries {
            conversation.history.apply(entry);
        }
        if conversation.history.task().is_some() {
            let stop = StopReason::Interrupted;
            conversation.record(Entry::End { stop, error: None, usage: Usage::default() });
        }
        conversation
    }

    pub fn id(&self) -> Option<&str> {
        self.saving.as_ref().map(|saving| saving.id.as_str())
    }

    /// The workspace that it began in, if it is saved.
    pub fn workspace(&self) -> Option<&Path> {
        self.saving.as_ref().map(|saving| saving.workspace.as_path())
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    /// The write is a small append that waits for no disk, so that a turn that is being dropped can
    /// still record its end. After a failed one, saving stops: a transcript must have no gap.
    pub fn record(&mut self, entry: Entry) {
        if let Some(saving) = &mut self.saving
            && let Err(error) = saving.append(&entry, &self.keys)
        {
            self.saving = None;
            self.save_error = Some(error);
        }
        self.history.apply(entry);
    }
}

impl Saving {
    fn append(&mut self, entry: &Entry, keys: &[String]) -> io::Result<()> {
        if let (None, Entry::Prompt { text }) = (&self.transcript, entry) {
            let prompt = hide_keys(text, keys);
            self.transcript = Some(self.transcripts.create(&self.id, &self.workspace, &prompt)?);
        }
        self.transcript.as_mut().map_or(Ok(()), |transcript| transcript.append(entry, keys))
    }
}
