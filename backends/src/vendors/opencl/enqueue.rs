//! Every `clEnqueue*`, as a table: its arguments, whether it blocks, and what work it stands for.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use opencl3::error_codes::CL_SUCCESS;
use opencl3::kernel::CL_KERNEL_FUNCTION_NAME;
use opencl3::memory::{CL_IMAGE_ELEMENT_SIZE, CL_MEM_SIZE};
use opencl3::types::{cl_bool, cl_command_queue, cl_event, cl_int, cl_kernel, cl_map_flags, cl_mem, cl_uint};
use warpath_gpu::{Activity, Backend, Call, CallKind, HostTime, Kind, Name, Passed, Shape, Submission, name};

use self::Extent::{Bytes, Launch, Ordering};
use super::ask::{ask_text, info, real};
use super::collector::{Ticket, backend};
use super::driver::Driver;
use super::shared_memory;

/// An origin, region or work size: up to three sizes.
type Sizes = *const usize;

/// What a command asks for, as far as that can be said before the driver has checked its arguments.
#[derive(Clone, Copy)]
pub(super) struct Request {
    kind: Kind,
    /// The kernel that the command launches, or null.
    kernel: cl_kernel,
}

impl From<Kind> for Request {
    fn from(kind: Kind) -> Self {
        Request { kind, kernel: ptr::null_mut() }
    }
}

impl From<cl_kernel> for Request {
    fn from(kernel: cl_kernel) -> Self {
        Request { kind: Kind::Kernel, kernel }
    }
}

/// How much a command that the driver accepted will do.
pub(super) enum Extent {
    Bytes(usize),
    Launch(Shape),
    /// The command only orders other commands.
    Ordering,
}

impl Request {
    /// The kernel's name. It is asked for at every launch, since a kernel's handle can be released and reused at any time.
    ///
    /// # Safety
    /// The kernel is one that the program gives to this driver.
    #[inline(always)]
    unsafe fn with_name<R>(self, driver: &Driver, read: impl FnOnce(&[u8]) -> R) -> Option<R> {
        // SAFETY: the driver checks a kernel's handle here as it does for a launch.
        let query = |size, to, used| unsafe {
            real!(driver, clGetKernelInfo(self.kernel, CL_KERNEL_FUNCTION_NAME, size, to, used))
        };
        if self.kernel.is_null() { None } else { ask_text(query, read) }
    }
}

/// Begins the recording of a call, and gives its kernel's name. It is not inlined, so that all hooks share one copy.
///
/// # Safety
/// The kernel is one that the program is about to give to this driver.
#[inline(never)]
unsafe fn begin(
    driver: &Driver,
    call: Call<'static>,
    request: Request,
) -> Option<(&'static Backend<Ticket>, Submission<'static, Ticket>, Option<Name>)> {
    let backend = backend().filter(|backend| backend.runtime().is_recording())?;
    let runtime = backend.runtime();
    // SAFETY: by the contract.
    let name = runtime.contain(|| unsafe { request.with_name(driver, |text| runtime.name(text)) }?).flatten();
    Some((backend, backend.begin(call.asking_for(request.kind, name.map_or(b"", Name::text)))?, name))
}

/// Begins to count a call that a light run does not record.
///
/// # Safety
/// As for [`begin`].
#[inline(never)]
unsafe fn pass(driver: &Driver, call: Call<'static>, request: Request) -> Option<Passed> {
    let backend = backend().filter(|backend| backend.runtime().counts_calls())?;
    let pass = |kernel: &[u8]| backend.pass(call.asking_for(request.kind, kernel));
    // SAFETY: by the contract.
    backend.runtime().contain(|| unsafe { request.with_name(driver, pass) }.unwrap_or_else(|| pass(b"")))?
}

thread_local! {
    /// The queue and the place for the event of the recorded call that this thread is making.
    static IN_DRIVER: Cell<(cl_command_queue, *mut cl_event)> = const { Cell::new((ptr::null_mut(), ptr::null_mut())) };
}

/// Whether a call is the driver's own way to serve the program's: AMD's `clEnqueueTask` calls `clEnqueueNDRangeKernel`
/// through its table. Such a call hands on the place for the event, which one from a callback of the program's does not.
#[inline]
fn is_nested(queue: cl_command_queue, event: *mut cl_event) -> bool {
    !event.is_null() && IN_DRIVER.get() == (queue, event)
}

/// Makes the driver's call so that [`is_nested`] knows of it.
#[inline]
fn call_driver(
    queue: cl_command_queue,
    event: *mut cl_event,
    enqueue: impl FnOnce(*mut cl_event) -> cl_int,
) -> cl_int {
    struct Restore((cl_command_queue, *mut cl_event));
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            IN_DRIVER.set(self.0);
        }
    }
    let _outer = Restore(IN_DRIVER.replace((queue, event)));
    enqueue(event)
}

/// The shape of every enqueue hook. `enqueue` makes the driver's call with the event pointer that it is given;
/// `describe` runs only if that succeeded, so it may trust the arguments.
///
/// # Safety
/// `event` is null or valid, and the queue is the driver's.
#[inline]
pub(super) unsafe fn submit(
    (driver, queue): (&'static Driver, cl_command_queue),
    (name, blocking, request): (Name, bool, Request),
    event: *mut cl_event,
    enqueue: impl FnOnce(*mut cl_event) -> cl_int,
    describe: impl FnOnce() -> Extent,
) -> cl_int {
    if is_nested(queue, event) {
        return enqueue(event);
    }
    let call = Call::new(name, if blocking { CallKind::BlockingTransfer } else { CallKind::Launch });
    // SAFETY: the kernel is the one that `enqueue` passes on.
    let Some((backend, submission, kernel)) = (unsafe { begin(driver, call, request) }) else {
        // SAFETY: as above.
        let Some(passed) = (unsafe { pass(driver, call, request) }) else { return enqueue(event) };
        let status = call_driver(queue, event, enqueue);
        if status == CL_SUCCESS {
            passed.accepted();
        }
        return status;
    };
    let mut ours = ptr::null_mut();
    let status = call_driver(queue, if event.is_null() { &mut ours } else { event }, enqueue);
    if status != CL_SUCCESS {
        submission.refused();
        return status;
    }
    let called = (submission.time(), HostTime::now());
    backend.runtime().contain(|| {
        // SAFETY: the driver has just made this event. We take a reference of our own, and release only that.
        unsafe {
            if let Some(&theirs) =
                event.as_ref().filter(|&&theirs| real!(driver, clRetainEvent(theirs)) == CL_SUCCESS)
            {
                ours = theirs;
            }
        }
        let mut activity = Activity::new(submission.id(), request.kind);
        (activity.name, activity.queue) = (kernel, queue as u64);
        match describe() {
            Bytes(bytes) => activity.bytes = bytes as u64,
            Launch(shape) => activity.shape = Some(shape),
            Ordering => activity.occupies = false,
        }
        if let Err(ticket) =
            submission.accepted_with(Ticket { driver, event: ours as usize, called, activity })
        {
            ticket.release();
        }
    });
    if blocking {
        backend.collect_after_wait();
    }
    status
}

/// Defines hooks whose first argument is the queue, and whose last three are the wait list and the event.
macro_rules! hooks {
    ($($function:ident($($argument:ident: $type:ty),*) $(if $blocking:ident)? => $request:expr, |$driver:pat_param| $extent:expr;)*) => {$(
        pub(super) unsafe extern "C" fn $function(
            queue: cl_command_queue, $($argument: $type,)* count: cl_uint, list: *const cl_event, event: *mut cl_event,
        ) -> cl_int {
            // SAFETY: the arguments are passed on as they came, and read only once the driver has accepted them.
            unsafe {
                let driver = Driver::of(queue);
                let enqueue = |event| real!(driver, $function(queue, $($argument,)* count, list, event));
                let call = (name!(stringify!($function)), false $(|| $blocking != 0)?, $request.into());
                submit((driver, queue), call, event, enqueue, || {
                    let $driver = driver;
                    $extent
                })
            }
        }
    )*};
}

hooks! {
    clEnqueueNDRangeKernel(kernel: cl_kernel, axes: cl_uint, offset: Sizes, global: Sizes, local: Sizes)
        => kernel, |_| launch(axis(global, axes, 1), axis(local, axes, 0));
    clEnqueueTask(kernel: cl_kernel) => kernel, |_| launch([1; 3], [1; 3]);
    clEnqueueNativeKernel(
        function: Option<unsafe extern "C" fn(*mut c_void)>, arguments: *mut c_void, size: usize, objects: cl_uint,
        object_list: *const cl_mem, places: *mut *const c_void
    ) => Kind::Kernel, |_| Bytes(0);

    clEnqueueReadBuffer(buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize, to: *mut c_void) if blocking
        => Kind::CopyToHost, |_| Bytes(size);
    clEnqueueWriteBuffer(buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize, from: *const c_void) if blocking
        => Kind::CopyToDevice, |_| Bytes(size);
    clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize)
        => Kind::CopyOnDevice, |_| Bytes(size);
    clEnqueueReadBufferRect(
        buffer: cl_mem, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize,
        host_row: usize, host_slice: usize, to: *mut c_void
    ) if blocking => Kind::CopyToHost, |_| Bytes(volume(region));
    clEnqueueWriteBufferRect(
        buffer: cl_mem, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize,
        host_row: usize, host_slice: usize, from: *const c_void
    ) if blocking => Kind::CopyToDevice, |_| Bytes(volume(region));
    clEnqueueCopyBufferRect(
        from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize
    ) => Kind::CopyOnDevice, |_| Bytes(volume(region));

    clEnqueueReadImage(
        image: cl_mem, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: *mut c_void
    ) if blocking => Kind::CopyToHost, |driver| Bytes(pixels(driver, image, region));
    clEnqueueWriteImage(
        image: cl_mem, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: *const c_void
    ) if blocking => Kind::CopyToDevice, |driver| Bytes(pixels(driver, image, region));
    clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes)
        => Kind::CopyOnDevice, |driver| Bytes(pixels(driver, from, region));
    clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, region: Sizes, offset: usize)
        => Kind::CopyOnDevice, |driver| Bytes(pixels(driver, from, region));
    clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, region: Sizes)
        => Kind::CopyOnDevice, |driver| Bytes(pixels(driver, to, region));

    clEnqueueFillBuffer(buffer: cl_mem, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize)
        => Kind::Fill, |_| Bytes(size);
    clEnqueueFillImage(image: cl_mem, colour: *const c_void, origin: Sizes, region: Sizes)
        => Kind::Fill, |driver| Bytes(pixels(driver, image, region));
    clEnqueueUnmapMemObject(object: cl_mem, mapped: *mut c_void) => Kind::Map, |_| Bytes(0);
    clEnqueueMigrateMemObjects(objects: cl_uint, object_list: *const cl_mem, flags: u64)
        => Kind::Other, |driver| Bytes(items(object_list, objects).iter().map(|&object| size_of_object(driver, object)).sum());

    clEnqueueSVMMemcpy(blocking: cl_bool, to: *mut c_void, from: *const c_void, size: usize) if blocking
        => shared_memory::kind_of_copy(to, from), |_| Bytes(size);
    clEnqueueSVMMemFill(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize)
        => Kind::Fill, |_| Bytes(size);
    clEnqueueSVMMap(blocking: cl_bool, flags: cl_map_flags, address: *mut c_void, size: usize) if blocking
        => Kind::Map, |_| Bytes(size);
    clEnqueueSVMUnmap(address: *mut c_void) => Kind::Map, |_| Bytes(0);
    clEnqueueSVMMigrateMem(pointers: cl_uint, addresses: *mut *const c_void, sizes: Sizes, flags: u64)
        => Kind::Other, |_| Bytes(items(sizes, pointers).iter().sum());

    clEnqueueMarkerWithWaitList() => Kind::Other, |_| Ordering;
    clEnqueueBarrierWithWaitList() => Kind::Other, |_| Ordering;
    clEnqueueAcquireGLObjects(objects: cl_uint, object_list: *const cl_mem) => Kind::Other, |_| Ordering;
    clEnqueueReleaseGLObjects(objects: cl_uint, object_list: *const cl_mem) => Kind::Other, |_| Ordering;
    clEnqueueAcquireEGLObjectsKHR(objects: cl_uint, object_list: *const cl_mem) => Kind::Other, |_| Ordering;
    clEnqueueReleaseEGLObjectsKHR(objects: cl_uint, object_list: *const cl_mem) => Kind::Other, |_| Ordering;
}

/// Defines the hooks that return a mapped address, and their status through a last argument.
macro_rules! map_hooks {
    ($($function:ident($object:ident, $($argument:ident: $type:ty),*) => |$driver:pat_param| $bytes:expr;)*) => {$(
        pub(super) unsafe extern "C" fn $function(
            queue: cl_command_queue, $object: cl_mem, blocking: cl_bool, flags: cl_map_flags, $($argument: $type,)*
            count: cl_uint, list: *const cl_event, event: *mut cl_event, error: *mut cl_int,
        ) -> *mut c_void {
            let mut address = ptr::null_mut();
            // SAFETY: as in `hooks`.
            unsafe {
                let driver = Driver::of(queue);
                let enqueue = |event| {
                    let mut status = CL_SUCCESS;
                    address = real!(driver, $function(queue, $object, blocking, flags, $($argument,)* count, list, event, &mut status));
                    status
                };
                let status = submit((driver, queue), (name!(stringify!($function)), blocking != 0, Kind::Map.into()), event, enqueue, || {
                    let $driver = driver;
                    Bytes($bytes)
                });
                if let Some(error) = error.as_mut() {
                    *error = status;
                }
            }
            address
        }
    )*};
}

map_hooks! {
    clEnqueueMapBuffer(buffer, offset: usize, size: usize) => |_| size;
    clEnqueueMapImage(image, origin: Sizes, region: Sizes, row: *mut usize, slice: *mut usize)
        => |driver| pixels(driver, image, region);
}

/// Defines OpenCL 1.0's ordering calls, to which no event can be added.
macro_rules! plain_hooks {
    ($($function:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub(super) unsafe extern "C" fn $function(queue: cl_command_queue, $($argument: $type),*) -> cl_int {
            // SAFETY: as in `hooks`.
            unsafe {
                let driver = Driver::of(queue);
                let enqueue = |_| real!(driver, $function(queue, $($argument),*));
                submit((driver, queue), (name!(stringify!($function)), false, Kind::Other.into()), ptr::null_mut(), enqueue, || Ordering)
            }
        }
    )*};
}

plain_hooks! {
    clEnqueueMarker(event: *mut cl_event);
    clEnqueueBarrier();
    clEnqueueWaitForEvents(count: cl_uint, list: *const cl_event);
}

pub(super) unsafe extern "C" fn clEnqueueSVMFree(
    queue: cl_command_queue,
    pointers: cl_uint,
    addresses: *mut *mut c_void,
    free: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>,
    data: *mut c_void,
    count: cl_uint,
    list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: as in `hooks`.
    unsafe {
        let driver = Driver::of(queue);
        // If the program gives a function of its own, that frees the blocks through `clSVMFree`.
        let freed = if free.is_none() { items(addresses, pointers) } else { &[] };
        let enqueue = |event| {
            real!(driver, clEnqueueSVMFree(queue, pointers, addresses, free, data, count, list, event))
        };
        let call = (name!("clEnqueueSVMFree"), false, Kind::Other.into());
        shared_memory::freeing(freed, || submit((driver, queue), call, event, enqueue, || Ordering))
    }
}

/// # Safety
/// The pointer is null, or to `count` values that outlive the result.
unsafe fn items<'a, T>(first: *const T, count: cl_uint) -> &'a [T] {
    // SAFETY: by the contract.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}

/// A work size on three axes. If none was given, each is `absent`.
///
/// # Safety
/// As for [`items`].
#[inline]
unsafe fn axis(sizes: Sizes, axes: cl_uint, absent: usize) -> [usize; 3] {
    // SAFETY: by the contract.
    let given = unsafe { items(sizes, axes) };
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(if given.is_empty() { absent } else { 1 }))
}

/// # Safety
/// The pointer is to three sizes.
unsafe fn volume(region: Sizes) -> usize {
    // SAFETY: by the contract.
    unsafe { items(region, 3) }.iter().fold(1, |product, &size| product.saturating_mul(size))
}

/// The bytes in a region of an image.
///
/// # Safety
/// The image is the driver's, and the pointer is to three sizes.
unsafe fn pixels(driver: &Driver, image: cl_mem, region: Sizes) -> usize {
    // SAFETY: by the contract; the answer is a `size_t`.
    unsafe {
        let each = info!(driver, clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE));
        volume(region).saturating_mul(each.unwrap_or(0))
    }
}

/// # Safety
/// The object is the driver's.
pub(super) unsafe fn size_of_object(driver: &Driver, object: cl_mem) -> usize {
    // SAFETY: by the contract; the answer is a `size_t`.
    unsafe { info!(driver, clGetMemObjectInfo(object, CL_MEM_SIZE)) }.unwrap_or(0)
}

#[inline]
fn launch(global: [usize; 3], local: [usize; 3]) -> Extent {
    let narrow = |size| u32::try_from(size).unwrap_or(u32::MAX);
    let ([_, grid_y, grid_z], [block_x, block_y, block_z]) = (global.map(narrow), local.map(narrow));
    Launch(Shape { grid_x: global[0] as u64, grid_y, grid_z, block_x, block_y, block_z, ..Shape::default() })
}
