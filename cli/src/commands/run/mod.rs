//! `warpath run`: starts a program with the runtime injected, waits for it, and prints the summary.
//!
//! The launcher is a bystander. The program inherits what the launcher inherited, and the launcher ends as the
//! program ended. All that the runtime needs travels in the environment, so that child processes are followed.

mod args;
mod environment;
mod hardware;
mod history;
mod holder;
mod inherited;
mod journals;
mod listener;
mod signals;
mod survivors;
mod switches;
mod witness;

use std::process::{Command, ExitCode};
use std::sync::mpsc;

use anyhow::Context;
use warpath_profile::launcher::Ending;
use warpath_protocol::job::Job;

pub use self::args::Args;
use self::holder::{Holder, News};
use self::journals::Journals;
use self::listener::Listener;
use self::signals::Relay;
pub use self::witness::serve as serve_as_witness;
use crate::folder::Folder;
use crate::program;
use crate::terminal::say;

/// Profiles a program. If a signal ended it, the same signal ends this process.
///
/// Call it before any thread is started: signals are held back for the calling thread only.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let (name, arguments) = args.command.split_first().context("no program was named")?;
    let file = program::find(name)?;
    let mut command = Command::new(name);
    command.args(arguments);
    environment::configure(&mut command, &args)?;
    if let Some(obstacle) = program::obstacle(&file) {
        say(format_args!("{} {obstacle}", file.display()));
    }

    let rotation = args.history.rotation()?;
    let job = Job::current().filter(|job| job.size != Some(1));
    let label = args.label.map_or_else(|| program::label(&args.command), str::to_owned);
    let mut relay = Relay::begin();
    let mut folder = Folder::claim(args.output.as_deref(), &label, args.manifest(), job.as_ref())?;
    command.env(warpath_protocol::environment::OUTPUT, folder.absolute());
    let ((to_journals, arriving), (news, arriving_news)) = (mpsc::channel(), mpsc::channel());
    let to_holder = news.clone();
    let listener = Listener::start(&mut command, move |name, journal| {
        let _ = to_holder.send(News::Recording(name.clone()));
        let _ = to_journals.send((name, journal));
    });
    let mut child = match relay.spawn(command) {
        Ok(child) => child,
        Err(error) => {
            folder.abandon();
            return Err(program::explain(&file, &error));
        }
    };
    inherited::release_descriptors();
    let journals = Journals::keep(folder.absolute(), child.id(), rotation, args.switches.light, arriving);
    let holder = Holder::start(folder.absolute(), news, arriving_news);
    let status = relay.wait(&mut child).context("lost track of the program")?;

    let deadline = survivors::deadline(args.exit_limit);
    let mut unrecorded = Vec::from_iter(listener.map(Listener::stop).unwrap_or_default());
    unrecorded.extend(journals.map(|journals| journals.finish(status, deadline)).unwrap_or_default());
    holder.into_iter().for_each(Holder::finish);
    tell(&unrecorded);
    if folder.leave(Ending::new(Some(status), unrecorded)) {
        survivors::await_briefly(folder.absolute(), deadline);
        // A summary that cannot be printed does not change how the run ends.
        if let Err(error) = crate::summary::print(folder.path(), &args.own.options(), args.quiet) {
            say(format_args!("{error:#}"));
        }
    }
    Ok(signals::end_as(status))
}

/// Says which processes were not recorded, or not whole. Past the first few, they are only counted.
fn tell(complaints: &[String]) {
    const MOST_SHOWN: usize = 10;
    complaints.iter().take(MOST_SHOWN).for_each(say);
    if let more @ 1.. = complaints.len().saturating_sub(MOST_SHOWN) {
        say(format_args!("{more} more processes were not recorded"));
    }
}
