//! The environment variables through which the launcher configures the injected libraries.

/// The absolute path of the profile's folder, which must exist. Without it nothing is recorded.
pub const OUTPUT: &str = "WARPATH_OUTPUT";
/// The absolute path of the runtime library, for the range API to load.
pub const RUNTIME: &str = "WARPATH_RUNTIME";
/// warpath's own part of `LD_PRELOAD`, which the preloaded library puts back if the program replaces that list.
pub const PRELOAD: &str = "WARPATH_PRELOAD";
/// Where the launcher listens: see [`crate::launcher`].
pub const LAUNCHER: &str = "WARPATH_LAUNCHER";
/// What to record, separated by commas: `cuda`, `hip`, `opencl`, `shapes`, `host-memory`, `host-memory-all`.
pub const EVENTS: &str = "WARPATH_EVENTS";
/// How to look inside CUDA kernels: `sampled` or `exact` counters, or `instructions`.
pub const INSIDE: &str = "WARPATH_INSIDE";
/// The counters to measure beside the usual ones, separated by commas.
pub const COUNTERS: &str = "WARPATH_COUNTERS";
/// The nanoseconds between samples of the counters.
pub const COUNTER_INTERVAL_NS: &str = "WARPATH_COUNTER_INTERVAL_NS";
/// Only kernels whose mangled name holds one of these texts, separated by commas, are run alone.
pub const KERNELS: &str = "WARPATH_KERNELS";
/// The most launches of each kernel that are run alone.
pub const LAUNCHES: &str = "WARPATH_LAUNCHES";
/// `1` records the timeline.
pub const TIMELINE: &str = "WARPATH_TIMELINE";
/// `1` unwinds every path both ways and counts disagreements.
pub const CHECK_UNWIND: &str = "WARPATH_CHECK_UNWIND";
/// `0` turns off the sampling of silent threads.
pub const SAMPLE: &str = "WARPATH_SAMPLE";
/// The most milliseconds that warpath may add to an exit.
pub const EXIT_LIMIT_MS: &str = "WARPATH_EXIT_LIMIT_MS";
/// The CUPTI library to use when the program has loaded none.
pub const CUPTI: &str = "WARPATH_CUPTI";
/// `1` starts with recording off.
pub const START_OFF: &str = "WARPATH_START_OFF";
/// `1` records only in glimpses, and counts the calls between them.
pub const LIGHT: &str = "WARPATH_LIGHT";
/// The ranks that record, as [`crate::job::Ranks`]; all if unset. See [`crate::job::is_picked`].
pub const RANKS: &str = "WARPATH_RANKS";
/// The milliseconds between checkpoints. Unset, it is a second, and grows on a long run.
pub const CHECKPOINT_MS: &str = "WARPATH_CHECKPOINT_MS";
/// The periods of a history, and how many to keep: see [`crate::history::Rotation`].
pub const ROTATION: &str = "WARPATH_ROTATION";
/// When recording turns on, in nanoseconds on `CLOCK_MONOTONIC`. It goes with [`START_OFF`].
pub const START_AT: &str = "WARPATH_START_AT";
/// When recording turns off, on the same clock.
pub const STOP_AT: &str = "WARPATH_STOP_AT";
/// The name of a range inside which recording is on. It goes with [`START_OFF`].
pub const RANGE: &str = "WARPATH_RANGE";
/// How many occurrences of that range pass unrecorded first.
pub const RANGE_SKIP: &str = "WARPATH_RANGE_SKIP";
/// If set, a runtime that was built with the feature `stopwatch` times its hooks, and gives the result as a warning.
pub const TIME_HOOKS: &str = "WARPATH_TIME_HOOKS";
