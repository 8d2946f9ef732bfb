//! Each comparison: its workload, its contenders and its targets.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;

use crate::child::output_of;
use crate::contender::Contender::{
    self, Armed, Bare, Counters, Floor, Instructions, Light, OtherBuild, Rearmed, Shapes, Timeline, Twin,
    Warpath,
};
use crate::contender::{Api, Workload};
use crate::figures::{Spread, judge};
use crate::machine::Machine;
use crate::options::{Peer, name_of};
use crate::oracle::Counts;
use crate::processors::Awake;
use crate::results::Results;
use crate::session::{self, Plan, Player, SETTLE};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Comparison {
    /// Time added to a program that uses no GPU
    Start,
    /// Empty CUDA kernels from one thread
    #[value(name = "cuda-1")]
    Cuda1,
    /// Empty CUDA kernels from eight threads
    #[value(name = "cuda-8")]
    Cuda8,
    /// A launch-bound PyTorch step
    Gpt,
    /// The time inside warpath's hooks, for each launch of that step. It needs a warpath built with `--features stopwatch`
    OwnTime,
    /// Generating text token by token, which is launch-bound too
    Generate,
    /// Replays of a graph of 800 small kernels
    Graph,
    /// The launch-bound step, with every operator's input shapes
    Shapes,
    /// A GPU-bound PyTorch step
    Dense,
    /// That step, with sampled counters
    Counters,
    /// That step, with instruction samples
    Instructions,
    /// The launch-bound step, with instruction samples
    InstructionsGpt,
    /// Empty OpenCL kernels on a GPU
    OpenclGpu,
    /// Empty OpenCL kernels on PoCL, on two cores
    Pocl,
    /// Empty HIP kernels on the simulated AMD GPU, on two cores
    Hip,
    /// Every host allocation recorded
    Heap,
    /// Memory from 1 to 10 million launches, on CUDA or else PoCL
    Memory,
}

const TORCH_PEERS: [Peer; 4] = [Peer::Nsys, Peer::Proton, Peer::TorchProfiler, Peer::TorchProfilerGpu];

impl Comparison {
    pub fn run(self, machine: &Machine) -> Result<()> {
        let workload = self.workload(machine)?;
        if machine.options.check {
            println!("  ready");
            return Ok(());
        }
        let Some(workload) = workload else { return start(machine) };
        let results = match self {
            Comparison::Cuda1 | Comparison::Cuda8 => storm(machine, &workload, 48_000, &[Peer::Nsys], 1.10)?,
            Comparison::OpenclGpu => storm(machine, &workload, 20_000, &[], 1.10)?,
            Comparison::Pocl | Comparison::Hip => storm(machine, &workload, 20_000, &[], 1.25)?,
            Comparison::Shapes => shapes(machine, &workload)?,
            Comparison::Gpt => torch(machine, &workload, 28, 1.05)?,
            Comparison::Generate => torch(machine, &workload, 16, 1.05)?,
            Comparison::Graph => torch(machine, &workload, 16, 1.03)?,
            Comparison::Dense => torch(machine, &workload, 60, 1.005)?,
            Comparison::Counters => inside(machine, &workload, Counters, 1.05)?,
            Comparison::Instructions | Comparison::InstructionsGpt => {
                inside(machine, &workload, Instructions, 2.0)?
            }
            Comparison::OwnTime => own_time(machine, &workload)?,
            Comparison::Heap => heap(machine, &workload)?,
            Comparison::Memory => memory(machine, &workload)?,
            Comparison::Start => unreachable!("it has no workload"),
        };
        results.conclude()
    }

    fn workload(self, machine: &Machine) -> Result<Option<Workload>> {
        let cuda = || machine.need_gpu().and_then(|()| Ok(Api::Cuda { floor: machine.cupti_floor()? }));
        let (api, program, argument) = match self {
            Comparison::Start => return Ok(None),
            Comparison::Cuda1 => (cuda()?, vec![machine.cuda_storm()?], Some("1")),
            Comparison::Cuda8 => (cuda()?, vec![machine.cuda_storm()?], Some("8")),
            Comparison::Generate => {
                (cuda()?, machine.torch_steps(&["torch", "transformers"])?, Some("generate"))
            }
            Comparison::Gpt | Comparison::Shapes | Comparison::OwnTime | Comparison::InstructionsGpt => {
                (cuda()?, machine.torch_steps(&["torch", "transformers"])?, Some("gpt"))
            }
            Comparison::Graph => (cuda()?, machine.torch_steps(&["torch"])?, Some("graph")),
            Comparison::Dense | Comparison::Counters | Comparison::Instructions => {
                (cuda()?, machine.torch_steps(&["torch"])?, Some("dense"))
            }
            Comparison::OpenclGpu => (Api::OpenClGpu, vec![machine.opencl_storm()?], Some("gpu")),
            Comparison::Pocl => (Api::Pocl, vec![machine.opencl_storm()?], Some("pocl")),
            Comparison::Hip => {
                let (gpus, floor) = (machine.simulated_gpus()?, machine.hip_floor()?);
                (Api::SimulatedHip { gpus, floor }, vec![machine.hip_storm()?], Some("1"))
            }
            Comparison::Heap => (Api::HostMemory, vec![machine.heap_churn()?], None),
            Comparison::Memory if machine.gpu.is_some() => return Comparison::Cuda1.workload(machine),
            Comparison::Memory => return Comparison::Pocl.workload(machine),
        };
        Ok(Some(Workload { program, argument, api }))
    }
}

/// Runs `sessions` sets of processes, with those of `peers` that are wanted and installed.
fn measure(
    machine: &Machine,
    workload: &Workload,
    (ours, peers): (&[Contender], &[Peer]),
    plan: &Plan,
    sessions: u32,
) -> Result<Results> {
    let options = &machine.options;
    let ours = ours.iter().copied().filter(|&contender| !(options.no_timeline && contender == Timeline));
    let ours = ours.chain((0..options.against.len()).map(OtherBuild));
    let wanted =
        peers.iter().filter(|peer| options.peers.as_ref().is_none_or(|wanted| wanted.contains(peer)));
    let (present, absent): (Vec<Peer>, Vec<Peer>) = wanted.partition(|peer| peer.is_installed(machine));
    for peer in absent {
        println!("  {} skipped: it is not installed", name_of(peer));
    }
    let mut results = Results::new(ours.chain(present.into_iter().map(Contender::Peer)));
    for _ in 0..sessions {
        session::play(machine, workload, plan, &mut results)?;
    }
    println!("  {sessions} x {} rounds of {}", plan.rounds, plan.burst);
    Ok(results)
}

fn storm(machine: &Machine, workload: &Workload, burst: u64, peers: &[Peer], most: f64) -> Result<Results> {
    let burst = machine.options.sized(burst);
    // The warm-up outlasts a light run's first, whole recording.
    let plan =
        Plan { warm_up: 20_000, rounds: 2, burst, delays: burst.div_ceil(2), settle: SETTLE, copies: 1 };
    let contenders = (&[Bare, Floor, Warpath, Light, Timeline, Armed, Rearmed][..], peers);
    let mut results = measure(machine, workload, contenders, &plan, machine.options.repeats)?;
    results.print("us a launch", 1e3);
    results.judge_time(Floor, most);
    results.judge_armed();
    results.judge_peers();
    results.judge_timeline();
    results.judge_memory();
    results.check_totals(Some(Counts { kernels: plan.units(), ..Counts::default() }));
    Ok(results)
}

/// Importing PyTorch is slow and its steps are noisy, so one set of processes runs many short rounds. They follow each
/// other closely, since the speed of a shared host drifts within a second.
fn torch_plan(machine: &Machine) -> Plan {
    let (rounds, burst) = (24 * machine.options.repeats, machine.options.sized(1));
    Plan { warm_up: 16, rounds, burst, delays: 0, settle: Duration::from_millis(1), copies: 1 }
}

/// The hardware's counters serve one process at a time, so each way of looking inside has a comparison of its own.
fn inside(machine: &Machine, workload: &Workload, ours: Contender, most: f64) -> Result<Results> {
    let mut results = measure(machine, workload, (&[Bare, ours], &[]), &torch_plan(machine), 1)?;
    results.print("ms a step", 1e6);
    results.judge_inside(ours, most);
    Ok(results)
}

/// The `warm_up` steps must outlast a light run's first, whole recording. `light` is the most that such a run may then take,
/// against a bare one.
fn torch(machine: &Machine, workload: &Workload, warm_up: u64, light: f64) -> Result<Results> {
    // Two processes of one program differ in speed by a few percent for as long as they live, so each contender has several.
    let (plan, copies, _awake) = (torch_plan(machine), machine.options.copies, Awake::start());
    let plan = Plan { warm_up, rounds: plan.rounds.div_ceil(copies), copies: copies as usize, ..plan };
    let mut results =
        measure(machine, workload, (&[Bare, Twin, Floor, Warpath, Light, Timeline], &TORCH_PEERS), &plan, 1)?;
    results.print("ms a step", 1e6);
    results.judge_noise();
    results.judge_time(Floor, 1.08);
    results.judge_total_time([Warpath, Floor], 1.08);
    results.judge_peers();
    results.judge_total_time([Light, Bare], light);
    results.print_estimate_of_tracing(plan.units());
    results.judge_timeline();
    results.judge_memory();
    results.judge_finish();
    results.check_totals(None);
    Ok(results)
}

fn shapes(machine: &Machine, workload: &Workload) -> Result<Results> {
    let _awake = Awake::start();
    let contenders =
        (&[Bare, Floor, Warpath, Shapes][..], &[Peer::TorchProfiler, Peer::TorchProfilerShapes][..]);
    let mut results = measure(machine, workload, contenders, &torch_plan(machine), 1)?;
    results.print("ms a step", 1e6);
    results.judge_shapes();
    results.check_totals(None);
    Ok(results)
}

fn own_time(machine: &Machine, workload: &Workload) -> Result<Results> {
    let mut player = Player::start(machine, workload, Contender::Timed)?;
    player.reply()?;
    player.ask("time", 40 + machine.options.sized(100))?;
    let mut results = Results::new([]);
    player.finish(machine, results.samples(Contender::Timed))?;
    match player.printed().get("own_ns") {
        Ok(own_ns) => judge("us of its own in each launch", Spread::of([own_ns / 1e3]), 1.5),
        Err(_) => println!("  not measured: build warpath with `--features stopwatch`"),
    }
    Ok(results)
}

fn heap(machine: &Machine, workload: &Workload) -> Result<Results> {
    let plan = Plan {
        warm_up: 50_000,
        rounds: 2,
        burst: machine.options.sized(200_000),
        delays: 0,
        settle: SETTLE,
        copies: 1,
    };
    let contenders = (&[Bare, Warpath][..], &[Peer::Heaptrack][..]);
    let mut results = measure(machine, workload, contenders, &plan, machine.options.repeats)?;
    results.print("us a block", 1e3);
    results.judge_peers();
    results.check_allocations(plan.units());
    Ok(results)
}

fn memory(machine: &Machine, workload: &Workload) -> Result<Results> {
    /// Growth that still counts as flat: less than half a byte for each launch.
    const FLAT_MB: f64 = 4.0;
    let burst = machine.options.sized(1_000_000);
    let mut player = Player::start(machine, workload, Warpath)?;
    player.reply()?;
    let mut peaks = [0.0; 10];
    for (bursts, peak) in (1..).zip(&mut peaks) {
        *peak = player.ask("time", burst)?.get("peak_kb")? / 1024.0;
        println!("  {:>10} launches: peak {peak:.1} MB", bursts * burst);
    }
    judge("MB of growth", Spread::of([peaks[9] - peaks[0]]), FLAT_MB);
    let mut results = Results::new([]);
    player.finish(machine, results.samples(Warpath))?;
    results.check_totals(Some(Counts { kernels: 10 * burst, ..Counts::default() }));
    Ok(results)
}

fn start(machine: &Machine) -> Result<()> {
    let options = &machine.options;
    let milliseconds = |command: &mut Command| {
        let began = Instant::now();
        output_of(command, options.patience()).map(|_| began.elapsed().as_secs_f64() * 1e3)
    };
    let added = || {
        let folder = tempfile::tempdir_in(&machine.scratch)?;
        let mut profiled = Command::new(&options.warpath);
        profiled.args(["run", "-o"]).arg(folder.path().join("profile")).args(["--", "true"]);
        Ok(milliseconds(&mut profiled)? - milliseconds(&mut Command::new("true"))?)
    };
    println!("  the first run, which may unpack the libraries, added {:.1} ms", added()?);
    let added = (0..4 * options.repeats).map(|_| added()).collect::<Result<Vec<_>>>()?;
    judge("ms added to a program with no GPU", Spread::of(added), 50.0);
    Ok(())
}
