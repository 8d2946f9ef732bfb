//! Intel's unified shared memory, `cl_intel_unified_shared_memory`, on which SYCL's pointers are built. A program
//! fetches its functions by name.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;

use opencl3::error_codes::CL_SUCCESS;
use opencl3::types::{cl_bool, cl_command_queue, cl_context, cl_device_id, cl_event, cl_int, cl_uint};
use warpath_gpu::{Kind, Pool, Space, name};

use super::ask::clocked;
use super::driver::Driver;
use super::enqueue::{Extent, submit};
use super::{memory, shared_memory, waits};

macro_rules! functions {
    ($($function:ident)*) => {
        /// Each function's index into `Driver::extensions`.
        #[allow(non_camel_case_types, clippy::enum_variant_names, reason = "these are the functions' names")]
        enum Index { $($function,)* }

        /// The index and the hook of one of this extension's functions.
        pub(super) fn hook_for(name: &CStr) -> Option<(usize, *mut c_void)> {
            match name.to_str().ok()? {
                $(stringify!($function) => Some((Index::$function as usize, $function as *mut c_void)),)*
                _ => None,
            }
        }
    };
}

functions! {
    clHostMemAllocINTEL clDeviceMemAllocINTEL clSharedMemAllocINTEL clMemFreeINTEL clMemBlockingFreeINTEL
    clEnqueueMemcpyINTEL clEnqueueMemFillINTEL clEnqueueMemsetINTEL clEnqueueMigrateMemINTEL clEnqueueMemAdviseINTEL
}

/// The driver of an object, and its own function of that name and type.
macro_rules! provided {
    ($object:expr, $function:ident($($type:ty),*) -> $result:ty) => {{
        let (driver, real) = Driver::providing($object, Index::$function as usize);
        (driver, transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(real))
    }};
}

/// Defines hooks whose first argument is the queue, and whose last three are the wait list and the event.
macro_rules! enqueue_hooks {
    ($($function:ident($($argument:ident: $type:ty),*) $(if $blocking:ident)? => $kind:expr, $extent:expr;)*) => {$(
        unsafe extern "C" fn $function(
            queue: cl_command_queue, $($argument: $type,)* count: cl_uint, list: *const cl_event, event: *mut cl_event,
        ) -> cl_int {
            // SAFETY: the function has the extension's type, and the arguments are passed on as they came.
            unsafe {
                let (driver, real) =
                    provided!(queue, $function(cl_command_queue, $($type,)* cl_uint, *const cl_event, *mut cl_event) -> cl_int);
                let call = (name!(stringify!($function)), false $(|| $blocking != 0)?, $kind.into());
                submit((driver, queue), call, event, |event| real(queue, $($argument,)* count, list, event), || $extent)
            }
        }
    )*};
}

enqueue_hooks! {
    clEnqueueMemcpyINTEL(blocking: cl_bool, to: *mut c_void, from: *const c_void, size: usize) if blocking
        => shared_memory::kind_of_copy(to, from), Extent::Bytes(size);
    clEnqueueMemFillINTEL(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize)
        => Kind::Fill, Extent::Bytes(size);
    clEnqueueMemsetINTEL(to: *mut c_void, value: cl_int, size: usize) => Kind::Fill, Extent::Bytes(size);
    clEnqueueMigrateMemINTEL(address: *const c_void, size: usize, flags: u64) => Kind::Other, Extent::Bytes(size);
    clEnqueueMemAdviseINTEL(address: *const c_void, size: usize, advice: cl_uint) => Kind::Other, Extent::Ordering;
}

/// Defines hooks that allocate in a space, for the device that they name if they name one.
macro_rules! allocation_hooks {
    ($($function:ident($($device:ident: $type:ty)?) => $space:expr;)*) => {$(
        unsafe extern "C" fn $function(
            context: cl_context, $($device: $type,)? list: *const u64, size: usize, alignment: cl_uint, error: *mut cl_int,
        ) -> *mut c_void {
            let mut status = CL_SUCCESS;
            // SAFETY: the function has the extension's type, the arguments are passed on as they came, and the status
            // is given where it was asked for. The place is asked for only if the driver had no fault to find with them.
            unsafe {
                let (driver, real) =
                    provided!(context, $function(cl_context, $($type,)? *const u64, usize, cl_uint, *mut cl_int) -> *mut c_void);
                let (address, took_ns) = clocked(|| real(context, $($device,)? list, size, alignment, &mut status));
                if let Some(error) = error.as_mut() {
                    *error = status;
                }
                if !address.is_null() || memory::NO_ROOM.contains(&status) {
                    let named: cl_device_id = [$($device,)? ptr::null_mut()][0];
                    let gpu = if named.is_null() { memory::only_device(driver, context) } else { memory::gpu(driver, named) };
                    memory::allocated_at(address, size, Pool { space: $space, gpu }, name!(stringify!($function)), took_ns);
                }
                address
            }
        }
    )*};
}

// Shared memory moves between host and device as it is used. It counts as the device's, as SVM and CUDA's managed
// memory do.
allocation_hooks! {
    clHostMemAllocINTEL() => Space::Pinned;
    clDeviceMemAllocINTEL(device: cl_device_id) => Space::Device;
    clSharedMemAllocINTEL(device: cl_device_id) => Space::Device;
}

unsafe extern "C" fn clMemFreeINTEL(context: cl_context, address: *mut c_void) -> cl_int {
    // SAFETY: the function has the extension's type, and the arguments are passed on as they came.
    shared_memory::freeing(&[address], || unsafe {
        provided!(context, clMemFreeINTEL(cl_context, *mut c_void) -> cl_int).1(context, address)
    })
}

/// This free first waits for the commands that may use the block.
unsafe extern "C" fn clMemBlockingFreeINTEL(context: cl_context, address: *mut c_void) -> cl_int {
    // SAFETY: as above.
    let real = || unsafe {
        provided!(context, clMemBlockingFreeINTEL(cl_context, *mut c_void) -> cl_int).1(context, address)
    };
    shared_memory::freeing(&[address], || waits::timed(Kind::Wait, name!("clMemBlockingFreeINTEL"), real))
}
