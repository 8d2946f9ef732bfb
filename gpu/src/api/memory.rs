//! Reporting allocations and frees.
//!
//! A freed address can be handed to another thread at once, and each thread has its own channel. So every event
//! takes a number in one order: a release before the allocator is called, an allocation after it has returned.
//! The monitor applies them in that order.
//!
//! Device and pinned memory come from the same drivers, and one call may free either. So they share one order,
//! and a release finds its block whichever of the two spaces it names.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use warpath_format::Space;

use super::runtime::Runtime;
use crate::channel::{Loss, MemoryEvent, Record};
use crate::lane::Lane;
use crate::lane::local::OnThisThread;
use crate::model::{Allocator, Block, Gpu, HostTime, Name, Pool};

impl Runtime {
    /// Says that a space's allocations are being recorded, so that having none reads as zero, not as unknown.
    /// Device and pinned memory are tracked together.
    pub fn track(&self, space: Space) {
        self.shared.gauges.tracked[Allocator::of(space)].store(self.follows(space), Ordering::Relaxed);
    }

    /// Following tensors would cost a light run more than all else that it does, and a share of them would tell no peak.
    #[inline]
    fn follows(&self, space: Space) -> bool {
        space != Space::Tensors || !self.shared.settings.light
    }

    /// Records an allocation on the caller's path. Call it after the allocator has returned.
    ///
    /// `owner` is any number but 0 for something, such as a context, whose end frees the block.
    #[inline]
    pub fn allocated(&'static self, pool: impl Into<Pool>, name: Name, block: Block, bytes: u64, owner: u32) {
        self.allocated_in(0, pool, name, block, bytes, owner);
    }

    /// As [`Runtime::allocated`], for a driver's call that took this long.
    #[inline]
    pub fn allocated_in(
        &'static self,
        took_ns: u64,
        pool: impl Into<Pool>,
        name: Name,
        block: Block,
        bytes: u64,
        owner: u32,
    ) {
        let (Pool { space, gpu }, took_ns) = (pool.into(), took_ns as f32);
        self.memory_event(space, |lane| {
            let (node, time) = (lane.here(), HostTime::now());
            MemoryEvent::Allocated { block, bytes, owner, gpu, node, name, time, took_ns }
        });
    }

    /// Records that an allocation failed.
    pub fn allocation_failed(&'static self, pool: impl Into<Pool>, name: Name, bytes: u64) {
        let Pool { space, gpu } = pool.into();
        self.memory_event(space, |lane| {
            let (node, time) = (lane.here(), HostTime::now());
            MemoryEvent::Failed { bytes, gpu, node, name, time }
        });
    }

    /// Says how much device memory one of a framework's pools now has, in use or not. `pool` is any number that tells it
    /// from the other pools on its device. Call it before the allocation or the failure that the change was for.
    pub fn reserved(&'static self, pool: u64, gpu: Option<Gpu>, bytes: u64) {
        self.memory_event(Space::Tensors, |_| MemoryEvent::Reserved { pool, gpu, bytes });
    }

    /// Says that a backward pass or an optimizer's step has ended. Its scratch tensors are gone by now, so reports can tell
    /// them from the gradients and the state.
    pub fn stage_ended(&'static self) {
        if self.memory_events(Space::Tensors) != 0 {
            self.memory_event(Space::Tensors, |_| MemoryEvent::StageEnded);
        }
    }

    /// A number that moves with each allocation and free in a space.
    pub fn memory_events(&self, space: Space) -> u32 {
        self.lanes.memory_order[Allocator::of(space)].load(Ordering::Relaxed)
    }

    /// Records a block that only gives a view of `parent`, and keeps it alive.
    pub fn viewed(&'static self, space: Space, block: Block, parent: Block) {
        self.memory_event(space, |_| MemoryEvent::View { block, parent });
    }

    /// Adds a reference to a block, which starts with one.
    pub fn retained(&'static self, space: Space, block: Block) {
        self.memory_event(space, |_| MemoryEvent::Retained { block });
    }

    /// Frees every block of an owner.
    pub fn owner_gone(&'static self, space: Space, owner: u32) {
        self.memory_event(space, |_| MemoryEvent::OwnerGone { owner, time: HostTime::now() });
    }

    /// Drops a reference to a block, by a call that cannot fail. Call it before the allocator. An unknown block
    /// counts as an unmatched free of `space` if it is `expected` to have been seen.
    #[inline]
    pub fn released(&'static self, space: Space, block: Block, expected: bool) {
        self.memory_event(space, |_| MemoryEvent::Released {
            block,
            expected,
            time: HostTime::now(),
            took_ns: 0,
        });
    }

    /// As [`Runtime::released`], for a call that may fail.
    pub fn releasing(&'static self, space: Space, block: Block, expected: bool) -> Option<Release> {
        let allocator = Allocator::of(space);
        let order = self
            .lanes
            .with_lane_or_count(Loss::Memory(allocator), |lane| lane.number_memory_event(allocator))??;
        Some(Release { runtime: self, space, order, block, expected, _thread: PhantomData })
    }

    #[inline]
    fn memory_event(&'static self, space: Space, make: impl FnOnce(&mut Lane) -> MemoryEvent) {
        if !self.follows(space) {
            return;
        }
        let allocator = Allocator::of(space);
        self.lanes.with_lane_or_count(Loss::Memory(allocator), |lane| {
            let event = make(lane);
            if let Some(order) = lane.number_memory_event(allocator) {
                lane.send_reserved(Record::Memory { space, order, event });
            }
        });
        self.after_memory_event(space);
    }

    #[inline]
    fn after_memory_event(&'static self, space: Space) {
        // A call during the exit registers one more exit handler, but glibc calls `free` with its list of handlers locked.
        // Host memory needs no new handler: the runtime's first was registered before all others, and so runs last.
        if space != Space::Host {
            self.exit.after_call(false);
        }
    }
}

/// A release that has been numbered, and whose call is inside the allocator.
#[must_use]
pub struct Release {
    runtime: &'static Runtime,
    space: Space,
    order: u32,
    block: Block,
    expected: bool,
    _thread: OnThisThread,
}

impl Release {
    /// Says whether the reference is gone, or the block is as it was.
    pub fn finish(self, released: bool) {
        self.finish_in(0, released);
    }

    /// As [`Release::finish`], for a driver's call that took this long.
    pub fn finish_in(self, took_ns: u64, released: bool) {
        let Release { runtime, space, order, block, expected, .. } = self;
        let event = match released {
            true => MemoryEvent::Released { block, expected, time: HostTime::now(), took_ns },
            false => MemoryEvent::Nothing,
        };
        runtime.lanes.with_lane(|lane| lane.send_reserved(Record::Memory { space, order, event }));
        runtime.after_memory_event(space);
    }
}
