//! What this machine has, and building the workloads on it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::child::output_of;
use crate::options::Options;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../workloads/", $name)))),*] };
}

/// Builds the simulated AMD GPUs and programs for them. It lies in the repository, and is not copied with this program.
const HIP_BUILDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/hip/build");

const SOURCES: [(&str, &str); 8] = sources!(
    "turns.h",
    "cuda_storm.cu",
    "cupti_floor.c",
    "hip_storm.hip",
    "hip_floor.c",
    "opencl_storm.c",
    "heap_churn.c",
    "torch_steps.py"
);

/// Prints each package that is installed, with its folders. Importing them would take seconds.
const FIND_PACKAGES: &str = "
import importlib.util
for name in 'torch', 'transformers', 'triton', 'nvidia':
    for folder in getattr(importlib.util.find_spec(name), 'submodule_search_locations', None) or []:
        print(name, folder)
";

/// Something that is not installed, which skips a comparison and does not fail it.
#[derive(Debug)]
pub struct Missing(pub String);

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "found no {}", self.0)
    }
}

impl std::error::Error for Missing {}

fn need<T>(found: Option<T>, what: &str) -> Result<T> {
    found.ok_or_else(|| Missing(what.into()).into())
}

pub struct Machine {
    pub options: Options,
    pub scratch: TempDir,
    pub gpu: Option<String>,
    pub nsys: Option<PathBuf>,
    pub heaptrack: Option<PathBuf>,
    pub cupti: Option<PathBuf>,
    nvcc: Option<PathBuf>,
    packages: Vec<String>,
    includes: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
}

impl Machine {
    pub fn survey(mut options: Options) -> Result<Machine> {
        let warpath = options.warpath.canonicalize();
        options.warpath = warpath.with_context(|| {
            format!(
                "cannot find {}; run `cargo build --release`, or pass --warpath",
                options.warpath.display()
            )
        })?;
        let ask = |command: &mut Command| output_of(command, options.patience()).unwrap_or_default();
        let gpu = ask(
            Command::new("nvidia-smi").args(["--query-gpu=name,driver_version", "--format=csv,noheader"])
        );
        let packages = ask(Command::new(&options.python).args(["-c", FIND_PACKAGES]));
        let packages = Vec::from_iter(packages.lines().filter_map(|line| line.split_once(' ')));

        let nvcc = env::var("CUDA_HOME").ok().and_then(|home| matches(&format!("{home}/bin/nvcc")).pop());
        let nvcc = nvcc.or_else(|| program("nvcc", &["/usr/local/cuda/bin"]));
        let toolkit =
            nvcc.as_ref().and_then(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.to_owned()));
        let toolkits =
            toolkit.iter().map(|folder| folder.display().to_string()).chain(["/usr/local/cuda".into()]);
        let wheels =
            packages.iter().filter(|(name, _)| *name == "nvidia").map(|(_, folder)| format!("{folder}/*"));
        let roots =
            toolkits.flat_map(|root| ["", "/targets/*", "/extras/CUPTI"].map(|part| root.clone() + part));
        let roots = Vec::from_iter(roots.chain(wheels).chain(["/usr/local".into(), "/usr".into()]));
        let folders = |given: &[PathBuf], names: &[&str]| -> Vec<PathBuf> {
            let patterns =
                roots.iter().flat_map(|root| names.iter().map(move |name| format!("{root}/{name}")));
            let given = given.iter().filter_map(|folder| folder.canonicalize().ok());
            given.chain(patterns.flat_map(|pattern| matches(&pattern))).collect()
        };
        let libraries =
            folders(&options.lib, &["lib64", "lib", &format!("lib/{}-linux-gnu", env::consts::ARCH)]);

        let machine = Machine {
            scratch: tempfile::Builder::new().prefix("warpath-overhead-").tempdir()?,
            gpu: gpu.lines().next().map(str::to_owned),
            nsys: program("nsys", &["/usr/local/cuda/bin", "/opt/nvidia/nsight-*/*/host/target-linux-*"]),
            heaptrack: program("heaptrack", &[]),
            cupti: first_in(&libraries, "libcupti.so*"),
            nvcc,
            packages: packages.iter().map(|(name, _)| name.to_string()).collect(),
            includes: folders(&options.include, &["include"]),
            libraries,
            options,
        };
        for (name, text) in SOURCES {
            fs::write(machine.scratch.path().join(name), text)?;
        }
        machine.describe();
        Ok(machine)
    }

    fn describe(&self) {
        let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let count = std::thread::available_parallelism().map_or(1, usize::from);
        println!("processors  {count} x {}", model.map_or("unknown", |(_, model)| model));
        println!("gpu         {}", self.gpu.as_deref().unwrap_or("none"));
        println!("python      {} [{}]", self.options.python.display(), self.packages.join(", "));
        let tools = [
            ("nvcc", &self.nvcc),
            ("cupti", &self.cupti),
            ("nsys", &self.nsys),
            ("heaptrack", &self.heaptrack),
        ];
        for (name, path) in tools {
            println!("{name:11} {}", path.as_deref().unwrap_or(Path::new("none")).display());
        }
    }

    pub fn has_package(&self, name: &str) -> bool {
        self.packages.iter().any(|package| package == name)
    }

    /// `--check` goes on without a GPU, since it runs nothing.
    pub fn need_gpu(&self) -> Result<()> {
        need((self.gpu.is_some() || self.options.check).then_some(()), "NVIDIA GPU")
    }

    pub fn torch_steps(&self, packages: &[&str]) -> Result<Vec<PathBuf>> {
        for name in packages {
            need(self.has_package(name).then_some(()), &format!("Python package {name}"))?;
        }
        Ok(vec![self.options.python.clone(), self.scratch.path().join("torch_steps.py")])
    }

    pub fn cuda_storm(&self) -> Result<PathBuf> {
        let mut nvcc = Command::new(need(self.nvcc.as_ref(), "nvcc")?);
        if let Some(runtime) = first_in(&self.libraries, "libcudart_static.a") {
            nvcc.arg("-L").args(runtime.parent());
        }
        self.build("cuda_storm", nvcc.args(["cuda_storm.cu", "-lpthread"]))
    }

    pub fn cupti_floor(&self) -> Result<PathBuf> {
        let cupti = need(self.cupti.as_deref(), "libcupti; pass its folder with --lib")?;
        let mut compiler =
            self.c_compiler("cupti_floor.c", &["cupti.h", "cuda.h", "crt/host_defines.h"], cupti)?;
        self.build("libcupti_floor.so", compiler.args(["-shared", "-fPIC"]))
    }

    pub fn opencl_storm(&self) -> Result<PathBuf> {
        let loader =
            need(first_in(&self.libraries, "libOpenCL.so.1"), "libOpenCL; pass its folder with --lib")?;
        self.build("opencl_storm", &mut self.c_compiler("opencl_storm.c", &["CL/cl.h"], &loader)?)
    }

    pub fn simulated_gpus(&self) -> Result<PathBuf> {
        self.build_for_hip(None)
    }

    pub fn hip_storm(&self) -> Result<PathBuf> {
        self.build_for_hip(Some("hip_storm.hip"))
    }

    pub fn hip_floor(&self) -> Result<PathBuf> {
        self.build("libhip_floor.so", Command::new("cc").args(["hip_floor.c", "-shared", "-fPIC", "-ldl"]))
    }

    fn build_for_hip(&self, source: Option<&str>) -> Result<PathBuf> {
        let installed =
            Command::new(HIP_BUILDER).arg("--installed").status().is_ok_and(|status| status.success());
        need(installed.then_some(()), "HIP; in the repository, `cli/tests/hip/simulate true` installs it")?;
        let mut builder = Command::new(HIP_BUILDER);
        builder
            .args(source.map(|source| self.scratch.path().join(source)))
            .env("CARGO_TARGET_DIR", self.scratch.path());
        Ok(output_of(&mut builder, self.options.patience())?.trim_end().into())
    }

    pub fn heap_churn(&self) -> Result<PathBuf> {
        self.build("heap_churn", Command::new("cc").arg("heap_churn.c"))
    }

    fn c_compiler(&self, source: &str, headers: &[&str], library: &Path) -> Result<Command> {
        let mut compiler = Command::new("cc");
        for header in headers {
            let folder = self.includes.iter().find(|folder| folder.join(header).exists());
            compiler.arg("-I").arg(need(folder, &format!("{header}; pass its folder with --include"))?);
        }
        compiler.arg(source).arg(library).args(["-Xlinker", "-rpath", "-Xlinker"]).args(library.parent());
        Ok(compiler)
    }

    fn build(&self, name: &str, compiler: &mut Command) -> Result<PathBuf> {
        let built = self.scratch.path().join(name);
        if !built.exists() {
            let compiler = compiler.current_dir(&self.scratch).args(["-O2", "-g", "-o", name]);
            output_of(compiler, self.options.patience())?;
        }
        Ok(built)
    }
}

fn matches(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern).into_iter().flatten().flatten().collect()
}

fn first_in(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let within =
        |folder: &PathBuf| matches(&format!("{}/{name}", glob::Pattern::escape(&folder.to_string_lossy())));
    folders.iter().flat_map(within).find(|path| path.is_file())
}

/// Looks on the search path, and then in the folders that match `elsewhere`.
fn program(name: &str, elsewhere: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(elsewhere.iter().flat_map(|pattern| matches(pattern)));
    first_in(&Vec::from_iter(folders), name)
}
