//! Keeps a live page from showing a stalled program as busy.

use crate::model::{MissingKind, Process};
use crate::read::Profile;

/// Counts as idle the time since each device of each process last worked.
///
/// A recording stores a gap only once the next operation has ended it. Without this, a program that has stalled would
/// seem as busy as it was before, and one that ends in a stall would seem never to have had it.
pub fn count_open_gaps(profile: &mut Profile) {
    // If recording can be switched off, a silent device may only be unwatched. A window is always on.
    let is_switched = profile.missing.iter().any(|missing| missing.kind == MissingKind::Window);
    let is_watched = |process: &&mut Process| process.window || !is_switched;
    profile.processes.iter_mut().filter(is_watched).for_each(Process::count_open_gaps);
}

#[cfg(test)]
mod tests {
    use warpath_format::Kind;

    use super::*;
    use crate::testing::Recorder;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn a_stall_is_idle_unless_work_may_be_running() {
        // The device worked in the first and the third second of twenty.
        for (complete, unreported, idle) in [(false, 0, 18), (false, 5, 13), (false, 20, 1), (true, 0, 18)] {
            let mut recorder = Recorder::new(7);
            let cell = recorder.cell(&["app.py:3 main"], Kind::Kernel, "step");
            [0, 2].into_iter().for_each(|second| recorder.run(cell, second * SECOND, SECOND));
            let status = recorder.status();
            (status.complete, status.elapsed_ns, status.unreported_ns) =
                (complete, 20 * SECOND, unreported * SECOND);
            let dir = tempfile::tempdir().unwrap();
            recorder.write(dir.path()).unwrap();

            let mut profile = Profile::open(dir.path()).unwrap();
            count_open_gaps(&mut profile);
            let usage = profile.processes[0].usage.iter();
            let sums = usage.fold((0, 0), |(busy, idle), usage| (busy + usage.busy_ns, idle + usage.idle_ns));
            assert_eq!(sums, (2 * SECOND, idle * SECOND));
        }
    }
}
