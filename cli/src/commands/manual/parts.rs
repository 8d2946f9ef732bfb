//! The text that the man page and its Markdown form share.

use clap::{Arg, Command};

pub(super) const EXIT_STATUS: &str = "`run` ends as the program ended. Every other command exits with 0 on success, and with 2 on \
    bad usage or input. It exits with 1 if `diff --fail-above` finds a regression, `report --fail-on` a fault, \
    either of them an incomplete profile, or `doctor` a failure.";

/// What a user may set, and what it does.
pub(super) const ENVIRONMENT: [(&str, &str); 7] = [
    (
        "XDG_CACHE_HOME",
        "Where the injected libraries are unpacked. If it is unset, read-only or mounted noexec, the next of \
         `~/.cache`, `$TMPDIR`, `/tmp`, `/var/tmp` and `/dev/shm` is used.",
    ),
    ("CUDA_HOME, CUDA_PATH, CONDA_PREFIX", "Installations in which to look for CUPTI."),
    ("ROCM_PATH", "The installation in which doctor looks for HIP first."),
    ("WARPATH_DEBUG_DIRS", "More folders in which to look for debug files by build id, separated by colons."),
    ("BROWSER", "What `view` opens its page with."),
    ("COLUMNS", "The width that reports are fitted to."),
    ("NO_COLOR", "Turns colour off."),
];

pub(super) fn usage(command: &Command) -> String {
    command.clone().render_usage().to_string().trim_start_matches("Usage: ").to_owned()
}

/// What it does, as whole sentences.
pub(super) fn about(command: &Command) -> String {
    let about = command.get_long_about().or(command.get_about()).cloned().unwrap_or_default();
    format!("{}.", about.to_string().trim_end_matches('.'))
}

pub(super) fn explains_values(arg: &Arg) -> bool {
    arg.get_possible_values().iter().any(|value| value.get_help().is_some())
}
