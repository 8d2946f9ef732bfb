//! Redirecting the calls of libtorch's functions to the hooks.

use std::sync::atomic::{AtomicUsize, Ordering};

use warpath_callpath::patch;
use warpath_gpu::{OmissionKind, Runtime};

use super::library::{
    EVALUATE, EXECUTE, Evaluate, NEXT_NUMBER, NO_BACKWARD_LINES, NO_FORWARD_LINES, SEES_EVALUATIONS, TORCH,
    Torch, warn_of_gaps,
};
use super::{compilations, hooks, layers, records, tensors};
use crate::loader::libraries::{self, Listed};
use crate::loader::preload::Dynamic;

/// The library that defines the hooked functions, and the one that starts a pass for Python.
const CORE: &str = "libtorch_cpu";
const BINDINGS: &str = "libtorch_python";
/// How the names start of the libraries of utilities that the others use.
const BASICS: &str = "libc10";

/// Redirects libtorch's calls, if it is loaded. Calling it again covers its libraries that were loaded since.
pub(crate) fn install(runtime: &'static Runtime) {
    static COVERED: AtomicUsize = AtomicUsize::new(0);
    let is_part = |library: &Listed<'_>| {
        ["libtorch", BASICS].iter().any(|name| libraries::is_named(library.path, name))
    };
    let mut parts = 0;
    libraries::for_each(|library| parts += usize::from(is_part(&library)));
    if COVERED.load(Ordering::Relaxed) == parts {
        return records::connect(runtime);
    }
    let for_each_part = |visit: &mut dyn FnMut(&Listed<'_>, Dynamic)| {
        libraries::for_each_relocated(is_part, |part| {
            _ = part.dynamic().map(|dynamic| visit(&part, dynamic))
        });
    };
    warpath_callpath::name_subjects(&layers::RULES);
    let (mut is_same_core, mut core) = (true, None);
    for_each_part(&mut |library, dynamic| {
        if libraries::is_named(library.path, CORE) {
            is_same_core &= TORCH.get_or_init(|| Torch::find(library.base, dynamic)).base == library.base;
            core = Some(dynamic);
        } else if libraries::is_named(library.path, BASICS) {
            compilations::find(dynamic);
            tensors::find(dynamic);
        }
    });
    if is_same_core {
        for_each_part(&mut |library, _| tensors::redirect(*library));
    }
    match TORCH.get() {
        Some(torch) if is_same_core => {
            for_each_part(&mut |library, dynamic| redirect(torch, library, dynamic));
            core.inspect(|core| records::install(|name| core.export(name)));
            records::connect(runtime);
        }
        // The hooks lead to the first copy's functions, so another copy's calls must not reach them.
        Some(_) => runtime.omit(
            OmissionKind::Paths,
            "Backward passes of a second copy of PyTorch keep only their native paths.",
        ),
        None => {}
    }
    COVERED.store(parts, Ordering::Relaxed);
    warn_of_gaps(runtime);
}

/// Sends one library's calls to the hooks. A gap opens where a call that has to be there is not.
fn redirect(torch: &Torch, library: &Listed<'_>, dynamic: Dynamic) {
    let replacements = [
        torch.passes.as_ref().map(|passes| match passes.execute_name {
            EXECUTE => (EXECUTE, hooks::execute as *const () as usize),
            name => (name, hooks::execute_from_2_16 as *const () as usize),
        }),
        torch.nodes.as_ref().map(|_| (EVALUATE, hooks::evaluate as Evaluate as usize)),
        torch.nodes.as_ref().map(|_| (NEXT_NUMBER, hooks::next_number as *const () as usize)),
    ];
    let mut redirected = [false; 3];
    dynamic.for_each_import(|import| {
        for (replacement, redirected) in replacements.iter().zip(&mut redirected) {
            if let Some((_, hook)) = replacement.filter(|(name, _)| import.name.is(name)) {
                // SAFETY: the slot is that function's entry in a relocated library, and the hook has its type.
                *redirected |= unsafe { patch::replace(import.slot, hook) };
            }
        }
    });
    if libraries::is_named(library.path, BINDINGS) {
        // SAFETY: `install` visits only relocated libraries, while the loader keeps them.
        unsafe { compilations::redirect(*library) };
    }
    let [execute, evaluate, next_number] = redirected;
    let is_core = library.base == torch.base;
    if torch.passes.is_none() || libraries::is_named(library.path, BINDINGS) && !execute {
        NO_BACKWARD_LINES.open();
    }
    if is_core && !(evaluate && next_number) {
        NO_FORWARD_LINES.open();
    }
    SEES_EVALUATIONS.fetch_or(is_core && evaluate, Ordering::Relaxed);
}
