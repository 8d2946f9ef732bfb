//! Buffers, images, pipes and SVM. An object's memory is live until the program's last reference to it, and to
//! any sub-buffer or image made from it, is gone.

use std::ffi::c_void;

use opencl3::context::context::CL_CONTEXT_DEVICES;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_INVALID_IMAGE_SIZE, CL_INVALID_MEM_OBJECT, CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, CL_SUCCESS,
};
use opencl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_ASSOCIATED_MEMOBJECT, CL_MEM_USE_HOST_PTR};
use opencl3::types::{cl_context, cl_device_id, cl_image_desc, cl_image_format, cl_int, cl_mem, cl_uint};
use warpath_gpu::{Block, Gpu, Name, Pool, Runtime, Space, name};

use super::ask::{ask, clocked, info, real};
use super::collector::backend;
use super::driver::Driver;
use super::enqueue::size_of_object;
use super::{queues, shared_memory};

/// The errors that mean "there is no room for that", rather than a malformed call.
pub(super) const NO_ROOM: [cl_int; 5] = [
    CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_RESOURCES,
    CL_OUT_OF_HOST_MEMORY,
    CL_INVALID_BUFFER_SIZE,
    CL_INVALID_IMAGE_SIZE,
];

type Format = *const cl_image_format;

fn runtime() -> Option<&'static Runtime> {
    backend().map(|backend| backend.runtime())
}

fn block(handle: *const c_void) -> Block {
    Block::at(handle as u64)
}

/// The pool of a new memory object. One that is kept in host memory, the driver's or the program's, counts as pinned.
///
/// # Safety
/// The context is the driver's.
unsafe fn pool(driver: &Driver, context: cl_context, flags: u64) -> Pool {
    let is_on_host = flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
    // SAFETY: by the contract.
    let gpu = unsafe { only_device(driver, context) };
    Pool { space: if is_on_host { Space::Pinned } else { Space::Device }, gpu }
}

/// A context's device. It is `None` for a context of several devices, among which the driver moves objects as it sees
/// fit.
///
/// # Safety
/// The context is the driver's.
pub(super) unsafe fn only_device(driver: &Driver, context: cl_context) -> Option<Gpu> {
    let (info, mut bytes) = (driver.real.clGetContextInfo?, 0);
    // SAFETY: by the contract; the answer is a list of devices. Its size is asked for first, since a query that fails
    // may call the program's handler of errors.
    unsafe {
        info(context, CL_CONTEXT_DEVICES, 0, std::ptr::null_mut(), &mut bytes);
        (bytes == size_of::<cl_device_id>()).then_some(())?;
        gpu(driver, ask(|size, to, used| info(context, CL_CONTEXT_DEVICES, size, to, used))?)
    }
}

/// # Safety
/// The device is the driver's.
pub(super) unsafe fn gpu(driver: &Driver, device: cl_device_id) -> Option<Gpu> {
    // SAFETY: by the contract.
    let (ordinal, name) = unsafe { queues::identify(driver, device) };
    backend()?.gpu(ordinal, || name)
}

/// Records a block that is known by its address, or that there was no room for it if that is null.
pub(super) fn allocated_at(address: *const c_void, bytes: usize, pool: Pool, name: Name, took_ns: u64) {
    if !address.is_null() && pool.space == Space::Device {
        shared_memory::add(address, bytes);
    }
    match runtime() {
        Some(runtime) if address.is_null() => runtime.allocation_failed(pool, name, bytes as u64),
        Some(runtime) => runtime.allocated_in(took_ns, pool, name, block(address), bytes as u64, 0),
        None => {}
    }
}

/// # Safety
/// The object is the driver's.
unsafe fn created(
    runtime: &'static Runtime,
    driver: &Driver,
    name: Name,
    (object, took_ns): (cl_mem, u64),
    pool: impl FnOnce() -> Pool,
) {
    // SAFETY: by the contract; the answer is a memory object.
    unsafe {
        let parent: Option<cl_mem> = info!(driver, clGetMemObjectInfo(object, CL_MEM_ASSOCIATED_MEMOBJECT));
        match parent.filter(|parent| !parent.is_null()) {
            Some(parent) => runtime.viewed(Space::Device, block(object), block(parent)),
            None => runtime.allocated_in(
                took_ns,
                pool(),
                name,
                block(object),
                size_of_object(driver, object) as u64,
                0,
            ),
        }
    }
}

/// Defines hooks that make a memory object. The expressions are its flags, where its owner is a context, and the size
/// asked for, where the arguments give it.
macro_rules! hooks {
    ($($function:ident($($argument:ident: $type:ty),*) => $flags:expr, $wanted:expr;)*) => {$(
        pub(super) unsafe extern "C" fn $function(owner: *mut c_void, $($argument: $type,)* error: *mut cl_int) -> cl_mem {
            let (name, mut status) = (name!(stringify!($function)), CL_SUCCESS);
            // SAFETY: the arguments are passed on as they came, and the status is given where it was asked for.
            unsafe {
                let driver = Driver::of(owner);
                let (object, took_ns) = clocked(|| real!(driver, $function(owner, $($argument,)* &mut status)));
                if let Some(error) = error.as_mut() {
                    *error = status;
                }
                let pool = || Option::map_or($flags, Space::Device.into(), |flags| pool(driver, owner, flags));
                match runtime() {
                    Some(runtime) if !object.is_null() => created(runtime, driver, name, (object, took_ns), pool),
                    Some(runtime) if NO_ROOM.contains(&status) => runtime.allocation_failed(pool(), name, $wanted as u64),
                    _ => {}
                }
                object
            }
        }
    )*};
}

hooks! {
    clCreateBuffer(flags: u64, size: usize, host: *mut c_void) => Some(flags), size;
    clCreateBufferWithProperties(list: *const u64, flags: u64, size: usize, host: *mut c_void) => Some(flags), size;
    clCreateSubBuffer(flags: u64, kind: cl_uint, region: *const c_void) => None, 0;
    clCreateImage(flags: u64, format: Format, shape: *const cl_image_desc, host: *mut c_void) => Some(flags), 0;
    clCreateImageWithProperties(list: *const u64, flags: u64, format: Format, shape: *const cl_image_desc, host: *mut c_void) => Some(flags), 0;
    clCreateImage2D(flags: u64, format: Format, width: usize, height: usize, row: usize, host: *mut c_void) => Some(flags), 0;
    clCreateImage3D(
        flags: u64, format: Format, width: usize, height: usize, depth: usize, row: usize, slice: usize, host: *mut c_void
    ) => Some(flags), 0;
    clCreatePipe(flags: u64, packet_size: cl_uint, packets: cl_uint, list: *const isize) => Some(flags), u64::from(packet_size) * u64::from(packets);
}

pub(super) unsafe extern "C" fn clRetainMemObject(object: cl_mem) -> cl_int {
    // SAFETY: the argument is passed on as it came.
    let status = unsafe { real!(Driver::of(object), clRetainMemObject(object)) };
    if let Some(runtime) = runtime().filter(|_| status == CL_SUCCESS) {
        runtime.retained(Space::Device, block(object));
    }
    status
}

pub(super) unsafe extern "C" fn clReleaseMemObject(object: cl_mem) -> cl_int {
    // An object that a graphics API or an extension made is rightly released without having been seen.
    let release = runtime().and_then(|runtime| runtime.releasing(Space::Device, block(object), false));
    // SAFETY: the argument is passed on as it came.
    let (status, took_ns) = clocked(|| unsafe { real!(Driver::of(object), clReleaseMemObject(object)) });
    if let Some(release) = release {
        release.finish_in(took_ns, status == CL_SUCCESS);
    }
    if let Some(runtime) = runtime().filter(|_| status == CL_INVALID_MEM_OBJECT) {
        runtime.released(Space::Device, block(object), true);
    }
    status
}

pub(super) unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: u64,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    // SAFETY: the arguments are passed on as they came, and a loader dispatches on the context.
    unsafe {
        let driver = Driver::of(context);
        let (address, took_ns) = clocked(|| real!(driver, clSVMAlloc(context, flags, size, alignment)));
        let pool = Pool { space: Space::Device, gpu: only_device(driver, context) };
        // The call gives no reason for a refusal, but these requests are refused whatever room there is.
        let is_malformed = size == 0 || alignment != 0 && !alignment.is_power_of_two();
        if !(address.is_null() && is_malformed) {
            allocated_at(address, size, pool, name!("clSVMAlloc"), took_ns);
        }
        address
    }
}

pub(super) unsafe extern "C" fn clSVMFree(context: cl_context, address: *mut c_void) {
    shared_memory::freeing(&[address], || {
        // SAFETY: the arguments are passed on as they came.
        unsafe { real!(Driver::of(context), clSVMFree(context, address)) };
        CL_SUCCESS
    });
}
