//! Decides, once for each stack, which of its variables tell its subjects.

use rustc_hash::FxHashMap;

use super::rules::{SubjectRules, rules};
use crate::frame::FunctionName;
use crate::memory::{Checked, Direct};
use crate::python::{self, Objects, OwnStep, Variable, lifetimes};

/// What is known of functions is forgotten at this many.
const MAX_FUNCTIONS: usize = 1 << 14;

/// Why a variable matters. It fits in the low bits of an object's address.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(super) enum Role {
    /// It holds a component that is being run.
    Called = 0,
    /// It holds a component whose method, such as `generate`, led to the outermost call.
    Owner = 1,
    /// It holds an action that is being run.
    Action = 2,
    /// It holds generated code that is being run.
    Generated = 3,
}

const ROLE_BITS: u64 = 3;

/// A variable of one frame of a stack, and its role, as one word for a memo to keep.
fn probe(step: usize, Variable { offset, offset_in_cell }: Variable, role: Role) -> u64 {
    (step as u64) << 32 | u64::from(offset) << 16 | u64::from(offset_in_cell) << 8 | role as u64
}

/// The index of the step whose variable a probe reads.
#[inline]
pub(super) fn step_of(probe: u64) -> usize {
    (probe >> 32) as usize
}

/// The object that a probe's variable holds now, with its role.
///
/// # Safety
/// `steps` are the calling thread's frames at this moment, and have the keys of those that the probe was made for.
#[inline]
pub(super) unsafe fn read(probe: u64, steps: &[OwnStep]) -> u64 {
    let variable = Variable { offset: (probe >> 16) as u16, offset_in_cell: (probe >> 8) as u8 };
    // SAFETY: by the contract, the frame has started and has that variable. It keeps its cells alive.
    variable.read(steps[step_of(probe)].frame, &mut unsafe { Direct::new() }) | probe & ROLE_BITS
}

/// Whether a probe, or a result of [`read`], has this role.
#[inline]
pub(super) fn has_role(word: u64, role: Role) -> bool {
    word & ROLE_BITS == role as u64
}

/// The address in a result of [`read`]. It is 0 if the variable was empty.
pub(super) fn address(object: u64) -> u64 {
    object & !ROLE_BITS
}

/// The objects with one role, among results of [`read`].
pub(super) fn with_role(objects: &[u64], role: Role) -> impl Iterator<Item = u64> {
    let chosen = objects.iter().filter(move |&&object| has_role(object, role));
    chosen.map(|&object| address(object)).filter(|&address| address != 0)
}

/// What a function means for the subjects.
#[derive(Copy, Clone)]
enum Meaning {
    ComponentCall(Variable),
    /// Any other function whose `self` is a component.
    Method(Variable),
    Rerun,
    ActionCall(Variable),
    GeneratedCall(Variable),
}

#[derive(Default)]
pub(super) struct Planner {
    /// By a code object's address. Each entry is good for as long as the code has the stamp beside it.
    functions: FxHashMap<u64, (u32, Option<Meaning>)>,
    /// The last plan.
    pub probes: Vec<u64>,
}

impl Planner {
    /// Plans for the calling thread's stack, of whose `steps` those at the indices `started` count. Components come
    /// innermost first.
    pub(super) fn plan(&mut self, steps: &[OwnStep], started: &[usize], wants_action: bool) {
        self.probes.clear();
        let Some((rules, mut objects)) = rules().zip(python::objects()) else { return };
        let (mut method, mut action, mut generated) = (None, None, None);
        for &index in started {
            match self.meaning(&steps[index], rules, &mut objects) {
                Some(Meaning::ComponentCall(variable)) => {
                    self.probes.push(probe(index, variable, Role::Called));
                    method = None;
                }
                Some(Meaning::Method(variable)) => method = Some((index, variable)),
                Some(Meaning::Rerun) if self.probes.is_empty() => {
                    self.probes.extend(method.take().map(|(at, variable)| probe(at, variable, Role::Called)));
                }
                Some(Meaning::ActionCall(variable)) => {
                    action = action.or(Some(probe(index, variable, Role::Action)))
                }
                Some(Meaning::GeneratedCall(variable)) => {
                    generated = generated.or(Some(probe(index, variable, Role::Generated)))
                }
                Some(Meaning::Rerun) | None => {}
            }
        }
        let owner = method.filter(|_| !self.probes.is_empty());
        self.probes.extend(owner.map(|(index, variable)| probe(index, variable, Role::Owner)));
        self.probes.extend(action.into_iter().chain(generated).filter(|_| wants_action));
    }

    fn meaning(&mut self, step: &OwnStep, rules: &SubjectRules, objects: &mut Objects) -> Option<Meaning> {
        let code = step.raw.code;
        match self.functions.get(&code) {
            Some(&(stamp, meaning)) if lifetimes::is_unchanged(code, stamp) => return meaning,
            _ if self.functions.len() >= MAX_FUNCTIONS => self.functions.clear(),
            _ => {}
        }
        let meaning = classify(step, rules, objects);
        self.functions.insert(code, (lifetimes::watch(code), meaning));
        meaning
    }
}

fn classify(step: &OwnStep, rules: &SubjectRules, objects: &mut Objects) -> Option<Meaning> {
    let [name, file] = objects.function(step.raw.code)?;
    let is_among = |functions: &[FunctionName]| functions.iter().any(|function| function.is(&name, &file));
    if is_among(rules.reruns) {
        return Some(Meaning::Rerun);
    }
    let receiver = objects.receiver(step.raw.code)?;
    if is_among(rules.component_calls) {
        Some(Meaning::ComponentCall(receiver))
    } else if is_among(rules.action_calls) {
        Some(Meaning::ActionCall(receiver))
    } else if is_among(rules.generated_calls) {
        Some(Meaning::GeneratedCall(receiver))
    } else {
        let class = objects.class(receiver.read(step.frame, &mut Checked::default()))?;
        class.derives_from(rules.component_class).then_some(Meaning::Method(receiver))
    }
}
