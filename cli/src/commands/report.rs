//! `warpath report`.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use warpath_profile::analysis::Query;
use warpath_profile::report::Report;
use warpath_profile::report::terminal::Printout;
use warpath_profile::{Metric, Reader};

use crate::flags::{FilterArgs, metric_parser};
use crate::terminal::{Progress, screen_of};

/// The arguments of `warpath report`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profile's folder; its run may still be going
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// What to show
    #[arg(long, value_enum, default_value_t)]
    view: View,
    /// Print everything as JSON, with all frames, whatever the view
    #[arg(long)]
    json: bool,
    /// What the summary, layers, top-down, bottom-up and kernels views rank by
    #[arg(long, default_value_t, value_parser = metric_parser())]
    metric: Metric,
    /// How many rows or paths to show
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Keep interpreter, dispatcher and driver frames in trees, and whole names in the kernels view
    #[arg(long)]
    all_frames: bool,
    /// In the kernels view, give each launch size a row of its own
    #[arg(long)]
    by_size: bool,
    /// In the operators view, give each list of input shapes a row of its own
    #[arg(long)]
    by_shape: bool,
    /// Exit with 1 if the profile shows any of these, or is too incomplete to tell
    #[arg(long, value_enum, value_name = "FAULTS", value_delimiter = ',')]
    fail_on: Vec<Fault>,
    /// Look for those faults even if the run failed, or the profile lacks some of its work
    #[arg(long, requires = "fail_on")]
    allow_incomplete: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum View {
    /// The heaviest lines of your code, and what to do about them
    #[default]
    Summary,
    /// The layers of a PyTorch or Flax model, as a tree
    Layers,
    /// A framework's operators with their TFLOP/s, the classes of kernels, and collectives
    Operators,
    /// The call tree, from the outermost frame
    TopDown,
    /// Each kernel or copy, then its callers
    BottomUp,
    /// Each kernel and kind of copy, with its distribution of times, and its counters if they were measured
    Kernels,
    /// Who held memory at the peak, and what was never freed
    Memory,
    /// What the host did while the GPU sat idle
    Idle,
    /// Where the host waited for the GPU
    Waits,
    /// A row for each rank or process: its GPU time, communication and idle time
    Ranks,
}

fn render(report: &Report, args: &Args) -> String {
    let mut printout = Printout::new(screen_of(io::stdout()));
    let out = &mut printout;
    match args.view {
        View::Summary => report.print_summary(out, &args.dir),
        View::Layers => report.print_layers(out),
        View::Operators => report.print_operators(out, args.by_shape),
        View::TopDown => report.print_top_down(out),
        View::BottomUp => report.print_bottom_up(out),
        View::Kernels => report.print_kernels(out, args.by_size),
        View::Memory => report.print_memory(out),
        View::Idle => report.print_idle(out),
        View::Waits => report.print_waits(out),
        View::Ranks => report.print_by_rank(out),
    }
    if !matches!(args.view, View::Summary) {
        report.print_warnings(out, &[]);
    }
    printout.finish()
}

/// Prints a report on stdout.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let demands_whole = !args.fail_on.is_empty() && !args.allow_incomplete;
    print(args).or_else(|error| match error.downcast_ref() {
        Some(warpath_profile::Error::File { .. }) if demands_whole => {
            crate::terminal::say(format_args!("failed, as no recording is readable: {error}"));
            Ok(ExitCode::FAILURE)
        }
        _ => Err(error),
    })
}

fn print(args: Args) -> anyhow::Result<ExitCode> {
    let mut query = Query::of(&args.filter.filter(&args.dir)?);
    (query.metric, query.all_frames) = (args.metric, args.all_frames);
    let mut reader = Reader::open(&args.dir, &args.filter.options())?;
    reader.retain(&query.filter);
    // To a gate, a rank that is not there is a finding, and no slip of the user's.
    if args.fail_on.is_empty() {
        reader.require_match()?;
    }
    let mut out =
        BufWriter::with_capacity(1 << 16, Gated { out: io::stdout().lock(), gate: !args.fail_on.is_empty() });
    let report = if args.json {
        Progress::during(|progress| Report::read_as_json::<anyhow::Error>(reader, query, progress, &mut out))?
    } else {
        let mut report = Progress::during(|progress| Report::read(reader, query, progress))?;
        report.top = args.top.map(NonZeroUsize::get);
        out.write_all(render(&report, &args).as_bytes())?;
        report
    };
    out.flush()?;
    let evidence = |fault: &Fault| match fault {
        Fault::Leaks => report.fails_on_leaks(args.allow_incomplete),
        Fault::Lost => report.fails_on_lost(args.allow_incomplete),
    };
    let faults: Vec<_> = args.fail_on.iter().flat_map(evidence).collect();
    faults.iter().for_each(|evidence| crate::terminal::say(format_args!("failed on {evidence}")));
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Output whose reader may go away, as `head` does, without letting a failing gate pass.
struct Gated<W> {
    out: W,
    gate: bool,
}

impl<W> Gated<W> {
    fn excuse<T>(&self, error: io::Error, done: T) -> io::Result<T> {
        if self.gate && error.kind() == io::ErrorKind::BrokenPipe { Ok(done) } else { Err(error) }
    }
}

impl<W: Write> Write for Gated<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).or_else(|error| self.excuse(error, bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush().or_else(|error| self.excuse(error, ()))
    }
}

/// What makes `report` exit with 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Fault {
    /// Memory that a process never freed, or tensors that piled up as it worked
    Leaks,
    /// Records that were dropped, or anything else that keeps work, time or memory out of the figures
    Lost,
}
