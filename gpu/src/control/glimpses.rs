//! When a light run records. It does so in short *glimpses*, and in the *pauses* between them it only counts calls.
//!
//! What recording costs goes by calls, so the schedule does too. The first calls, and those that come slowly, are all recorded.
//! The lengths of glimpses and of pauses are random, so that they cannot fall in step with the program's loop.
//!
//! A *beat* is a moment at which the program begins anew, such as a frame mark or the end of a backward pass. Where there
//! are beats, a glimpse runs from one to another of its kind. It then holds whole steps, and each backward pass in it has its
//! forward pass.
//!
//! A *stranger* is the first call of its group, if it comes in a pause. It may begin a phase that would be over before the next
//! glimpse, so an *extra* recording interrupts the pause. That is made because something unusual is going on. So it is no sample
//! of the pause, and stands only for itself.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use warpath_format::LONGEST_PAUSE;

use super::plan::Plan;
use super::switch::{Light, Switch};

const TICK: Duration = Duration::from_millis(10);
/// A pause has this many times the calls of the glimpse before it.
const PAUSE_TIMES: Range<u64> = 16..47;
/// A tick with more calls than this is *busy*. Fewer cost too little to be worth leaving out.
const FREE_CALLS: u64 = 10;
/// Recording is whole until busy ticks have had this many calls, which covers most programs' start-up.
const FIRST_CALLS: u64 = 16_384;
/// It is whole again after this many ticks that had calls, none of which was busy.
const LULL_TICKS: u64 = 8;
/// A glimpse has at least so many calls, and those of at least so many ticks.
const GLIMPSE_CALLS: Range<u64> = 1000..3000;
const GLIMPSE_TICKS: Range<u64> = 2..8;
/// The drivers begin to trace once a glimpse may be due within this many ticks.
const LEAD_TICKS: u64 = 2;
/// Beats that are further apart than this many calls would make glimpses too dear.
const LONGEST_BEAT: u64 = 32_768;
/// A beat is no longer waited for once it is this many times as late as usual.
const PATIENCE: u64 = 6;
/// A pause has at most this many extras. Each glimpse allows one more, so in the long run there are no more extras than glimpses.
const MOST_EXTRAS: u32 = 4;

/// The time from one glimpse to the next, and what the program has done in it.
struct Pause {
    began: Instant,
    /// The program's calls and beats before it.
    before: (u64, u64),
    /// The number of the call that ends it.
    ends_at: u64,
    /// The ticks that had calls, and the most calls in one.
    ticks: u64,
    peak: u64,
}

impl Pause {
    fn new(before: (u64, u64), ends_at: u64) -> Pause {
        Pause { began: Instant::now(), before, ends_at, ticks: 0, peak: 0 }
    }
}

/// What one plan hands on to the next.
struct Planner {
    random: fastrand::Rng,
    extras_left: u32,
    /// When the pause that an extra has interrupted began, and the call that was to end it.
    interrupted: Option<(Instant, u64)>,
    /// The calls from one beat to the next, or 0 where there are no beats.
    beat: u64,
}

impl Planner {
    fn new(seed: u64) -> Planner {
        Planner {
            random: fastrand::Rng::with_seed(seed),
            extras_left: MOST_EXTRAS,
            interrupted: None,
            beat: 0,
        }
    }

    /// The pause that follows a plan which recorded so many calls.
    fn pause(&mut self, now: (u64, u64), recorded: u64) -> Pause {
        match self.interrupted.take() {
            Some((began, ends_at)) => Pause { began, ..Pause::new(now, ends_at + recorded) },
            None => Pause::new(now, now.0 + recorded * self.random.u64(PAUSE_TIMES)),
        }
    }

    /// The plan for the next glimpse or extra, if it is time to make it.
    fn plan(&mut self, pause: &Pause, (calls, beats): (u64, u64), has_stranger: bool) -> Option<Plan> {
        let is_near = calls + LEAD_TICKS * pause.peak >= pause.ends_at;
        let is_due = is_near || pause.began.elapsed() >= LONGEST_PAUSE;
        self.extras_left = match is_due {
            true => MOST_EXTRAS.min(self.extras_left + 1),
            false => self.extras_left.checked_sub(1).filter(|_| has_stranger)?,
        };
        let (passed, beats) = (calls - pause.before.0, beats - pause.before.1);
        let per_tick = passed / pause.ticks.max(1);
        let length = self.random.u64(GLIMPSE_CALLS).max(per_tick * self.random.u64(GLIMPSE_TICKS));
        // What is left of an interrupted pause may have no room for two beats.
        if beats > 1 {
            self.beat = Some((passed / beats).max(1)).filter(|&beat| beat <= LONGEST_BEAT).unwrap_or(0);
        } else if passed >= PATIENCE * self.beat {
            self.beat = 0;
        }
        if !is_due {
            self.interrupted = Some((pause.began, pause.ends_at));
            return Some(Plan::extra(calls, length));
        }
        let is_in_time = is_near && pause.ends_at > calls;
        let opens_at = if is_in_time { pause.ends_at } else { calls + self.random.u64(..length) };
        Some(Plan::new(opens_at, length, PATIENCE * self.beat))
    }
}

pub(crate) fn follow(switch: &Switch, seed: u64) -> ! {
    let mut planner = Planner::new(seed);
    // The first glimpse follows the start-up at once, so that even a short run has one.
    let mut pause = Some(Pause::new((0, 0), 0));
    let (mut last_calls, mut busy_calls, mut slow_ticks) = (0, 0, 0);
    let (mut light, mut was_wanted) = (Light::WHOLE, true);
    let mut last_tick = Instant::now();
    loop {
        thread::sleep(TICK);
        let now @ (calls, _) = switch.progress();
        let new = calls - std::mem::replace(&mut last_calls, calls);
        // A busy machine can wake this thread late. The calls of all that time must not pass for those of one tick.
        let late = std::mem::replace(&mut last_tick, Instant::now()).elapsed().div_duration_f32(TICK) as u64;
        let ticks = late.clamp(1, new.max(1));
        match new / ticks {
            0 => {}
            1..=FREE_CALLS => slow_ticks += 1,
            _ => (busy_calls, slow_ticks) = (busy_calls + new, 0),
        }
        let is_whole = busy_calls < FIRST_CALLS || slow_ticks >= LULL_TICKS;
        let mut plan = None;
        if let Some(current) = &mut pause {
            (current.ticks, current.peak) = (current.ticks + ticks.min(new), current.peak.max(new / ticks));
            plan = (!is_whole).then(|| planner.plan(current, now, switch.has_passed_stranger())).flatten();
            pause.take_if(|_| plan.is_some());
        } else if let Some(recorded) = switch.glimpse_outcome() {
            pause = Some(planner.pause(now, recorded));
        }
        // Tracing stays on for one tick more, for a call that was recorded and has yet to reach the driver.
        let is_wanted = is_whole || pause.is_none();
        let next = Light { is_whole, traces: is_wanted | std::mem::replace(&mut was_wanted, is_wanted) };
        if std::mem::replace(&mut light, next) != next {
            switch.steer(next);
        }
        plan.into_iter().for_each(|plan| switch.begin(plan));
    }
}

#[test]
fn endless_strangers_make_one_extra_for_each_glimpse_and_shorten_no_pause() {
    let mut planner = Planner::new(1);
    let mut extras_in_a_pause = |has_stranger| {
        let (mut pause, mut extras) = (planner.pause((0, 0), 1000), 0);
        let ends_at = pause.ends_at;
        while let Some(plan) = planner.plan(&pause, (1, 0), has_stranger) {
            assert!(!plan.is_sample);
            (pause, extras) = (planner.pause((1, 0), 500), extras + 1);
        }
        assert_eq!(pause.ends_at, ends_at + 500 * extras);
        assert!(planner.plan(&pause, (pause.ends_at, 0), has_stranger).unwrap().is_sample);
        extras
    };
    assert_eq!([false, false, true, true, true].map(&mut extras_in_a_pause), [0, 0, 4, 1, 1]);
}
