//! Mutated transcripts.

use std::fs;

use super::{Conversation, Entry, Transcripts, turn::next};
use crate::fuzz::fuzz;

const TRANSCRIPT: &str = concat!(
    "{\"version\":1,\"workspace\":\"/w\",\"title\":\"é\"}\n",
    "{\"prompt\":{\"text\":\"é\"}}\n",
    "{\"reply\":{\"message\":{\"text\":\"a\",\"calls\":[{\"id\":\"a\",\"name\":\"b\",\
     \"arguments\":\"{}\"}],\"reasoning\":{\"origin\":\"o\",\"original\":[]}},\"tokens\":15}}\n",
    "{\"result\":{\"text\":\"🙂🙂🙂🙂\",\"found\":[\"b\"]}}\n",
    "{\"compaction\":{\"summary\":\"s\",\"kept\":2,\"resultLimit\":9}}\n",
    "{\"end\":{\"stop\":\"context_full\",\"usage\":{\"input\":10,\"cached\":4,\"output\":5}}}\n",
    "{\"prompt\":{\"text\":\"more\"}}\n",
);

/// One that is refused stays as it is. One that resumes keeps its entries, and takes more.
#[test]
fn transcripts() {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("conversations/1.jsonl");
    fs::create_dir(file.parent().unwrap()).unwrap();
    let transcripts = Transcripts::in_home(home.path());
    let saved = || transcripts.find("1").unwrap();
    fuzz(TRANSCRIPT, |text, random| {
        // Whole lines also change places, which gives entries in an order that no session would.
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        if lines.len() > 1 && random.bool() {
            random.shuffle(&mut lines[1..]);
        }
        let text = lines.concat();
        fs::write(&file, &text).unwrap();
        let before = transcripts.read(&saved());
        let Ok(mut conversation) = Conversation::resume(transcripts.clone(), saved()) else {
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
            return false;
        };
        conversation.record(Entry::Prompt { text: "next".to_owned() });
        conversation.history().tokens(0);
        next(conversation.history());
        let after = transcripts.read(&saved()).unwrap();
        assert!(after.starts_with(&before.unwrap()));
        assert_eq!(after.last(), Some(&Entry::Prompt { text: "next".to_owned() }));
        true
    });
}
