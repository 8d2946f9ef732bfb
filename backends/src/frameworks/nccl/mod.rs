//! NCCL's collectives: their names, sizes and numbers of ranks, from the payloads of its NVTX ranges.
//!
//! A collective's call launches its work at once, unless it lies between `ncclGroupStart` and `ncclGroupEnd`. Then the
//! outermost `ncclGroupEnd` launches one kernel for all the calls of the group.

mod group;

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;
use warpath_gpu::{Attribute, Attributes, Domain, Runtime};

use self::group::{Collective, Group};
use crate::annotations::nvtx::{DomainReader, Payload};
use crate::locks::{fill_first_free, with_local};

pub(crate) const READER: DomainReader = DomainReader { domain: b"NCCL", needs: |_| true, push, pop };

/// A thread tells this many different collectives apart. The sizes of later ones are rounded to within 1%.
const EXACT_SIZES: usize = 1024;

struct Communicator {
    id: u64,
    ranks: u32,
    /// The thread that made it, and for how many devices. Such a thread makes each call once for every device.
    maker: usize,
    devices: AtomicU32,
}

/// They are filled in order.
static COMMUNICATORS: [OnceLock<Communicator>; 1024] = [const { OnceLock::new() }; 1024];

#[derive(Default)]
struct Thread {
    /// How many groups are open.
    depth: u32,
    group: Group,
    /// The newest range is a call that makes a communicator.
    is_making: bool,
    known: FxHashMap<Collective, Attributes>,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

fn communicators() -> impl Iterator<Item = &'static Communicator> + Clone {
    COMMUNICATORS.iter().map_while(OnceLock::get)
}

/// Older releases give no ids, so all their communicators have the id 0.
fn id_in(domain: Domain, payload: Payload<'_>) -> u64 {
    payload.number(domain, "NCCL communicator ID").unwrap_or(0)
}

fn push(runtime: &'static Runtime, domain: Domain, name: &[u8], payload: Payload<'_>) -> Option<u32> {
    let depth = runtime.push_range(domain, name);
    with_local(&THREAD, |thread| {
        let launched = match name {
            b"ncclGroupStart" | b"ncclGroupEnd" => {
                thread.depth =
                    if name == b"ncclGroupStart" { thread.depth + 1 } else { thread.depth.saturating_sub(1) };
                (thread.depth == 0).then(|| thread.group.take())??
            }
            _ if [&b"ncclCommInit"[..], b"ncclCommSplit", b"ncclCommShrink", b"ncclCommGrow"]
                .iter()
                .any(|it| name.starts_with(it)) =>
            {
                // Older releases give the payload now, and newer ones when the range ends.
                thread.is_making = thread.note_communicator(domain, payload).is_none();
                return None;
            }
            _ => {
                let bytes = payload.number(domain, "Message size [bytes]")?;
                let (ranks, devices) = thread.size_of(id_in(domain, payload));
                let call = Collective::of(name, bytes, ranks)?;
                if thread.depth > 0 {
                    thread.group.add(call, devices);
                }
                call
            }
        };
        runtime.set_inner_attributes(Some(thread.attributes(launched)));
        Some(())
    });
    depth
}

fn pop(runtime: &'static Runtime, domain: Domain, payload: Payload<'_>) -> Option<u32> {
    with_local(&THREAD, |thread| {
        thread.is_making.then(|| thread.note_communicator(domain, payload))??;
        thread.is_making = false;
        Some(())
    });
    runtime.set_inner_attributes(None);
    runtime.pop_range(domain)
}

impl Thread {
    fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Keeps the size of a new communicator, if the payload gives it.
    fn note_communicator(&self, domain: Domain, payload: Payload<'_>) -> Option<()> {
        let (id, maker) = (id_in(domain, payload), self.id());
        let all_devices = payload.number(domain, "No. of devices");
        let ranks = payload.number(domain, "No. of ranks").or(all_devices)? as u32;
        let devices = if all_devices.is_some() { ranks } else { 1 };
        match communicators().find(|known| (known.id, known.ranks, known.maker) == (id, ranks, maker)) {
            Some(known) => _ = known.devices.fetch_add(if id == 0 { 0 } else { devices }, Ordering::Relaxed),
            None => {
                let new = Communicator { id, ranks, maker, devices: devices.into() };
                fill_first_free(&COMMUNICATORS, new);
            }
        }
        Some(())
    }

    /// The ranks of a communicator, or 0 if that is in doubt, and how many of them this thread drives.
    fn size_of(&self, id: u64) -> (u32, u32) {
        // A communicator that was made inside a group had no id yet.
        let id = if communicators().any(|known| known.id == id) { id } else { 0 };
        let mut candidates = communicators().filter(|known| known.id == id);
        let own = candidates.clone().find(|known| known.maker == self.id());
        let ranks = candidates.next().map_or(0, |first| first.ranks);
        let devices = own.map_or(1, |own| own.devices.load(Ordering::Relaxed));
        (if candidates.all(|other| other.ranks == ranks) { ranks } else { 0 }, devices)
    }

    fn attributes(&mut self, mut collective: Collective) -> &Attributes {
        if self.known.len() >= EXACT_SIZES && !self.known.contains_key(&collective) {
            let dropped_bits = collective.bytes.checked_ilog2().unwrap_or(0).saturating_sub(7);
            collective.bytes = collective.bytes >> dropped_bits << dropped_bits;
        }
        let Collective { name, bytes, ranks } = collective;
        self.known
            .entry(collective)
            .or_insert_with(|| [Attribute::Collective { name, bytes, ranks }].into_iter().collect())
    }
}
