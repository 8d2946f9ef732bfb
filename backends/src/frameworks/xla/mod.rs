//! XLA, as JAX and TensorFlow use it: its compiled functions, the layers and lines behind its kernels, and JAX's waits.
//!
//! XLA describes all that it does by NVTX ranges, in the domain `TSL`. Their names have the form `Kind:#key=value,…#`, and
//! nearly all are different, so none is kept as it is.
//!
//! | range | becomes |
//! |---|---|
//! | `XlaModule`, one call of a compiled function | a range and a frame mark, named after the function |
//! | `Thunk`, one instruction of it | the attributes of the work that it launches or adds to a graph: see `instruction` |
//! | `XlaCompile`, `XlaCompileBackend` | a build |
//! | any other of that form, such as a pass of the compiler | nothing, except that tuning is a range |

mod instruction;
mod waits;

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;
use warpath_format::{Kind, found_steps};
use warpath_gpu::{Attributes, Domain, HostTime, Name, Runtime};

use self::instruction::{Instruction, field};
pub(crate) use self::waits::install;
use crate::annotations::nvtx::{DomainReader, Payload};
use crate::locks::{ProcessMutex, with_local};

/// XLA also registers the text of each instruction, which is long, and is told by its assignments.
pub(crate) const READER: DomainReader =
    DomainReader { domain: b"TSL", needs: |text| !text.windows(3).any(|part| part == b" = "), push, pop };

/// A thread's caches are emptied at this size.
const MAX_CACHED: usize = 1 << 16;

/// The compilations that the program has asked for, and that are under way.
static COMPILATIONS: AtomicUsize = AtomicUsize::new(0);

/// A compiled function.
#[derive(Clone, Copy)]
struct Module {
    name: Name,
    /// The thread that marks its steps. With several devices, it runs on one of XLA's threads for each.
    marker: &'static AtomicUsize,
    title: &'static [u8],
    /// The frames that all of its instructions' stacks start with.
    common_stack: &'static [u8],
}

enum Open {
    Range,
    Module(Module),
    Thunk(Option<Attributes>),
    /// With its name and start, unless it is a part of another thread's.
    Compilation(Option<(Name, HostTime)>),
    Hidden,
}

#[derive(Default)]
struct Thread {
    open: Vec<Open>,
    modules: FxHashMap<Box<[u8]>, Module>,
    /// By the addresses of the registered strings that describe a thunk: its title, its stacks and its module's title.
    thunks: FxHashMap<[usize; 3], Attributes>,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

fn push(runtime: &'static Runtime, domain: Domain, title: &[u8], payload: Payload<'_>) -> Option<u32> {
    let kind = title.windows(2).position(|pair| pair == b":#").map(|end| &title[..end]);
    with_local(&THREAD, |thread| {
        let range = |name: &[u8], open| {
            runtime.push_range(domain, name);
            open
        };
        let is_compiling = || thread.open.iter().any(|open| matches!(open, Open::Compilation(..)));
        let is_programs = || runtime.with_python_caller(|_| ()).is_some();
        // The compiler has threads of its own build and run many small functions, to choose among kernels.
        let is_helper = || COMPILATIONS.load(Ordering::Relaxed) > 0 && !is_programs();
        let is_trial = || is_helper() && !title.windows(15).any(|part| part == b"hlo_module=jit_");
        let open = match kind {
            Some(b"XlaModule") if is_compiling() || is_trial() => Open::Hidden,
            Some(b"XlaModule") => {
                let module = thread.module(title, payload.text(domain, "Common source locations"));
                let id = std::ptr::from_ref(thread) as usize;
                let earlier = module.marker.compare_exchange(0, id, Ordering::Relaxed, Ordering::Relaxed);
                // A call for one device runs on the program's own thread, and is a step on whichever thread it is made.
                if earlier.err().is_none_or(|marker| marker == id) || is_programs() {
                    runtime.frame_mark(module.name.text());
                }
                waits::note_work();
                range(module.name.text(), Open::Module(module))
            }
            Some(b"Thunk") => {
                let attributes = thread.thunk(title, payload.text(domain, "Source locations"));
                runtime.set_attributes(attributes.as_ref());
                Open::Thunk(attributes)
            }
            Some(kind @ (b"XlaCompile" | b"XlaCompileBackend")) if !is_compiling() => {
                let stage = if kind == b"XlaCompile" { "optimising" } else { "generating code for" };
                let name =
                    format!("XLA {stage} {}", field(&String::from_utf8_lossy(title), "module").unwrap_or(""));
                let is_asked_for = !is_helper();
                COMPILATIONS.fetch_add(is_asked_for.into(), Ordering::Relaxed);
                Open::Compilation(is_asked_for.then(|| (Name::new(name.as_bytes()), HostTime::now())))
            }
            Some(b"XlaAutotunerMeasurement") => range(b"XLA autotuning", Open::Range),
            Some(_) => Open::Hidden,
            None => range(title, Open::Range),
        };
        thread.open.push(open);
        Some(thread.open.len() as u32 - 1)
    })
}

fn pop(runtime: &'static Runtime, domain: Domain, _: Payload<'_>) -> Option<u32> {
    with_local(&THREAD, |thread| {
        match thread.open.pop()? {
            Open::Range | Open::Module(_) => _ = runtime.pop_range(domain),
            Open::Thunk(_) => {
                let outer = thread
                    .open
                    .iter()
                    .rev()
                    .find_map(|open| if let Open::Thunk(outer) = open { Some(outer) } else { None });
                runtime.set_attributes(outer.and_then(Option::as_ref));
            }
            Open::Compilation(Some((name, start))) => {
                COMPILATIONS.fetch_sub(1, Ordering::Relaxed);
                runtime.held_up_since(start, Kind::Build, name.text());
            }
            Open::Compilation(None) | Open::Hidden => {}
        }
        Some(thread.open.len() as u32)
    })
}

impl Thread {
    fn module(&mut self, title: &[u8], common_stack: &'static [u8]) -> Module {
        static MARKERS: ProcessMutex<FxHashMap<Name, &'static AtomicUsize>> = ProcessMutex::new();
        if let Some(&module) = self.modules.get(title) {
            return module;
        }
        if self.modules.len() >= MAX_CACHED {
            self.modules.clear();
        }
        let text = String::from_utf8_lossy(title);
        let function = field(&text, "hlo_module").unwrap_or("");
        let name = Name::new(
            [found_steps::JITTED, function.strip_prefix("jit_").unwrap_or(function)].concat().as_bytes(),
        );
        let marker = *MARKERS.lock().entry(name).or_insert_with(|| Box::leak(Box::default()));
        *self.modules.entry(title.into()).or_insert(Module {
            name,
            marker,
            title: Name::new(title).text(),
            common_stack,
        })
    }

    /// A thunk that stands for no instruction, such as a whole graph, has neither stacks nor a registered title.
    fn thunk(&mut self, title: &[u8], stacks: &'static [u8]) -> Option<Attributes> {
        let module = self
            .open
            .iter()
            .rev()
            .find_map(|open| if let Open::Module(module) = open { Some(*module) } else { None });
        let Module { title: module_title, common_stack, .. } = module.filter(|_| !stacks.is_empty())?;
        let key = [title, stacks, module_title].map(|text| text.as_ptr() as usize);
        if let Some(known) = self.thunks.get(&key) {
            return Some(known.clone());
        }
        if self.thunks.len() >= MAX_CACHED {
            self.thunks.clear();
        }
        let [title, stacks, module_title, common_stack] =
            [title, stacks, module_title, common_stack].map(String::from_utf8_lossy);
        let instruction = Instruction::read([&module_title, &title], [&common_stack, &stacks]);
        Some(self.thunks.entry(key).or_insert(instruction.attributes().collect()).clone())
    }
}
