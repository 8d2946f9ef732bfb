//! Finds the runtime's entry points, once.

#![expect(unsafe_code, reason = "it loads and calls the runtime")]

use std::sync::OnceLock;

/// An entry point that takes a name.
#[repr(transparent)]
pub(crate) struct Named(unsafe extern "C" fn(*const u8, usize));

impl Named {
    #[inline(always)]
    pub(crate) fn call(&self, name: &str) {
        // SAFETY: the runtime reads that many bytes, and keeps no pointer to them.
        unsafe { self.0(name.as_ptr(), name.len()) }
    }
}

pub(crate) struct Runtime {
    pub push: Named,
    pub pop: extern "C" fn(),
    pub frame: Named,
    pub start: extern "C" fn(),
    pub stop: extern "C" fn(),
}

#[inline]
pub(crate) fn get() -> Option<&'static Runtime> {
    static RUNTIME: OnceLock<Option<Runtime>> = OnceLock::new();
    RUNTIME.get_or_init(load).as_ref()
}

#[cfg(target_os = "linux")]
fn load() -> Option<Runtime> {
    use std::ffi::{CStr, CString, c_void};
    use std::mem::transmute;

    let path = std::env::var_os("WARPATH_RUNTIME").filter(|path| !path.is_empty())?;
    let path = CString::new(path.into_encoded_bytes()).ok()?;
    // SAFETY: `warpath run` sets the variable to its runtime, which exports these functions with these types, and
    // which is never unloaded. A setuid program, which must not load what its caller names, stops at the first line.
    unsafe {
        (libc::getauxval(libc::AT_SECURE) == 0).then_some(())?;
        let library =
            Some(libc::dlopen(path.as_ptr(), libc::RTLD_NOW)).filter(|library| !library.is_null())?;
        let find =
            |name: &CStr| Some(libc::dlsym(library, name.as_ptr())).filter(|address| !address.is_null());
        let named = |name| find(name).map(|address| transmute::<*mut c_void, Named>(address));
        let bare = |name| find(name).map(|address| transmute::<*mut c_void, extern "C" fn()>(address));
        Some(Runtime {
            push: named(c"warpath_range_push")?,
            pop: bare(c"warpath_range_pop")?,
            frame: named(c"warpath_frame_mark")?,
            start: bare(c"warpath_start")?,
            stop: bare(c"warpath_stop")?,
        })
    }
}

#[cfg(not(target_os = "linux"))]
fn load() -> Option<Runtime> {
    None
}
