//! All that the reader knows of other people's software: one entry for each GPU vendor and each framework.
//!
//! A profile holds only names of functions, files and libraries. These tables say which of them are drivers, which
//! merely pass a call on, which cache memory and which communicate between ranks.

pub(crate) mod causes;
mod classes;
mod code;
mod frameworks;
mod glue;
mod peaks;
mod system;
pub(crate) mod torch;
mod tracing;
mod vendors;

pub use self::causes::Cause;
pub use self::classes::Class;
pub(crate) use self::classes::is_plain_float32;
pub(crate) use self::code::Code;
pub use self::frameworks::Framework;
pub(crate) use self::glue::{enclosing, is_decorator, is_native_glue};
pub(crate) use self::peaks::{multiprocessors, peak_flops};
pub(crate) use self::system::{PLUMBING_STANDARD, is_interpreter, is_openmp, is_runtime, uncloned};
pub use self::torch::Category;
pub(crate) use self::tracing::{PYTHON_PATH_NS, tracing_ns};
pub(crate) use self::vendors::queue_noun;

/// Picks one list of names from an entry.
type Names = fn(&Code) -> &'static [&'static str];

fn names(list: Names) -> impl Iterator<Item = &'static str> {
    let vendors = vendors::VENDORS.iter().map(|vendor| &vendor.code);
    let frameworks = frameworks::FRAMEWORKS.iter().map(|framework| &framework.code);
    vendors.chain(frameworks).chain([&system::SYSTEM]).flat_map(list).copied()
}

/// Whether `text` starts with a name on that list, in any entry.
pub(crate) fn starts(text: &str, list: Names) -> bool {
    names(list).any(|start| text.starts_with(start))
}

/// Whether `text` contains a name on that list, in any entry.
pub(crate) fn contains(text: &str, list: Names) -> bool {
    names(list).any(|part| text.contains(part))
}

/// The name of an allocation as it is shown after its line. It is empty if it would only repeat the name of the space.
pub(crate) fn allocating_call(name: &str) -> &str {
    if matches!(name, "tensor" | "array") { "" } else { name }
}

/// The class of a kernel with this demangled name, which this operator launched.
pub(crate) fn class_of(kernel: &str, operator: Option<&str>) -> Class {
    if warpath_format::is_collective(kernel.as_bytes()) {
        Class::Communication
    } else {
        Class::of(kernel, operator)
    }
}
