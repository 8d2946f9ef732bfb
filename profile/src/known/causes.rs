//! The frames that say why a host kept its device waiting, and those that say that a thread merely waits for work.

use crate::text::plain_name;

/// A well-known reason for idle time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A data loader is making the next batch.
    DataLoader,
    /// A framework is compiling or tuning a function.
    Compile,
    /// Another thread holds Python's global interpreter lock.
    Gil,
    /// A model's state is being saved.
    Checkpoint,
    /// A driver is building a device program.
    Build,
    /// The process waits for other ranks.
    Collective,
    /// Tracing makes each launch slower.
    Profiler,
}

/// Python functions, each by a part of its file's path and the start of its own name.
#[rustfmt::skip]
const FUNCTIONS: &[(Cause, &str, &str)] = &[
    (Cause::DataLoader, "/torch/utils/data/dataloader.py", ""),
    (Cause::DataLoader, "/torchdata/stateful_dataloader/", ""),
    (Cause::Compile, "/torch/_dynamo/convert_frame.py", "_compile"),
    (Cause::Compile, "/torch/_inductor/compile_fx.py", "compile_fx"),
    (Cause::Compile, "/torch/_inductor/runtime/triton_heuristics.py", "autotune_to_one_config"),
    (Cause::Compile, "/torch/_inductor/runtime/triton_heuristics.py", "precompile"),
    (Cause::Compile, "/triton/compiler/compiler.py", "compile"),
    (Cause::Compile, "/triton/runtime/autotuner.py", "_bench"),
    (Cause::Compile, "/triton/runtime/build.py", "compile_module_from_src"),
    (Cause::Compile, "/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr"),
    (Cause::Compile, "/jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module"),
    (Cause::Compile, "/jax/_src/compiler.py", "compile_or_get_cached"),
    (Cause::Compile, "/numba/cuda/dispatcher.py", "compile"),
    (Cause::Compile, "/cupy/cuda/compiler.py", "_compile"),
    (Cause::Checkpoint, "/torch/serialization.py", "save"),
    (Cause::Checkpoint, "/torch/distributed/checkpoint/state_dict_saver.py", "save"),
    (Cause::Checkpoint, "/safetensors/", "save"),
    (Cause::Checkpoint, "/transformers/modeling_utils.py", "save_pretrained"),
    (Cause::Checkpoint, "/transformers/trainer.py", "_save_checkpoint"),
    (Cause::Checkpoint, "/trainer/trainer.py", "save_checkpoint"),
    (Cause::Checkpoint, "/orbax/checkpoint/", "save"),
    (Cause::Checkpoint, "/flax/training/checkpoints.py", "save_checkpoint"),
];

/// Native functions that compile or tune kernels, by the start of their names.
const COMPILERS: &[&str] = &[
    "nvrtcCompileProgram",
    "hiprtcCompileProgram",
    "cudnn::backend::ExecutionPlan::finalize",
    "xla::Autotuner::",
    "xla::ConfigRunner::",
    "xla::gpu::GpuProfiler::",
    "xla::gpu::GpuCompiler::",
];

/// Python functions that initialise, load or move a model's weights, each by a part of its file's path and the start of its name.
const WEIGHT_FUNCTIONS: &[(&str, &str)] = &[
    ("/torch/nn/init.py", ""),
    ("/torch/nn/modules/module.py", "_apply"),
    ("/torch/nn/modules/module.py", "load_state_dict"),
    ("/torch/serialization.py", "load"),
    ("/safetensors/", "load"),
    ("/transformers/modeling_utils.py", "from_pretrained"),
    ("/transformers/modeling_utils.py", "post_init"),
    ("/flax/linen/module.py", "init_with_output"),
    ("/lightning/fabric/utilities/optimizer.py", "_optimizer_to_device"),
    ("/lightning_fabric/utilities/optimizer.py", "_optimizer_to_device"),
];

/// Whether a Python function goes through a model's weights to initialise, load or move them.
pub(crate) fn handles_weights(function: &str, file: &str) -> bool {
    let name = plain_name(function);
    WEIGHT_FUNCTIONS.iter().any(|(part, start)| name.starts_with(start) && file.contains(part))
}

impl Cause {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What the host does meanwhile, as in `compiling`.
    pub(crate) fn activity(self) -> &'static str {
        match self {
            Cause::DataLoader => "waiting for the DataLoader",
            Cause::Compile => "compiling",
            Cause::Gil => "waiting for the GIL",
            Cause::Checkpoint => "saving a checkpoint",
            Cause::Build => "building programs",
            Cause::Collective => "waiting for other ranks",
            Cause::Profiler => "being traced",
        }
    }

    /// The cause of whatever time is spent inside this Python function.
    pub(crate) fn of_python(function: &str, file: &str) -> Option<Cause> {
        let name = plain_name(function);
        let found = FUNCTIONS.iter().find(|(_, part, start)| name.starts_with(start) && file.contains(part));
        found.map(|&(cause, ..)| cause)
    }

    /// The same for a native function.
    pub(crate) fn of_native(function: &str) -> Option<Cause> {
        COMPILERS.iter().any(|start| function.starts_with(start)).then_some(Cause::Compile)
    }
}

/// Whether a function of a driver gets memory from the system, or gives it back.
pub(crate) fn manages_memory(function: &str) -> bool {
    const STARTS: &[&str] = &[
        "cuMemAlloc",
        "cuMemHostAlloc",
        "cuMemFree",
        "hipMalloc",
        "hipHostMalloc",
        "hipFree",
        "hipHostFree",
    ];
    const MAPPING: [&str; 5] = ["Create", "Map", "SetAccess", "Unmap", "Release"];
    let verb = function.strip_prefix("cuMem").or(function.strip_prefix("hipMem"));
    STARTS.iter().any(|start| function.starts_with(start)) || verb.is_some_and(|verb| MAPPING.contains(&verb))
}

/// Whether a function or range belongs to a data loader that has worker processes.
pub(crate) fn has_workers(name: &str) -> bool {
    name.contains("MultiProcessingDataLoaderIter")
}

/// Whether a range is the one that a data loader opens for each batch.
pub(crate) fn is_loader_range(name: &str) -> bool {
    name.starts_with("enumerate(DataLoader)")
}

/// Whether a native function is where a library's thread waits while another thread has the work.
pub(crate) fn is_parking_place(function: &str) -> bool {
    function.starts_with("torch::autograd::ReadyQueue::pop(")
}

/// Whether a function of the C library waits on a condition variable. CPython itself uses one only for the GIL.
pub(crate) fn awaits_condition(function: &str) -> bool {
    function.contains("pthread_cond_") && function.contains("wait")
}

/// Whether a function of the C library waits for another thread, or for an event.
pub(crate) fn awaits_event(function: &str) -> bool {
    const STARTS: &[&str] = &[
        "sem_wait",
        "sem_timedwait",
        "sem_clockwait",
        "new_sem_wait",
        "futex_",
        "epoll_",
        "poll",
        "ppoll",
        "select",
        "pselect",
        "pthread_join",
        "pthread_clockjoin",
        "pthread_barrier_wait",
    ];
    let name = function.trim_start_matches('_').trim_start_matches("GI_").trim_start_matches('_');
    awaits_condition(function) || STARTS.iter().any(|start| name.starts_with(start))
}

/// Whether a library's function exists to wait or to fetch a result, so that its caller chose to wait.
pub(crate) fn waits_on_request(function: &str) -> bool {
    const NAMES: &[&str] = &[
        "get",
        "item",
        "tolist",
        "numpy",
        "asnumpy",
        "cpu",
        "sync",
        "read",
        "getmat",
        "enqueue_copy",
        "map_to_host",
        "copy_to_host",
        "__array__",
        "__bool__",
        "__float__",
        "__int__",
        "eval",
    ];
    const PARTS: &[&str] =
        &["synchroni", "wait", "finish", "download", "until_ready", "getvector", "getmatrix"];
    let name = plain_name(function).to_lowercase();
    NAMES.contains(&&*name) || PARTS.iter().any(|part| name.contains(part))
}
