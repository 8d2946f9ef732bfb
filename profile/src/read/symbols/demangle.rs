//! Turning C++, Rust and Fortran symbols back into names.

use std::fmt::{self, Write};
use std::thread;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use warpath_format::MAX_NAME_BYTES;

use super::fortran;
use crate::known::uncloned;

/// How far the C++ demangler may recurse on the caller's stack.
const SHALLOW: u32 = 48;
/// How far on a stack of its own, of this size. The templates of PyTorch and CUTLASS need that.
const DEEP: (u32, usize) = (512, 64 << 20);

/// The name that a symbol stands for; `None` if it is not mangled, or cannot be read.
pub(crate) fn demangle(symbol: &str) -> Option<String> {
    // Rust's older scheme is valid C++ mangling, and is told from it by the hash that ends it.
    if let Ok(rust) = rustc_demangle::try_demangle(symbol)
        && (symbol.starts_with("_R") || symbol.contains("17h"))
    {
        let mut name = Bounded(String::new());
        return write!(name, "{rust:#}").ok().map(|()| name.0);
    }
    if !symbol.starts_with("_Z") {
        return None;
    }
    demangle_cpp(symbol, SHALLOW).or_else(|| {
        let (depth, stack_bytes) = DEEP;
        let roomy = thread::Builder::new().stack_size(stack_bytes);
        thread::scope(|scope| roomy.spawn_scoped(scope, || demangle_cpp(symbol, depth)).ok()?.join().ok()?)
    })
}

fn demangle_cpp(symbol: &str, depth: u32) -> Option<String> {
    let mut name = Bounded(String::new());
    let parsed = Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(depth)).ok()?;
    parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(depth)).ok()?;
    Some(name.0)
}

/// The function that a symbol belongs to, whichever copy or version of it the symbol is.
pub(super) fn function_name(symbol: &str) -> String {
    let symbol = uncloned(symbol);
    demangle(symbol).or_else(|| fortran::demangle(symbol)).unwrap_or_else(|| symbol.to_owned())
}

/// Refuses to grow past the longest name, as a short symbol can stand for an enormous one.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_NAME_BYTES { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}
