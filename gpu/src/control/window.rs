//! Opening and closing a *window*: a stretch of the recording that is also written, as a profile of its own, to another
//! folder. `warpath attach` and `warpath top` ask for windows.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::collectors::Collectors;
use super::exit::Exit;
use super::switch::Switch;
use crate::channel::{Openings, Shared};
use crate::model::HostTime;
use crate::process::clerk::Clerk;
use crate::writer::windows::Windows;

/// How long a closing window waits for the work that was asked for inside it.
const STRAGGLER_LIMIT: Duration = Duration::from_secs(1);

/// The parts of the runtime that the timer's and the socket's threads are given.
#[derive(Clone, Copy)]
pub(crate) struct Controls {
    pub(crate) shared: &'static Shared,
    pub(crate) collectors: &'static Collectors,
    pub(crate) switch: &'static Switch,
    pub(crate) exit: &'static Exit,
    pub(crate) openings: &'static Openings,
    pub(crate) windows: &'static Windows,
    /// The clerk that reads and writes files.
    pub(crate) disk: &'static Clerk,
}

/// Keeps a window open, and recording on. Dropping it closes the window and waits until its files are whole.
pub(super) struct OpenWindow {
    controls: Controls,
    id: u32,
    offset_ns: u64,
}

impl OpenWindow {
    pub(super) fn new(controls: Controls, folder: &Path, live: bool) -> io::Result<Self> {
        let now = HostTime::now();
        let offset_ns = now - controls.shared.epoch;
        let window = Windows::prepare(controls.disk, folder, now, offset_ns, live)?;
        // In a light run, recording is on from before the window's first checkpoint until after its last, so that no call
        // in it is only counted.
        if controls.shared.settings.light {
            controls.switch.hold();
        }
        controls.openings.lock().push(offset_ns);
        // This checkpoint keeps earlier work out of the window. After it the monitor uses time buckets that are fine
        // enough for the window, and cuts stretches of time at the opening.
        controls.exit.flush();
        let id = controls.windows.open(window);
        controls.switch.hold();
        controls.shared.checkpoints.ask();
        Ok(OpenWindow { controls, id, offset_ns })
    }
}

impl Drop for OpenWindow {
    fn drop(&mut self) {
        let Controls { shared, collectors, switch, exit, openings, windows, .. } = self.controls;
        switch.release();
        let deadline = Instant::now() + STRAGGLER_LIMIT;
        while !switch.is_on() && !shared.exit.has_begun() && Instant::now() < deadline {
            thread::sleep(STRAGGLER_LIMIT / 50);
            collectors.collect(|_| true, deadline);
            shared.checkpoints.wait_for(shared.checkpoints.ask(), deadline);
            if windows.unfinished.load(Ordering::Relaxed) == 0 {
                break;
            }
        }
        if !shared.exit.has_begun() {
            windows.close(self.id, || exit.flush());
        }
        if shared.settings.light {
            switch.release();
        }
        let mut openings = openings.lock();
        openings.iter().position(|&opening| opening == self.offset_ns).map(|index| openings.remove(index));
    }
}
