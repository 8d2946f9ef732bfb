//! Reading and analysing profiles whose every figure is known.

mod causes;
mod damage;
mod filters;
mod findings;
mod history;
mod merging;
mod order;
mod paths;
mod ranks;
mod stages;
mod stored;
mod symbols;
mod text;

use proptest::test_runner::{Config, RngSeed};
use warpath_profile::analysis::Analysis;
use warpath_profile::testing::Recorder;
use warpath_profile::{Filter, Options, PathId, Profile};

const US: u64 = 1_000;
const MS: u64 = 1_000_000;

fn open_with(processes: impl IntoIterator<Item = Recorder>, options: &Options) -> Profile {
    let dir = tempfile::tempdir().unwrap();
    for process in processes {
        process.write(dir.path()).unwrap();
    }
    Profile::open_with(dir.path(), options).unwrap()
}

fn open(processes: impl IntoIterator<Item = Recorder>) -> Profile {
    open_with(processes, &Options::default())
}

fn analyse(processes: impl IntoIterator<Item = Recorder>) -> Analysis {
    Analysis::of(&open(processes), &Filter::default())
}

fn labels(profile: &Profile, path: PathId) -> Vec<String> {
    profile.catalog.path(path).into_iter().map(|frame| profile.catalog.frame(frame).label()).collect()
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
