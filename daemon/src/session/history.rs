//! Keeps a conversation in a form that providers accept.

use autohand_shared::bounded;
use genai::chat::{ChatMessage, ContentPart, ToolCall};
use serde_json::json;

/// When a stream numbers its first call 1, the library fills place 0 with that call's beginning.
/// Running that too would run the tool twice, once with its defaults.
pub fn without_fillers(parts: Vec<ContentPart>) -> Vec<ContentPart> {
    let is_filler = |index: usize| match (&parts[index], parts.get(index + 1)) {
        (ContentPart::ToolCall(call), Some(ContentPart::ToolCall(next))) => {
            let is_unfinished = call.fn_arguments.as_object().is_none_or(|given| given.is_empty());
            !call.call_id.is_empty()
                && (&call.call_id, &call.fn_name) == (&next.call_id, &next.fn_name)
                && (is_unfinished || call.fn_arguments == next.fn_arguments)
        }
        _ => false,
    };
    (0..parts.len()).filter(|index| !is_filler(*index)).map(|index| parts[index].clone()).collect()
}

/// Providers reject a history whose tool arguments are not an object, even ones that they sent.
pub fn replayable(part: ContentPart) -> ContentPart {
    match part {
        ContentPart::ToolCall(call) if !call.fn_arguments.is_object() => {
            ToolCall { fn_arguments: json!({}), ..call }.into()
        }
        other => other,
    }
}

/// Takes back what overflowed the context in this turn, or every later prompt would fail too.
pub fn make_room(messages: &mut Vec<ChatMessage>, start: usize) {
    if messages.len() == start + 1 {
        messages.pop();
    }
    for part in messages[start..].iter_mut().flat_map(|message| message.content.iter_mut()) {
        if let ContentPart::ToolResponse(response) = part {
            response.content = bounded(&response.content, 1_000);
        }
    }
}
