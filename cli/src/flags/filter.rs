//! The flags that choose part of a profile, for every command that reads one.

use std::ops::RangeInclusive;
use std::path::Path;

use warpath_profile::{Filter, Options, Pattern, Phase};
use warpath_protocol::job::rank_range;

use super::moment::{Moment, moment};
use super::own::OwnCode;
use super::stretch::stretch;

/// Chooses part of a profile, and says whose code is whose.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = FilterArgs::HEADING)]
pub struct FilterArgs {
    /// Only these processes, by pid
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    process: Vec<u32>,
    /// Only these ranks, as in 0,4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rank_range)]
    ranks: Vec<RangeInclusive<u32>>,
    /// Only this thread, by id or name
    #[arg(long, value_name = "THREAD")]
    thread: Option<String>,
    /// Only work on this device, as in 0 or cuda:0
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,
    /// Only what happened inside this named range
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Only paths on which a function, file:line, module or kernel matches
    #[arg(long, value_name = "REGEX", value_parser = Pattern::new)]
    focus: Option<Pattern>,
    /// Only this layer of a model and those inside it, as in layers.5.mlp or layers.*.mlp
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// Only this phase of training: forward, recompute, backward or optimizer
    #[arg(long, value_name = "PHASE")]
    phase: Option<Phase>,
    /// Only from this time: after recording began, as in 1.5s, or on the clock, as in 03:12
    #[arg(long, value_name = "TIME", value_parser = moment)]
    from: Option<Moment>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    to: Option<Moment>,
    #[command(flatten)]
    own: OwnCode,
}

impl FilterArgs {
    /// What the help lists them under.
    pub const HEADING: &str = "Filters";

    /// The part that was chosen of the profile in `dir`.
    pub fn filter(&self, dir: &Path) -> anyhow::Result<Filter> {
        let mut filter = self.at_any_time();
        [filter.from_ns, filter.to_ns] = self.stretch(dir, [None, None])?;
        Ok(filter)
    }

    /// The chosen start and end, on the clock of the profile in `dir`. Those in `instead` come before the flags.
    pub fn stretch(&self, dir: &Path, instead: [Option<&Moment>; 2]) -> anyhow::Result<[Option<u64>; 2]> {
        stretch(dir, [instead[0].or(self.from.as_ref()), instead[1].or(self.to.as_ref())])
    }

    /// The part that was chosen, but for `--from` and `--to`.
    pub fn at_any_time(&self) -> Filter {
        let mut filter = Filter::default();
        filter.pids = self.process.clone();
        filter.ranks = self.ranks.clone();
        filter.thread = self.thread.clone();
        filter.device = self.device.clone();
        filter.range = self.range.clone();
        filter.focus = self.focus.clone();
        filter.layer = self.layer.clone();
        filter.phase = self.phase;
        filter
    }

    /// How to read the profile.
    pub fn options(&self) -> Options {
        self.own.options()
    }
}
