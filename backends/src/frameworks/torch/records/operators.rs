//! Keeps the operators that each thread is inside, and tells the runtime which of them a launch is for.
//!
//! A launch gets the inputs of the innermost operator, as in torch.profiler. They can be read only as that operator
//! starts, so they are copied then.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use warpath_format::inputs::{self, MAX_INPUTS};
use warpath_gpu::{Flops, Framework, Name, Novelty, OmissionKind, OperatorCall, ProcessLocal, Runtime};

use super::callbacks::{Api, Callback, Handle, OPERATOR_SCOPE, Record, start_callback};
use super::flops::{self, Work};
use super::schedule::{Mode, Schedule};
use super::steps;
use super::values::{Layout, ListTests, Tensor, dtype_name};
use crate::locks::with_local;

/// The layout is given up as unknown after this many launches by operators, none of which showed it.
const MOST_BLIND_LAUNCHES: u32 = 32;

const CALLBACK: Callback =
    Callback { scope: OPERATOR_SCOPE, needs_inputs: true, start: start_callback!(on_start), end: on_end };

/// The callback's state in libtorch, which a forked child inherits.
struct Observer {
    api: &'static Api,
    handle: Handle,
    lists: ListTests,
    layout: OnceLock<Layout>,
    blind_launches: AtomicU32,
    /// `-e shapes` keeps it on.
    is_always_on: bool,
    is_on: AtomicBool,
    /// Counts the times that it was turned on. An operator that started in an earlier period may hide unseen ones.
    period: AtomicU32,
}

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// What the runtime asks at each launch. Its numbers only steer the sampling, so threads may lose each other's updates.
struct Operators {
    runtime: &'static Runtime,
    launches: AtomicU64,
    /// The schedule's last answer: the launch at which to ask it again, and its mode until then.
    ask_at: AtomicU64,
    wants_on: AtomicBool,
    is_sampling: AtomicBool,
    /// It is only ever tried. It is also held while the callback is being switched.
    schedule: Mutex<Schedule>,
    /// Numbers the operators whose FLOPs are counted.
    counted: AtomicU64,
}

struct Operator {
    record: usize,
    period: u32,
    /// Where its tensors start in [`Stack::tensors`].
    first_tensor: usize,
    is_read: bool,
    work: Work,
    /// Its number once it has launched, or else 0.
    number: u64,
}

/// One thread's open operators, outermost first.
#[derive(Default)]
struct Stack {
    operators: Vec<Operator>,
    tensors: Vec<Tensor>,
}

thread_local! {
    static STACK: RefCell<Stack> = RefCell::default();
    /// Whether the stack holds anything. A thread's first use of `STACK` registers a destructor, which a launch must not do.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn add(api: &'static Api, export: impl Fn(&[u8]) -> Option<usize>, is_always_on: bool) {
    if let Some(lists) = ListTests::find(export)
        && let Some(handle) = api.add(CALLBACK)
    {
        let (layout, blind_launches, period) = Default::default();
        let _ = OBSERVER.set(Observer {
            api,
            handle,
            lists,
            layout,
            blind_launches,
            is_always_on,
            is_on: true.into(),
            period,
        });
    }
}

static OPERATORS: ProcessLocal<Operators> = ProcessLocal::new();

/// Has the runtime ask about operators and loops.
pub(super) fn connect(runtime: &'static Runtime) {
    let (launches, ask_at, is_sampling, counted) = Default::default();
    let (wants_on, schedule) = (true.into(), Mutex::new(Schedule::new()));
    runtime.add_framework(OPERATORS.get_or_init(|| Operators {
        runtime,
        launches,
        ask_at,
        wants_on,
        is_sampling,
        schedule,
        counted,
    }));
    match OBSERVER.get() {
        Some(observer) => observer.switch(true),
        None => say_that_inputs_are_unknown(runtime),
    }
}

fn say_that_inputs_are_unknown(runtime: &Runtime) {
    runtime.omit(
        OmissionKind::Inputs,
        "Input shapes and FLOPs are not recorded: this PyTorch passes its operators' arguments in a way that warpath does not know.",
    );
}

fn on_start(record: Record) {
    let Some((observer, operators)) = OBSERVER.get().zip(OPERATORS.get()) else { return };
    operators.runtime.contain(|| with_local(&STACK, |stack| stack.push(observer, record)));
}

extern "C" fn on_end(record: Record, _context: usize) {
    let Some(observer) = OBSERVER.get() else { return };
    let Some(operators) = OPERATORS.get() else {
        // A forked child that has not used a GPU, such as a worker of a DataLoader, has nothing to learn.
        return observer.switch(false);
    };
    operators.runtime.contain(|| {
        with_local(&STACK, |stack| stack.pop(record));
        // Turning the callback off inside an operator would leave some of its launches unseen.
        if !IS_INSIDE.get() {
            // With recording off there are no launches to count, so operators are counted in their place.
            if !operators.runtime.is_recording() {
                operators.advance(observer, Novelty::Repeat);
            }
            if !operators.wants_on.load(Ordering::Relaxed) {
                let _ = operators.schedule.try_lock().map(|_guard| observer.switch(false));
            }
        }
    });
}

impl Observer {
    fn switch(&self, on: bool) {
        // At exit, libtorch's list of callbacks may be gone.
        let is_exiting = Runtime::made().is_some_and(Runtime::is_exiting);
        if !is_exiting && self.is_on.swap(on, Ordering::Relaxed) != on {
            self.period.fetch_add(on.into(), Ordering::Relaxed);
            self.api.switch(self.handle, on);
        }
    }

    fn has_given_up(&self) -> bool {
        self.blind_launches.load(Ordering::Relaxed) >= MOST_BLIND_LAUNCHES
    }
}

impl Stack {
    fn push(&mut self, observer: &Observer, record: Record) -> Option<()> {
        // These two only mark where an operator is handed to Python code.
        if observer.api.is_async(record)
            || matches!(observer.api.name(&record), b"PythonDispatchMode" | b"PythonSubclass")
        {
            return None;
        }
        let (address, name, first_tensor) =
            (record.address(), observer.api.name(&record), self.tensors.len());
        // A record whose name has no namespace is no operator, but an autograd function or a compiled region.
        let count = if name.contains(&b':') { observer.api.input_count(record) } else { 0 };
        // SAFETY: the record is starting, and has that many arguments.
        let arguments = unsafe {
            if observer.layout.get().is_none() && !observer.has_given_up() {
                Layout::learn(address, count, observer.lists).map(|layout| observer.layout.set(layout));
            }
            observer.layout.get().filter(|_| count != 0).and_then(|layout| layout.arguments(address, count))
        };
        let is_read = arguments.is_some_and(|arguments| {
            arguments
                .tensors()
                .take(MAX_INPUTS)
                .all(|tensor| tensor.map(|tensor| self.tensors.push(tensor)).is_some())
        });
        let work = arguments.map_or(Work::None, |arguments| flops::of(name, arguments));
        let period = observer.period.load(Ordering::Relaxed);
        self.operators.push(Operator { record: address, period, first_tensor, is_read, work, number: 0 });
        IS_INSIDE.set(true);
        Some(())
    }

    fn pop(&mut self, record: Record) -> Option<()> {
        let index = self.operators.iter().rposition(|operator| operator.record == record.address())?;
        self.tensors.truncate(self.operators[index].first_tensor);
        self.operators.truncate(index);
        IS_INSIDE.set(index != 0);
        Some(())
    }

    /// The operator whose FLOPs a launch helps to do, and those FLOPs.
    ///
    /// Where counted operators nest, the inner ones count, since they have the sizes that autocast, `vmap` or sharding left.
    /// But once an operator has launched, its count covers all that it calls, and those around it count nothing more.
    fn flops(&mut self, counted: &AtomicU64) -> Option<Flops> {
        let innermost = self.operators.iter().rposition(|operator| operator.work != Work::Part)?;
        matches!(self.operators[innermost].work, Work::Counted(_)).then_some(())?;
        let index = self.operators.iter().position(|operator| operator.number != 0).unwrap_or(innermost);
        let (owner, outer) = self.operators[..=index].split_last_mut()?;
        let Work::Counted(count) = owner.work else { return None };
        if owner.number == 0 {
            owner.number = counted.fetch_add(1, Ordering::Relaxed) + 1;
            outer.iter_mut().for_each(|operator| operator.work = Work::None);
        }
        Some(Flops { call: owner.number, count })
    }
}

impl Operators {
    #[inline]
    fn advance(&self, observer: &Observer, novelty: Novelty) {
        let now = self.launches.load(Ordering::Relaxed);
        self.launches.store(now + 1, Ordering::Relaxed);
        if novelty != Novelty::Repeat || now >= self.ask_at.load(Ordering::Relaxed) {
            self.follow_schedule(observer, now, novelty);
        }
    }

    #[cold]
    fn follow_schedule(&self, observer: &Observer, now: u64, novelty: Novelty) {
        let Ok(mut schedule) = self.schedule.try_lock() else { return };
        let (mode, ask_at) = match (observer.has_given_up(), observer.is_always_on) {
            (true, _) => (Mode::Off, u64::MAX),
            (false, true) => (Mode::Learning, u64::MAX),
            (false, false) => schedule.at(now, novelty),
        };
        self.ask_at.store(ask_at, Ordering::Relaxed);
        self.wants_on.store(mode != Mode::Off, Ordering::Relaxed);
        if mode != Mode::Off {
            self.is_sampling.store(mode == Mode::Sampling, Ordering::Relaxed);
            observer.switch(true);
        }
    }

    #[inline(never)]
    fn describe(&self, observer: &Observer, stack: &mut Stack, text: &mut Vec<u8>) -> Option<OperatorCall> {
        if observer.layout.get().is_none()
            && observer.blind_launches.fetch_add(1, Ordering::Relaxed) + 1 == MOST_BLIND_LAUNCHES
        {
            say_that_inputs_are_unknown(self.runtime);
            self.ask_at.store(0, Ordering::Relaxed);
        }
        let is_current = |operator: &&Operator| {
            observer.is_on.load(Ordering::Relaxed)
                && operator.period == observer.period.load(Ordering::Relaxed)
        };
        let operator = stack.operators.last().filter(is_current).filter(|operator| operator.is_read)?;
        let tensors = stack.tensors.get(operator.first_tensor..).filter(|tensors| !tensors.is_empty())?;
        tensors.iter().for_each(|tensor| inputs::write(text, dtype_name(tensor.dtype), &tensor.sizes));
        Some(OperatorCall::new(stack.flops(&self.counted), self.is_sampling.load(Ordering::Relaxed)))
    }
}

impl Framework for Operators {
    fn operator(&self, novelty: Novelty, inputs: &mut Vec<u8>) -> Option<OperatorCall> {
        let observer = OBSERVER.get()?;
        self.advance(observer, novelty);
        IS_INSIDE.get().then(|| with_local(&STACK, |stack| self.describe(observer, stack, inputs)))?
    }

    fn has_dear_paths(&self) -> bool {
        true
    }

    fn steps_of(&self, function: &[u8], file: &[u8]) -> Option<Name> {
        steps::generation_loop(function, file)
    }
}
