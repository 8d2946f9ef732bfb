//! Fills in the pauses of a light run.
//!
//! Such a run counts every call by its *group*, which is its kernel's or its own name and mostly its path, but records only those in its glimpses.
//! The passed calls of a group are taken to be like the recorded ones of that group in a glimpse beside them. So each group's count
//! is exact. Waits and samples belong to no group, and go by all calls.
//!
//! A program runs slower in a glimpse. Its idle and waiting time is therefore scaled down to what the clock left room for.

mod draws;
mod likeness;
mod room;

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpath_format::{Kind, Recording, Row};

use self::draws::{Draw, Draws};
use self::room::Room;
use crate::model::{Cell, Estimate, Flops, Missing, MissingKind, total};
use crate::text::short_kernel_name;

/// What was estimated of one recording.
pub(super) struct Estimates {
    pub passed_calls: u64,
    /// The passed calls that nothing recorded is like, and the name that most of them have.
    unseen: (u64, Vec<u8>),
}

/// Adds the estimates to a compact recording and to its cells, if it has passed calls. Its counts of calls are taken out.
pub(super) fn fill_in(recording: &mut Recording, cells: &mut [Cell], elapsed_ns: u64) -> Option<Estimates> {
    let draws = Draws::take_from(recording)?;
    let mut room = Room::default();
    for (cell, rows, draws) in draws.by_cell(recording) {
        draws.iter().for_each(|draw| room.expect(cell, &sum_within(rows, &draw.source), draw));
    }
    let (usage, slowdown) = room.share_out(recording, draws.passed_buckets.clone(), elapsed_ns);

    let (mut added, mut scales) = (Vec::new(), FxHashMap::default());
    for (cell, rows, draws) in draws.by_cell(recording) {
        let (id, first) = (rows[0].cell, added.len());
        let sums =
            Vec::from_iter(draws.iter().map(|draw| slowdown.undo(cell, sum_within(rows, &draw.source))));
        let mut carry = Carry::default();
        for (draw, sum) in draws.iter().zip(&sums) {
            added.extend(draw.weights().filter_map(|(bucket, weight)| carry.scale(sum, weight, bucket)));
        }
        if added.len() > first {
            let [recorded, more] =
                [rows, &added[first..]].map(|rows| total(rows.iter().map(|row| row.count)));
            let (cell, scale) = (&mut cells[id as usize], 1.0 + more as f64 / recorded.max(1) as f64);
            cell.estimate = Some(Box::new(estimate(cell.kind, draws, &sums)));
            cell.flops = cell.flops.map(|flops| Flops { total: flops.total * scale, estimated: true });
            scales.insert(id, scale);
        }
    }
    for bin in &mut recording.bins {
        bin.count =
            scales.get(&bin.cell).map_or(bin.count, |scale| (bin.count as f64 * scale).round() as u64);
    }
    recording.rows.extend(added);
    recording.usage.extend(usage);
    recording.compact();
    let group = recording.names.get(draws.most_unseen as usize);
    let name = group.and_then(|group| group.rsplit(|&byte| byte == 0).next()).unwrap_or_default().to_vec();
    Some(Estimates { passed_calls: draws.passed_calls, unseen: (draws.unseen_calls, name) })
}

fn sum_within(rows: &[Row], buckets: &Range<u64>) -> Row {
    let mut sum = Row { cell: rows[0].cell, ..Row::default() };
    let later = &rows[rows.partition_point(|row| row.bucket < buckets.start)..];
    later.iter().take_while(|row| row.bucket < buckets.end).for_each(|row| sum.add(row));
    sum
}

/// How much the glimpses disagree on a cell's time for each call. `sums` has what each of `draws` saw of the cell.
///
/// Each is compared with the next one of its phase, and not with the mean of all, since a program may change as it runs.
fn estimate(kind: Kind, draws: &[Draw], sums: &[Row]) -> Estimate {
    let time = |sum: &Row| Estimate::time_ns(kind, sum) as f64;
    let seen = Vec::from_iter(draws.iter().zip(sums).map(|(draw, sum)| (draw, time(sum) / draw.recorded)));
    let mut estimate = Estimate::default();
    for phase in seen.chunk_by(|(one, _), (next, _)| one.is_sample && one.phase == next.phase) {
        if let [(only, each_ns)] = phase {
            estimate.add_unchecked(each_ns * only.passed());
        }
        // A difference varies twice as much as either side, and there is one fewer of them than there are draws.
        let scale = (phase.len() as f64 / (2 * (phase.len() - 1)) as f64).sqrt();
        // Few draws also tell their own spread badly. This is near what Student's distribution asks for.
        let scale = scale * (1.0 + 1.5 / (phase.len() - 1) as f64);
        for ((one, one_ns), (next, next_ns)) in phase.iter().zip(&phase[1..]) {
            estimate.add_deviation(
                next.glimpse,
                scale * one.passed().midpoint(next.passed()) * (next_ns - one_ns),
            );
        }
    }
    estimate
}

/// The fractions that rounding has left over so far, so that a cell's rows add up to its estimate.
#[derive(Default)]
struct Carry([f64; 10]);

impl Carry {
    /// `None` while that is less than one operation, which a later bucket then gets.
    fn scale(&mut self, sum: &Row, weight: f64, bucket: u64) -> Option<Row> {
        let mut row = Row { bucket, ..*sum };
        let fields = [
            &mut row.count,
            &mut row.gpu_ns,
            &mut row.bytes,
            &mut row.idle_before_ns,
            &mut row.idle_after_ns,
            &mut row.wait_ns,
            &mut row.queued_ns,
            &mut row.host_ns,
            &mut row.wall_count,
            &mut row.wall_ns,
        ];
        self.0.iter_mut().zip(&fields).for_each(|(carry, field)| *carry += **field as f64 * weight);
        if self.0[0] < 0.5 {
            return None;
        }
        for (carry, field) in self.0.iter_mut().zip(fields) {
            *field = carry.round() as u64;
            *carry -= *field as f64;
        }
        Some(row)
    }
}

impl Estimates {
    /// What the account says of a process whose figures these are.
    pub(super) fn missing(self) -> impl Iterator<Item = Missing> {
        let estimated = "Figures are estimates: --light counted {} without recording them. Rare work may have been missed.".to_owned();
        let (unseen, name) = (self.unseen.0, String::from_utf8_lossy(&self.unseen.1));
        let name = super::symbols::demangle(&name).unwrap_or_else(|| name.into_owned());
        let left_out = format!(
            "The figures leave out {{}} of a kind that was never recorded, such as {}.",
            short_kernel_name(&name)
        );
        let sentences = [(self.passed_calls, estimated), (unseen, left_out)].into_iter();
        sentences
            .filter_map(|(calls, sentence)| Missing::counted(MissingKind::Estimated, calls, "call", sentence))
            .map(|it| it.as_requested())
    }
}
