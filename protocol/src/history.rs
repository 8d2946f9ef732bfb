//! Keeping a history: when a new period begins, and which old ones are deleted.
//!
//! Periods begin at multiples of their length on the Unix clock, so all processes of a run agree on them without talking.
//! Whoever succeeds in making a period's folder then *sweeps*: it deletes the oldest folders. That is nearly always a
//! recorded process, so the history stays bounded when the launcher is gone.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use warpath_format::{DELETED_PREFIX, PERIODS_FOLDER, RECORDING_EXTENSION, period_folder};

use crate::environment;

/// What `--rotate` and `--keep` ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    /// The length of a period, which is not 0.
    pub period_ms: u64,
    /// A period is deleted this long after its end.
    pub keep_ms: u64,
    /// The oldest periods are deleted to keep all within this size.
    pub keep_bytes: u64,
}

impl Rotation {
    /// The value of [`environment::ROTATION`].
    pub fn to_variable(self) -> String {
        format!("{},{},{}", self.period_ms, self.keep_ms, self.keep_bytes)
    }

    /// What the launcher asked for, if it asked for a history.
    pub fn from_environment() -> Option<Rotation> {
        let text = env::var(environment::ROTATION).ok()?;
        let mut numbers = text.split(',').map(|number| number.parse().ok());
        let period_ms = numbers.next()?.filter(|&period_ms| period_ms != 0)?;
        Some(Rotation { period_ms, keep_ms: numbers.next()??, keep_bytes: numbers.next()?? })
    }

    /// The start of the present period, in milliseconds since the Unix epoch.
    pub fn present(self) -> u64 {
        let now_ms = unix_time().as_millis() as u64;
        now_ms - now_ms % self.period_ms
    }

    /// How long it is until the period with this start ends.
    pub fn time_left(self, start_ms: u64) -> Duration {
        Duration::from_millis(start_ms.saturating_add(self.period_ms)).saturating_sub(unix_time())
    }
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// What a sweep needs a file descriptor for. Inside the program, it must not take one of the program's.
pub trait Disk {
    /// The names in a folder; none if it cannot be read.
    fn names(&self, folder: &Path) -> Vec<OsString>;
    /// Makes an empty file, if it can.
    fn touch(&self, file: &Path);
}

/// Reaches the disk in the ordinary way.
pub struct Directly;

impl Disk for Directly {
    fn names(&self, folder: &Path) -> Vec<OsString> {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
    }

    fn touch(&self, file: &Path) {
        let _ = fs::File::create_new(file);
    }
}

/// What a profile's folder of periods holds.
#[derive(Default)]
pub struct Listing {
    /// The start of each period, newest first.
    pub starts: Vec<u64>,
    /// The times before which periods have been deleted, latest first. Only a sweep under way leaves more than one.
    pub deleted_before: Vec<u64>,
}

impl Listing {
    /// It is empty for a profile that is no history.
    pub fn of(profile: &Path, disk: &impl Disk) -> Listing {
        let names = disk.names(&profile.join(PERIODS_FOLDER));
        let numbers = |prefix: &str| {
            let numbers = names.iter().filter_map(|name| name.to_str()?.strip_prefix(prefix)?.parse().ok());
            let mut numbers: Vec<u64> = numbers.collect();
            numbers.sort_unstable_by(|a, b| b.cmp(a));
            numbers
        };
        Listing { starts: numbers(""), deleted_before: numbers(DELETED_PREFIX) }
    }
}

/// The folders of a profile's periods, newest first. A profile that is no history has none.
pub fn period_folders(profile: &Path) -> impl Iterator<Item = PathBuf> {
    Listing::of(profile, &Directly).starts.into_iter().map(|start| period_folder(profile, start))
}

/// The recordings in a profile's periods, newest first, and then those at its top. In that order, if one is made meanwhile,
/// no later one of its process is among them.
pub fn recordings(profile: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = period_folders(profile).chain([profile.to_owned()]);
    let files =
        folders.flat_map(|folder| Directly.names(&folder).into_iter().map(move |name| folder.join(name)));
    files.filter(|file| file.extension().is_some_and(|extension| extension == RECORDING_EXTENSION))
}

/// Makes the folders of new periods, and deletes old ones.
pub struct Sweeper {
    profile: PathBuf,
    rotation: Rotation,
    /// The start of a period whose folder this sweeper made, and has not yet swept for.
    owed: Option<u64>,
    /// The size of each period that was kept, and when its folder had last changed at that time.
    sizes: BTreeMap<u64, (Option<SystemTime>, u64)>,
}

impl Sweeper {
    /// For the history in this profile's folder.
    pub fn new(profile: &Path, rotation: Rotation) -> Sweeper {
        Sweeper { profile: profile.to_owned(), rotation, owed: None, sizes: BTreeMap::new() }
    }

    /// The folder of the period with this start. Call [`Sweeper::sweep`] soon afterwards.
    pub fn enter(&mut self, start_ms: u64) -> PathBuf {
        let folder = period_folder(&self.profile, start_ms);
        let _ = fs::create_dir(self.profile.join(PERIODS_FOLDER));
        // A full disk may have no room for the folder, and needs the sweep all the more.
        if fs::create_dir(&folder).is_ok() || !folder.exists() {
            self.owed = Some(start_ms);
        }
        folder
    }

    /// Deletes the periods that are too old or do not fit, if it falls to this sweeper.
    pub fn sweep(&mut self, disk: &impl Disk) {
        let Some(present_ms) = self.owed.take() else { return };
        let Listing { mut starts, deleted_before } = Listing::of(&self.profile, disk);
        // A link is not followed, so nothing outside the profile is ever deleted.
        let is_folder = |folder: PathBuf| folder.symlink_metadata().is_ok_and(|found| found.is_dir());
        let is_ours = is_folder(self.profile.join(PERIODS_FOLDER));
        let kept = self.count_kept(&starts, present_ms, deleted_before.first().copied().unwrap_or(0), disk);
        let mut doomed = starts.split_off(kept);
        doomed.retain(|&start| is_ours && is_folder(period_folder(&self.profile, start)));
        let Some(newest) = doomed.first() else { return };

        // The note comes first, so that a reader never takes a half-deleted period for a damaged one.
        let note = |time: u64| self.profile.join(PERIODS_FOLDER).join(format!("{DELETED_PREFIX}{time}"));
        let until = newest.saturating_add(self.rotation.period_ms);
        disk.touch(&note(until));
        for &start in doomed.iter().rev() {
            let folder = period_folder(&self.profile, start);
            disk.names(&folder).into_iter().for_each(|name| _ = fs::remove_file(folder.join(name)));
            let _ = fs::remove_dir(folder);
        }
        // The disk may have had no room for the note before.
        disk.touch(&note(until));
        deleted_before
            .into_iter()
            .filter(|&time| time < until)
            .for_each(|time| _ = fs::remove_file(note(time)));
    }

    /// How many of these periods, which come newest first, are kept.
    fn count_kept(
        &mut self,
        starts: &[u64],
        present_ms: u64,
        deleted_before: u64,
        disk: &impl Disk,
    ) -> usize {
        let Rotation { period_ms, keep_ms, keep_bytes } = self.rotation;
        let known = std::mem::take(&mut self.sizes);
        let mut bytes = 0u64;
        let is_kept = |&&start: &&u64| {
            let age_ms = present_ms.saturating_sub(start.saturating_add(period_ms));
            if keep_bytes != u64::MAX && start < present_ms {
                let size = measure(&period_folder(&self.profile, start), known.get(&start), disk);
                // The newest counts twice, which leaves room for the period that has just begun.
                bytes = bytes.saturating_add(size.1).saturating_add(if bytes == 0 { size.1 } else { 0 });
                self.sizes.extend((age_ms > 0).then_some((start, size)));
            }
            // Other processes are still closing the period that has just ended.
            age_ms == 0 || start >= deleted_before && age_ms < keep_ms && bytes <= keep_bytes
        };
        starts.iter().take_while(is_kept).count()
    }
}

/// When a folder last changed, and the room that it takes with its files. `known` is an earlier result.
fn measure(
    folder: &Path,
    known: Option<&(Option<SystemTime>, u64)>,
    disk: &impl Disk,
) -> (Option<SystemTime>, u64) {
    let changed = folder.metadata().and_then(|found| found.modified()).ok();
    known.copied().filter(|known| known.0 == changed).unwrap_or_else(|| {
        let files = disk.names(folder).into_iter().map(|name| folder.join(name)).chain([folder.to_owned()]);
        let found = files.filter_map(|file| file.symlink_metadata().ok());
        (changed, found.map(|found| found.len().max(found.blocks() * 512)).fold(0, u64::saturating_add))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs through periods of 10 ms, each with a file of a megabyte, and gives what is left.
    fn left(keep_ms: u64, keep_bytes: u64) -> (Vec<u64>, Vec<u64>) {
        let profile = tempfile::tempdir().unwrap();
        let mut sweeper = Sweeper::new(profile.path(), Rotation { period_ms: 10, keep_ms, keep_bytes });
        for start in (100..=200).step_by(10) {
            let folder = sweeper.enter(start);
            sweeper.sweep(&Directly);
            fs::write(folder.join("a.recording"), vec![1; 1_000_000]).unwrap();
        }
        let listing = Listing::of(profile.path(), &Directly);
        (listing.starts, listing.deleted_before)
    }

    #[test]
    fn the_oldest_periods_go_by_age_or_by_size_and_one_note_says_so() {
        assert_eq!(left(30, u64::MAX), (vec![200, 190, 180, 170], vec![170]));
        assert_eq!(left(u64::MAX, 3_500_000), (vec![200, 190, 180], vec![180]));
        assert_eq!(left(30, 1), (vec![200, 190], vec![190]));
        assert_eq!(left(1000, 1 << 30).1, []);
    }

    #[test]
    fn a_link_among_the_periods_is_not_followed() {
        let (profile, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mut sweeper =
            Sweeper::new(profile.path(), Rotation { period_ms: 10, keep_ms: 10, keep_bytes: 1 });
        sweeper.enter(500);
        fs::write(other.path().join("precious"), "").unwrap();
        std::os::unix::fs::symlink(other.path(), period_folder(profile.path(), 100)).unwrap();
        sweeper.sweep(&Directly);
        assert!(other.path().join("precious").exists());
    }
}
