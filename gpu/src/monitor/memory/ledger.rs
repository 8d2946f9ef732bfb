//! The live blocks of one allocator, and how much each of its pools holds.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use warpath_format::{DevicePeak, Failure, Memory, Space};

use super::climbs::Climbs;
use super::history::History;
use super::holdings::Holdings;
use super::reorder::Position;
use crate::model::Block;

/// The failed allocations that are kept in full, and the holders that each keeps. One line's tensors are spread over a cell
/// for each layer, so their failures keep many more holders.
const FAILURES_AND_HOLDERS: (usize, usize) = (16, 10);
const FAILURES_AND_HOLDERS_OF_TENSORS: (usize, usize) = (32, 4096);
/// Stands for the cell of a view, which has no memory of its own. Its parent is in `Ledger::parents`.
const VIEW: u32 = u32::MAX;

/// The cell that asks for memory, and the pool that it asks: a kind of memory, and a stored device.
#[derive(Clone, Copy)]
pub(super) struct Requester {
    pub(super) cell: u32,
    pub(super) space: Space,
    pub(super) device: Option<u32>,
}

#[derive(Clone, Copy)]
struct Live {
    bytes: u64,
    cell: u32,
    owner: u32,
    references: u32,
    /// The number of its allocation in the order of events.
    order: u32,
}

/// All that is known of one kind of memory.
#[derive(Default)]
struct Account {
    whole: Holdings,
    /// The pool on each device. The host's own memory has none.
    devices: BTreeMap<Option<u32>, Holdings>,
    counts: Memory,
}

#[derive(Default)]
pub(super) struct Ledger {
    blocks: FxHashMap<Block, Live>,
    parents: FxHashMap<Block, Block>,
    /// The pool of each cell, which is that of all the cell's blocks.
    pools: Vec<(Space, Option<u32>)>,
    accounts: [Account; Space::ALL.len()],
    /// The blocks that were ended by some other event while a release was late, and the number of that event. The late
    /// release may be theirs, and is then no mistake.
    ended_early: FxHashMap<Block, u32>,
    pub(super) history: History,
    pub(super) climbs: Climbs,
}

impl Ledger {
    /// Call it after each event. Once no release is late any more, the blocks that were kept for one are forgotten.
    #[inline]
    pub(super) fn close(&mut self, position: Position) {
        if !position.awaits_late && !self.ended_early.is_empty() {
            self.ended_early = FxHashMap::default();
        }
    }

    #[inline]
    pub(super) fn live_bytes(&self, space: Space) -> u64 {
        self.accounts[space as usize].whole.live_bytes
    }

    /// The cell that allocated a block, if the release at `position` will free its memory.
    pub(super) fn cell_to_free(&self, position: Position, block: Block) -> Option<u32> {
        let live = self.blocks.get(&block).filter(|live| !position.was_overtaken_by(live.order))?;
        (live.references == 1 && live.cell != VIEW).then_some(live.cell)
    }

    #[inline]
    pub(super) fn allocate(
        &mut self,
        position: Position,
        block: Block,
        bytes: u64,
        owner: u32,
        by: Requester,
        time_ns: u64,
    ) {
        let Requester { cell, space, device } = by;
        self.insert(position, block, Live { bytes, cell, owner, references: 1, order: position.order });
        if self.pools.len() <= cell as usize {
            self.pools.resize(cell as usize + 1, (space, None));
        }
        self.pools[cell as usize] = (space, device);
        let account = &mut self.accounts[space as usize];
        account.counts.allocations += 1;
        account.whole.add(cell, bytes, time_ns);
        if space != Space::Host {
            account.devices.entry(device).or_default().add(cell, bytes, time_ns);
        }
        self.history.add(cell, bytes as i64);
        if space == Space::Tensors {
            self.climbs.add(cell, bytes, account.counts.allocations, time_ns);
        }
    }

    pub(super) fn reserve(&mut self, pool: u64, device: Option<u32>, bytes: u64) {
        let account = &mut self.accounts[Space::Tensors as usize];
        account.whole.reserve(pool, device, bytes);
        account.devices.entry(device).or_default().reserve(pool, device, bytes);
    }

    pub(super) fn view(&mut self, position: Position, block: Block, parent: Block) {
        self.insert(
            position,
            block,
            Live { bytes: 0, cell: VIEW, owner: 0, references: 1, order: position.order },
        );
        if self.retain(parent) {
            self.parents.insert(block, parent);
        }
    }

    pub(super) fn retain(&mut self, block: Block) -> bool {
        self.blocks.get_mut(&block).map(|live| live.references += 1).is_some()
    }

    /// An unknown block counts against the space that it is `expected` in.
    ///
    /// A late release is of the block that had the address when the release was numbered, never of one that came after.
    #[inline]
    pub(super) fn release(&mut self, position: Position, block: Block, expected: Option<Space>) {
        let is_reused = position.overtaken_by > 0
            && self.blocks.get(&block).is_some_and(|live| position.was_overtaken_by(live.order));
        let is_known = !is_reused && self.drop_reference(block)
            || self.ended_early.get(&block).is_some_and(|&order| position.was_overtaken_by(order));
        if let Some(space) = expected.filter(|_| !is_known) {
            self.accounts[space as usize].counts.unmatched_frees += 1;
        }
    }

    pub(super) fn owner_gone(&mut self, position: Position, owner: u32) {
        let owned: Vec<_> = self.blocks.extract_if(|_, live| live.owner == owner).collect();
        for (block, live) in owned {
            self.end_unreleased(position, block, live);
        }
    }

    /// Records a failed allocation, with the largest holders on the device that had no room, or else on all devices.
    pub(super) fn fail(&mut self, bytes: u64, Requester { cell, space, device }: Requester, time_ns: u64) {
        let Account { whole, devices, counts } = &mut self.accounts[space as usize];
        counts.failed += 1;
        let (most_failures, most_holders) =
            if space == Space::Tensors { FAILURES_AND_HOLDERS_OF_TENSORS } else { FAILURES_AND_HOLDERS };
        let full = match (space, device) {
            (Space::Device | Space::Tensors, Some(_)) => devices.get(&device),
            _ => Some(&*whole),
        };
        let mut holders = full.map(Holdings::live).unwrap_or_default();
        holders.truncate(most_holders);
        let live_bytes = Some(full.map_or(0, |full| full.live_bytes));
        let reserved_bytes = full.and_then(Holdings::reserved_bytes);
        // The first is always kept, and so is the latest, which may end the program. Room is made by dropping one from the same
        // cell, so that a library's many trials do not crowd out the program's own failure.
        if counts.failures.len() == most_failures {
            let mut later = counts.failures.iter().enumerate().skip(1);
            let cells = Vec::from_iter(counts.failures.iter().map(|failure| failure.cell).chain([cell]));
            let repeated = later.find(|(index, failure)| cells[index + 1..].contains(&failure.cell));
            counts.failures.remove(repeated.map_or(1, |(index, _)| index));
        }
        counts.failures.push(Failure { cell, bytes, time_ns, holders, live_bytes, reserved_bytes });
    }

    pub(super) fn restart_peaks(&mut self, time_ns: u64) {
        for Account { whole, devices, .. } in &mut self.accounts {
            devices.values_mut().chain([whole]).for_each(|held| held.restart_peak(time_ns));
        }
    }

    pub(super) fn snapshot(&self, space: Space, lost_records: u64) -> Memory {
        let Account { whole, devices, counts } = &self.accounts[space as usize];
        let peak = |(&device, held): (_, &Holdings)| DevicePeak {
            device,
            peak_bytes: held.peak_bytes,
            peak_ns: held.peak_ns,
            at_peak: held.at_peak(),
            reserved_peak_bytes: held.reserved_peak_bytes,
            reserved_bytes: held.reserved_bytes(),
        };
        Memory {
            space: space.into(),
            peak_bytes: whole.peak_bytes,
            peak_ns: whole.peak_ns,
            at_peak: whole.at_peak(),
            live: whole.live(),
            devices: devices.iter().map(peak).collect(),
            lost_records,
            reserved_peak_bytes: whole.reserved_peak_bytes,
            reserved_bytes: whole.reserved_bytes(),
            lasting: self.climbs.lasting(),
            climbs: self.climbs.long_ones(),
            ..counts.clone()
        }
    }

    #[inline]
    fn insert(&mut self, position: Position, block: Block, live: Live) {
        // An address that is handed out again was freed, even if that was not seen.
        if let Some(earlier) = self.blocks.insert(block, live) {
            self.end_unreleased(position, block, earlier);
        }
    }

    fn end_unreleased(&mut self, position: Position, block: Block, live: Live) {
        if position.awaits_late {
            self.ended_early.insert(block, position.order);
        }
        self.free(block, live);
    }

    /// Frees the block if that was its last reference, and says whether the block was known.
    #[inline]
    fn drop_reference(&mut self, block: Block) -> bool {
        let Entry::Occupied(mut live) = self.blocks.entry(block) else { return false };
        if live.get().references > 1 {
            live.get_mut().references -= 1;
        } else {
            let live = live.remove();
            self.free(block, live);
        }
        true
    }

    #[inline]
    fn free(&mut self, block: Block, live: Live) {
        if live.cell == VIEW {
            if let Some(parent) = self.parents.remove(&block) {
                self.drop_reference(parent);
            }
            return;
        }
        let (space, device) = self.pools[live.cell as usize];
        let account = &mut self.accounts[space as usize];
        account.counts.frees += 1;
        account.whole.remove(live.cell, live.bytes);
        if let Some(held) = account.devices.get_mut(&device) {
            held.remove(live.cell, live.bytes);
        }
        self.history.add(live.cell, (live.bytes as i64).wrapping_neg());
        if space == Space::Tensors {
            self.climbs.remove(live.cell, live.bytes);
        }
    }
}
