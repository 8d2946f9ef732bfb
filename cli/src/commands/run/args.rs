//! The flags of `warpath run`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use warpath_profile::launcher::Manifest;
use warpath_protocol::job::Ranks;

use super::switches::Switches;
use super::{hardware, history};
use crate::flags::OwnCode;
use crate::flags::events::Event;
use crate::flags::time;
use crate::hints::output_folder;

/// What to run, and what to record.
#[derive(clap::Args, Default)]
pub struct Args {
    /// What to record; `warpath list` names the events [default: gpu]
    #[arg(short, long = "event", value_name = "EVENT", hide_possible_values = true)]
    pub(super) events: Vec<Event>,
    /// Also record the timeline
    #[arg(short, long, visible_alias = "trace")]
    pub(super) timeline: bool,
    /// The folder for the profile, new or empty [default: warpath-PROGRAM-N]
    #[arg(short, long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(output_folder))]
    pub(super) output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) switches: Switches,
    #[command(flatten)]
    pub(super) history: history::Options,
    /// The ranks of a parallel job that record, as in 0,4-7 [default: all]
    #[arg(long, value_name = "LIST", value_parser = rank_list)]
    pub(super) ranks: Option<String>,
    #[command(flatten)]
    pub(super) own: OwnCode,
    /// Print no summary
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Do not sample what silent threads do while the GPU is idle
    #[arg(long)]
    pub(super) no_sample: bool,
    /// The most time that warpath may add to the program's exit [default: 2s], and wait afterwards for its other processes [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(super) exit_limit: Option<Duration>,
    /// The CUPTI library to use if the program loads none
    #[arg(long, value_name = "PATH")]
    pub(super) cupti: Option<PathBuf>,
    /// Unwind every call path in full too, and count disagreements with the memoised path (slow)
    #[arg(long)]
    pub(super) check_unwind: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub(crate) command: Vec<OsString>,
    #[command(flatten)]
    pub(super) hardware: hardware::Options,
    #[arg(skip)]
    pub(super) label: Option<&'static str>,
}

impl Args {
    /// A default run of `command`, into `output` or else `warpath-LABEL-N`.
    pub fn for_command(command: Vec<OsString>, label: &'static str, output: Option<PathBuf>) -> Args {
        Args { command, label: Some(label), output, ..Args::default() }
    }

    pub(super) fn manifest(&self) -> Manifest {
        let words = self.command.iter().map(|word| word.to_string_lossy().into_owned());
        let mut manifest = Manifest::starting(words.collect(), self.switches.coverage());
        (manifest.duration_ms, manifest.ranks) = (self.switches.duration_ms(), self.ranks.clone());
        manifest.history_unix_ms = self.history.start_unix_ms();
        manifest
    }
}

fn rank_list(text: &str) -> Result<String, &'static str> {
    text.parse::<Ranks>().map(|_| text.to_owned())
}
