//! Samples the worker processes that a thread waits for, from outside. They get no thread and no signal.
//!
//! A worker's thread state is found from that of the thread that waits. A forked worker has it at the same address. One
//! that was started afresh has it at the same place in the interpreter's file, if it is static data, as the main thread's
//! is from Python 3.11 on. A wrong guess finds no stack with the worker's own loop on it, and so gives no sample.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::blocks::Blocks;
use super::processes;
use crate::frame::{Frame, NodeId};
use crate::python::{self, Interpreter, Names};
use crate::sampler::target::Target;
use crate::sampler::worker_rules::WorkerRules;
use crate::tree::Tree;

/// Workers come and go, as with each epoch, so the list of processes is made again this often.
const LIST_LIFE: Duration = Duration::from_millis(250);
/// A process that seems to be no worker may still be starting. It is looked at again after a pause, which doubles each
/// time between these bounds.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(8)];
/// The most processes that one sample looks at.
const MAX_TRIES: usize = 8;

pub(super) struct Workers {
    /// The processes that may be workers. They take turns, so that each has its share of the samples.
    candidates: VecDeque<Candidate>,
    /// The serial number of the target that the list was made for, and when.
    listed: Option<(u64, Instant)>,
    memory: Blocks,
    names: Names,
}

#[derive(Clone, Copy)]
struct Candidate {
    process: libc::pid_t,
    /// The address of its thread state, once that has been worked out.
    state: Option<u64>,
    /// If it seemed to be no worker: when that was, and for how long it is left alone.
    set_aside: Option<(Instant, Duration)>,
}

enum Sight {
    /// The frames of its task, innermost first.
    Working(Vec<Frame>),
    /// It has no task, or changed while it was being read.
    Resting,
    /// It is no worker, or the system does not let it be read.
    Stranger,
}

impl Workers {
    pub(super) fn new() -> Workers {
        Workers { candidates: VecDeque::new(), listed: None, memory: Blocks::new(), names: Names::default() }
    }

    pub(super) fn sample(
        &mut self,
        (target, waiting): (&Target, NodeId),
        rules: &WorkerRules,
        tree: &mut Tree,
    ) -> Option<NodeId> {
        let (waits_at, _) =
            waiting.outwards(tree.nodes()).find(|(_, node)| rules.waits_in.runs_in(&node.frame))?;
        let interpreter = python::interpreter()?;
        self.memory.reset();
        let own_state = interpreter.state_of(target.pthread, &mut self.memory)?;
        if self.listed.is_none_or(|(serial, when)| serial != target.serial || when.elapsed() > LIST_LIFE) {
            let found = processes::descendants(target.thread);
            self.candidates.retain(|candidate| found.contains(&candidate.process));
            for process in found {
                if self.candidates.iter().all(|candidate| candidate.process != process) {
                    self.candidates.push_back(Candidate { process, state: None, set_aside: None });
                }
            }
            self.listed = Some((target.serial, Instant::now()));
        }
        for _ in 0..self.candidates.len().min(MAX_TRIES) {
            let is_due = |it: &Candidate| it.set_aside.is_none_or(|(when, pause)| when.elapsed() >= pause);
            let mut candidate = self.candidates.remove(self.candidates.iter().position(is_due)?)?;
            match self.look(&mut candidate, (interpreter, own_state), rules) {
                Sight::Stranger => {
                    let pause = candidate.set_aside.map_or(PAUSES[0], |(_, last)| PAUSES[1].min(2 * last));
                    self.candidates
                        .push_back(Candidate { set_aside: Some((Instant::now(), pause)), ..candidate });
                }
                Sight::Resting => self.candidates.push_back(candidate),
                Sight::Working(frames) => {
                    self.candidates.push_back(candidate);
                    let frames = std::iter::once(Frame::WorkerProcess).chain(frames.into_iter().rev());
                    return Some(frames.fold(waits_at, |parent, frame| {
                        let frame = tree.intern(frame);
                        tree.child(parent, frame)
                    }));
                }
            }
        }
        None
    }

    fn look(
        &mut self,
        candidate: &mut Candidate,
        (interpreter, own_state): (&Interpreter, u64),
        rules: &WorkerRules,
    ) -> Sight {
        self.memory.reset_to(candidate.process);
        if let Some(state) = candidate.state {
            return self.read(interpreter, state, rules).unwrap_or(Sight::Resting);
        }
        let moved = || processes::same_place_in(candidate.process, own_state);
        let mut guesses = std::iter::once(own_state).chain(std::iter::once_with(moved).flatten());
        let found = guesses.find_map(|state| Some((state, self.read(interpreter, state, rules)?)));
        found.map_or(Sight::Stranger, |(state, sight)| {
            candidate.state = Some(state);
            sight
        })
    }

    /// None unless this state's stack is a worker's.
    fn read(&mut self, interpreter: &Interpreter, state: u64, rules: &WorkerRules) -> Option<Sight> {
        let (mut frames, mut sight) = (Vec::new(), None);
        python::visit_frames(interpreter, state, (&mut self.names, &mut self.memory), |frame| {
            let (works, rests) = (rules.works_in.runs_in(&frame), rules.lives_in.runs_in(&frame));
            frames.push(frame);
            if works || rests {
                sight =
                    Some(if works { Sight::Working(std::mem::take(&mut frames)) } else { Sight::Resting });
            }
            sight.is_none()
        })?;
        sight
    }
}
