//! Calling a driver's own functions, past the hooks.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;

use opencl3::error_codes::CL_SUCCESS;
use opencl3::types::cl_int;
use warpath_gpu::HostTime;

/// Makes a call of the driver, and also gives the nanoseconds that it took.
pub(super) fn clocked<T>(call: impl FnOnce() -> T) -> (T, u64) {
    let start = HostTime::now();
    (call(), HostTime::now() - start)
}

/// Asks one of the `clGet…Info` functions for a value of fixed size.
///
/// # Safety
/// `T` is the type that the specification gives for that query.
#[inline]
pub(super) unsafe fn ask<T>(query: impl FnOnce(usize, *mut c_void, *mut usize) -> cl_int) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    let status = query(size_of::<T>(), value.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: a query that succeeds has written a `T`.
    (status == CL_SUCCESS).then(|| unsafe { value.assume_init() })
}

/// Asks one of them for a string. Only a very long one needs an allocation.
#[inline]
pub(super) fn ask_text<R>(
    query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int,
    with: impl FnOnce(&[u8]) -> R,
) -> Option<R> {
    let (mut near, mut far) = ([MaybeUninit::<u8>::uninit(); 2048], Vec::new());
    let (mut buffer, mut size) = (&mut near[..], 0);
    if query(buffer.len(), buffer.as_mut_ptr().cast(), &mut size) != CL_SUCCESS {
        (query(0, std::ptr::null_mut(), &mut size) == CL_SUCCESS).then_some(())?;
        far.resize(size, MaybeUninit::uninit());
        buffer = &mut far;
        (query(size, buffer.as_mut_ptr().cast(), &mut size) == CL_SUCCESS).then_some(())?;
    }
    // SAFETY: the driver has written `size` bytes.
    let bytes = unsafe { buffer.get(..size)?.assume_init_ref() };
    Some(with(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)))
}

/// Calls a driver's own function, which hooks and their follow-up queries may take to exist.
macro_rules! real {
    ($driver:expr, $function:ident($($argument:expr),* $(,)?)) => {
        ($driver.real.$function.expect(stringify!($function)))($($argument),*)
    };
}
pub(super) use real;

/// Calls one of a driver's `clGet…Info` functions through [`ask`].
macro_rules! info {
    ($driver:expr, $function:ident($object:expr, $which:expr)) => {
        super::ask::ask(|size, to, used| real!($driver, $function($object, $which, size, to, used)))
    };
}
pub(super) use info;
