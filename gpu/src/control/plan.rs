//! The plan of one glimpse, which the program's own threads carry out as their calls and beats come.
//!
//! It goes by the numbers of calls and never by time. A glimpse that began or ended at some time would more often do so beside
//! a slow call, and so hold too many or too few of those.

use crate::model::Name;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Early,
    SeeksFirstBeat,
    Open,
    SeeksLastBeat,
    Done,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    step: Step,
    /// What it records stands for the calls that are passed on, too.
    pub(super) is_sample: bool,
    /// The number of the call after which the step ends, unless a beat ends it sooner.
    pub(super) due: u64,
    /// The calls that the glimpse has at least.
    length: u64,
    /// For how many calls a beat is waited for. It is 0 in a program that has none.
    patience: u64,
    opened_by: Option<Name>,
    /// The number of the call at which it opened, and once it is done, how many calls it had.
    calls: u64,
}

impl Plan {
    pub(super) fn new(opens_at: u64, length: u64, patience: u64) -> Plan {
        Plan {
            step: Step::Early,
            is_sample: true,
            due: opens_at,
            length,
            patience,
            opened_by: None,
            calls: 0,
        }
    }

    /// An [extra](super::glimpses) waits for no beat, since its phase may have none.
    pub(super) fn extra(opens_at: u64, length: u64) -> Plan {
        Plan { is_sample: false, ..Plan::new(opens_at, length, 0) }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.step, Step::Open | Step::SeeksLastBeat)
    }

    /// How many calls the glimpse had, once it is over.
    pub(super) fn outcome(&self) -> Option<u64> {
        (self.step == Step::Done).then_some(self.calls)
    }

    /// Follows the call of this number.
    pub(super) fn call(&mut self, number: u64) {
        match self.step {
            _ if number < self.due => {}
            Step::Early if self.patience > 0 => {
                (self.step, self.due) = (Step::SeeksFirstBeat, number + self.patience)
            }
            Step::Early | Step::SeeksFirstBeat => self.open(number),
            Step::Open if self.opened_by.is_some() => {
                (self.step, self.due) = (Step::SeeksLastBeat, number + self.patience)
            }
            Step::Open | Step::SeeksLastBeat => {
                (self.step, self.due, self.calls) = (Step::Done, u64::MAX, number.saturating_sub(self.calls))
            }
            Step::Done => {}
        }
    }

    /// Follows a beat, which came after the call of this number.
    pub(super) fn beat(&mut self, name: Name, number: u64) {
        match self.step {
            Step::SeeksFirstBeat => {
                self.opened_by = Some(name);
                self.open(number);
            }
            // An idle gap shows only once work follows it, so the gap that a step begins with needs one more call.
            Step::SeeksLastBeat if self.opened_by == Some(name) => self.due = 0,
            _ => {}
        }
    }

    fn open(&mut self, number: u64) {
        (self.step, self.due, self.calls) = (Step::Open, number + self.length, number);
    }
}

#[test]
fn a_glimpse_has_its_calls_or_whole_steps_and_one_call_more() {
    let recorded = |mut plan: Plan, step: u64| {
        let (forward, end) = (crate::name!("forward"), crate::name!("end"));
        let is_recorded = |&number: &u64| {
            let was_open = plan.is_open();
            plan.call(number);
            [(0, end), (step - 3, forward)]
                .iter()
                .filter(|it| number % step == it.0)
                .for_each(|it| plan.beat(it.1, number));
            was_open
        };
        let calls = Vec::from_iter((1..2000).filter(is_recorded));
        assert_eq!(plan.outcome(), Some(calls.len() as u64));
        calls[0]..=calls[calls.len() - 1]
    };
    assert_eq!(recorded(Plan::new(98, 250, 0), 100), 99..=348);
    assert_eq!(recorded(Plan::new(98, 250, 600), 100), 101..=401);
    assert_eq!(recorded(Plan::new(98, 250, 600), 10_000), 699..=948);
}
