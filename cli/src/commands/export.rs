//! `warpath export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use warpath_profile::Metric;
use warpath_profile::export::{self, Request, Table};

use crate::flags::{FilterArgs, metric_parser};
use crate::terminal::Progress;

/// The arguments of `warpath export`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The profile's folder
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// What to write [default: what the output's name ends in, such as .csv]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Where to write it; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The weight of folded stacks, or the metric that pprof opens on [default: gpu-time]
    #[arg(long, value_parser = metric_parser())]
    metric: Option<Metric>,
    /// What the rows of CSV or Parquet are [default: operations]
    #[arg(long, value_parser = table_parser())]
    table: Option<Table>,
    /// Write Parquet as a folder with a partition for each rank
    #[arg(long)]
    by_rank: bool,
    /// Keep interpreter, dispatcher and driver frames in paths
    #[arg(long)]
    all_frames: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Stacks for inferno, flamegraph.pl and speedscope
    Folded,
    /// Every metric, for `go tool pprof`
    Pprof,
    /// The timeline, for ui.perfetto.dev; needs `run -t`
    Perfetto,
    /// The timeline, as Trace Event JSON; needs `run -t`
    Chrome,
    /// A table for spreadsheets and pandas
    Csv,
    /// A table for DuckDB, Spark and pandas
    Parquet,
    /// A database folder for Hatchet
    Hpctoolkit,
}

/// How the names of files in each format end.
const ENDINGS: [(&str, Format); 8] = [
    (".csv", Format::Csv),
    (".parquet", Format::Parquet),
    (".folded", Format::Folded),
    (".pprof", Format::Pprof),
    (".pb.gz", Format::Pprof),
    (".pftrace", Format::Perfetto),
    (".perfetto-trace", Format::Perfetto),
    (".json", Format::Chrome),
];

fn format_of(output: &Path) -> anyhow::Result<Format> {
    let name = output.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let known = ENDINGS.iter().find(|(ending, _)| name.ends_with(ending));
    known.map(|&(_, format)| format).with_context(|| {
        let endings = ENDINGS.map(|(ending, _)| ending).join(", ");
        format!(
            "the name {} does not say what to write; pass --format, or end it in one of {endings}",
            output.display()
        )
    })
}

/// Each table's name and help.
const TABLES: [(Table, &str, &str); 5] = [
    (Table::Operations, "operations", "Device work and waits, summed for each thread and path"),
    (
        Table::Host,
        "host",
        "Ranges, frame marks, builds, host and instruction samples and allocations, summed likewise",
    ),
    (Table::Timeline, "timeline", "Each operation, wait and range with its start; needs `run -t`"),
    (Table::Processes, "processes", "Each process, with its busy time and the fate of its calls"),
    (
        Table::Counters,
        "counters",
        "Each hardware counter of each kernel and path, with its verdict; needs `run -e gpu-counters`",
    ),
];

fn table_parser() -> impl TypedValueParser<Value = Table> {
    let values = TABLES.map(|(_, name, help)| PossibleValue::new(name).help(help));
    let named = |given: String| TABLES.iter().find(|(_, name, _)| *name == given).map(|&(table, ..)| table);
    PossibleValuesParser::new(values).try_map(move |given| named(given).ok_or("there is no such table"))
}

impl Args {
    fn format(&self) -> anyhow::Result<export::Format> {
        let format = self.format.map_or_else(|| format_of(&self.output), Ok)?;
        ensure!(
            self.metric.is_none() || matches!(format, Format::Folded | Format::Pprof),
            "--metric is for the formats folded and pprof; the others have no one weight"
        );
        ensure!(
            self.table.is_none() || matches!(format, Format::Csv | Format::Parquet),
            "--table is for the formats csv and parquet"
        );
        ensure!(!self.by_rank || format == Format::Parquet, "--by-rank is for the format parquet");
        let metric = self.metric.unwrap_or_default();
        let table = self.table.unwrap_or_default();
        Ok(match format {
            Format::Folded => export::Format::Folded(metric),
            Format::Pprof => export::Format::Pprof(metric),
            Format::Perfetto => export::Format::Perfetto,
            Format::Chrome => export::Format::Chrome,
            Format::Csv => export::Format::Csv(table),
            Format::Parquet if self.by_rank => export::Format::ParquetByRank(table),
            Format::Parquet => export::Format::Parquet(table),
            Format::Hpctoolkit => export::Format::HpcToolkit,
        })
    }
}

/// Writes the export, then says on stderr what it lacks.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let (format, filter, options) = (args.format()?, args.filter.filter(&args.dir)?, args.filter.options());
    let outcome = Progress::during(|progress| {
        let mut request = Request::new(&args.dir, &options, &filter);
        (request.all_frames, request.progress) = (args.all_frames, progress);
        export::export(request, format, &args.output)
    });
    outcome?.notes.iter().for_each(crate::terminal::say);
    Ok(ExitCode::SUCCESS)
}
