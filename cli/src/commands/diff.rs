//! `warpath diff`.

use std::io::{self, ErrorKind, Write};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use warpath_profile::Metric;
use warpath_profile::diff::{Diff, Error, Measure, Settings, Widths};
use warpath_profile::export::write_file;
use warpath_protocol::job::rank_range;

use crate::flags::{FilterArgs, Moment, moment};
use crate::terminal::{Progress, screen_of};

/// The flags that give one side a time of its own.
const TIMES: [&str; 4] = ["before_from", "before_to", "after_from", "after_to"];

/// The arguments of `warpath diff`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profile to compare with
    before: PathBuf,
    /// The profile of the change; leave it out to compare ranks or times of BEFORE with each other
    #[arg(required_unless_present_all = ["before_ranks", "after_ranks"], required_unless_present_any = TIMES)]
    after: Option<PathBuf>,
    /// Take only these ranks of BEFORE, as in 0 or 4-7
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rank_range, conflicts_with = "ranks")]
    before_ranks: Vec<RangeInclusive<u32>>,
    /// Take only these ranks of AFTER
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rank_range, conflicts_with = "ranks")]
    after_ranks: Vec<RangeInclusive<u32>>,
    /// Take BEFORE only from this time, as for --from
    #[arg(long, value_name = "TIME", value_parser = moment)]
    before_from: Option<Moment>,
    /// Take BEFORE only up to this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    before_to: Option<Moment>,
    /// Take AFTER only from this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    after_from: Option<Moment>,
    /// Take AFTER only up to this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    after_to: Option<Moment>,
    /// Exit with 1 if the total grew by more than this, as in 5%, or if a profile is incomplete
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    fail_above: Option<f64>,
    /// Check that limit even if a run failed, or a profile lacks some of its work
    #[arg(long, requires = "fail_above")]
    allow_incomplete: bool,
    /// What to compare; step-time is the wall-clock time of a step
    #[arg(long, default_value = "gpu-time", value_parser = measure_parser())]
    metric: Measure,
    /// Leave each run's start-up and teardown out
    #[arg(long, conflicts_with_all = ["from", "to"], conflicts_with_all = TIMES)]
    steady: bool,
    /// Divide by the number of steps, so that runs of different lengths compare
    #[arg(long)]
    per_step: bool,
    /// The same, where this frame mark or range marks the steps
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// List only paths that changed by this share of the total [default: 0.5%]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    noise: Option<f64>,
    /// How many paths to show
    #[arg(long, value_name = "N", default_value = "20")]
    top: NonZeroUsize,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
    /// Also write a differential flame graph, as SVG
    #[arg(long, value_name = "FILE")]
    flame_graph: Option<PathBuf>,
    /// Give the flame graph the widths of BEFORE, which shows what went
    #[arg(long, requires = "flame_graph")]
    before_widths: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

fn measure_parser() -> impl TypedValueParser<Value = Measure> {
    let names = Metric::names().chain([Measure::StepTime.name()]);
    PossibleValuesParser::new(names).map(|name| name.parse().map_or(Measure::StepTime, Measure::Metric))
}

/// A bare number is a percentage too.
fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage that is not negative, as in 5%")
}

/// Prints the comparison on stdout.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut settings = Settings::default();
    let dirs = [&*args.before, args.after.as_ref().unwrap_or(&args.before)];
    let before = args.filter.stretch(dirs[0], [args.before_from.as_ref(), args.before_to.as_ref()])?;
    let after = args.filter.stretch(dirs[1], [args.after_from.as_ref(), args.after_to.as_ref()])?;
    (settings.from_ns, settings.to_ns) = ([before[0], after[0]], [before[1], after[1]]);
    settings.filter = args.filter.at_any_time();
    settings.options = args.filter.options();
    settings.ranks = [args.before_ranks, args.after_ranks];
    settings.measure = args.metric;
    settings.steady = args.steady;
    settings.per_step = args.per_step;
    settings.step = args.step;
    settings.noise = args.noise.unwrap_or(settings.noise);
    settings.fail_above = args.fail_above;
    settings.allow_incomplete = args.allow_incomplete;
    anyhow::ensure!(
        args.flame_graph.as_deref() != Some(Path::new("-")),
        "--flame-graph needs a file, as the comparison goes to standard output"
    );
    let diff = Progress::during(|progress| Diff::new(dirs, settings, progress));
    if let Err(verdict @ Error::Incomplete(_)) = diff {
        crate::terminal::say(verdict);
        return Ok(ExitCode::FAILURE);
    }
    let diff = diff?;
    if let Some(path) = &args.flame_graph {
        let widths = if args.before_widths { Widths::Before } else { Widths::After };
        match write_file(path, |file| diff.flame_graph(widths, file)) {
            // Profiles that fail the gate may hold nothing to draw, and the verdict matters more.
            Err(error) if diff.fails() => crate::terminal::say(error),
            outcome => outcome?,
        }
    }
    let text = if args.json {
        format!("{:#}\n", diff.json())
    } else if args.markdown {
        diff.markdown(args.top.get())
    } else {
        diff.terminal(args.top.get(), screen_of(io::stdout()))
    };
    match io::stdout().write_all(text.as_bytes()) {
        // A reader that goes away, as `head` does, must not let a regression pass.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if diff.fails() { ExitCode::FAILURE } else { ExitCode::SUCCESS }),
    }
}
