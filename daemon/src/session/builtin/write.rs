//! The built-in tools that change files. The user sees a diff, and nothing else changes.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use autohand_shared::resolve_existing_part;
use rustix::fs::{Access, XattrFlags, access, fgetxattr, flistxattr, fsetxattr};
use serde_json::Value;
use similar::DiffOp;

use super::{
    guard::{Guard, Named},
    prepared::{Prepared, text},
    read::is_free_in_workspace,
};
use crate::{
    diff,
    error::{Error, ErrorCode, Result},
    secrets::holds_private_key,
    session::extensions::Extensions,
    tools::{Call, RequestContext},
    tree::{Links, make_folder, open_regular, replace_file, sync_paths},
};

const FILE_SIZE_LIMIT: u64 = 16 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Linux's limit for an extended attribute's value, and for the list of their names.
const ATTRIBUTE_LIMIT: usize = 64 << 10;

struct Edit {
    /// `None` if the file is new.
    old: Option<String>,
    new: String,
}

pub fn write_file(request: &RequestContext, _: &Extensions, input: &Value) -> Result<Prepared> {
    let guard = Guard::new(request);
    let path = guard.resolve(text(input, "path"))?;
    prepare(request, &guard, path, |old| {
        if text(input, "path").ends_with('/') {
            return Err("it names a folder".to_owned());
        }
        let new = text(input, "contents");
        Ok(old.map_or_else(|| new.to_owned(), |old| in_the_form_of(old, new)))
    })
}

pub fn search_replace(request: &RequestContext, _: &Extensions, input: &Value) -> Result<Prepared> {
    let guard = Guard::new(request);
    let path = guard.resolve(text(input, "path"))?;
    // Whether a search matches tells something of the content.
    guard.check_readable(&path)?;
    prepare(request, &guard, path, |old| {
        let old = old.ok_or("the file does not exist")?;
        // The model searches what `read_file` showed it, where every line ends in `\n`.
        let shown = old.replace("\r\n", "\n");
        let search = text(input, "search").replace("\r\n", "\n");
        let replace = text(input, "replace").replace("\r\n", "\n");
        match shown.matches(&search).count() {
            1 => Ok(in_the_form_of(old, &shown.replacen(&search, &replace, 1))),
            0 => Err("the text to search for is not in the file".to_owned()),
            count => {
                Err(format!("the text to search for occurs {count} times; add its surroundings"))
            }
        }
    })
}

fn prepare(
    request: &RequestContext,
    guard: &Guard,
    path: Named,
    change: impl FnOnce(Option<&str>) -> Result<String, String>,
) -> Result<Prepared> {
    guard.check_writable(&path)?;
    let subject = guard.subject(&path, false);
    let name = guard.display(&path.real);
    if path.real.exists() {
        // A model cannot know what it would destroy.
        let reading = Call::new("read_file", Value::Null, subject.clone());
        let rules = request.config()?.rules;
        guard.check_readable(&path).and_then(|()| reading.check_not_forbidden(&rules)).map_err(
            |error| Error { message: format!("{name} is never replaced: {error}"), ..error },
        )?;
    }
    let plan = || {
        let old = read_replaceable(&path.real).map_err(|error| error.to_string())?;
        Ok(Edit { new: change(old.as_deref())?, old })
    };
    let planned = plan().map_err(|reason: String| {
        Error::new(ErrorCode::InvalidArguments, format!("cannot change {name}: {reason}"))
    });
    let details = match &planned {
        Ok(edit) => diff::diff_lines(edit.old.as_deref().unwrap_or_default(), &edit.new),
        Err(error) if is_free_in_workspace(guard, &path.real) => return Err(error.clone()),
        // Where a model has to ask to read, even the reason for failing is the user's to give away.
        Err(error) => error.message.clone(),
    };
    let umask = request.caller.umask;
    let write = move |_: &_| planned?.apply(&path.real, &name, umask);
    Ok(Prepared { details, ..Prepared::files(subject, write) })
}

impl Edit {
    fn apply(self, real: &Path, name: &str, umask: u32) -> Result<String> {
        if resolve_existing_part(real) != real || read_replaceable(real)? != self.old {
            let message = format!("{name} changed in the meantime, so nothing was written");
            return Err(Error::new(ErrorCode::Changed, message));
        }
        if self.old.is_some() {
            replace_content(real, self.new.as_bytes()).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot write {name}: {error}"))
            })?;
        } else {
            make_folder(real.parent().unwrap_or(real), umask)?;
            replace_file(real, self.new.as_bytes(), 0o666 & !umask)?;
        }
        let unit = if self.new.len() == 1 { "byte" } else { "bytes" };
        Ok(format!("Wrote {} {unit} to {name}.", self.new.len()))
    }
}

/// The text of a file that may be replaced, or `None` if there is no file.
fn read_replaceable(path: &Path) -> io::Result<Option<String>> {
    let (mut file, size) = match open_regular(path, Links::Refuse) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let refuse = |reason: &str| Err(io::Error::other(reason));
    let metadata = file.metadata()?;
    if size > FILE_SIZE_LIMIT {
        return refuse("it is larger than the limit of 16 MiB");
    }
    // A rename would replace it whatever its mode says.
    if metadata.permissions().readonly() || access(path, Access::WRITE_OK).is_err() {
        return refuse("it is read-only");
    }
    // Replacing it would part it from its other names, and writing into it would change them all.
    if metadata.nlink() > 1 {
        return refuse("it is a hard link, so a change would not stop at this path");
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    match String::from_utf8(bytes) {
        Ok(text) if holds_private_key(&text) => refuse("it holds a private key"),
        Ok(text) if !text.contains('\0') => Ok(Some(text)),
        _ => refuse("it is not UTF-8 text"),
    }
}

/// Gives `new` what `read_file` does not show of `old`: its byte-order mark and its line ends. A
/// line that stays keeps its own end, and a new one gets the commoner.
fn in_the_form_of(old: &str, new: &str) -> String {
    let (mark, old) = match old.strip_prefix(BYTE_ORDER_MARK) {
        Some(rest) => (BYTE_ORDER_MARK, rest),
        None => ("", old),
    };
    let new = if mark.is_empty() { new } else { new.trim_start_matches(BYTE_ORDER_MARK) };
    if !old.contains("\r\n") {
        return format!("{mark}{new}");
    }
    let is_mostly_crlf = 2 * old.matches("\r\n").count() >= old.matches('\n').count();
    let usual_end = if is_mostly_crlf { "\r\n" } else { "\n" };
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let shown = old.replace("\r\n", "\n");
    let shown: Vec<_> = shown.split_inclusive('\n').collect();
    let wanted = new.replace("\r\n", "\n");
    let wanted: Vec<_> = wanted.split_inclusive('\n').collect();
    let mut text = mark.to_owned();
    for step in diff::steps(&shown, &wanted) {
        if let DiffOp::Equal { .. } = step {
            text.extend(old_lines[step.old_range()].iter().copied());
        } else {
            text.extend(wanted[step.new_range()].iter().map(|line| line.replace('\n', usual_end)));
        }
    }
    text
}

/// Replaces a file in one rename, by one with the same owner, mode and extended attributes.
fn replace_content(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (old, _) = open_regular(path, Links::Refuse)?;
    let folder = path.parent().unwrap_or(path);
    let mut new = tempfile::Builder::new().prefix(".autohand-").tempfile_in(folder)?;
    new.write_all(bytes)?;
    copy_metadata(&old, new.as_file())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    sync_paths(&[folder])
}

fn copy_metadata(old: &File, new: &File) -> io::Result<()> {
    let metadata = old.metadata()?;
    let made = new.metadata()?;
    if made.uid() != metadata.uid() || made.gid() != metadata.gid() {
        fchown(new, Some(metadata.uid()), Some(metadata.gid()))
            .map_err(|_| io::Error::other("its owner or group could not be kept"))?;
    }
    let mut names = vec![0; ATTRIBUTE_LIMIT];
    let mut value = vec![0; ATTRIBUTE_LIMIT];
    // A file system without attributes has none to lose.
    let length = flistxattr(old, &mut names[..]).unwrap_or(0);
    // The system gives a new file its own security label.
    let is_users = |name: &&[u8]| !name.is_empty() && !name.starts_with(b"security.");
    for name in names[..length].split(|byte| *byte == 0).filter(is_users) {
        let length = fgetxattr(old, name, &mut value[..])?;
        fsetxattr(new, name, &value[..length], XattrFlags::empty())?;
    }
    new.set_permissions(metadata.permissions())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_mark_and_each_lines_end() {
        for (old, new, written) in [
            ("a\nb\n", "a\nc\n", "a\nc\n"),
            ("\u{feff}a\r\nb\r\n", "a\nc\nd", "\u{feff}a\r\nc\r\nd"),
            ("\u{feff}a\n", "\u{feff}b\n", "\u{feff}b\n"),
            ("a\r\nb\nc\nd\n", "a\nb\nx\nd\n", "a\r\nb\nx\nd\n"),
            ("a\r\nb", "a\r\nb\r\n", "a\r\nb\r\n"),
        ] {
            assert_eq!(in_the_form_of(old, new), written, "{old:?} to {new:?}");
        }
    }
}
