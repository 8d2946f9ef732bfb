//! A model of one process, which makes calls, measures some, saves some, and may stop at any step.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use warpath_format::tables::{ROOT, Tables};
use warpath_format::{Cell, Measured, OmissionKind, Process, Row, Settled, Status, marker};

use warpath_format::{Kind, Recording};

use super::layout::{LINE_WORDS, NEWEST, RING_PLACES};
use super::*;

const KERNELS: [&str; 3] = ["add", "scale", "sum"];
const TIME_NS: u64 = 1000;
const WORDS: usize = 1 << 13;

fn new_journal() -> (&'static [AtomicU64], Journal) {
    let words = &*Vec::leak((0..WORDS).map(|_| AtomicU64::new(0)).collect());
    (words, Journal::new(words, |_| true).unwrap())
}

fn as_file(words: &[AtomicU64]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    let bytes: Vec<_> = words.iter().flat_map(|word| word.load(Ordering::Relaxed).to_ne_bytes()).collect();
    file.write_all(&bytes).unwrap();
    file
}

struct Model {
    words: &'static [AtomicU64],
    journal: Journal,
    ring: Ring,
    /// Each kernel's slot. Its cell has the kernel's index.
    slots: Vec<u32>,
    pending: VecDeque<usize>,
    monitor: Recording,
    saved: Recording,
}

impl Model {
    fn new() -> Model {
        let (words, journal) = new_journal();
        let (mut own, mut stored) = (Tables::default(), Tables::default());
        own.fresh.process = Some(Process::default());
        // The lane's ids differ from the recording's.
        own.marker(ROOT, "elsewhere");
        let slots: Vec<_> = journal.slots(KERNELS.len()).unwrap().take(KERNELS.len()).collect();
        let mut described = Vec::new();
        for (kernel, &number) in KERNELS.iter().zip(&slots) {
            let (kind, caller) = (Kind::Kernel.into(), format!("calls {kernel}"));
            let (node, name) = (own.marker(ROOT, &caller), own.name(kernel.as_bytes()));
            described.push(Slot { number, node, kind, name, ..Slot::default() });
            let (node, name) = (stored.marker(ROOT, &caller), stored.name(kernel.as_bytes()));
            stored.fresh.cells.push(Cell { node, kind, name, ..Cell::default() });
        }
        journal.add(&Entry { lane: 0, tables: own.fresh, slots: described }).unwrap();
        let monitor = Recording { status: Some(Status::default()), ..stored.fresh };
        let (ring, pending, saved) = (journal.ring().unwrap(), VecDeque::new(), Recording::default());
        Model { words, journal, ring, slots, pending, monitor, saved }
    }

    fn status(&mut self) -> &mut Status {
        self.monitor.status.as_mut().unwrap()
    }

    fn call(&mut self, kernel: usize) {
        self.journal.count(self.slots[kernel], 1);
        self.pending.push_back(kernel);
        self.status().accounting.submitted += 1;
    }

    fn measure(&mut self) -> bool {
        let Some(kernel) = self.pending.pop_front() else { return false };
        let (cell, slot) = (kernel as u32, self.slots[kernel]);
        let measured =
            Measured { cell, count: 1, start_ns: 0, duration_ns: Some(TIME_NS), queued_ns: 0, bytes: 0 };
        self.ring.give(slot, true, measured);
        self.monitor.rows.push(Row { cell, ..measured.metrics().0 });
        self.monitor.settled.push(Settled { slot, count: 1 });
        self.status().accounting.attributed += 1;
        true
    }

    fn save(&mut self) {
        (self.status().measured, self.status().accounting.unfinished) =
            (self.ring.given(), self.pending.len() as u64);
        self.saved = self.monitor.clone();
    }

    fn finished(&self) -> Option<Recording> {
        let mut recording = self.saved.clone();
        recording.merge(Contents::read(&as_file(self.words))?.finish(&self.saved, "was killed", false)?);
        Some(recording)
    }
}

/// The texts on a cell's path, outermost first, and then its name.
fn words_of(recording: &Recording, cell: u32) -> Vec<&str> {
    let text = |name: u32| str::from_utf8(&recording.names[name as usize]).unwrap();
    let Cell { mut node, name, .. } = recording.cells[cell as usize];
    let mut words = vec![text(name)];
    while node != ROOT {
        words.insert(0, text(recording.nodes[node as usize].name));
        node = recording.nodes[node as usize].parent;
    }
    words
}

#[test]
fn wherever_a_process_stops_each_call_is_counted_once_on_its_path() {
    for seed in 0..300 {
        let (mut model, mut random) = (Model::new(), fastrand::Rng::with_seed(seed));
        let (mut made, mut saved, mut unsaved) = ([0; KERNELS.len()], 0, 0);
        for _ in 0..random.u32(1..200) {
            match random.u32(..60) {
                0 => {
                    model.save();
                    saved += std::mem::take(&mut unsaved);
                }
                1..30 => unsaved += u64::from(model.measure()),
                _ => {
                    let kernel = random.usize(..KERNELS.len());
                    model.call(kernel);
                    made[kernel] += 1;
                }
            }
        }
        let recording = model.finished().unwrap();
        let counted = KERNELS.map(|kernel| {
            let path = [&format!("calls {kernel}"), kernel];
            let rows = recording.rows.iter().filter(|row| words_of(&recording, row.cell) == path);
            rows.map(|row| row.count).sum::<u64>()
        });
        assert_eq!(counted, made, "seed {seed}");

        let (calls, timed) = (made.iter().sum(), saved + unsaved.min(RING_PLACES - 1));
        assert_eq!(recording.rows.iter().map(|row| row.gpu_ns).sum::<u64>(), timed * TIME_NS, "seed {seed}");
        let Status { accounting, omissions, calls_kept, .. } = recording.status.unwrap();
        let expected = warpath_format::Accounting {
            submitted: calls,
            attributed: calls,
            untimed: calls - timed,
            ..Default::default()
        };
        assert_eq!((accounting, calls_kept), (expected, true), "seed {seed}");
        let said = omissions.iter().find(|omission| omission.kind() == OmissionKind::Times);
        assert_eq!(said.map_or(0, |omission| omission.count()), calls - timed, "seed {seed}");
    }
}

#[test]
fn a_process_that_saw_its_own_end_is_left_alone_unless_it_was_hindered() {
    let mut model = Model::new();
    model.call(0);
    model.status().complete = true;
    model.save();
    assert_eq!(model.finished(), None);
    model.journal.hindered_by(Hindrance::DeviceFault);
    let status = model.finished().unwrap().status.unwrap();
    assert_eq!((status.complete, status.accounting.untimed, status.accounting.unfinished), (true, 1, 0));
    assert!(status.omissions[0].sentence.contains("fault on the device"));
    model.journal.hindered_by(Hindrance::Stopped);
    assert_eq!(model.finished(), None);
}

#[test]
fn refused_and_pathless_calls_keep_their_fates() {
    let model = Model::new();
    model.journal.count_shared(REFUSED, 2);
    model.journal.count_shared(PATHLESS, 3);
    let counts = model.finished().unwrap().status.unwrap().accounting;
    assert_eq!([counts.submitted, counts.failed, counts.lost, counts.untimed], [5, 2, 3, 0]);
}

#[test]
fn a_call_in_a_backward_pass_is_joined_to_another_lanes_paths() {
    let (model, mut worker) = (Model::new(), Tables::default());
    let (number, node, name) =
        (model.journal.slots(1).unwrap().start, worker.marker(ROOT, "engine"), worker.name(b"grad"));
    let slots = vec![Slot { number, node, waiting: 1, creator: 2, kind: Kind::Kernel.into(), name }];
    model.journal.add(&Entry { lane: 1, tables: worker.fresh, slots }).unwrap();
    model.journal.count(number, 4);
    let recording = model.finished().unwrap();
    let [Row { cell, count: 4, .. }] = recording.rows[..] else { panic!("{:?}", recording.rows) };
    let path =
        ["elsewhere", marker::BACKWARD, marker::FORWARD, "calls add", marker::WORKER, "engine", "grad"];
    assert_eq!(words_of(&recording, cell), path);
}

#[test]
fn threads_that_race_for_room_lose_no_entry_until_the_journal_is_full() {
    let (words, journal) = new_journal();
    let fill = |lane| {
        let tables = Recording { names: vec![vec![7; 30 * lane as usize]], ..Recording::default() };
        std::iter::from_fn(|| journal.add(&Entry { lane, tables: tables.clone(), slots: Vec::new() })).count()
    };
    let added = std::thread::scope(|scope| {
        [1, 2, 3].map(|lane| scope.spawn(move || fill(lane))).map(|it| it.join().unwrap())
    });
    let contents = Contents::read(&as_file(words)).unwrap();
    assert_eq!([1, 2, 3].map(|lane| contents.lanes.get(&lane).map_or(0, |tables| tables.names.len())), added);
    assert!(added.iter().sum::<usize>() > WORDS / (2 * LINE_WORDS) - 4);
}

#[test]
fn the_newest_spare_recording_is_read_once() {
    let (words, journal) = new_journal();
    let (mut spare, mut seen) = (Spare::new(journal), 0);
    assert_eq!(spare_recording(&as_file(words), &mut seen), None);
    for length in [5, 3, 900, 4, 901] {
        spare.save(&vec![length as u8; length]).unwrap();
        assert_eq!(spare_recording(&as_file(words), &mut seen), Some(vec![length as u8; length]));
        assert_eq!(spare_recording(&as_file(words), &mut seen), None);
    }
    assert_eq!(spare.save(&[0; 8 * WORDS]), None);
}

#[test]
fn a_journal_that_the_program_wrote_over_cannot_crash_the_launcher() {
    let mut finished = 0;
    for seed in 0..500 {
        let (mut model, mut random) = (Model::new(), fastrand::Rng::with_seed(seed));
        (0..9).for_each(|call| model.call(call % KERNELS.len()));
        model.save();
        while model.measure() {}
        let used = model.words[NEWEST].load(Ordering::Relaxed) as usize;
        for _ in 0..3 {
            model.words[random.usize(..used)]
                .fetch_xor(random.u64(..) >> random.u32(..64), Ordering::Relaxed);
        }
        finished += u32::from(model.finished().is_some());
        spare_recording(&as_file(model.words), &mut 0);
    }
    assert!((1..500).contains(&finished), "some damage is noticed, and some is harmless: {finished}");
}
