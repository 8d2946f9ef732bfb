//! The stored tables: gives each name, module, node, thread, device, counter and cell its id, once.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use warpath_callpath::Frame;
use warpath_format as stored;
use warpath_format::tables::{ROOT, Tables, intern};
use warpath_format::{FrameKind, Kind, Recording, Shape, is_collective};

use crate::model::{BackendId, Counter, Frames, LoopMap, Name, SampledLine};

/// The most launch sizes that are kept apart for one kernel on one path.
const MAX_SHAPES: u8 = 64;

/// What identifies a *cell*, the unit that the stored profile counts operations in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CellKey {
    pub(crate) node: u32,
    pub(crate) thread: u32,
    pub(crate) kind: Kind,
    pub(crate) name: Name,
    pub(crate) device: Option<u32>,
    pub(crate) shape: Option<Shape>,
    pub(crate) pageable: bool,
    pub(crate) basis: Basis,
}

/// What a cell's figures stand for in a light run. The fields are those of the stored cell.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Basis {
    pub(crate) group: u32,
    pub(crate) is_sample: bool,
}

/// Only the fields that mostly tell keys apart are hashed, packed into few words.
impl Hash for CellKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let rest = self.thread ^ self.device.unwrap_or(0) << 16 ^ (self.kind as u32) << 24;
        state.write_u64(u64::from(rest) << 32 | u64::from(self.node ^ self.basis.group << 16));
        self.name.hash(state);
        if let Some(Shape { grid_x, grid_y, grid_z, block_x, .. }) = self.shape {
            state.write_u64(
                grid_x ^ u64::from(grid_y) << 24 ^ u64::from(grid_z) << 40 ^ u64::from(block_x) << 52,
            );
        }
    }
}

impl CellKey {
    pub(crate) fn on_host(node: u32, thread: u32, kind: Kind, name: Name) -> Self {
        CellKey {
            node,
            thread,
            kind,
            name,
            device: None,
            shape: None,
            pageable: false,
            basis: Basis::default(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    frames: Frames,
    /// Each device's backend and ordinal. A device's id is its index. They are few, so a search is quick.
    devices: Vec<(u8, u32)>,
    counters: FxHashMap<stored::Counter, u32>,
    /// A cell's id is its index. The value says whether its operations move data between ranks.
    cells: LoopMap<CellKey, bool>,
    /// How many launch sizes each kernel has had on each path. The key has no shape.
    shapes: FxHashMap<CellKey, u8>,
}

impl Catalog {
    /// The entries made since the last call.
    pub(crate) fn take_fresh(&mut self) -> Recording {
        std::mem::take(&mut self.frames.tables.fresh)
    }

    pub(crate) fn tables(&mut self) -> &mut Tables {
        &mut self.frames.tables
    }

    fn name(&mut self, text: &[u8]) -> u32 {
        self.tables().name(text)
    }

    /// The node for `frame` under `parent`.
    pub(crate) fn frame(&mut self, parent: u32, frame: &Frame) -> u32 {
        self.frames.stored(frame).map_or(ROOT, |node| self.tables().child(parent, node))
    }

    pub(crate) fn device_frame(&mut self, parent: u32, at: SampledLine) -> u32 {
        let (name, file, line) = (self.name(at.function.text()), self.name(at.file.text()), at.line);
        let node = stored::Node { kind: FrameKind::Device.into(), name, file, line, ..Default::default() };
        self.tables().child(parent, node)
    }

    pub(crate) fn counter(&mut self, Counter { name, unit, meaning, additive }: Counter) -> u32 {
        let (name, unit, meaning) = (self.name(name.text()), self.name(unit.text()), meaning.into());
        let counter = stored::Counter { name, unit, meaning, additive };
        intern(&mut self.counters, &mut self.frames.tables.fresh.counters, counter)
    }

    /// The ids of a backend's devices.
    pub(crate) fn devices_of(&self, backend: u8) -> impl Iterator<Item = u32> {
        (0..).zip(&self.devices).filter(move |(_, device)| device.0 == backend).map(|(id, _)| id)
    }

    /// A device's id. The name counts only the first time.
    #[inline]
    pub(crate) fn device(&mut self, backend: BackendId, ordinal: u32, name: &[u8]) -> u32 {
        let known = self.devices.iter().position(|&device| device == (backend.index, ordinal));
        known.unwrap_or_else(|| self.new_device(backend, ordinal, name)) as u32
    }

    #[cold]
    fn new_device(&mut self, backend: BackendId, ordinal: u32, name: &[u8]) -> usize {
        let device =
            stored::Device { backend: self.name(backend.name.text()), ordinal, name: self.name(name) };
        self.frames.tables.fresh.devices.push(device);
        self.devices.push((backend.index, ordinal));
        self.devices.len() - 1
    }

    #[inline(always)]
    pub(crate) fn cell(&mut self, key: CellKey) -> u32 {
        self.cells.index_of(&key).map_or_else(|| self.new_cell(key), |index| index as u32)
    }

    #[cold]
    fn new_cell(&mut self, key: CellKey) -> u32 {
        if key.shape.is_some() {
            let shapeless = CellKey { shape: None, ..key };
            let shapes = self.shapes.entry(shapeless).or_default();
            if *shapes == MAX_SHAPES {
                return self.cell(shapeless);
            }
            *shapes += 1;
        }
        let CellKey { node, thread, kind, name, device, shape, pageable, basis: Basis { group, is_sample } } =
            key;
        let name = self.name(name.text());
        let cell =
            stored::Cell { node, thread, kind: kind.into(), name, device, shape, pageable, group, is_sample };
        self.frames.tables.fresh.cells.push(cell);
        self.cells.add(key, kind == Kind::Kernel && is_collective(key.name.text())) as u32
    }

    /// Whether a cell's operations move data between ranks.
    #[inline(always)]
    pub(crate) fn communicates(&self, cell: u32) -> bool {
        *self.cells.at(cell as usize)
    }
}
