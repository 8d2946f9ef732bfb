//! The groups that a light run puts its calls in, and how many of each it has passed on without recording them.
//!
//! A group is a kernel's or a call's name and, where paths are cheap to find, a path. The counts only grow. Whoever reads
//! them keeps its own note of how far it has read.

use std::hash::BuildHasher;
use std::num::NonZeroU16;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxBuildHasher;
use warpath_callpath::Frame;

use crate::model::{MAX_BACKENDS, Name};
use crate::name;

const SLOTS: usize = 1 << 14;
/// A group that finds this many slots taken by others shares slot 1 with all such groups.
const MOST_PROBES: usize = 32;
const OTHERS: usize = 1;

/// The index of a group's slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Group(pub(crate) NonZeroU16);

#[derive(Default)]
struct Slot {
    /// The hash of its group, which is odd, or 0 while it is free.
    hash: AtomicU64,
    /// The group's name, and whether it has a path too.
    title: OnceLock<(Name, bool)>,
    passed: AtomicU64,
}

pub(crate) struct Groups {
    slots: Box<[Slot]>,
    /// Some framework's paths cost too much to find for every call.
    pub(crate) go_by_name: AtomicBool,
    /// Each backend's [`crate::Collector::DRIVER_LIBRARIES`].
    pub(crate) drivers: [OnceLock<&'static [&'static str]>; MAX_BACKENDS],
}

impl Groups {
    /// Only a light run has room for groups.
    pub(crate) fn new(is_light: bool) -> Self {
        let slots =
            Box::from_iter((0..if is_light { OTHERS + 1 + SLOTS } else { 0 }).map(|_| Slot::default()));
        slots.get(OTHERS).inspect(|others| _ = others.title.set((name!("<too many names>"), false)));
        Groups { slots, go_by_name: false.into(), drivers: Default::default() }
    }

    /// Whether a frame tells groups apart.
    pub(crate) fn counts(&self, frame: &Frame) -> bool {
        let Frame::Native { module, .. } = frame else { return true };
        let file = module.path.file_name().unwrap_or_default().as_encoded_bytes();
        !self
            .drivers
            .iter()
            .flat_map(OnceLock::get)
            .copied()
            .flatten()
            .any(|start| file.starts_with(start.as_bytes()))
    }

    /// The group of a name and of a path's hash. `keep` is asked for a lasting name only when the group is new.
    #[inline]
    pub(crate) fn find(
        &self,
        text: &[u8],
        path: Option<u64>,
        keep: impl FnOnce() -> Option<Name>,
    ) -> Option<Group> {
        self.slots.get(OTHERS)?;
        let hash = FxBuildHasher.hash_one((path, text)) | 1;
        let claims = |&index: &usize| match self.slots[index].hash.load(Ordering::Relaxed) {
            0 => {
                let claim =
                    self.slots[index].hash.compare_exchange(0, hash, Ordering::Relaxed, Ordering::Relaxed);
                claim.err().is_none_or(|holder| holder == hash)
            }
            holder => holder == hash,
        };
        let mut near = (0..MOST_PROBES).map(|probe| OTHERS + 1 + ((hash >> 1) as usize + probe) % SLOTS);
        let index = near.find(claims).unwrap_or(OTHERS);
        if self.slots[index].title.get().is_none() {
            _ = self.slots[index].title.set((keep()?, path.is_some()));
        }
        NonZeroU16::new(index as u16).map(Group)
    }

    #[inline]
    pub(crate) fn count_passed(&self, group: Group) {
        self.slots[usize::from(group.0.get())].passed.fetch_add(1, Ordering::Relaxed);
    }

    /// The name that a recording stores for a group: see [`warpath_format::Cell::group`].
    pub(crate) fn stored_name(&self, Group(index): Group) -> Vec<u8> {
        match self.slots[usize::from(index.get())].title.get() {
            Some((name, true)) => [format!("{index}\0").as_bytes(), name.text()].concat(),
            Some((name, false)) => name.text().to_vec(),
            None => Vec::new(),
        }
    }

    /// Each group that has passed calls, with their number so far.
    pub(crate) fn passed(&self) -> impl Iterator<Item = (Group, u64)> {
        // The load of the title pairs with its store in `find`.
        let named = (0..).zip(&self.slots).filter(|(_, slot)| slot.title.get().is_some());
        let counts = named.filter_map(|(index, slot)| {
            Some((Group(NonZeroU16::new(index)?), slot.passed.load(Ordering::Relaxed)))
        });
        counts.filter(|&(_, count)| count > 0)
    }
}

#[test]
fn no_call_is_lost_however_many_groups_and_threads_there_are() {
    let (groups, paths) = (Groups::new(true), 2 * SLOTS as u64);
    let find = |path| groups.find(b"kernel", Some(path), || Some(name!("kernel"))).unwrap();
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| (0..paths).for_each(|path| groups.count_passed(find(path)))))
    });
    assert_eq!(groups.passed().map(|(_, count)| count).sum::<u64>(), 3 * paths);
    assert!(groups.passed().any(|passed| passed == (find(0), 3)));
}
