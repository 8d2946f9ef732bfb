//! The ways to run one workload, and the command line of each.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::machine::Machine;
use crate::options::{Peer, name_of};
use crate::{child, processors};

impl Peer {
    pub fn is_installed(self, machine: &Machine) -> bool {
        match self {
            Peer::Nsys => machine.nsys.is_some(),
            Peer::Proton => machine.has_package("triton"),
            Peer::TorchProfiler | Peer::TorchProfilerGpu | Peer::TorchProfilerShapes => {
                machine.has_package("torch")
            }
            Peer::Heaptrack => machine.heaptrack.is_some(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Bare,
    /// A second bare run, whose ratio to the first shows the noise.
    Twin,
    Floor,
    Warpath,
    /// With `--light`.
    Light,
    /// The build at this index among those that `--against` names.
    OtherBuild(usize),
    Timeline,
    /// With `-e shapes`.
    Shapes,
    /// Under `warpath run -ds`, with no window yet.
    Armed,
    /// The same, after one window.
    Rearmed,
    /// Under warpath, which times its own hooks.
    Timed,
    /// With `-e gpu-counters`.
    Counters,
    /// With `-e gpu=cuda,pc`.
    Instructions,
    Peer(Peer),
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Contender::Bare => formatter.pad("bare"),
            Contender::Twin => formatter.pad("bare again"),
            Contender::Light => formatter.pad("warpath --light"),
            Contender::Floor => formatter.pad("floor"),
            Contender::Warpath => formatter.pad("warpath"),
            Contender::OtherBuild(index) => formatter.pad(&format!("other build {}", index + 1)),
            Contender::Shapes => formatter.pad("warpath -e shapes"),
            Contender::Timeline => formatter.pad("warpath -t"),
            Contender::Armed => formatter.pad("armed, before"),
            Contender::Timed => formatter.pad("warpath, timed"),
            Contender::Counters => formatter.pad("counters"),
            Contender::Instructions => formatter.pad("instructions"),
            Contender::Rearmed => formatter.pad("armed, after"),
            Contender::Peer(peer) => formatter.pad(&name_of(peer)),
        }
    }
}

/// What a workload exercises, which decides its floor and its surroundings.
pub enum Api {
    Cuda { floor: PathBuf },
    OpenClGpu,
    Pocl,
    SimulatedHip { gpus: PathBuf, floor: PathBuf },
    HostMemory,
}

pub struct Workload {
    /// The words before the files for requests and replies.
    pub program: Vec<PathBuf>,
    /// The word after them, if any.
    pub argument: Option<&'static str>,
    pub api: Api,
}

impl Contender {
    /// The command that runs `workload` this way and leaves its output in the empty folder `output`.
    pub fn command(
        self,
        machine: &Machine,
        workload: &Workload,
        pipes: &[PathBuf; 2],
        output: &Path,
    ) -> Command {
        let mut command = self.launcher(machine, workload, output);
        command.args(&workload.program).args(pipes).args(workload.argument);
        if let Contender::Peer(peer) = self
            && !matches!(peer, Peer::Nsys | Peer::Heaptrack)
        {
            command.arg(name_of(peer)).arg(output);
        }
        command.envs((self == Contender::Timed).then_some(("WARPATH_TIME_HOOKS", "1")));
        // Python's hashes decide the layout of its tables, and so a little of its speed.
        command.env("PYTHONHASHSEED", "0");
        child::fix_addresses(&mut command);
        command.envs(
            processors::launching().map(|[main, backward]| ("LAUNCH_FROM", format!("{main},{backward}"))),
        );
        let opencl_mode = if self == Contender::Floor { "events" } else { "bare" };
        match &workload.api {
            Api::Cuda { floor } if self == Contender::Floor => {
                _ = command.env("CUDA_INJECTION64_PATH", floor)
            }
            // A program that brings no CUPTI gets the same one from warpath as from the floor.
            Api::Cuda { .. } => _ = command.envs(machine.cupti.iter().map(|cupti| ("WARPATH_CUPTI", cupti))),
            Api::OpenClGpu => {
                command.arg(opencl_mode);
                // A container often has NVIDIA's driver without the file that registers it.
                if machine.gpu.is_some() && std::env::var_os("OCL_ICD_FILENAMES").is_none() {
                    command.env("OCL_ICD_FILENAMES", "libnvidia-opencl.so.1");
                }
            }
            Api::Pocl => {
                // PoCL counts the machine's processors, whatever it is confined to. The variable has two names.
                command.arg(opencl_mode).env("POCL_MAX_PTHREAD_COUNT", "2").env("POCL_CPU_MAX_CU_COUNT", "2");
                processors::pin_to_two_cores(&mut command);
            }
            Api::SimulatedHip { gpus, floor } => {
                command
                    .env("LD_PRELOAD", gpus)
                    .envs((self == Contender::Floor).then_some(("HSA_TOOLS_LIB", floor)));
                processors::pin_to_two_cores(&mut command);
            }
            Api::HostMemory => {}
        }
        command
    }

    /// The words before the program. `env` stands in where there are none.
    fn launcher(self, machine: &Machine, workload: &Workload, output: &Path) -> Command {
        let mut command = Command::new("env");
        match self {
            Contender::Warpath
            | Contender::Light
            | Contender::Timed
            | Contender::Counters
            | Contender::Instructions
            | Contender::OtherBuild(_)
            | Contender::Shapes
            | Contender::Timeline
            | Contender::Armed
            | Contender::Rearmed => {
                command = Command::new(match self {
                    Contender::OtherBuild(index) => &machine.options.against[index],
                    _ => &machine.options.warpath,
                });
                command.arg("run").args((self == Contender::Timeline).then_some("-t"));
                command.args(matches!(self, Contender::Armed | Contender::Rearmed).then_some("-ds"));
                command.args((self == Contender::Light).then_some("--light"));
                let event = match (self, &workload.api) {
                    (Contender::Counters, _) => "gpu-counters",
                    (Contender::Shapes, _) => "shapes",
                    (Contender::Instructions, _) => "gpu=cuda,pc",
                    (_, Api::HostMemory) => "host-memory=all",
                    _ => "gpu",
                };
                command.args(["-e", event]);
                command.arg("-o").arg(output.join("profile")).arg("--");
            }
            Contender::Peer(Peer::Nsys) => {
                command.args(&machine.nsys).args([
                    "profile",
                    "--trace=cuda",
                    "--cuda-graph-trace=node",
                    "--sample=none",
                    "--cpuctxsw=none",
                ]);
                command.arg("-o").arg(output.join("report"));
            }
            Contender::Peer(Peer::Heaptrack) => {
                command.args(&machine.heaptrack).arg("-o").arg(output.join("heap"));
            }
            _ => {}
        }
        command
    }
}
