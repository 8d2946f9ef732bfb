//! Reading two profiles, and working out what changed between them.

use std::path::Path;

use super::change::tell_apart;
use super::layers::changed_layers;
use super::matching::{Matched, Pair};
use super::side::untracked;
use super::{Change, Error, Figures, LayerChange, Measure, Settings, Side, Status, Steps};
use crate::analysis::LayerTree;
use crate::model::{Metric, Unit, total};

/// Timers differ by this much from one run of the same program to the next, however short it is.
const MIN_CHANGE_NS: f64 = 10_000.0;

/// The totals that are shown beside the chosen one.
const OVERVIEW: [Metric; 5] = [Metric::GpuTime, Metric::Count, Metric::Bytes, Metric::Idle, Metric::Wait];

/// Two profiles, compared.
pub struct Diff {
    /// How.
    pub settings: Settings,
    /// The first profile.
    pub before: Side,
    /// The second.
    pub after: Side,
    /// What the figures were divided by.
    pub steps: Option<Steps>,
    /// The chosen total, then others that either profile has.
    pub totals: Vec<(Measure, Figures)>,
    /// The changes that matter, largest first.
    pub changes: Vec<Change>,
    /// The layers of a model whose cost changed, largest first.
    pub layers: Vec<LayerChange>,
    /// How many paths changed by too little to be listed.
    pub small_changes: u64,
    /// What those changes add up to.
    pub small_sum: f64,
    /// The chosen total must change by more than this to be a regression.
    pub floor: f64,
    pub(super) matched: Matched,
}

impl Diff {
    /// Reads and compares two profiles. `progress` is given the processes that are done, and how many there are.
    pub fn new(dirs: [&Path; 2], settings: Settings, progress: &dyn Fn(usize, usize)) -> Result<Diff, Error> {
        let read = |side: usize| {
            Side::read(dirs[side], &settings.of_side(side), progress).map_err(|error| match error {
                Error::Profile(error @ crate::read::Error::File { .. }) if settings.demands_whole() => {
                    Error::Incomplete(format!("Failed: a profile has no readable recording: {error}."))
                }
                error => error,
            })
        };
        let (mut before, mut after) = (read(0)?, read(1)?);
        if !settings.compares_ranks() {
            after.hold_against(&before);
            before.hold_against(&after);
        }
        if !settings.wants_steps() {
            after.hold_length_against(&before);
        }
        let sides = [&before, &after];
        let steps = settings
            .prepare(sides)
            .map_err(|error| settings.refusal(sides).map_or(error, Error::Incomplete))?;
        let matched = Matched::new([&before, &after], &settings);
        let (totals, changes, layers) = Default::default();
        let (small_changes, small_sum, floor) = Default::default();
        let mut diff = Diff {
            settings,
            before,
            after,
            steps,
            totals,
            changes,
            layers,
            small_changes,
            small_sum,
            floor,
            matched,
        };
        diff.add_totals();
        diff.add_changes()?;
        Ok(diff)
    }

    /// The chosen total.
    pub fn total(&self) -> Figures {
        self.totals[0].1
    }

    /// Whether one of its profiles lacks nothing that the chosen total is made from.
    pub fn is_whole(&self, side: &Side) -> bool {
        side.missing().is_whole(&self.settings.judged())
    }

    /// Whether there is a limit, and the total exceeds it or a profile is not whole enough to tell.
    pub fn fails(&self) -> bool {
        self.is_regression() || self.settings.refusal([&self.before, &self.after]).is_some()
    }

    /// Whether the chosen total grew by more than was allowed.
    pub fn is_regression(&self) -> bool {
        self.exceeds_limit() && self.total().change() > self.floor
    }

    pub(super) fn exceeds_limit(&self) -> bool {
        let Figures { before, after } = self.total();
        // The last term keeps rounding from failing a growth of exactly the limit.
        self.settings.fail_above.is_some_and(|limit| after - before > before * (limit + 1e-12))
    }

    /// Divides sums by their steps.
    pub(super) fn figures(&self, [before, after]: [u64; 2]) -> Figures {
        let [steps_before, steps_after] = self.steps.as_ref().map_or([1; 2], |steps| steps.counts);
        Figures { before: before as f64 / steps_before as f64, after: after as f64 / steps_after as f64 }
    }

    /// The least change of a measure that is not put down to timers.
    fn least_change(&self, measure: Measure) -> f64 {
        let Figures { before, after } = self.figures([1, 1]);
        if measure.unit() == Unit::Nanoseconds { MIN_CHANGE_NS * before.max(after) } else { 0.0 }
    }

    fn add_totals(&mut self) {
        let (chosen, stage) = (self.settings.measure, self.settings.stage());
        let others = [Measure::StepTime].into_iter().chain(OVERVIEW.map(Measure::Metric));
        for measure in [chosen].into_iter().chain(others.filter(|&other| other != chosen)) {
            let sums = match measure {
                // A job runs out of memory on its fullest GPU, whatever the others hold.
                Measure::Metric(Metric::Peak) if !self.settings.filter.limits_paths() => {
                    [&self.before, &self.after].map(|side| side.analysis.peak_bytes())
                }
                Measure::Metric(metric) => {
                    [&self.before, &self.after].map(|side| side.analysis.total(metric, stage))
                }
                Measure::StepTime => self.steps.as_ref().map_or([0; 2], |steps| steps.wall_ns),
            };
            if measure == chosen || sums != [0; 2] {
                self.totals.push((measure, self.figures(sums)));
            }
        }
        let peak = Measure::Metric(Metric::Peak);
        let (before, after) = (&self.before.analysis, &self.after.analysis);
        // The peak of some paths is known only if it is the metric that was chosen.
        let is_known = chosen != peak && !self.settings.filter.limits_paths();
        if is_known && before.tensor_memory.is_some() && after.tensor_memory.is_some() {
            self.totals.push((
                peak,
                Figures { before: before.peak_bytes() as f64, after: after.peak_bytes() as f64 },
            ));
        }
        let doubt = match &self.steps {
            _ if chosen == Measure::StepTime || chosen == peak => 0.0,
            Some(steps) => steps.doubt,
            None => self.before.doubt.max(self.after.doubt),
        };
        let errors = [&self.before, &self.after].map(|side| side.analysis.error().unwrap_or(0.0));
        let Figures { before, after } = self.total();
        let is_timed = chosen == Measure::Metric(Metric::GpuTime);
        let error = if is_timed { f64::hypot(errors[0] * before, errors[1] * after) } else { 0.0 };
        self.floor = self.least_change(chosen).max(doubt * before).max(error);
    }

    fn add_changes(&mut self) -> Result<(), Error> {
        let metric = self.settings.metric();
        let totals = self.figures(
            [&self.before, &self.after].map(|side| side.analysis.total(metric, self.settings.stage())),
        );
        let floor = self
            .least_change(Measure::Metric(metric))
            .max(self.settings.noise * totals.before.max(totals.after));
        let trees = [&self.before, &self.after]
            .map(|side| LayerTree::of(&side.analysis, metric, self.settings.stage()));
        self.layers = changed_layers(trees, |sums| self.figures(sums), floor);
        let mut listed = Vec::new();
        for pair in &self.matched.pairs {
            match self.figures(pair.costs).change() {
                0.0 => {}
                change if change.abs() >= floor => listed.push(pair),
                change => {
                    (self.small_changes, self.small_sum) = (self.small_changes + 1, self.small_sum + change)
                }
            }
        }
        let spelled = listed.iter().map(|pair| {
            let (Side { catalog, .. }, entry) = pair.example([&self.before, &self.after]);
            catalog.spelled_bytes(catalog.readable(entry.path), entry.name)
        });
        if total(spelled) > self.most_held() {
            return Err(Error::TooLarge);
        }
        let mut listed: Vec<_> = listed.into_iter().map(|pair| self.describe(pair)).collect();
        listed.sort_by(|a, b| b.cost.change().abs().total_cmp(&a.cost.change().abs()));
        tell_apart(&mut listed);
        self.changes = listed;
        Ok(())
    }

    /// The most that the list of changes, or the flame graph, may take.
    pub(super) fn most_held(&self) -> u64 {
        self.before.catalog.size.input.most_held().max(self.after.catalog.size.input.most_held())
    }

    fn describe(&self, pair: &Pair) -> Change {
        let cost = self.figures(pair.costs);
        let status = match pair.heaviest {
            [None, _] => Status::Came,
            [_, None] => Status::Went,
            _ if cost.change() > 0.0 => Status::Grew,
            _ => Status::Shrank,
        };
        let (side, entry) = pair.example([&self.before, &self.after]);
        let catalog = &side.catalog;
        let frames = catalog.path(catalog.readable(entry.path));
        Change {
            status,
            path: frames.into_iter().map(|frame| catalog.frame(frame).clone()).collect(),
            lead: entry.lead.label(catalog),
            context: entry.lead.caller.map(|frame| catalog.frame(frame).label()).into_iter().collect(),
            below: Vec::new(),
            callee: entry.lead.callee.map(|name| catalog.name(name).to_owned()),
            kind: entry.kind,
            name: catalog.name(entry.name).to_owned(),
            cost,
            count: self.figures(pair.counts),
        }
    }
}

impl Settings {
    /// The verdict on two profiles, if there is a limit that they are not whole enough to be held to.
    pub(super) fn refusal(&self, [before, after]: [&Side; 2]) -> Option<String> {
        let why = |(name, side): (&str, &Side)| {
            Some(format!("{name}: {}", side.missing().why_not_whole(&self.judged())?))
        };
        let reasons: Vec<_> = [("Before", before), ("After", after)].into_iter().filter_map(why).collect();
        (self.demands_whole() && !reasons.is_empty()).then(|| {
            format!(
                "Failed: a profile is incomplete. {} To check the limit all the same, pass --allow-incomplete.",
                reasons.join(" ")
            )
        })
    }

    /// Finds the steps, if they are wanted. It fails if a profile lacks something that the settings need.
    fn prepare(&self, sides: [&Side; 2]) -> Result<Option<Steps>, Error> {
        for [side, other] in [sides, [sides[1], sides[0]]] {
            if let Some(lack) = untracked(self.metric(), &side.analysis, &other.analysis) {
                return Err(Error::Lacks { dir: side.dir.clone(), lack: lack.to_owned() });
            }
        }
        self.wants_steps().then(|| Steps::find(sides, self)).transpose()
    }
}
