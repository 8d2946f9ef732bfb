//! Ends a path with the objects that its frames work for, such as one layer of a neural network.
//!
//! Sibling layers run the same code, so their frames are the same, and only the `self` of some frames tells them
//! apart. Two memos share the work. The memo of Python stacks keeps a *plan* with each node, which says what
//! variables to read. The memo here leads from that node and the objects in those variables to the node that ends
//! with their names. So a long stack is stored once, however many layers run it.
//!
//! | module | its job |
//! |---|---|
//! | `rules` | what a framework says about its classes and functions |
//! | `inspector` | lets a framework read objects for itself |
//! | `plan` | picks the variables of a stack |
//! | `hierarchy` | reads the names of a component and of all that it holds |
//! | `search`, `roots` | find the outermost component: among a stack's variables, and from other threads |
//! | `components` | keeps one thread's hierarchies true, and picks the one for a stack |

mod components;
mod hierarchy;
mod inspector;
mod plan;
mod roots;
mod rules;
mod search;

use std::sync::Arc;

use components::{Calls, Components};
pub use inspector::{Inspector, Object};
use plan::{Planner, Role};
pub use rules::{SubjectRules, Wrapped, name_subjects};

use crate::frame::{Frame, FunctionName, NodeId, Subject, SubjectKind};
use crate::memo::Memo;
use crate::python::{self, Objects, OwnFrames, OwnStep, Watch, instances};
use crate::table::mix;
use crate::tree::Tree;

/// The memo is full at 8 MB of records, which is over 100,000 pairs of a path and a layer.
const MAX_WORDS: usize = 1 << 20;
/// How many words of a record are requested before its length is known.
const PREFETCHED_WORDS: usize = 16;

#[derive(Default)]
#[repr(C)] // What a hit reads comes first.
pub(crate) struct Subjects {
    /// The objects that the last plan led to, each with its role.
    objects: Vec<u64>,
    /// The index of the step that holds the outermost called component.
    outermost: usize,
    /// The count of changes among instances that the memo has allowed for.
    changes: u64,
    memo: Memo<Watch, MAX_WORDS>,
    planner: Planner,
    components: Components,
}

impl Subjects {
    /// Starts to fetch what `recall` will need.
    #[inline]
    pub(crate) fn expect(&self) {
        self.memo.expect(PREFETCHED_WORDS);
    }

    /// Plans for the stack that was just named. A path of Python frames alone has no action.
    pub(crate) fn plan(&mut self, python: &OwnFrames, wants_action: bool) -> &[u64] {
        self.planner.plan(python.steps(), python.started(), wants_action);
        &self.planner.probes
    }

    /// Reads the objects of the stack that was just recalled or, if `is_planned`, just planned for. It says
    /// whether there are any.
    #[inline]
    pub(crate) fn read(&mut self, python: &OwnFrames, is_planned: bool) -> bool {
        let probes = if is_planned { &self.planner.probes } else { python.notes() };
        self.objects.clear();
        for &probe in probes {
            // SAFETY: the plan is that of the stack that was just read.
            self.objects.push(unsafe { plan::read(probe, python.steps()) });
            if plan::has_role(probe, Role::Called) {
                self.outermost = plan::step_of(probe);
            }
        }
        !probes.is_empty()
    }

    /// The path `node`, ended with the subjects of the objects just read.
    #[inline]
    pub(crate) fn recall(&mut self, node: NodeId) -> Option<NodeId> {
        (instances::changes() == self.changes).then_some(())?;
        self.memo.recall(node.0, self.objects.iter().copied())
    }

    /// The same, when `recall` has no answer. `steps` are the calling thread's frames.
    pub(crate) fn find(&mut self, node: NodeId, steps: &[OwnStep], tree: &mut Tree) -> NodeId {
        let Some((rules, mut objects)) = rules::rules().zip(python::objects()) else { return node };
        let changes = instances::changes();
        if std::mem::replace(&mut self.changes, changes) != changes {
            self.components.review(rules, &mut objects);
            self.forget_what_is_gone();
            if let Some(known) = self.memo.recall(node.0, self.objects.iter().copied()) {
                return known;
            }
        }
        let called: Vec<_> = plan::with_role(&self.objects, Role::Called).collect();
        let component = steps.get(self.outermost..).filter(|_| !called.is_empty()).and_then(|outside| {
            let owner = plan::with_role(&self.objects, Role::Owner).next();
            let caller = outside[1..].iter().filter(|it| it.raw.code != 0).map(|it| it.raw.key).fold(0, mix);
            self.components.name(
                &Calls { node, called: &called, owner, outside, caller },
                rules,
                &mut objects,
            )
        });
        if !self.components.dropped.is_empty() {
            self.forget_what_is_gone();
        }
        let action = plan::with_role(&self.objects, Role::Action).next();
        let action = action.and_then(|action| name_action(action, rules, &mut objects));
        let (root, component) = component.unzip();
        let generated = plan::with_role(&self.objects, Role::Generated).next();
        let generated =
            generated.map(|holder| explain(holder, node, tree, rules, objects)).unwrap_or_default();
        let subjects = generated.into_iter().chain(action).chain(component);
        let ended = subjects.fold(node, |parent, subject| {
            let frame = tree.intern(Frame::Subject(subject));
            tree.child(parent, frame)
        });
        // The root stands for its members: when one of them is freed, the hierarchy is dropped.
        let is_member = |object| root.is_some_and(|root| self.components.holds(root, object));
        let others = self.objects.iter().map(|&it| plan::address(it)).filter(|&it| it != 0 && !is_member(it));
        let watches = root.into_iter().chain(others.map(|object| Watch::new(object, false)));
        let watches = watches.map(|watch| (watch.address(), watch));
        self.memo.remember((node.0, self.objects.iter().copied()), (ended, &[]), watches);
        ended
    }

    fn forget_what_is_gone(&mut self) {
        let dropped = &mut self.components.dropped;
        self.memo.drop_users(|_, watch| !watch.is_alive() || dropped.contains(&watch));
        dropped.clear();
    }
}

fn name_action(action: u64, rules: &SubjectRules, objects: &mut Objects) -> Option<Arc<Subject>> {
    // SAFETY: a frame of the calling thread holds the action.
    unsafe { objects.notice_frees(action) };
    let name = rules.action_names.iter().find_map(|attribute| objects.attribute(action, attribute))?;
    let (name, class) = (objects.text(name)?[..].into(), objects.class(action)?.name().into());
    Some(Arc::new(Subject { kind: SubjectKind::Action, name, class }))
}

fn explain(
    holder: u64,
    node: NodeId,
    tree: &Tree,
    rules: &SubjectRules,
    mut objects: Objects,
) -> Vec<Arc<Subject>> {
    // SAFETY: a frame of the calling thread holds the holder.
    unsafe { objects.notice_frees(holder) };
    let mut frames = Vec::new();
    for (_, entry) in node.outwards(tree.nodes()) {
        if let Frame::Python { function, line } = &entry.frame {
            frames.push((&**function, *line));
        }
    }
    (rules.explain_generated)(&mut Inspector(objects), Object(holder), &frames)
}

/// Gives `read` a variable of the calling thread's innermost frame of a function.
pub fn inspect_variable<R>(
    function: FunctionName,
    variable: &str,
    read: impl FnOnce(&mut Inspector, Object) -> Option<R>,
) -> Option<R> {
    let (mut frames, mut objects) = (OwnFrames::default(), python::objects()?);
    frames.read();
    let step =
        frames.steps().iter().filter(|step| step.raw.code != 0).find(|step| {
            objects.function(step.raw.code).is_some_and(|[name, file]| function.is(&name, &file))
        })?;
    let object = objects.local(step, variable)?;
    read(&mut Inspector(objects), Object(object))
}
