//! What one comparison measured, and its table.

use std::collections::BTreeMap;

use anyhow::{Error, Result, ensure};

use crate::contender::Contender::{
    self, Armed, Bare, Floor, Light, OtherBuild, Rearmed, Shapes, Timeline, Twin, Warpath,
};
use crate::figures::{Spread, judge};
use crate::options::Peer;
use crate::oracle::{Counts, Totals};

/// One contender's measurements. `unit_ns` has one for each round, and the other lists one for each process.
#[derive(Default)]
pub struct Samples {
    pub unit_ns: Vec<f64>,
    /// Processor time of all the program's threads, over `units` of work.
    pub cpu_ns: f64,
    pub units: u64,
    pub p999_ns: Vec<f64>,
    /// The program's own process. A launcher or daemon beside it is not counted.
    pub peak_mb: Vec<f64>,
    pub output_bytes: Vec<f64>,
    /// From the end of the work until the command has ended, with its summary or file written.
    pub finish_s: Vec<f64>,
    pub totals: Vec<Totals>,
    pub tracing_idle_ns: Option<u64>,
}

pub struct Results {
    samples: BTreeMap<Contender, Samples>,
    retired: Vec<Contender>,
    faults: Vec<String>,
    random: fastrand::Rng,
}

impl Results {
    pub fn new(contenders: impl IntoIterator<Item = Contender>) -> Results {
        let samples = contenders.into_iter().map(|contender| (contender, Samples::default())).collect();
        Results { samples, retired: Vec::new(), faults: Vec::new(), random: fastrand::Rng::with_seed(1) }
    }

    /// Those that have not failed.
    pub fn contenders(&self) -> Vec<Contender> {
        self.samples.keys().copied().filter(|contender| !self.retired.contains(contender)).collect()
    }

    pub fn samples(&mut self, contender: Contender) -> &mut Samples {
        self.samples.entry(contender).or_default()
    }

    /// Orders a round, so that no contender always follows the same one.
    pub fn shuffle<T>(&mut self, players: &mut [T]) {
        self.random.shuffle(players);
    }

    /// Runs a contender no more. The rounds that it completed still count.
    pub fn retire(&mut self, contender: Contender, error: &Error) {
        println!("  {contender} failed: {error:#}");
        self.retired.push(contender);
        self.faults.push(format!("{contender} did not finish"));
    }

    fn paired(
        &self,
        [ours, theirs]: [Contender; 2],
        part: fn(&Samples) -> &[f64],
        combine: fn(f64, f64) -> f64,
    ) -> Option<Spread> {
        Spread::of_pairs(part(self.samples.get(&ours)?), part(self.samples.get(&theirs)?), combine)
    }

    fn ratio(&self, ours: Contender, theirs: Contender) -> Option<Spread> {
        self.paired([ours, theirs], |samples| &samples.unit_ns, |ours, theirs| ours / theirs)
    }

    /// Prints the table, with times in `unit`, which is `unit_ns` long.
    pub fn print(&self, unit: &str, unit_ns: f64) {
        let row = |name: &str, time: &str, cells: [&str; 8]| {
            println!("  {name:22} {time:28}{}", String::from_iter(cells.map(|cell| format!("{cell:>10}"))));
        };
        let cell = |value: Option<f64>, digits| value.map_or("-".into(), |value| format!("{value:.digits$}"));
        let median =
            |values: &[f64], scale: f64| Spread::of(values.to_vec()).map(|spread| spread.median / scale);
        let heads = ["x bare", "in all", "x floor", "cpu", "p99.9 us", "peak MB", "output MB", "finish s"];
        row("", &format!("{unit} (quartiles)"), heads);
        for (&contender, samples) in &self.samples {
            let Some(time) = Spread::of(samples.unit_ns.iter().map(|ns| ns / unit_ns)) else { continue };
            let whole = !self.retired.contains(&contender);
            let cells = [
                cell(self.ratio(contender, Bare).map(|ratio| ratio.median), 3),
                cell(self.total_ratio(contender, Bare), 3),
                cell(self.ratio(contender, Floor).map(|ratio| ratio.median), 3),
                cell(whole.then(|| samples.cpu_ns / samples.units as f64 / unit_ns), 2),
                cell(median(&samples.p999_ns, 1e3), 1),
                cell(median(&samples.peak_mb, 1.0), 1),
                cell(median(&samples.output_bytes, 1e6), 3),
                cell(median(&samples.finish_s, 1.0), 2),
            ];
            row(&contender.to_string(), &time.to_string(), cells.each_ref().map(String::as_str));
        }
    }

    pub fn judge_time(&self, theirs: Contender, most: f64) {
        // A run whose counts were never read may have been quick because it recorded nothing.
        let ratio = self.ratio(Warpath, theirs).filter(|_| !self.retired.contains(&Warpath));
        judge(&format!("warpath / {theirs}"), ratio, most);
    }

    /// A median of rounds would hide the few in which warpath learns shapes or takes a glimpse, so this adds them all up.
    fn total_ratio(&self, ours: Contender, theirs: Contender) -> Option<f64> {
        let total = |contender| {
            let samples = self.samples.get(&contender).filter(|_| !self.retired.contains(&contender))?;
            Some(samples.unit_ns.iter().sum::<f64>())
        };
        // Both bare runs together are a steadier base than either.
        let twin = total(Twin).filter(|_| theirs == Bare && !matches!(ours, Bare | Twin));
        Some(total(ours)? / total(theirs).map(|theirs| twin.map_or(theirs, |twin| twin.midpoint(theirs)))?)
    }

    pub fn judge_total_time(&self, [ours, theirs]: [Contender; 2], most: f64) {
        judge(&format!("{ours} / {theirs}, all rounds"), Spread::of(self.total_ratio(ours, theirs)), most);
    }

    pub fn judge_noise(&self) {
        let ratios =
            self.ratio(Twin, Bare).map(|ratio| ratio.median).into_iter().chain(self.total_ratio(Twin, Bare));
        let off = ratios.map(|ratio| (ratio - 1.0).abs()).max_by(f64::total_cmp);
        judge("bare again / bare, off 1 by", Spread::of(off), 0.02);
    }

    /// Holds the summary's estimate of the idle time that tracing caused, over `units`, against the time that it really added.
    pub fn print_estimate_of_tracing(&self, units: u64) {
        let added = self.paired([Warpath, Bare], |samples| &samples.unit_ns, |ours, bare| ours - bare);
        let estimated = self.samples.get(&Warpath).and_then(|samples| samples.tracing_idle_ns);
        if let Some((added, estimated)) = added.zip(estimated) {
            let [estimated, added] = [estimated as f64 / units as f64, added.median].map(|ns| ns / 1e6);
            println!(
                "  {:42} {estimated:.2} ms estimated, {added:.2} ms measured",
                "the cost of tracing in a step"
            );
        }
    }

    pub fn judge_shapes(&self) {
        let peer = Contender::Peer(Peer::TorchProfilerShapes);
        let ratio = self.ratio(Shapes, peer).filter(|_| !self.retired.contains(&Shapes));
        judge(&format!("-e shapes / {peer}"), ratio, 1.0);
    }

    /// A run that CUPTI refused is an ordinary one, whose cost would flatter.
    pub fn judge_inside(&mut self, ours: Contender, most: f64) {
        let totals = &self.samples(ours).totals;
        if totals.is_empty() || totals.iter().any(|totals| !totals.inside || totals.counts.astray != 0) {
            return self.faults.push(format!("{ours} saw nothing inside the kernels, or lost work"));
        }
        judge(&format!("{ours} / bare"), self.ratio(ours, Bare), most);
    }

    pub fn judge_armed(&self) {
        for (armed, when) in [(Armed, "before"), (Rearmed, "after")] {
            let ratio = self.ratio(armed, Bare).filter(|_| !self.retired.contains(&armed));
            judge(&format!("armed, {when} a window / bare"), ratio, 1.05);
        }
    }

    pub fn judge_peers(&self) {
        let peers =
            self.samples.keys().filter(|contender| matches!(contender, Contender::Peer(_) | OtherBuild(_)));
        peers.for_each(|&peer| self.judge_time(peer, 1.0));
    }

    pub fn judge_memory(&self) {
        let extra = self.paired([Warpath, Floor], |samples| &samples.peak_mb, |ours, theirs| ours - theirs);
        judge("peak MB above the floor's", extra, 32.0);
    }

    pub fn judge_finish(&self) {
        let extra = self.paired([Warpath, Bare], |samples| &samples.finish_s, |ours, theirs| ours - theirs);
        judge("seconds to the summary, beyond a bare exit", extra, 2.0);
    }

    pub fn judge_timeline(&self) {
        let (Some(with), Some(without)) = (self.samples.get(&Timeline), self.samples.get(&Warpath)) else {
            return;
        };
        judge("warpath -t / warpath", self.ratio(Timeline, Warpath), 1.03);
        let runs = with.output_bytes.iter().zip(&without.output_bytes).zip(&with.totals);
        let each =
            runs.map(|((with, without), totals)| (with - without) / totals.counts.operations().max(1) as f64);
        judge("timeline bytes for each operation", Spread::of(each), 16.0);
    }

    /// Holds every run's counts to `expected`, or else to the floor's, and kernel times to the floor's.
    pub fn check_totals(&mut self, expected: Option<Counts>) {
        let totals = |contender| self.samples.get(&contender).map_or(&[][..], |samples| &samples.totals);
        let floor = totals(Floor).first().map(|totals| Counts { astray: 0, ..totals.counts });
        let Some(expected) = expected.or(floor) else {
            return self.faults.push("the floor gave no counts".into());
        };
        for contender in
            [Floor, Warpath, Timeline, Shapes].into_iter().filter(|&contender| !totals(contender).is_empty())
        {
            match totals(contender).iter().find(|totals| totals.counts != expected) {
                None => println!("  {:42} exact: {expected}", format!("counts of {contender}")),
                Some(Totals { counts, .. }) => {
                    self.faults.push(format!("{contender} saw {counts}, not {expected}"))
                }
            }
        }
        for Totals { counts, .. } in totals(Light) {
            // Each path's estimate is rounded by itself.
            match counts.astray == 0 && counts.kernels.abs_diff(expected.kernels) <= expected.kernels / 100 {
                true => println!("  {:42} {counts}", format!("counts of {Light}")),
                false => self.faults.push(format!("{Light} estimated {counts}, not {expected}")),
            }
        }
        for ours in [Warpath, Light].into_iter().filter(|&ours| floor.is_some() && !totals(ours).is_empty()) {
            let pairs = totals(ours).iter().zip(totals(Floor));
            let gaps = pairs
                .map(|(ours, floor)| 100.0 * (ours.kernel_ns as f64 / floor.kernel_ns as f64 - 1.0).abs());
            judge(&format!("{ours}: kernel time, % off"), Spread::of(gaps), 5.0);
        }
    }

    /// The C library allocates a little for itself, so the workload's own count is a lower bound.
    pub fn check_allocations(&mut self, least: u64) {
        match self.samples(Warpath).totals.iter().map(|totals| totals.host_allocations).min() {
            Some(seen) if seen < least => {
                self.faults.push(format!("warpath saw {seen} of {least} allocations"))
            }
            Some(seen) => {
                println!("  {:42} {seen}, for the workload's {least}", "allocations that warpath saw")
            }
            None => {}
        }
    }

    /// Fails if any run did, or any count was wrong.
    pub fn conclude(self) -> Result<()> {
        ensure!(self.faults.is_empty(), "{}", self.faults.join("; "));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conclusion(floor: Option<u64>, warpath: [u64; 2]) -> Result<(), String> {
        let totals = |kernels| Totals {
            counts: Counts { kernels, ..Counts::default() },
            kernel_ns: 1,
            ..Totals::default()
        };
        let mut results = Results::new([]);
        results.samples(Floor).totals.extend(floor.map(totals));
        results.samples(Warpath).totals.extend(warpath.map(totals));
        results.check_totals(None);
        results.conclude().map_err(|error| error.to_string())
    }

    #[test]
    fn one_kernel_lost_in_any_run_fails_the_comparison() {
        assert_eq!(conclusion(Some(5), [5, 5]), Ok(()));
        assert!(conclusion(Some(5), [5, 4]).unwrap_err().starts_with("warpath saw 4 kernels"));
        assert_eq!(conclusion(None, [5, 5]), Err("the floor gave no counts".into()));
    }
}
