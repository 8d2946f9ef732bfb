//! The library that is injected into the program. It translates what drivers and frameworks do for `warpath-gpu`, and has
//! no thread, file or correlation map of its own.
//!
//! | way in | who loads the library | module |
//! |---|---|---|
//! | `InitializeInjection` | the CUDA driver, by `CUDA_INJECTION64_PATH` | `vendors::cuda` |
//! | `OnLoad` | AMD's ROCr, by `HSA_TOOLS_LIB` | `vendors::hip` |
//! | `warpath_symbol_found` | the preloaded library, when an OpenCL loader opens a driver or Python imports CuPy | `loader::notices` |
//! | `warpath_library_loaded` | the preloaded library, when a library uses CUPTI, ROCTx, rocprofiler-sdk or an OpenCL driver directly | `loader::notices` |
//! | `InitializeInjectionNvtx2` | NVTX, by `NVTX_INJECTION64_PATH` | `annotations::nvtx` |
//! | `warpath_range_push` and its kin | warpath's range API | `annotations::ranges` |
//! | `malloc` and its kin | the dynamic loader, by `LD_PRELOAD` | `host_memory` |
//!
//! It has no Rust API, and is never unloaded. `docs/architecture.md` says what each folder may import.

mod annotations;
mod c_strings;
mod frameworks;
#[cfg(not(test))]
mod host_memory;
mod loader;
mod locks;
mod stopwatch;
mod vendors;

use annotations::nvtx::DomainReader;
use loader::listener::Listener;

/// Everything that must hear of the program's libraries. A new vendor or framework adds one entry here.
static LISTENERS: &[Listener] = &[
    loader::hidden::LISTENER,
    loader::exit_hooks::LISTENER,
    vendors::cuda::LISTENER,
    vendors::hip::LISTENER,
    vendors::opencl::LISTENER,
    annotations::roctx::LISTENER,
    frameworks::cupy::LISTENER,
    frameworks::openmp::LISTENER,
    Listener { install: frameworks::torch::install, ..Listener::NONE },
    Listener { install: frameworks::xla::install, ..Listener::NONE },
];

/// The frameworks that read the NVTX ranges of a domain of their own.
static DOMAIN_READERS: &[DomainReader] = &[frameworks::xla::READER, frameworks::nccl::READER];

/// Hands those lists to the modules that use them, which may not import their members. The priority puts it before `host_memory` starts.
#[used]
#[unsafe(link_section = ".init_array.00200")]
static REGISTER: extern "C" fn() = register;

extern "C" fn register() {
    let _ = loader::notices::LISTENERS.set(LISTENERS);
    let _ = annotations::nvtx::READERS.set(DOMAIN_READERS);
}

/// A sanitizer checks only the memory of its own allocator.
#[cfg(not(any(test, feature = "sanitize")))]
#[global_allocator]
static HEAP: warpath_gpu::Heap = warpath_gpu::Heap;

// The standard library would take its unwinder from `libgcc_s.so.1`. The program would then be given the system's copy
// of that library, even where it ships a newer one.
#[cfg(not(test))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}
