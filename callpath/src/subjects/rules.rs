//! How a Python framework says which objects its frames work for.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::inspector::{Inspector, Object};
use crate::frame::{Function, FunctionName, Subject};
use crate::modules;

static RULES: AtomicPtr<SubjectRules> = AtomicPtr::new(ptr::null_mut());

/// Which objects are the [subjects](crate::Subject) of paths, and where their names are found.
///
/// A *component* is an object in a tree of its like, such as a layer of a neural network. Its name is the keys
/// that lead to it from the outermost one, joined by dots. An *action* is a callable object with a name.
#[derive(Clone, Copy, Debug)]
pub struct SubjectRules {
    /// The name of the class that every component derives from.
    pub component_class: &'static str,
    /// The attribute of a component that holds the dictionary of its children.
    pub children: &'static str,
    /// The children that take their parents' names.
    pub wrapped: &'static [Wrapped],
    /// The methods whose `self` is the component that is being run.
    pub component_calls: &'static [FunctionName],
    /// The functions that run a part of a component's work again, after its call has returned. Inside one, and
    /// outside any call of a component, the subject is the component whose method is running.
    pub reruns: &'static [FunctionName],
    /// The methods whose `self` is the action that is being run.
    pub action_calls: &'static [FunctionName],
    /// The attributes that may hold an action's name. The first that it has counts.
    pub action_names: &'static [&'static str],
    /// The methods whose `self` holds generated code that is being run.
    pub generated_calls: &'static [FunctionName],
    /// Gives the subjects of a path that runs such code. It is asked once for each path and holder, and is given the
    /// holder and the path's Python frames, innermost first.
    pub explain_generated: ExplainGenerated,
}

type ExplainGenerated = fn(&mut Inspector, Object, &[(&Function, u32)]) -> Vec<Arc<Subject>>;

/// A child that a wrapper holds, and whose key is left out of names.
#[derive(Clone, Copy, Debug)]
pub struct Wrapped {
    /// The name of a class that the wrapper derives from.
    pub parent_class: &'static str,
    /// The child's key.
    pub key: &'static str,
}

/// From now on, a thread's own paths end with their subjects. Only the first call in a process counts.
pub fn name_subjects(rules: &'static SubjectRules) {
    // Pairs with the load in `rules`.
    if RULES.compare_exchange(ptr::null_mut(), ptr::from_ref(rules).cast_mut(), Release, Relaxed).is_ok() {
        // Stacks that are memoised already have no subjects.
        modules::start_generation();
    }
}

pub(super) fn rules() -> Option<&'static SubjectRules> {
    // SAFETY: the pointer is null or came from a `&'static`.
    unsafe { RULES.load(Acquire).as_ref() }
}
