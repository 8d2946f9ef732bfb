//! Builds a [`Program`], runs it in a [`Sandbox`], and reads the [`Profile`].

mod driver;
mod process;
mod profile;
mod program;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub use driver::Driver;
pub use process::{Outcome, Run, Running, calm, eventually};
pub use profile::{Accounting, Entries, Profile, number};
pub use program::{Line, Program, tool};

pub const WARPATH: &str = env!("CARGO_BIN_EXE_warpath");

/// Where compiled programs and kernels are kept from one run of the tests to the next.
pub fn scratch() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e");
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// An empty working folder.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The sorted names in one of its folders.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Any command line, run here in a process group of its own, with the [chosen](Driver::chosen) OpenCL driver alone.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.0.path()).process_group(0);
        // A shell starts a background job, as these tests may be, with these two ignored.
        // SAFETY: `signal` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGQUIT, libc::SIG_DFL);
                Ok(())
            })
        };
        // The HIP tests also run on machines that have no OpenCL.
        if env!("CARGO_CRATE_NAME") != "hip" {
            command.envs(Driver::chosen().variables()).env("POCL_CACHE_DIR", scratch().join("pocl"));
        }
        command.env("XDG_CACHE_HOME", scratch().join("cache")).env("PYTHONDONTWRITEBYTECODE", "1");
        command.env("PYTHONPATH", workspace().join("ranges/python")).env("PYOPENCL_NO_CACHE", "1");
        command
    }

    pub fn warpath(&self, arguments: &[&str]) -> Command {
        self.command(&[&[WARPATH], arguments].concat())
    }

    /// `warpath run -o profile OPTIONS -- WORDS`.
    pub fn profiled(&self, options: &[&str], words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.warpath(&[&["run", "-o", "profile"], options, &["--"]].concat());
        command.args(words);
        command
    }

    /// Reads the profile that a run of [`Sandbox::profiled`] left.
    pub fn into_profile(self, outcome: Outcome) -> Profile {
        Profile::read(self, outcome)
    }
}

/// A command line and its surroundings, to be run with or without warpath.
#[derive(Clone)]
pub struct Scenario {
    pub words: Vec<String>,
    options: Vec<&'static str>,
    variables: Vec<(&'static str, String)>,
}

impl Scenario {
    pub fn new(words: &[&str]) -> Scenario {
        Scenario {
            words: words.iter().map(|&word| word.into()).collect(),
            options: vec![],
            variables: vec![],
        }
    }

    /// Adds options for `warpath run`.
    pub fn with(mut self, options: &[&'static str]) -> Scenario {
        self.options.extend(options);
        self
    }

    pub fn env(mut self, name: &'static str, value: &str) -> Scenario {
        self.variables.push((name, value.into()));
        self
    }

    /// Makes this the only OpenCL driver.
    pub fn on(mut self, driver: Driver) -> Scenario {
        self.variables.extend(driver.variables());
        self
    }

    /// Uses PoCL's device that runs kernels on the calling thread, and so starts none.
    pub fn without_driver_threads(self) -> Scenario {
        self.env("POCL_DEVICES", "basic")
    }

    pub fn unprofiled(&self) -> Outcome {
        Sandbox::new().command(&self.words).envs(self.variables.clone()).run()
    }

    pub fn start(&self) -> (Sandbox, Running) {
        let sandbox = Sandbox::new();
        let running = sandbox.profiled(&self.options, &self.words).envs(self.variables.clone()).start();
        (sandbox, running)
    }

    /// Profiles it, however it ends.
    pub fn profile_any_end(&self) -> Profile {
        let (sandbox, running) = self.start();
        sandbox.into_profile(running.finish())
    }

    /// Profiles it. It must succeed.
    #[track_caller]
    pub fn profile(&self) -> Profile {
        let profile = self.clone().with(&["-q"]).profile_any_end();
        profile.run.assert_success();
        profile
    }

    /// Profiles it. It must print and end just as it does unprofiled.
    #[track_caller]
    pub fn profile_unchanged(&self) -> Profile {
        let (plain, profile) = (self.unprofiled(), self.clone().with(&["-q"]).profile_any_end());
        assert_ne!(plain.status.code(), Some(99), "a check in the program fails unprofiled: {plain:#?}");
        assert_eq!(profile.run, plain, "with warpath (left) and without (right)");
        profile
    }
}
