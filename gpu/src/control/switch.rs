//! Turning recording on and off.
//!
//! Recording is on while the program has it on, or anything *holds* it: an open window, or a thread that is inside
//! the chosen range. The collectors are told first when it comes on and last when it goes off, so a driver traces
//! every call that is recorded. What it traces of the calls in between is left out.
//!
//! In a light run, it is also off in the pauses of the [schedule](super::glimpses), unless something holds it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use arrayvec::ArrayVec;
use warpath_callpath::on_spare_stack;
use warpath_lean::bistack::{Node, Producer};

use super::collectors::Collectors;
use super::plan::Plan;
use crate::channel::{Shared, Switched};
use crate::model::{HostTime, Name};

/// The longest that a change waits for the drivers to follow.
const LONGEST_CHANGE: Duration = Duration::from_secs(5);

/// What a light run's schedule wants outside its glimpses.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Light {
    /// Calls are recorded, and stand only for themselves.
    pub(super) is_whole: bool,
    /// The drivers trace. They do so whenever a glimpse is planned, so that the program's threads can open and close it.
    pub(super) traces: bool,
}

impl Light {
    /// A run that is not light stays so.
    pub(super) const WHOLE: Light = Light { is_whole: true, traces: true };
}

pub(crate) struct Switch {
    shared: &'static Shared,
    collectors: &'static Collectors,
    /// Whether the drivers should be tracing. The collectors follow this.
    wanted: AtomicBool,
    /// Whether calls are recorded. The hooks follow this.
    on: AtomicBool,
    /// Whether calls are counted while they are not recorded.
    counts: AtomicBool,
    reasons: Mutex<Reasons>,
    monitor: Producer<Switched>,
    /// When a frame mark last came while recording was off.
    missed_mark: AtomicU64,
    /// When recording last came on, or 0 if it always was.
    on_since: AtomicU64,
    /// A light run's calls and beats so far.
    calls: AtomicU64,
    beats: AtomicU64,
    /// A copy of [`Plan::due`], which needs no lock.
    due: AtomicU64,
    /// The first call of some group has been passed on since recording was last on.
    stranger: AtomicBool,
}

/// What decides whether recording is on.
struct Reasons {
    /// The program or a timer has turned it on.
    chosen: bool,
    holders: u32,
    light: Light,
    plan: Option<Plan>,
    /// What the monitor was last told.
    is_glimpse: bool,
    /// Nodes for the messages that a plan leads to, so that the program's threads need not allocate them.
    spare: ArrayVec<Node<Switched>, 3>,
}

impl Switch {
    pub(crate) fn new(
        shared: &'static Shared,
        collectors: &'static Collectors,
        monitor: Producer<Switched>,
    ) -> Self {
        let (settings, (missed_mark, on_since, calls, beats, stranger)) =
            (&shared.settings, Default::default());
        let has_come = |time: Option<HostTime>| time.is_some_and(|time| time <= shared.epoch);
        let chosen = (!settings.start_off || has_come(settings.start_at)) && !has_come(settings.stop_at);
        let (wanted, on, counts) = (chosen.into(), chosen.into(), (chosen && settings.light).into());
        let reasons = Mutex::new(Reasons {
            chosen,
            holders: 0,
            light: Light::WHOLE,
            plan: None,
            is_glimpse: false,
            spare: ArrayVec::new(),
        });
        let due = u64::MAX.into();
        Switch {
            shared,
            collectors,
            wanted,
            on,
            counts,
            reasons,
            monitor,
            missed_mark,
            on_since,
            calls,
            beats,
            due,
            stranger,
        }
    }

    /// Whether a call that is not recorded is to be counted.
    #[inline]
    pub(crate) fn counts_calls(&self) -> bool {
        self.counts.load(Ordering::Relaxed)
    }

    /// Whether ranges, frame marks and builds are recorded. They are few, so a light run keeps them all.
    #[inline]
    pub(crate) fn keeps_rare_events(&self) -> bool {
        self.is_on() || self.counts_calls()
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed) && !self.shared.has_failed()
    }

    pub(crate) fn on_since(&self) -> HostTime {
        HostTime(self.on_since.load(Ordering::Relaxed))
    }

    pub(crate) fn wants_tracing(&self) -> bool {
        self.wanted.load(Ordering::Relaxed)
    }

    /// Turns recording on or off, as the program or a timer asks.
    pub(crate) fn choose(&self, on: bool) {
        self.change(|reasons| reasons.chosen = on);
    }

    pub(crate) fn tracing_resumed(&self) {
        self.monitor.push(Node::new(Switched::Resumed(HostTime::now())));
    }

    pub(crate) fn hold(&self) {
        self.change(|reasons| reasons.holders += 1);
    }

    pub(crate) fn release(&self) {
        self.change(|reasons| reasons.holders = reasons.holders.saturating_sub(1));
    }

    /// Holds recording on, and says so, if `--range` names this range and enough of its occurrences have been skipped.
    pub(crate) fn hold_for_range(&self, text: &[u8]) -> bool {
        let holds = self.shared.chosen_range.opens(&self.shared.settings, text);
        if holds {
            self.hold();
        }
        holds
    }

    /// Notes a frame mark, and gives the time of the last one that came while recording was off.
    pub(crate) fn last_missed_mark(&self, time: HostTime) -> HostTime {
        if !self.keeps_rare_events() {
            self.missed_mark.store(time.0, Ordering::Relaxed);
        }
        HostTime(self.missed_mark.load(Ordering::Relaxed))
    }

    pub(super) fn steer(&self, light: Light) {
        self.change(|reasons| reasons.light = light);
    }

    /// Hands a glimpse's plan to the program's threads. The drivers must be tracing until it has an outcome.
    pub(super) fn begin(&self, plan: Plan) {
        self.change(|reasons| {
            reasons.plan = Some(plan);
            reasons.spare = std::array::from_fn(|_| Node::new(Switched::Resumed(HostTime(0)))).into();
        });
    }

    /// How many calls the last glimpse had, if it is over.
    pub(super) fn glimpse_outcome(&self) -> Option<u64> {
        (self.due.load(Ordering::Relaxed) == u64::MAX).then_some(())?;
        self.reasons.lock().unwrap_or_else(PoisonError::into_inner).plan?.outcome()
    }

    /// A light run's calls and beats so far.
    pub(super) fn progress(&self) -> (u64, u64) {
        (self.calls.load(Ordering::Relaxed), self.beats.load(Ordering::Relaxed))
    }

    /// Notes the first call of a group.
    pub(crate) fn met_new_group(&self) {
        self.stranger.fetch_or(!self.is_on(), Ordering::Relaxed);
    }

    pub(super) fn has_passed_stranger(&self) -> bool {
        self.stranger.load(Ordering::Relaxed)
    }

    /// Notes that the program begins anew here. Beats of one name are taken to be a whole step apart.
    pub(crate) fn beat(&self, name: Name) {
        self.beats.fetch_add(1, Ordering::Relaxed);
        if self.due.load(Ordering::Relaxed) != u64::MAX {
            self.carry_out(|plan| plan.beat(name, self.calls.load(Ordering::Relaxed)));
        }
    }

    /// Notes a call of a light run, recorded or not, that costs as much to record as `weight` ordinary ones.
    #[inline]
    pub(crate) fn called(&self, weight: u64) {
        let number = self.calls.fetch_add(weight, Ordering::Relaxed) + weight;
        if number >= self.due.load(Ordering::Relaxed) {
            self.carry_out(|plan| plan.call(number));
        }
    }

    /// The drivers trace throughout a plan, so the program's thread waits for nobody. If the lock is taken, a later call
    /// or beat takes this one's place.
    #[cold]
    fn carry_out(&self, step: impl FnOnce(&mut Plan)) {
        if let Ok(mut reasons) = self.reasons.try_lock() {
            reasons.plan.as_mut().map(step);
            self.shared.contain(|| on_spare_stack(|| self.follow(&mut reasons)));
        }
    }

    fn change(&self, change: impl FnOnce(&mut Reasons)) {
        let mut reasons = self.reasons.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut reasons);
        self.follow(&mut reasons);
    }

    fn tell(&self, reasons: &mut Reasons, news: Switched) {
        let mut node = reasons.spare.pop().unwrap_or_else(|| Node::new(news));
        node.set(news);
        self.monitor.push(node);
    }

    fn follow(&self, reasons: &mut Reasons) {
        let Reasons { chosen, holders, light, plan, .. } = *reasons;
        let (is_held, is_open) = (holders != 0, plan.is_some_and(|plan| plan.is_open()));
        let wanted = is_held || chosen && light.traces;
        let on = is_held || chosen && (light.is_whole || is_open);
        self.due.store(plan.map_or(u64::MAX, |plan| plan.due), Ordering::Relaxed);
        let is_running = self.shared.has_started() && !self.shared.exit.has_begun();
        self.counts.store(chosen && self.shared.settings.light, Ordering::Relaxed);
        let was_on = self.on.fetch_and(on, Ordering::Relaxed);
        let is_glimpse = on && !is_held && is_open && plan.is_some_and(|plan| plan.is_sample);
        if std::mem::replace(&mut reasons.is_glimpse, is_glimpse) != is_glimpse {
            self.tell(reasons, Switched::Glimpse { on: is_glimpse, time: HostTime::now() });
        }
        if self.wanted.swap(wanted, Ordering::Relaxed) != wanted && is_running {
            self.collectors.collect(|collector| collector.switches_driver, Instant::now() + LONGEST_CHANGE);
        }
        if on && !was_on {
            if is_running {
                self.tell(reasons, Switched::Resumed(HostTime::now()));
            }
            self.on_since.store(HostTime::now().0, Ordering::Relaxed);
            self.on.store(true, Ordering::Relaxed);
            self.stranger.store(false, Ordering::Relaxed);
        }
    }
}
