//! The kinds of thing that are counted.

use prost::Enumeration;

/// What a [`crate::Cell`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(i32)]
#[non_exhaustive]
pub enum Kind {
    /// Device work of no other kind: a marker, barrier, migration or command buffer.
    Other = 0,
    /// A kernel.
    Kernel = 1,
    /// A copy from host to device.
    CopyToDevice = 2,
    /// A copy from device to host.
    CopyToHost = 3,
    /// A copy within a device, or between two.
    CopyOnDevice = 4,
    /// A fill.
    Fill = 5,
    /// Mapping or unmapping device memory.
    Map = 6,
    /// A call that blocks the host until the device catches up. It has `wait_ns`.
    Wait = 7,
    /// A named range, whose own frame ends its path. It has `host_ns`.
    Range = 8,
    /// A frame mark. Its `host_ns` is the time since the previous mark of that name; the first is not counted.
    FrameMark = 9,
    /// Building a device program. It has `host_ns`.
    Build = 10,
    /// Where a silent thread was while a device sat idle. Its `host_ns` is the idle time that it covers.
    HostSample = 11,
    /// Allocating device memory. It has `bytes`, and its `host_ns` is the driver's time to allocate and free.
    DeviceAllocation = 12,
    /// Allocating host memory. It has `bytes`.
    HostAllocation = 13,
    /// Samples of a kernel's instructions, whose path ends in a device frame. Its name is the stall reason.
    #[strum(serialize = "instruction_sample")]
    Instruction = 14,
    /// Allocating or locking pinned host memory. It has `bytes` and `host_ns`, as device memory does.
    PinnedAllocation = 15,
    /// Taking a block from a framework's pool of device memory. It has `bytes`.
    TensorAllocation = 16,
    /// The calls of one [`crate::Cell::group`] that a light run recorded. Each counts where its first operation starts.
    RecordedCalls = 17,
    /// Those that it only counted. A reader turns them into estimates.
    PassedCalls = 18,
}

impl Kind {
    /// Its name in JSON and exports, such as `copy_to_device`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its name in prose, such as `copy to device`.
    pub fn label(self) -> String {
        self.name().replace('_', " ")
    }

    /// Whether it runs on a device.
    pub fn is_device_work(self) -> bool {
        self.is_copy() || matches!(self, Kind::Other | Kind::Kernel | Kind::Fill | Kind::Map)
    }

    /// Whether it is device work or a wait: what `operations` lists in the JSON report.
    pub fn is_operation(self) -> bool {
        self.is_device_work() || self == Kind::Wait
    }

    /// Whether it is one of the three copies.
    pub fn is_copy(self) -> bool {
        matches!(self, Kind::CopyToDevice | Kind::CopyToHost | Kind::CopyOnDevice)
    }
}

/// Whether a kernel's name, mangled or not, is that of one which moves data between ranks, as NCCL's and RCCL's do.
///
/// The runtime measures how much of such kernels' time is exposed, and the reader must mean the same kernels by that.
pub fn is_collective(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"_Z").or(name.strip_prefix(b"void ")).unwrap_or(name);
    let name = &name[name.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
    [&b"nccl"[..], b"rccl", b"msccl"].iter().any(|start| name.starts_with(start))
}

#[test]
fn the_kernels_of_nccl_and_rccl_are_collectives() {
    let names =
        ["_Z17ncclDevKernel_Sum", "void rcclGenericKernel<1>()", "mscclKernel_Sum_half", "my_nccl_helper"];
    assert_eq!(names.map(|name| is_collective(name.as_bytes())), [true, true, true, false]);
}
