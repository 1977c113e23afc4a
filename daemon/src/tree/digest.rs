//! The SHA-256 digest of a package's content, which is the same in any folder.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{BYTE_LIMIT, Item, Kind, Links, Listing, map_parallel, open_regular};

/// `sha256:` and 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// Hashes a series of fields. Each is led by its length, so that no two series collide.
    pub fn of_fields<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = Sha256::new();
        for field in fields {
            hasher.update((field.len() as u64).to_be_bytes());
            hasher.update(field);
        }
        Self(format!("sha256:{}", autohand_shared::hex(&hasher.finalize())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.strip_prefix("sha256:").unwrap_or_default();
        // Counting has no branch to mispredict, and a lock file may have thousands of these.
        let is_valid =
            digits.len() == 64 && digits.bytes().filter(u8::is_ascii_hexdigit).count() == 64;
        is_valid.then_some(Self(text)).ok_or("a digest is `sha256:` and 64 hexadecimal digits")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Listing {
    /// Lock files and grants store this, so its recipe must never change.
    pub fn digest(&self) -> io::Result<Digest> {
        if let Some(error) = self.errors.first() {
            return Err(io::Error::other(format!("{}: {}", self.root.display(), error.message)));
        }
        let contents = map_parallel(&self.items, 64, |item| item.content(&self.root));
        let contents = contents.into_iter().collect::<io::Result<Vec<_>>>()?;
        let fields = self.items.iter().zip(&contents).flat_map(|(item, content)| {
            [item.path.as_os_str().as_bytes(), item.kind.word().as_bytes(), content]
        });
        Ok(Digest::of_fields(fields))
    }
}

impl Item {
    /// A file's hash, or a link's target.
    pub fn content(&self, root: &Path) -> io::Result<Vec<u8>> {
        if let Kind::Symlink { target } = &self.kind {
            return Ok(target.as_os_str().as_bytes().to_vec());
        }
        let path = root.join(&self.path);
        hash_file(&path).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
        })
    }
}

impl Kind {
    /// Part of the digest's recipe.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Symlink { .. } => "symlink",
            Self::File { executable: true } => "executable",
            Self::File { executable: false } => "file",
        }
    }
}

fn hash_file(path: &Path) -> io::Result<Vec<u8>> {
    let (file, size) = open_regular(path, Links::Refuse)?;
    let mut reader =
        BufReader::with_capacity(size.clamp(512, 1 << 17) as usize, file.take(BYTE_LIMIT));
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        let length = chunk.len();
        if length == 0 {
            return Ok(hasher.finalize().to_vec());
        }
        hasher.update(chunk);
        reader.consume(length);
    }
}
