//! Compares what is wanted with the disk and the record. It replaces or deletes only what we wrote
//! and nobody has changed since.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    host::{is_delivered_file, is_settings_file},
    places::Places,
    record::{Fingerprint, Merged, Record},
    settings::{Document, Entry, Found, Setting},
    wanted::{Body, Wanted},
};
use crate::tree::{Content, Links, open_regular};

const SIZE_LIMIT: u64 = 64 << 20;

/// Why a file cannot be brought up to date.
#[derive(Clone)]
pub enum Obstacle {
    /// This is someone else's.
    Taken(String),
    /// A symlink makes this settings file another host's too, and it can hold only one entry.
    Shared(String),
    /// We wrote this, and someone has changed it.
    Edited(String),
    Unusable(String),
}

pub struct Merger<'a> {
    places: &'a Places<'a>,
    old: &'a Record,
    umask: u32,
    folders: HashMap<String, Result<PathBuf, String>>,
    /// The old record's files by real path, since two names may lead to one file.
    owned: BTreeMap<PathBuf, &'a str>,
    /// The real paths that are still wanted.
    wanted: HashSet<PathBuf>,
    settings: BTreeMap<&'a str, Result<SettingsFile, Obstacle>>,
    outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    pub record: Record,
    pub changes: Vec<(PathBuf, Content)>,
    pub outdated: Vec<String>,
    pub spare_folders: Vec<PathBuf>,
    /// What is no longer wanted, but has to stay.
    pub leftovers: Vec<Obstacle>,
}

struct SettingsFile {
    path: PathBuf,
    /// Absent if the file is.
    original: Option<TextFile>,
    document: Document,
    merged: Merged,
}

struct TextFile {
    text: String,
    mode: u32,
}

/// What is at a path.
#[derive(PartialEq)]
enum Occupant {
    Nothing,
    Known(Fingerprint),
    /// A folder, or anything else that we never write.
    Other,
}

impl<'a> Merger<'a> {
    pub fn new(places: &'a Places<'a>, old: &'a Record, umask: u32) -> Self {
        let mut merger = Self {
            places,
            old,
            umask,
            folders: HashMap::new(),
            owned: BTreeMap::new(),
            wanted: HashSet::new(),
            settings: BTreeMap::new(),
            outcome: Outcome::default(),
        };
        merger.outcome.record.folders = old.folders.clone();
        for name in old.files.keys().filter(|name| is_delivered_file(name, places.scope())) {
            if let Ok(path) = merger.locate(name) {
                merger.owned.insert(path, name);
            }
        }
        merger
    }

    pub fn add(&mut self, wanted: Wanted) -> Result<(), Obstacle> {
        match wanted {
            Wanted::File { name, content } => self.add_file(name, content),
            Wanted::Setting { name, setting } => self.add_setting(name, setting),
        }
    }

    /// Takes away all that was not added again. `new` supplies the hosts.
    pub fn finish(mut self, new: Record) -> Outcome {
        self.remove_files();
        for name in self.old.settings.keys() {
            if is_settings_file(name, self.places.scope()) {
                self.open(name);
            }
        }
        for (name, file) in std::mem::take(&mut self.settings) {
            match file {
                Ok(file) => self.close(name, file),
                // What we added is still in it, to be taken out once it can be read again.
                Err(obstacle) => {
                    if let Some(merged) = self.old.settings.get(name) {
                        self.outcome.record.settings.insert(name.to_owned(), merged.clone());
                        self.outcome.leftovers.push(obstacle);
                    }
                }
            }
        }
        self.release_folders();
        self.outcome.record.hosts = new.hosts;
        self.outcome.record.machine = new.machine;
        self.outcome
    }

    /// The real path of a name. A symlink at the name itself is not followed.
    fn locate(&mut self, name: &str) -> Result<PathBuf, Obstacle> {
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        let places = self.places;
        let real = self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let real = places.resolve(folder)?;
            match real.ancestors().find(|path| path.symlink_metadata().is_ok()) {
                Some(existing) if existing.is_dir() => Ok(real),
                _ => Err(format!("{} is not a folder", places.show(folder))),
            }
        });
        real.as_ref().map(|real| real.join(file)).map_err(|why| Obstacle::Unusable(why.clone()))
    }

    fn add_file(&mut self, name: String, body: Body) -> Result<(), Obstacle> {
        let path = self.locate(&name)?;
        let (fingerprint, content) = match body {
            Body::Link(target) => {
                let text = self.places.link_text(path.parent().unwrap_or(&path), &target);
                (Fingerprint::Link(text.clone()), Content::Symlink(text))
            }
            Body::Text(text) => (Fingerprint::of_text(&text), self.file(text, None)),
        };
        let is_first = self.wanted.insert(path.clone());
        let recorded = self.owned.get(&path).map(|name| &self.old.files[*name]);
        let needs_writing = match (occupant(&path), recorded) {
            (Occupant::Nothing, _) => true,
            (Occupant::Known(found), _) if found == fingerprint => false,
            (Occupant::Known(found), Some(ours)) if found == *ours => true,
            (_, Some(ours)) => {
                let shown = self.places.show(&name);
                self.outcome.record.files.insert(name, ours.clone());
                return Err(Obstacle::Edited(shown));
            }
            (_, None) => return Err(Obstacle::Taken(self.places.show(&name))),
        };
        if needs_writing && is_first {
            self.change(&name, path, content);
        }
        self.outcome.record.files.insert(name, fingerprint);
        Ok(())
    }

    fn remove_files(&mut self) {
        for (path, name) in std::mem::take(&mut self.owned) {
            if self.wanted.contains(&path) {
                continue;
            }
            match occupant(&path) {
                Occupant::Nothing => {}
                Occupant::Known(found) if found == self.old.files[name] => {
                    self.change(name, path, Content::Nothing);
                }
                _ => self.outcome.leftovers.push(Obstacle::Edited(self.places.show(name))),
            }
        }
    }

    fn add_setting(&mut self, name: &'a str, setting: Setting) -> Result<(), Obstacle> {
        let shown = format!("`{}` in {}", setting.keys.join("."), self.places.show(name));
        let mut earlier = self.old.settings.get(name).into_iter().flat_map(|merged| &merged.added);
        let recorded = earlier.find(|earlier| earlier.keys == setting.keys);
        let file = self.open(name).as_mut().map_err(|obstacle| obstacle.clone())?;
        match (file.document.find(&setting), recorded) {
            // The person has set it themselves, so it stays when we go.
            (Found::Same, None) => return Ok(()),
            (Found::Same, Some(_)) => {}
            // Our only item is an allow rule. Whoever took it out wants to be asked.
            (Found::Nothing, Some(Setting { entry: Entry::Item(_), .. }))
                if file.original.is_some() => {}
            (Found::Other, None) => return Err(Obstacle::Taken(shown)),
            (Found::Other, Some(ours)) if file.document.find(ours) != Found::Same => {
                file.merged.added.push(ours.clone());
                return Err(Obstacle::Edited(shown));
            }
            (Found::Nothing | Found::Other, _) => {
                let is_new = |keys: &&[String]| match keys {
                    [] => file.original.is_none(),
                    keys => !file.document.has(keys),
                };
                let created: Vec<_> = setting.containers().filter(is_new).map(Vec::from).collect();
                if file.document.put(&setting).is_none() {
                    return Err(Obstacle::Unusable(format!("there is no place for {shown}")));
                }
                file.merged.created.extend(created);
            }
        }
        file.merged.added.push(setting);
        Ok(())
    }

    fn open(&mut self, name: &'a str) -> &mut Result<SettingsFile, Obstacle> {
        let file = match self.settings.remove(name) {
            Some(opened) => opened,
            None => self.read_settings(name),
        };
        self.settings.entry(name).or_insert(file)
    }

    fn read_settings(&mut self, name: &str) -> Result<SettingsFile, Obstacle> {
        self.locate(name)?;
        let shown = self.places.show(name);
        let path = self.places.resolve(name).map_err(Obstacle::Unusable)?;
        if self.settings.values().flatten().any(|other| other.path == path) {
            return Err(Obstacle::Shared(shown));
        }
        let unusable = |why: String| Obstacle::Unusable(format!("cannot read {shown}: {why}"));
        let original = read_exactly(&path).map_err(|error| unusable(error.to_string()))?;
        let text = original.as_ref().map_or("", |file| &file.text);
        let document = Document::parse(name, text).map_err(unusable)?;
        let created = self.old.settings.get(name).map(|merged| merged.created.clone());
        let merged = Merged { added: Vec::new(), created: created.unwrap_or_default() };
        Ok(SettingsFile { path, original, document, merged })
    }

    /// Takes out what is no longer wanted, and writes the file if it has changed.
    fn close(&mut self, name: &str, file: SettingsFile) {
        let SettingsFile { path, original, mut document, mut merged } = file;
        for earlier in self.old.settings.get(name).into_iter().flat_map(|merged| &merged.added) {
            if merged.added.iter().any(|setting| setting.keys == earlier.keys) {
                continue;
            }
            match (document.find(earlier), &earlier.entry) {
                (Found::Same, _) => document.remove(earlier),
                (Found::Other, Entry::Value(_)) => {
                    let shown =
                        format!("`{}` in {}", earlier.keys.join("."), self.places.show(name));
                    self.outcome.leftovers.push(Obstacle::Edited(shown));
                }
                _ => {}
            }
        }
        // In this order, each container comes before the one that holds it.
        let mut is_file_spare = false;
        for keys in merged.created.clone().into_iter().rev() {
            let is_needed = merged.added.iter().any(|setting| setting.keys.starts_with(&keys));
            if !is_needed && document.is_blank(&keys) {
                document.remove_key(&keys);
                is_file_spare = keys.is_empty();
                merged.created.remove(&keys);
            }
        }
        let text = document.to_text();
        match original {
            Some(_) if is_file_spare => self.change(name, path, Content::Nothing),
            Some(original) if original.text != text => {
                self.change(name, path, self.file(text, Some(original.mode)));
            }
            None if !merged.added.is_empty() => self.change(name, path, self.file(text, None)),
            _ => {}
        }
        if !merged.added.is_empty() {
            self.outcome.record.settings.insert(name.to_owned(), merged);
        }
    }

    fn file(&self, text: String, mode: Option<u32>) -> Content {
        Content::File { bytes: text.into_bytes(), mode: mode.unwrap_or(0o666 & !self.umask) }
    }

    fn change(&mut self, name: &str, path: PathBuf, content: Content) {
        let folders = Path::new(name).ancestors().zip(path.ancestors()).skip(1);
        for (folder, _) in folders.take_while(|(_, real)| !real.is_dir()) {
            self.outcome.record.folders.extend(folder.to_str().map(str::to_owned));
        }
        self.outcome.outdated.push(self.places.show(name));
        self.outcome.changes.push((path, content));
    }

    /// Forgets the folders that hold nothing of ours any more.
    fn release_folders(&mut self) {
        let record = &mut self.outcome.record;
        let scope = self.places.scope();
        let is_ours =
            |name: &&String| is_delivered_file(name, scope) || is_settings_file(name, scope);
        let in_use = folders_of(record.files.keys().chain(record.settings.keys()));
        let were_in_use =
            folders_of(self.old.files.keys().chain(self.old.settings.keys()).filter(is_ours));
        let unused: Vec<_> =
            record.folders.extract_if(.., |folder| !in_use.contains(Path::new(folder))).collect();
        for folder in unused.iter().rev().filter(|folder| were_in_use.contains(Path::new(folder))) {
            self.outcome.spare_folders.extend(self.places.resolve(folder));
        }
    }
}

/// The names, and every folder above them.
fn folders_of<'a>(names: impl Iterator<Item = &'a String>) -> HashSet<&'a Path> {
    names.flat_map(|name| Path::new(name).ancestors()).collect()
}

fn occupant(path: &Path) -> Occupant {
    if let Ok(target) = path.read_link() {
        return Occupant::Known(Fingerprint::Link(target));
    }
    match read_exactly(path) {
        Ok(None) => Occupant::Nothing,
        Ok(Some(file)) => Occupant::Known(Fingerprint::of_text(&file.text)),
        Err(_) => Occupant::Other,
    }
}

/// Keeps a byte-order mark and line ends, so that the file can be written back as it was.
fn read_exactly(path: &Path) -> io::Result<Option<TextFile>> {
    let (mut file, size) = match open_regular(path, Links::Refuse) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    if size > SIZE_LIMIT {
        return Err(io::Error::other(format!("it is larger than {} MiB", SIZE_LIMIT >> 20)));
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(Some(TextFile { text, mode: file.metadata()?.mode() & 0o777 }))
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Taken(what) => write!(formatter, "{what} is not ours"),
            Self::Shared(what) => write!(formatter, "{what} is another host's file, by a symlink"),
            Self::Edited(what) => write!(formatter, "{what} was edited; delete it to get ours"),
            Self::Unusable(reason) => formatter.write_str(reason),
        }
    }
}
