//! What a light run's reader needs to estimate the pauses from the glimpses: which figures come from a glimpse, and how many
//! calls of each group were recorded and passed on.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpath_format::Kind;
use warpath_format::tables::{NO_THREAD, ROOT};

use super::catalog::{Basis, Catalog, CellKey};
use super::timesheet::Timesheet;
use crate::channel::{Group, Groups};

/// Work that is reported this many glimpses late stands only for itself.
const GLIMPSES_KEPT: usize = 256;

pub(crate) struct Glimpses {
    groups: &'static Groups,
    /// The latest, in order. One that has not ended is endless.
    spans: VecDeque<Range<u64>>,
    /// How many passed calls of each group have been booked.
    booked: FxHashMap<Group, u64>,
    /// The stored names of the groups of calls.
    names: FxHashMap<Group, u32>,
}

impl Glimpses {
    pub(crate) fn new(groups: &'static Groups) -> Self {
        let (spans, booked, names) = Default::default();
        Glimpses { groups, spans, booked, names }
    }

    pub(crate) fn switched(&mut self, on: bool, time: u64) {
        if on {
            self.spans.drain(..self.spans.len().saturating_sub(GLIMPSES_KEPT));
            self.spans.push_back(time..u64::MAX);
        } else if let Some(last) = self.spans.back_mut() {
            last.end = time;
        }
    }

    /// The basis of what the host did at this time.
    pub(crate) fn basis_at(&self, time: u64) -> Basis {
        let span = self.spans.iter().rfind(|span| span.start <= time);
        Basis { group: 0, is_sample: span.is_some_and(|span| time < span.end) }
    }

    /// The basis of the work that a call of this group asked for at this time.
    pub(crate) fn basis_of_call(&mut self, group: Group, time: u64, catalog: &mut Catalog) -> Basis {
        Basis { group: self.name(group, catalog), ..self.basis_at(time) }
    }

    /// Books the calls that have been passed on since this was last done, and says whether there were any.
    pub(crate) fn book_passed(
        &mut self,
        time: u64,
        catalog: &mut Catalog,
        timesheet: &mut Timesheet,
    ) -> bool {
        let mut any = false;
        for (group, count) in self.groups.passed() {
            if let new @ 1.. = count - self.booked.insert(group, count).unwrap_or(0) {
                let basis = Basis { group: self.name(group, catalog), is_sample: false };
                timesheet.row(cell_of_calls(Kind::PassedCalls, basis, catalog), time).count += new;
                any = true;
            }
        }
        any
    }

    fn name(&mut self, group: Group, catalog: &mut Catalog) -> u32 {
        *self.names.entry(group).or_insert_with(|| catalog.tables().name(&self.groups.stored_name(group)))
    }
}

/// The cell that counts the calls of a group.
pub(crate) fn cell_of_calls(kind: Kind, basis: Basis, catalog: &mut Catalog) -> u32 {
    catalog.cell(CellKey { basis, ..CellKey::on_host(ROOT, NO_THREAD, kind, crate::name!("")) })
}
