//! The names by which the system, and the languages' own libraries, are known.

use super::Code;
use crate::text::file_name;

#[rustfmt::skip]
pub(super) const SYSTEM: Code = Code {
    plumbing_packages: &["cffi/", "decorator.py", "wrapt/"],
    plumbing_sources: &["/include/c++/", "/rustc/", "/rustlib/", "/pybind11/", "/nanobind/"],
    plumbing_functions: &[
        "std::", "core::ops::", "core::option::", "core::result::", "core::iter::", "__rust_",
        "absl::",
    ],
    folders: &[
        "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/include/", "/usr/share/", "/usr/local/lib/",
        "/usr/local/include/", "/nix/store/",
    ],
    fetched: &["/.cargo/registry/", "/.cargo/git/"],
    ..Code::NONE
};

/// The parts of Python's standard library that only pass a call on.
#[rustfmt::skip]
pub(crate) const PLUMBING_STANDARD: &[&str] = &[
    "runpy", "threading", "multiprocessing/", "contextlib", "functools", "importlib/", "concurrent/",
    "asyncio/", "ctypes/",
];

/// The C and C++ run-time libraries, by the start of their file names.
#[rustfmt::skip]
const RUNTIMES: &[&str] = &[
    "libc.so", "libc-2", "ld-linux", "ld-2", "libpthread", "libdl", "libm.so", "libstdc++", "libgcc_s",
    "linux-vdso", "[vdso]",
];

/// Whether a module is the C run time or the Python interpreter, whose source lines tell a user nothing.
pub(crate) fn is_runtime(module: &str) -> bool {
    RUNTIMES.iter().any(|start| file_name(module).starts_with(start)) || is_interpreter(module)
}

/// Whether an executable or library is Python, or one of its built-in extension modules.
pub(crate) fn is_interpreter(module: &str) -> bool {
    let name = file_name(module);
    let version = name.strip_prefix("lib").unwrap_or(name).strip_prefix("python");
    version.is_some_and(|rest| rest.is_empty() || rest.starts_with('3')) || module.contains("/lib-dynload/")
}

/// Whether a module is an OpenMP run time: GCC's, LLVM's or Intel's. Wheels add a hash to the name, as in `libgomp-a34b3233.so`.
pub(crate) fn is_openmp(module: &str) -> bool {
    let name = file_name(module);
    !name.contains("-plugin")
        && matches!(name.split(['.', '-']).next(), Some("libgomp" | "libomp" | "libomp5" | "libiomp5"))
}

/// What compilers append to the names of the versions, copies and pieces of a function, such as its parallel regions.
const CLONE_SUFFIXES: &[&str] = &[
    "@",
    " [clone ",
    ".cold",
    ".part.",
    ".isra.",
    ".constprop.",
    ".lto_priv.",
    ".llvm.",
    ".localalias",
    "._omp_fn.",
    ".omp_outlined",
];

/// The function that a symbol belongs to, whichever version, copy or piece of it the symbol is.
pub(crate) fn uncloned(symbol: &str) -> &str {
    let ends = CLONE_SUFFIXES.iter().filter_map(|suffix| symbol.find(suffix)).filter(|&end| end > 0);
    &symbol[..ends.min().unwrap_or(symbol.len())]
}
