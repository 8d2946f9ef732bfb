//! A look at recordings that may still be growing, without the cost of reading a whole profile.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use warpath_format::{ChunkReader, RECORDING_EXTENSION, Recording, writer_of};
use warpath_profile::launcher::open_plain;
use warpath_protocol::history::{period_folders, recordings};

/// The recordings in a profile, and of a history each process's newest; none if the folder cannot be read.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    let mut seen = FxHashSet::default();
    recordings(dir).filter(|file| seen.insert(file.file_name().map(ToOwned::to_owned))).collect()
}

/// A recording at the top of a profile or, if that is a history, the newest period's file of the same name.
pub fn newest(file: &Path) -> PathBuf {
    let named = file.parent().zip(file.file_name());
    let found =
        named.and_then(|(dir, name)| period_folders(dir).map(|it| it.join(name)).find(|file| file.exists()));
    found.unwrap_or_else(|| file.to_owned())
}

/// The process that writes the recording of this name; `None` if that names anything else, such as a file in another folder.
pub fn writer_named(name: &str) -> Option<u32> {
    let file = Path::new(name);
    let is_recording = !name.contains('/') && file.extension().is_some_and(|it| it == RECORDING_EXTENSION);
    writer_of(file).filter(|_| is_recording)
}

/// The checkpoints in a file, merged. Nothing in them has been checked.
pub fn read(file: &Path) -> Recording {
    let opened = open_plain(file).ok();
    opened.map(|file| merged(BufReader::new(file))).unwrap_or_default()
}

/// The same, from a file's bytes.
pub fn merged(bytes: impl Read) -> Recording {
    let mut recording = Recording::default();
    if let Ok(mut chunks) = ChunkReader::new(bytes) {
        while let Ok(Some(checkpoint)) = chunks.read() {
            recording.merge(checkpoint);
        }
    }
    recording
}
