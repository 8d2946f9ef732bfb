//! Starts the runtime's threads at the first use of a GPU, and gives each the parts that it needs.

use std::io;
use std::sync::atomic::Ordering;

use warpath_callpath::on_spare_stack;
use warpath_format::OmissionKind;

use super::runtime::{Ends, Runtime};
use crate::channel::Inbox;
use crate::control::window::Controls;
use crate::control::{glimpses, schedule, socket};
use crate::lane::{local, sampler};
use crate::monitor::{Monitor, MonitorEnds};
use crate::process::clerk::Clerk;
use crate::process::threads;
use crate::writer::Writer;

impl Runtime {
    /// Claims a file and starts the monitor, once. Registering a backend does this too.
    pub fn start(&'static self) {
        if !self.shared.has_started() && !self.shared.started.swap(true, Ordering::Relaxed) {
            on_spare_stack(|| self.unstarted.lock().ok()?.take().map(|ends| self.start_threads(ends)));
        }
    }

    fn start_threads(&'static self, ends: Ends) {
        let (shared, settings) = (self.shared, &self.shared.settings);
        let controls = match self.start_pipeline(ends.monitor, ends.writer) {
            Ok(controls) => controls,
            Err(error) => {
                shared.failed.store(true, Ordering::Relaxed);
                self.exit.give_up();
                let (pid, folder) = (shared.pid, settings.output.display());
                let sentence =
                    format!("process {pid} was not recorded: cannot start writing to {folder}: {error}");
                settings.launcher.as_ref().inspect(|launcher| _ = launcher.complain(&sentence));
                return;
            }
        };
        self.exit.add_handler::<false>();
        let omit = |kind, what: &str, error| {
            shared.omit(kind, format!("{what}, because a thread could not be started: {error}."))
        };
        let start_sampler =
            |(clerk, _)| spawn("warpath-sampler", move || sampler::run(&self.lanes, clerk, ends.sampler));
        if settings.sample
            && let Err(error) = Clerk::start().and_then(start_sampler)
        {
            omit(OmissionKind::Samples, "Idle gaps were not sampled", error);
        }
        let take_glimpses =
            move || _ = shared.contain(|| glimpses::follow(&self.lanes.switch, shared.epoch.0));
        if settings.light
            && let Err(error) = spawn("warpath-glimpse", take_glimpses)
        {
            omit(OmissionKind::Remark, "Every call was recorded, in spite of --light", error);
        }
        if settings.control
            && let Err(error) = start_control(controls)
        {
            let is_needed = settings.start_off || settings.start_at.is_some() || settings.stop_at.is_some();
            let kind = if is_needed { OmissionKind::Other } else { OmissionKind::Remark };
            omit(kind, "Windows and timers did not work", error);
        }
    }

    /// Starts the threads without which nothing can be recorded.
    fn start_pipeline(&'static self, monitor: MonitorEnds, inbox: Inbox) -> io::Result<Controls> {
        let Runtime { shared, collectors, ref lanes, ref exit, .. } = *self;
        let (openings, windows) = &*Box::leak(Box::<(_, _)>::default());
        // The keeper comes first, since any other thread could outlive the program's last.
        threads::spawn("warpath-keeper", threads::exit_after_the_programs_last)?;
        let (disk, _) = Clerk::start()?;
        let writer = Writer::create(shared, disk, inbox, windows)?;
        spawn("warpath-writer", move || writer.run())?;
        spawn("warpath-monitor", move || {
            Monitor::new(shared, monitor, openings, &lanes.started_ranges).run()
        })?;
        Ok(Controls { shared, collectors, switch: &lanes.switch, exit, openings, windows, disk })
    }
}

fn start_control(controls: Controls) -> io::Result<()> {
    let (shared, settings) = (controls.shared, &controls.shared.settings);
    if settings.awaits_windows() || settings.stop_at.is_some() {
        spawn("warpath-timer", move || _ = shared.contain(|| schedule::follow(controls)))?;
    }
    let (clerk, has_own_table) = Clerk::start()?;
    // In a table of descriptors that the program shares, it could close the socket and reuse its number. Only a run that
    // waits to be attached to takes that risk.
    if !has_own_table && !settings.awaits_windows() {
        return Ok(());
    }
    spawn("warpath-control", move || {
        if let Some(Err(error)) = shared.contain(|| socket::serve(controls, clerk))
            && settings.awaits_windows()
        {
            let sentence = format!("This process could not be attached to: its socket failed: {error}.");
            shared.omit(OmissionKind::Remark, sentence);
        }
    })
}

/// Starts a thread that calls no driver. Whatever hooks it runs into, it stays out of the profile.
fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    threads::spawn(name, || {
        local::never_record_this_thread();
        body();
    })
}
