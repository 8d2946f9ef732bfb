//! Loading libraries for warpath's own use, without changing which copies the program gets.
//!
//! The loader gives a loaded library to whoever asks for its name, whatever their run path says. So each library that a
//! load of ours brings in is *hidden*: it loses the names that [`super::link_map`] describes. The program's searches then
//! run as they would without warpath, and end at our copy only if that is the very file.
//!
//! Once the program has opened that file, it may count on its name, as Python packages do that load a library by path
//! for others to find. So while anything is hidden, every `dlopen` first gives the name back to such a library.

use std::cell::Cell;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use warpath_callpath::patch;

use super::imports;
use super::libraries::{self, Library, found};
use super::link_map::{LinkMap, Soname};
use super::listener::Listener;
use super::preload::Import;
use crate::locks::fill_first_free;

/// CUPTI and its companions bring in about ten.
const MOST_HIDDEN: usize = 64;

struct Hidden {
    map: LinkMap,
    soname: Option<Soname>,
    /// How many aliases it had when it was last hidden. The loader adds one when a search ends at its file.
    aliases: AtomicUsize,
    is_shown: AtomicBool,
}

pub(crate) const LISTENER: Listener =
    Listener { library_loaded, stand_in_for_import: stand_in, ..Listener::NONE };

static LIBRARIES: [OnceLock<Hidden>; MOST_HIDDEN] = [const { OnceLock::new() }; MOST_HIDDEN];
static DLOPEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread is in a call that warpath made, so what it opens is not for the program.
    static IS_OUR_CALL: Cell<bool> = const { Cell::new(false) };
}

fn hidden() -> impl Iterator<Item = &'static Hidden> {
    LIBRARIES.iter().map_while(OnceLock::get).filter(|library| !library.is_shown.load(Ordering::Relaxed))
}

/// Whether the library at this base is hidden.
pub(crate) fn contains(base: usize) -> bool {
    hidden().any(|library| library.map.base() == base)
}

/// Loads a library, by path or by name, and hides it and what came with it.
pub(crate) fn load(path: &Path) -> Option<Library> {
    show_those_in_use(None);
    let mut before = Vec::new();
    libraries::for_each(|library| before.push(library.base));
    // Its functions are bound now, so that none comes from a copy that the program loads later.
    let map = for_warpath(|| open(path))?;
    if !before.contains(&map.base()) {
        for map in with_companions(map) {
            let (aliases, is_shown) = (AtomicUsize::new(0), AtomicBool::new(false));
            let library = Hidden { map, soname: map.soname(), aliases, is_shown };
            fill_first_free(&LIBRARIES, library);
        }
    }
    // This load may also have named libraries that an earlier one hid.
    hidden().for_each(Hidden::hide);
    DLOPEN.store(libraries::definition(c"dlopen").unwrap_or(0), Ordering::Release);
    // SAFETY: the stand-in passes each call on to `dlopen`.
    libraries::for_each_relocated(|_| true, |library| unsafe { imports::redirect(library, stand_in) });
    Library::loaded(OsStr::from_bytes(map.path().to_bytes()).as_ref())
}

fn open(path: &Path) -> Option<LinkMap> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the path is a C string, and the handle is never closed.
    unsafe { found(libc::dlopen(path.as_ptr(), libc::RTLD_NOW)).map(|handle| LinkMap::of(handle)) }
}

/// A new library, and those that were loaded because it needs them. They follow it in the loader's list.
fn with_companions(first: LinkMap) -> Vec<LinkMap> {
    let mut maps = vec![first];
    with_list_locked(|| {
        // SAFETY: the list is locked, and those that are kept are needed by a library that is never closed.
        for map in unsafe { first.later() } {
            if !maps.iter().any(|earlier| earlier.needs(map)) {
                break;
            }
            maps.push(map);
        }
    });
    maps
}

fn with_list_locked(body: impl FnOnce()) {
    let mut body = Some(body);
    libraries::for_each(|_| _ = body.take().map(|body| body()));
}

/// The name that a library calls itself, hidden or not.
pub(crate) fn soname(map: LinkMap) -> Option<&'static CStr> {
    let soname = hidden().find(|library| library.map == map).map_or(map.soname(), |library| library.soname);
    soname.map(|soname| soname.name)
}

/// Runs a call into CUPTI, which can open hidden libraries by name meanwhile.
pub(crate) fn for_warpath<R>(call: impl FnOnce() -> R) -> R {
    let before = IS_OUR_CALL.replace(true);
    let result = call();
    IS_OUR_CALL.set(before);
    result
}

pub(crate) fn is_our_call() -> bool {
    IS_OUR_CALL.get()
}

impl Hidden {
    fn hide(&self) {
        self.map.forget_aliases();
        self.aliases.store(self.map.alias_count(), Ordering::Relaxed);
        // A string table starts with the empty string.
        self.set_soname(|_| 0);
    }

    /// Gives a hidden library its name back, unless the program has meanwhile loaded another library under it. The
    /// libraries that it needs are shown too.
    fn show(&self) {
        let name_of = |map: LinkMap| map.soname().map(|soname| soname.name);
        let (name, mut is_taken) = (self.soname.map(|soname| soname.name), false);
        // SAFETY: the list is locked.
        with_list_locked(|| is_taken = unsafe { self.map.later() }.any(|other| name_of(other) == name));
        if !is_taken {
            self.set_soname(|soname| soname.offset);
        }
        self.is_shown.store(true, Ordering::Relaxed);
        hidden().filter(|other| self.map.needs(other.map)).for_each(Hidden::show);
    }

    fn set_soname(&self, offset: impl FnOnce(Soname) -> usize) {
        if let Some(soname) = self.soname {
            // SAFETY: the slot is an aligned word of a loaded library, and the offset is that of one of its strings.
            unsafe { patch::replace(soname.slot as *mut usize, offset(soname)) };
        }
    }
}

/// Shows each library that the program has opened, or is about to open under this name.
fn show_those_in_use(name: Option<&CStr>) {
    let is_in_use = |library: &&Hidden| {
        name == Some(library.map.path())
            || library.map.alias_count() != library.aliases.load(Ordering::Relaxed)
    };
    hidden().filter(is_in_use).for_each(Hidden::show);
}

fn library_loaded(_: usize) {
    if !is_our_call() {
        show_those_in_use(None);
    }
}

/// Sends calls of `dlopen` through [`before_open`], if anything is hidden.
fn stand_in(import: &Import, _: Option<usize>) -> Option<usize> {
    let is_watched = || !is_our_call() && hidden().next().is_some() && DLOPEN.load(Ordering::Acquire) != 0;
    (!import.is_own && import.name.is(b"dlopen") && is_watched()).then_some(dlopen as *const () as usize)
}

/// Runs before each `dlopen`, and gives the name that is to be opened.
unsafe extern "C" fn before_open(name: *const c_char) -> *const c_char {
    // SAFETY: the caller of `dlopen` passes null or a C string.
    let text = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    if !is_our_call() {
        show_those_in_use(text);
        return name;
    }
    let named = hidden().find(|library| library.soname.is_some_and(|soname| Some(soname.name) == text));
    named.map_or(name, |library| library.map.path().as_ptr())
}

/// `dlopen` searches the run path of its caller, which it tells from the return address. So this jumps to it.
#[unsafe(naked)]
unsafe extern "C" fn dlopen() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "push rsi",
        "call {before}",
        "pop rsi",
        "mov rdi, rax",
        "jmp [rip + {real}]",
        before = sym before_open,
        real = sym DLOPEN,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x1, x30, [sp, #-16]!",
        "bl {before}",
        "ldp x1, x30, [sp], #16",
        "adrp x16, {real}",
        "ldr x16, [x16, :lo12:{real}]",
        "br x16",
        before = sym before_open,
        real = sym DLOPEN,
    );
}
