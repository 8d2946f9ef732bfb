//! Writing synthetic profiles, for tests and benchmarks.
//!
//! ```
//! use warpath_profile::testing::Recorder;
//! use warpath_profile::{Kind, Profile};
//!
//! let dir = tempfile::tempdir()?;
//! let mut process = Recorder::new(42);
//! let cell = process.cell(&["train.py:41 step", "libcuda.so.1!cuLaunchKernel"], Kind::Kernel, "saxpy");
//! process.run(cell, 1_000, 500);
//! process.write(dir.path())?;
//! assert_eq!(Profile::open(dir.path())?.processes[0].accounting.attributed, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustc_hash::FxHashMap;
use warpath_format::{
    Bin, Cell, Device, FrameKind, Kind, Module, Node, Period, Process, RECORDING_EXTENSION, Reach, Recording,
    Row, Span, Spans, Status, TIMELINE_EXTENSION, Thread, Usage, bin_of, bucket_shift_for, encode_chunk,
    header, period_folder,
};

use crate::read::symbols::store::{self, Address, Line, ModuleSymbols};

/// Builds the recording of one process, which starts complete, with one thread and one device.
#[derive(Clone)]
pub struct Recorder {
    /// What will be written. Change it freely for whatever the methods do not cover.
    pub recording: Recording,
    /// If set, [`Recorder::run`] adds to it, and it is written as the timeline.
    pub timeline: Option<Spans>,
    names: FxHashMap<Vec<u8>, u32>,
    nodes: FxHashMap<(u32, String), u32>,
    symbols: Vec<ModuleSymbols>,
    /// For each device, when its last operation ended, and that operation's cell.
    last: FxHashMap<u32, (u64, u32)>,
}

impl Recorder {
    /// A process called `./app`, whose working folder is `/home/user`.
    pub fn new(pid: u32) -> Recorder {
        let process = Process {
            pid,
            host: "node".into(),
            arguments: vec!["./app".into()],
            directory: "/home/user".into(),
            ..Process::default()
        };
        let recording = Recording {
            process: Some(process),
            status: Some(Status { complete: true, ..Status::default() }),
            nodes: vec![Node::default()],
            bucket_shift: bucket_shift_for(0),
            ..Recording::default()
        };
        let (names, nodes, symbols, last) = Default::default();
        let mut recorder = Recorder { recording, timeline: None, names, nodes, symbols, last };
        let [_, thread, backend, name] = ["", "main", "cuda", "Test GPU"].map(|name| recorder.name(name));
        recorder.recording.threads.push(Thread { tid: pid, name: thread });
        recorder.recording.devices.push(Device { backend, ordinal: 0, name });
        recorder
    }

    /// The process's identity.
    pub fn process(&mut self) -> &mut Process {
        self.recording.process.get_or_insert_default()
    }

    /// The recording's status.
    pub fn status(&mut self) -> &mut Status {
        self.recording.status.get_or_insert_default()
    }

    /// The id of a name.
    pub fn name(&mut self, text: impl AsRef<[u8]>) -> u32 {
        *self.names.entry(text.as_ref().to_vec()).or_insert_with_key(|text| {
            self.recording.names.push(text.clone());
            self.recording.names.len() as u32 - 1
        })
    }

    /// The node of a path, whose frames are given outermost first:
    ///
    /// | text | frame |
    /// |---|---|
    /// | `train.py:41 step` | Python, as the file ends in `.py` |
    /// | `app.c:12 main` | native, in `/home/user/app` |
    /// | `libfoo.so!foo.c:3 foo`, `libfoo.so!foo` | native, in that module |
    /// | `[epoch]` | a range |
    /// | `<backward pass>` | a marker |
    /// | `layer=blocks.3.mlp Mlp`, `phase=forward`, `operator=aten::mm` | an attribute. A layer's type may be left out |
    pub fn path(&mut self, frames: &[&str]) -> u32 {
        frames.iter().fold(0, |parent, &text| {
            let key = (parent, text.to_owned());
            if let Some(&id) = self.nodes.get(&key) {
                return id;
            }
            let node = Node { parent, ..self.node(text) };
            let id = self.recording.nodes.len() as u32;
            self.recording.nodes.push(node);
            self.nodes.insert(key, id);
            id
        })
    }

    /// Adds a cell on the first thread and, for device work, the first device.
    pub fn cell(&mut self, frames: &[&str], kind: Kind, name: impl AsRef<[u8]>) -> u32 {
        let (node, name, device) = (self.path(frames), self.name(name), kind.is_device_work().then_some(0));
        self.recording.cells.push(Cell { node, kind: kind as i32, name, device, ..Cell::default() });
        self.recording.cells.len() as u32 - 1
    }

    /// Adds a cell of a light run, which belongs to a group of calls. Its device work is named for that group.
    pub fn light_cell(&mut self, frames: &[&str], kind: Kind, (group, is_sample): (&str, bool)) -> u32 {
        let cell = self.cell(frames, kind, if kind.is_device_work() { group } else { "" });
        let (group, stored) = (self.name(group), &mut self.recording.cells[cell as usize]);
        *stored = Cell { group, is_sample, ..*stored };
        cell
    }

    /// Adds metrics to a cell at a time, and nothing else.
    pub fn add(&mut self, cell: u32, at_ns: u64, row: Row) {
        self.recording.rows.push(Row { cell, bucket: at_ns >> self.recording.bucket_shift, ..row });
        self.status().elapsed_ns = self.status().elapsed_ns.max(at_ns);
    }

    /// Records one operation as the runtime would. Add those of a device in the order of their starts.
    ///
    /// The duration is device time, waiting time or host time, as the cell's kind has it.
    pub fn run(&mut self, cell: u32, start_ns: u64, duration_ns: u64) {
        let stored = self.recording.cells[cell as usize];
        let mut row =
            Row { cell, bucket: start_ns >> self.recording.bucket_shift, count: 1, ..Row::default() };
        match stored.kind() {
            kind if kind.is_device_work() => {
                self.occupy(stored.device.unwrap_or(0), &mut row, start_ns, duration_ns)
            }
            Kind::Range | Kind::FrameMark => row.host_ns = duration_ns,
            Kind::Wait => self.charge(cell, start_ns..start_ns + duration_ns, |row| &mut row.wait_ns),
            _ => self.charge(cell, start_ns..start_ns + duration_ns, |row| &mut row.host_ns),
        }
        self.recording.rows.push(row);
        self.status().elapsed_ns = self.status().elapsed_ns.max(start_ns + duration_ns);
        if let Some(timeline) = &mut self.timeline {
            let queue = u32::from(stored.device.is_some());
            timeline.push(Span { cell, queue, start_ns, duration_ns, queued_ns: 0 });
        }
    }

    /// Has recording come on again, so that the time before the next operation is no idle gap.
    pub fn resume(&mut self) {
        self.last.clear();
    }

    /// The recording as the bytes of its file.
    pub fn encode(&self) -> Vec<u8> {
        let mut recording = self.recording.clone();
        recording
            .widen_buckets(bucket_shift_for(recording.status.as_ref().map_or(0, |status| status.elapsed_ns)));
        recording.compact();
        let mut bytes = header();
        encode_chunk(&recording, &mut bytes);
        bytes
    }

    /// Writes the recording, its symbols and its timeline into an existing folder. Returns the recording's path.
    pub fn write(&self, dir: &Path) -> io::Result<PathBuf> {
        let process = self.recording.process.clone().unwrap_or_default();
        let path = dir.join(format!("{}-{}.{RECORDING_EXTENSION}", process.host, process.pid));
        fs::write(&path, self.encode())?;
        if !self.symbols.is_empty() {
            store::write(dir, &self.symbols)?;
        }
        if let Some(timeline) = &self.timeline {
            let mut bytes = header();
            encode_chunk(timeline, &mut bytes);
            fs::write(path.with_extension(TIMELINE_EXTENSION), bytes)?;
        }
        Ok(path)
    }

    /// Writes all since the last call as the next period of a history, and forgets those metrics. The first period begins
    /// with the process. Its buckets keep their width, and it has no timeline.
    pub fn write_period(&mut self, dir: &Path, period_ms: u64, is_last: bool) -> io::Result<PathBuf> {
        let (process, mut period) =
            (self.process().clone(), self.recording.period.take().unwrap_or_default());
        let (start_ns, end_ns) =
            (period.number * period_ms * 1_000_000, (period.number + 1) * period_ms * 1_000_000);
        period.start_unix_ms = (process.start_unix_ns + start_ns) / 1_000_000;
        (self.status().elapsed_ns, self.status().complete) = (end_ns, is_last);
        self.recording.compact();
        let reach = self.recording.times().fold(Reach { first_ns: start_ns, last_ns: end_ns }, Reach::with);
        let folder = period_folder(dir, period.start_unix_ms);
        let path = folder.join(format!("{}-{}.{RECORDING_EXTENSION}", process.host, process.pid));
        let heading = Recording {
            process: Some(process),
            period: Some(Period { reach: (!is_last).then_some(reach), ..period }),
            bucket_shift: self.recording.bucket_shift,
            ..Recording::default()
        };
        let mut bytes = header();
        [&heading, &self.recording].into_iter().for_each(|chunk| encode_chunk(chunk, &mut bytes));
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, bytes))?;
        if is_last && !self.symbols.is_empty() {
            store::write(dir, &self.symbols)?;
        }

        let (number, previous_unix_ms, before) =
            (period.number + 1, period.start_unix_ms, self.status().clone());
        let next = &mut self.recording;
        next.period = Some(Period { number, previous_unix_ms, before, ..Period::default() });
        (next.rows, next.bins, next.usage, next.long_stretches) = Default::default();
        Ok(path)
    }

    fn occupy(&mut self, device: u32, row: &mut Row, start_ns: u64, duration_ns: u64) {
        (row.gpu_ns, row.min_ns, row.max_ns) = (duration_ns, duration_ns, duration_ns);
        self.recording.bins.push(Bin { cell: row.cell, bin: bin_of(duration_ns), count: 1 });
        self.status().accounting.submitted += 1;
        self.status().accounting.attributed += 1;
        let (free_ns, before) = self.last.get(&device).copied().unwrap_or((start_ns, row.cell));
        let end_ns = start_ns + duration_ns;
        self.charge(before, free_ns..start_ns, |row| &mut row.idle_after_ns);
        self.charge(row.cell, free_ns..start_ns, |row| &mut row.idle_before_ns);
        for (bucket, idle_ns) in self.by_bucket(free_ns..start_ns) {
            self.recording.usage.push(Usage { device, bucket, idle_ns, ..Usage::default() });
        }
        for (bucket, busy_ns) in self.by_bucket(free_ns.max(start_ns)..end_ns) {
            self.recording.usage.push(Usage { device, bucket, busy_ns, ..Usage::default() });
        }
        if end_ns >= free_ns {
            self.last.insert(device, (end_ns, row.cell));
        }
    }

    /// Adds a stretch of time to one field of a cell's rows, in the buckets that it lies in.
    fn charge(&mut self, cell: u32, stretch: Range<u64>, field: fn(&mut Row) -> &mut u64) {
        for (bucket, ns) in self.by_bucket(stretch) {
            let mut row = Row { cell, bucket, ..Row::default() };
            *field(&mut row) = ns;
            self.recording.rows.push(row);
        }
    }

    fn by_bucket(&self, Range { start, end }: Range<u64>) -> impl Iterator<Item = (u64, u64)> + use<> {
        let shift = self.recording.bucket_shift;
        let within =
            move |bucket: u64| end.min((bucket + 1) << shift).saturating_sub(start.max(bucket << shift));
        (start >> shift..=end >> shift).map(move |bucket| (bucket, within(bucket))).filter(|&(_, ns)| ns > 0)
    }

    fn node(&mut self, text: &str) -> Node {
        let attributes =
            [("layer=", FrameKind::Layer), ("phase=", FrameKind::Phase), ("operator=", FrameKind::Operator)];
        if let Some((rest, kind)) =
            attributes.iter().find_map(|(start, kind)| Some((text.strip_prefix(start)?, *kind)))
        {
            let (name, file) = rest.split_once(' ').unwrap_or((rest, ""));
            return Node {
                kind: kind as i32,
                name: self.name(name),
                file: self.name(file),
                ..Node::default()
            };
        }
        if let Some(range) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
            return Node { kind: FrameKind::Range as i32, name: self.name(range), ..Node::default() };
        }
        if text.starts_with('<') && text.ends_with('>') {
            return Node { kind: FrameKind::Marker as i32, name: self.name(text), ..Node::default() };
        }
        let (module, rest) = text.split_once('!').unwrap_or(("/home/user/app", text));
        let located = rest.split_once(' ').and_then(|(place, function)| {
            let (file, line) = place.rsplit_once(':')?;
            Some((file, line.parse().ok()?, function))
        });
        let (file, line, function) = located.unwrap_or(("", 0, rest));
        if file.ends_with(".py") {
            let (name, file) = (self.name(function), self.name(file));
            return Node { kind: FrameKind::Python as i32, name, file, line, ..Node::default() };
        }
        let module = self.module(module);
        let line = Line { function: function.into(), file: file.into(), line };
        // The same text has the same address in every process, as the same code would.
        let address = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, text) >> 16;
        self.symbols[module].addresses.push(Address { address, lines: vec![line], settled: true });
        Node { kind: FrameKind::Native as i32, module: module as u32, address, ..Node::default() }
    }

    fn module(&mut self, name: &str) -> usize {
        let path = if name.starts_with('/') { name.to_owned() } else { format!("/usr/lib/{name}") };
        let module = Module { path: path.into(), build_id: b"synthetic".into(), ..Module::default() };
        self.symbols.iter().position(|known| known.module == module).unwrap_or_else(|| {
            self.recording.modules.push(module.clone());
            self.symbols.push(ModuleSymbols { module, addresses: Vec::new() });
            self.symbols.len() - 1
        })
    }
}
