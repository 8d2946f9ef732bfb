//! Functions that only join two pieces of code, and so never say where time goes.

use crate::text::{file_name, plain_name, short_name};

/// Libraries that call foreign functions or read the clock, by the start of their file names.
const MODULES: &[&str] = &["libffi", "_ctypes", "_cffi_backend", "linux-vdso", "[vdso]"];

/// Native functions, by the start of their names.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "pybind11::", "nanobind::", "boost::python::", "pyo3::", "__Pyx_", "ffi_call", "core::hint::", "black_box<",
    "core::ops::function::", "std::_Function_handler", "std::function<", "std::__invoke",
    "torch::autograd::TypeError_to_NotImplemented_", "GOMP_parallel", "__kmpc_fork_call",
];

/// The usual names of the function that a decorator puts in another's place.
const WRAPPERS: &[&str] = &["wrap", "decorat"];

/// Whether a native function is glue.
pub(crate) fn is_native_glue(function: &str, module: &str) -> bool {
    let name = short_name(function);
    MODULES.iter().any(|start| file_name(module).starts_with(start))
        || name == "black_box"
        || FUNCTIONS.iter().any(|start| name.starts_with(start))
}

/// The named function that a lambda or a comprehension is written in, by its qualified name. For any other, itself.
pub(crate) fn enclosing(function: &str) -> &str {
    match function.rsplit_once(".<locals>.") {
        Some((outer, inner)) if inner.starts_with('<') => enclosing(outer),
        _ => function,
    }
}

/// Whether a Python function, by its qualified name, is one that a decorator made.
pub(crate) fn is_decorator(function: &str) -> bool {
    let name = plain_name(function);
    function.strip_suffix(name).is_some_and(|outer| outer.ends_with(".<locals>."))
        && WRAPPERS.iter().any(|part| name.contains(part))
}
