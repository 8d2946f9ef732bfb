//! The variables that get the runtime into the program, and tell it what to do.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;

use anyhow::bail;
use warpath_protocol::environment as name;
use warpath_protocol::history::Rotation;

use super::args::Args;
use crate::flags::events::Selection;
use crate::flags::named_cupti;
use crate::libraries::{cache, preload};

/// Sets every variable but the output folder's. It fails rather than replace a variable that the user has set.
pub fn configure(command: &mut Command, args: &Args) -> anyhow::Result<()> {
    if let Some(outer) = setting(name::OUTPUT) {
        bail!(
            "warpath is already recording this process into {}; it follows children by itself",
            outer.display()
        );
    }
    let selection = Selection::of(&args.events);
    if args.switches.light && !selection.inspections.is_empty() {
        bail!("--light cannot estimate what happens inside kernels; make a run for each");
    }
    args.hardware.configure(command, &selection)?;
    let libraries = cache::unpack()?;

    let runtime = selection.host_memory.is_some().then_some(cache::RUNTIME);
    let names: Vec<_> = [cache::PRELOAD].into_iter().chain(runtime).collect();
    let preloaded = preload::list(&libraries.folder, &names);
    command.env("LD_PRELOAD", first_in("LD_PRELOAD", &preloaded)).env(name::PRELOAD, preloaded);
    // Each of these variables can name only one library, so two tools cannot share it.
    let hooks =
        selection.cuda.then_some("CUDA_INJECTION64_PATH").into_iter().chain(["NVTX_INJECTION64_PATH"]);
    for hook in hooks {
        if let Some(other) = setting(hook) {
            bail!("{hook} names another tool, {}; unset it, or run without that tool", other.display());
        }
        command.env(hook, &libraries.runtime);
    }
    if selection.compile_sources {
        command.env("INDUCTOR_PROVENANCE", "1");
    }
    if selection.hip {
        command.env("HSA_TOOLS_LIB", last_tool(setting("HSA_TOOLS_LIB"), libraries.runtime.as_os_str()));
    }
    if let Some(cupti) = &args.cupti {
        command.env(name::CUPTI, named_cupti(cupti)?);
    }

    command.env(name::RUNTIME, &libraries.runtime).env(name::EVENTS, selection.variable());
    args.switches.configure(command)?;
    let flag = |set: bool, value: &str| set.then(|| value.to_owned());
    for (name, value) in [
        (name::TIMELINE, flag(args.timeline, "1")),
        (name::CHECK_UNWIND, flag(args.check_unwind, "1")),
        (name::SAMPLE, flag(args.no_sample, "0")),
        (
            name::EXIT_LIMIT_MS,
            args.exit_limit.map(|limit| limit.as_millis().min(u32::MAX.into()).to_string()),
        ),
        (name::ROTATION, args.history.rotation()?.map(Rotation::to_variable)),
        (name::RANKS, args.ranks.clone()),
    ] {
        if let Some(value) = value {
            command.env(name, value);
        }
    }
    Ok(())
}

fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The user's list of libraries, with ours in front.
fn first_in(list: &str, ours: &OsStr) -> OsString {
    let mut value = ours.to_owned();
    if let Some(theirs) = setting(list) {
        value.push(":");
        value.push(theirs);
    }
    value
}

/// The user's list of tools for ROCr, with ours at the end, where it sees whether one of theirs has taken HIP's hook.
fn last_tool(theirs: Option<OsString>, ours: &OsStr) -> OsString {
    let mut list = theirs.map_or_else(Vec::new, |theirs| [theirs.as_bytes(), b" "].concat());
    for &byte in ours.as_bytes() {
        list.extend(b" \"\\".contains(&byte).then_some(b'\\'));
        list.push(byte);
    }
    OsString::from_vec(list)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_tools_for_rocr_are_kept_and_our_path_is_escaped() {
        assert_eq!(last_tool(None, "/cache/ours.so".as_ref()), "/cache/ours.so");
        let list = last_tool(Some("a.so \"b c.so\"".into()), "/my cache/ours.so".as_ref());
        assert_eq!(list, r#"a.so "b c.so" /my\ cache/ours.so"#);
    }
}
