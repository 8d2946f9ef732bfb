//! The flags that all comparisons share.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Peer {
    Nsys,
    Proton,
    TorchProfiler,
    TorchProfilerGpu,
    TorchProfilerShapes,
    Heaptrack,
}

#[derive(clap::Args)]
pub struct Options {
    /// The warpath command to measure
    #[arg(long, value_name = "PATH", default_value = "target/release/warpath")]
    pub warpath: PathBuf,
    /// Another build of warpath to measure in the same turns, such as the one before a change; may be repeated
    #[arg(long, value_name = "PATH")]
    pub against: Vec<PathBuf>,
    /// Sets of fresh processes for a native workload; PyTorch's one set runs 24 rounds for each
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub repeats: u32,
    /// The processes that each contender has for a PyTorch workload, which share its rounds
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=16))]
    pub copies: u32,
    /// The peers to run where they are installed; with no value, none [default: all]
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    pub peers: Option<Vec<Peer>>,
    /// Leave out `warpath run -t`
    #[arg(long)]
    pub no_timeline: bool,
    /// The work in each burst, in percent of the usual
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    pub size: u32,
    /// Another folder to search for CUPTI's and OpenCL's headers
    #[arg(long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Another folder to search for CUPTI's and OpenCL's libraries
    #[arg(long, value_name = "DIR")]
    pub lib: Vec<PathBuf>,
    /// The Python that has PyTorch
    #[arg(long, value_name = "PATH", default_value = "python3")]
    pub python: PathBuf,
    /// The longest wait for any one step of any child
    #[arg(long, value_name = "SECONDS", default_value_t = 90)]
    pub timeout: u32,
    /// Only build the workloads and say what was found
    #[arg(long)]
    pub check: bool,
}

impl Options {
    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    pub fn sized(&self, units: u64) -> u64 {
        (units * u64::from(self.size)).div_ceil(100)
    }
}

/// A choice as it is spelt on the command line.
pub fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
