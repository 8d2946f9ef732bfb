//! Adopting a driver: keeping a copy of its dispatch table, and putting the hooks in the original.

use std::ffi::{CStr, c_void};
use std::mem::{offset_of, transmute};
use std::ptr;

use opencl_sys::cl_icd::cl_icd_dispatch as Table;
use opencl3::error_codes::CL_SUCCESS;
use opencl3::platform::platform::CL_PLATFORM_VERSION;
use opencl3::types::{cl_int, cl_platform_id, cl_uint};
use rustc_hash::FxHashSet;
use warpath_callpath::patch;
use warpath_gpu::{OmissionKind, Runtime};

use super::ask::ask_text;
use super::driver::{Driver, Entry, GetFunction, GetPlatformFunction};
use super::{enqueue, extensions, memory, timing, waits};

/// What a `cl_khr_icd` 2.0 driver has in place of its first function. Its table is then bypassed: the loader
/// fills one of its own, by name.
const ICD2_TAG: usize = 0x4F50_454E_434C_3331;

/// Lists entries by name, and checks each hook against its entry's type.
macro_rules! entries {
    (called: $($called:ident)*; $($module:ident: $($hooked:ident)*;)*) => {{
        let name = |text: &'static str| CStr::from_bytes_with_nul(text.as_bytes()).unwrap_or_default();
        vec![
            $(Entry { name: name(concat!(stringify!($called), "\0")), offset: offset_of!(Table, $called), hook: None },)*
            $($({
                let _has_its_type = |table: &mut Table| table.$hooked = Some($module::$hooked);
                let hook = Some($module::$hooked as *const () as usize);
                Entry { name: name(concat!(stringify!($hooked), "\0")), offset: offset_of!(Table, $hooked), hook }
            },)*)*
        ]
    }};
}

pub(super) fn entries() -> Vec<Entry> {
    entries! {
        called: clGetDeviceInfo clGetKernelInfo clGetImageInfo clGetMemObjectInfo clRetainEvent
            clReleaseEvent clSetEventCallback;
        enqueue: clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel clEnqueueReadBuffer clEnqueueWriteBuffer
            clEnqueueCopyBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
            clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueCopyImageToBuffer
            clEnqueueCopyBufferToImage clEnqueueFillBuffer clEnqueueFillImage clEnqueueMapBuffer clEnqueueMapImage
            clEnqueueUnmapMemObject clEnqueueMigrateMemObjects clEnqueueMarker clEnqueueBarrier
            clEnqueueWaitForEvents clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clEnqueueSVMMemcpy
            clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap clEnqueueSVMMigrateMem clEnqueueSVMFree
            clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clEnqueueAcquireEGLObjectsKHR
            clEnqueueReleaseEGLObjectsKHR;
        timing: clCreateCommandQueue clCreateCommandQueueWithProperties clRetainCommandQueue clReleaseCommandQueue
            clGetCommandQueueInfo clGetContextInfo clGetEventInfo clGetEventProfilingInfo;
        waits: clFinish clWaitForEvents clBuildProgram clCompileProgram clLinkProgram;
        memory: clCreateBuffer clCreateBufferWithProperties clCreateSubBuffer clCreateImage clCreateImage2D
            clCreateImage3D clCreateImageWithProperties clCreatePipe clRetainMemObject clReleaseMemObject clSVMAlloc
            clSVMFree;
        extensions: clGetExtensionFunctionAddressForPlatform;
    }
}

/// # Safety
/// `list` is a driver's `clIcdGetPlatformIDsKHR`.
unsafe fn platforms(list: usize) -> impl Iterator<Item = cl_platform_id> {
    type List = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    let mut platforms: Vec<cl_platform_id> = Vec::new();
    // SAFETY: the function has the type that `cl_khr_icd` gives it, and the vector has the room stated.
    unsafe {
        let (list, mut count) = (transmute::<usize, List>(list), 0);
        if list(0, ptr::null_mut(), &mut count) == CL_SUCCESS && count != 0 {
            platforms.resize(count as usize, ptr::null_mut());
            list(count, platforms.as_mut_ptr(), ptr::null_mut());
        }
    }
    platforms.into_iter().filter(|platform| !platform.is_null())
}

/// Adopts a driver whose exported functions the program calls. Its table is left as it is.
///
/// # Safety
/// `export` gives the functions of a driver that has started and is never unloaded.
pub(super) unsafe fn adopt_exports(export: impl Fn(&CStr) -> Option<usize>) -> Option<()> {
    let list = export(c"clIcdGetPlatformIDsKHR")?;
    // SAFETY: by the contract. With no platform there are no objects, and the driver only has calls to refuse.
    unsafe {
        static NO_TABLE: usize = 0;
        let platform = platforms(list).next().unwrap_or((&raw const NO_TABLE).cast_mut().cast());
        Driver::new(platform, 0, entries(), |entry| export(entry.name).unwrap_or(0)).list();
    }
    Some(())
}

/// # Safety
/// `list` is the `clIcdGetPlatformIDsKHR` that `lookup` gave.
pub(super) unsafe fn adopt_platforms(runtime: &'static Runtime, lookup: GetFunction, list: *mut c_void) {
    // SAFETY: the functions have the types that `cl_khr_icd` gives them, and a platform starts with its table.
    unsafe {
        let by_name =
            transmute::<*mut c_void, Option<GetPlatformFunction>>(lookup(extensions::ICD2_LOOKUP.as_ptr()));
        let mut tables = FxHashSet::default();
        for platform in platforms(list as usize) {
            if tables.insert(*platform.cast::<usize>()) && !adopt(platform, lookup, by_name) {
                runtime.start();
                runtime.omit(
                    OmissionKind::Work,
                    "An OpenCL driver was not recorded: its dispatch table cannot be written to.",
                );
            }
        }
    }
}

/// Puts the hooks in a platform's table, unless they are there. The table's address does not tell: a driver that is
/// loaded again has a fresh table in the same place.
///
/// # Safety
/// The platform is a driver's, and `lookup` and `by_name` are that driver's functions.
unsafe fn adopt(platform: cl_platform_id, lookup: GetFunction, by_name: Option<GetPlatformFunction>) -> bool {
    // SAFETY: a platform starts with its table, which is at least as long as its version requires.
    unsafe {
        let table = *platform.cast::<*const Table>();
        let bypassed = by_name.filter(|_| *table.cast::<usize>() == ICD2_TAG);
        let length = if bypassed.is_some() { 0 } else { table_length(table, platform) };
        let own = |entry: &Entry| match bypassed {
            Some(lookup) => lookup(platform, entry.name.as_ptr()) as usize,
            None if entry.offset < length => *entry.slot(table),
            None => 0,
        };
        let mut driver = Driver::new(platform, lookup as usize, entries(), own);
        if driver.entries.iter().any(|entry| entry.hook == Some(entry.real(&driver))) {
            return true;
        }
        driver.by_name = bypassed;
        let driver = driver.list();
        // A loader that predates the tag goes through the table after all, where a driver may keep functions too.
        let patched =
            |entry: &&Entry| entry.real(driver) != 0 && (bypassed.is_none() || *entry.slot(table) != 0);
        let mut hooks =
            driver.entries.iter().filter(patched).filter_map(|entry| Some((entry.slot(table), entry.hook?)));
        hooks.all(|(slot, hook)| patch::replace(slot, hook))
    }
}

/// The bytes of its table that a driver of this platform's version must have.
///
/// # Safety
/// The table is the platform's.
unsafe fn table_length(table: *const Table, platform: cl_platform_id) -> usize {
    // SAFETY: every version has this entry, and the query is well formed.
    let query = |size, value, used| unsafe {
        (*table).clGetPlatformInfo.map_or(-1, |ask| ask(platform, CL_PLATFORM_VERSION, size, value, used))
    };
    let version = ask_text(query, |text| Some([*text.get(7)?, *text.get(9)?])).flatten();
    match &version.unwrap_or(*b"10") {
        b"10" => offset_of!(Table, clGetGLContextInfoKHR),
        b"11" => offset_of!(Table, clCreateSubDevicesEXT),
        b"12" => offset_of!(Table, clCreateFromGLTexture),
        b"20" => offset_of!(Table, clGetKernelSubGroupInfoKHR),
        b"21" | b"22" => offset_of!(Table, clSetProgramReleaseCallback),
        _ => size_of::<Table>(),
    }
}
