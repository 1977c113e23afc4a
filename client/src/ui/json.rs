//! Prints JSON as it is encoded, so that a long result needs no more memory than a short one.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::{exit_without_output, is_hidden, replace, write};

/// What a pipe holds.
const CHUNK: usize = 64 << 10;

type Output = BufWriter<Escaped>;

pub fn json(value: &impl Serialize) {
    print(|output| serde_json::to_writer_pretty(output, value));
}

/// Prints a value on one line, and says whether anyone is still reading.
pub fn json_line(value: &impl Serialize) -> bool {
    print(|output| serde_json::to_writer(output, value))
}

fn print(encode: impl FnOnce(&mut Output) -> serde_json::Result<()>) -> bool {
    // No other thread's output may come between two chunks.
    let _stdout = io::stdout().lock();
    let mut output = BufWriter::with_capacity(CHUNK, Escaped { is_read: true });
    let encoded = encode(&mut output).map_err(io::Error::from);
    if let Err(error) = encoded.and_then(|()| output.write_all(b"\n")).and_then(|()| output.flush())
    {
        exit_without_output(&error);
    }
    output.get_ref().is_read
}

/// Standard output. JSON must escape only the first 32 control characters, and a terminal obeys
/// more. Each chunk is whole characters, because the encoder's pieces are and none is split.
struct Escaped {
    is_read: bool,
}

impl Write for Escaped {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(chunk).map_err(io::Error::other)?;
        self.is_read = if text.is_ascii() && !text.contains('\x7f') {
            write(chunk)
        } else {
            write(replace(text, |c| c > '~' && is_hidden(c), escape).as_bytes())
        };
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn escape(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}
