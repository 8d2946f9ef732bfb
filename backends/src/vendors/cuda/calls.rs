//! Which driver calls are recorded, and as what. They are matched by name, so that the variants of a newer
//! driver are covered too.

use std::mem::offset_of;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUDA_MEMCPY3D};
use warpath_gpu::{CallKind, Kind, Name};

use super::changes::Change;
use super::cupti::MAX_ID;
use crate::vendors::arguments::Arguments;

/// Calls whose first version took 32-bit sizes. No 64-bit program calls those versions, so they are not watched.
const RESIZED: [&str; 11] = [
    "cuMemcpy2D",
    "cuMemcpy2DAsync",
    "cuMemcpy3D",
    "cuMemcpy3DAsync",
    "cuMemcpy2DUnaligned",
    "cuMemAlloc",
    "cuMemAllocPitch",
    "cuMemAllocHost",
    "cuMemFree",
    "cuArrayCreate",
    "cuArray3DCreate",
];

#[derive(Clone, Copy)]
pub(super) struct Action {
    /// The function's name, without its version and stream suffixes.
    pub(super) name: Name,
    pub(super) role: Role,
    /// The kind of work that the call asks for, as far as its name tells. CUPTI gives a symbol only where this is a
    /// kernel.
    pub(super) work: Kind,
    /// The host waits for the device during this call.
    pub(super) waits: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The call asks for device work, unless one of its sizes is zero.
    Work(CallKind, Sizes),
    /// `(list, its length)`. It asks for device work that has a kind of record of its own.
    Decompress,
    /// The call moves managed memory, or finds a variable that lies in it. Migrations may follow.
    Migrations,
    Memory(Change),
    /// The call turns recording on or off.
    Switch(bool),
    /// `(executable graph out, graph)`.
    Instantiate,
    /// The call gives an executable graph, or one of its child graphs, the work of another graph.
    UpdateGraph,
    /// `(executable graph)`.
    DestroyGraph,
    /// The call begins a capture if this is true, and otherwise ends one. Only a run that measures inside kernels
    /// watches these calls.
    Capture(bool),
    None,
}

/// The action for each callback id.
pub(super) fn actions(name_of: impl Fn(u32) -> Option<&'static str>) -> Vec<Option<Action>> {
    (0..MAX_ID).map(|id| name_of(id).and_then(action)).collect()
}

fn action(full_name: &str) -> Option<Action> {
    let name = full_name.split('_').next().filter(|_| !RESIZED.contains(&full_name))?;
    let blocks = !name.ends_with("Async");
    let (role, waits) = match name {
        "cuLaunchHostFunc" => return None,
        "cuProfilerStart" | "cuProfilerStop" => (Role::Switch(name == "cuProfilerStart"), false),
        "cuStreamEndCapture" => (Role::Capture(false), false),
        _ if name.starts_with("cuStreamBeginCapture") => (Role::Capture(true), false),
        "cuMemBatchDecompressAsync" => (Role::Decompress, false),
        _ if name.starts_with("cuMem") && name.contains("Prefetch") => (Role::Migrations, false),
        // A module is loaded only inside its first launch, which would be too late to count what that launch moves.
        "cuLibraryGetManaged" => (Role::Migrations, false),
        "cuGraphExecUpdate" | "cuGraphExecChildGraphNodeSetParams" => (Role::UpdateGraph, false),
        "cuGraphExecDestroy" => (Role::DestroyGraph, false),
        _ if name.starts_with("cuGraphInstantiate") => (Role::Instantiate, false),
        "cuLaunchCooperativeKernelMultiDevice" | "cuGraphLaunch" => {
            (Role::Work(CallKind::Graph, Sizes::Unknown), false)
        }
        _ if name.starts_with("cuLaunch") => (Role::Work(CallKind::Launch, Sizes::Unknown), false),
        _ if name.starts_with("cuMemcpy") && blocks => {
            (Role::Work(CallKind::BlockingTransfer, sizes(name)), false)
        }
        _ if name.starts_with("cuMemcpy") || name.starts_with("cuMemset") => {
            (Role::Work(CallKind::Transfer, sizes(name)), false)
        }
        "cuCtxSynchronize" | "cuStreamSynchronize" | "cuEventSynchronize" => (Role::None, true),
        // These wait for all of the device's work before they free.
        "cuMemFree" | "cuMemFreeHost" | "cuArrayDestroy" | "cuMipmappedArrayDestroy" => {
            (Role::Memory(Change::of(name)?), true)
        }
        _ => (Role::Memory(Change::of(name)?), false),
    };
    Some(Action { name: Name::new(name.as_bytes()), role, work: work(name), waits })
}

fn work(name: &str) -> Kind {
    match name.strip_prefix("cuMemcpy").map(|rest| rest.trim_end_matches("Async")) {
        Some("HtoD" | "HtoA") => Kind::CopyToDevice,
        Some("DtoH" | "AtoH") => Kind::CopyToHost,
        Some("DtoD" | "DtoA" | "AtoD" | "AtoA" | "Peer" | "3DPeer") => Kind::CopyOnDevice,
        _ if name.starts_with("cuMemset") => Kind::Fill,
        _ if ["cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"].contains(&name) => {
            Kind::Kernel
        }
        _ => Kind::Other,
    }
}

/// Whether a result says that work on the device faulted, which leaves its context unusable.
#[inline(always)]
pub(super) fn is_device_fault(result: u32) -> bool {
    // From CUDA_ERROR_ECC_UNCORRECTABLE to CUDA_ERROR_EXTERNAL_DEVICE, with an illegal address and a failed assertion.
    matches!(result, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 911)
}

/// Where a copy or fill has its sizes, as a range of words.
#[derive(Clone, Copy)]
pub(super) enum Sizes {
    Unknown,
    Arguments(usize, usize),
    /// In the structure that the first argument points to.
    Described(usize, usize),
}

impl Sizes {
    #[inline(always)]
    pub(super) fn any_is_zero(self, arguments: Arguments) -> bool {
        let any_of = |words: Arguments, first, last| (first..=last).any(|place| words.word(place) == 0);
        match self {
            Sizes::Unknown => false,
            Sizes::Arguments(first, last) => any_of(arguments, first, last),
            Sizes::Described(first, last) => arguments.behind(0).is_some_and(|it| any_of(it, first, last)),
        }
    }
}

fn sizes(name: &str) -> Sizes {
    let described = |first: usize, last: usize| Sizes::Described(first / 8, last / 8);
    match &name.trim_end_matches("Async")["cuMemcpy".len()..] {
        "" | "HtoD" | "DtoH" | "DtoD" | "WithAttributes" | "D8" | "D16" | "D32" => Sizes::Arguments(2, 2),
        "AtoH" | "AtoD" | "DtoA" | "HtoA" => Sizes::Arguments(3, 3),
        "AtoA" | "Peer" => Sizes::Arguments(4, 4),
        "D2D8" | "D2D16" | "D2D32" => Sizes::Arguments(3, 4),
        "2D" | "2DUnaligned" => {
            described(offset_of!(CUDA_MEMCPY2D, WidthInBytes), offset_of!(CUDA_MEMCPY2D, Height))
        }
        "3D" | "3DPeer" => {
            described(offset_of!(CUDA_MEMCPY3D, WidthInBytes), offset_of!(CUDA_MEMCPY3D, Depth))
        }
        _ => Sizes::Unknown,
    }
}
