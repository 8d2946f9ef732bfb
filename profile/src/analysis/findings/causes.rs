//! The rules about idle time with a well-known cause. Each cause has one finding, whichever lines it shows on.

use rustc_hash::FxHashSet;
use warpath_format::Kind;

use super::scene::{LOOP_COUNT, Scene, Words};
use crate::analysis::{Entry, Finding, FindingKind, Line, SampledFunction, Stage, parts};
use crate::known::causes::{has_workers, is_loader_range};
use crate::known::{self, Cause};
use crate::model::{PathId, total};
use crate::text::{counted, duration, percent};

/// The code that holds the GIL is named if it was seen for this part of the time that was waited: one hundredth. It is
/// charged so little because a gap goes to the thread that ends it.
const NOTABLE_HOLDER: u64 = 100;

pub(super) fn find(scene: &Scene) -> Vec<Finding> {
    let rules = [data_loader, compile, build, gil, checkpoint, collective];
    rules.into_iter().filter_map(|rule| rule(scene)).collect()
}

/// The idle time of these findings that comes in a few long pauses, which no other change to a loop would shorten.
pub(super) fn pauses_ns(findings: &[Finding]) -> u64 {
    let pauses = findings
        .iter()
        .filter(|it| matches!(it.cause, Some(Cause::Compile | Cause::Build | Cause::Checkpoint)));
    total(pauses.map(|finding| finding.stake_ns))
}

/// Time that one cause accounts for, by function, heaviest first.
struct Time<'a>(Vec<SampledFunction<'a>>);

impl<'a> Time<'a> {
    fn of(scene: &'a Scene, lines: Vec<Line<'a>>) -> Time<'a> {
        Time(SampledFunction::sum(lines, scene.catalog))
    }

    fn sampled(scene: &'a Scene, is_chosen: impl Fn(&Entry) -> bool) -> Time<'a> {
        Time(scene.sampled(is_chosen))
    }

    fn sampled_in(scene: &'a Scene, cause: Cause) -> Time<'a> {
        Time::sampled(scene, |entry| entry.cause() == Some(cause))
    }

    fn ns(&self) -> u64 {
        total(self.0.iter().map(|function| function.value))
    }

    fn top(&self) -> Option<&'a Entry> {
        self.0.first().map(|function| function.heaviest.top)
    }

    /// The heaviest function's part of the time and its line, as in `96% of their time in data.py:11 collate`.
    fn heaviest(&self, scene: &Scene, of_what: &str) -> Option<String> {
        let function = self.0.first()?;
        let within = parts::within(&parts::split(&function.entries, Stage::Steady, scene.catalog));
        let line = function.heaviest.lead.label(scene.catalog);
        Some(format!("{} of {of_what} in {line}{within}", percent(function.value, self.ns())))
    }
}

/// The idle time that neither the cost of launching nor a sample of something else explains.
fn left_for(scene: &Scene, cause: Cause) -> u64 {
    scene.idle_but(|entry| entry.cause() != Some(cause)).saturating_sub(scene.launching_ns)
}

/// The finding, if its stake matters. `more` follows the sentence that every cause begins with.
fn finding(
    scene: &Scene,
    (cause, ns, path): (Cause, u64, PathId),
    more: &str,
    advice: &'static str,
) -> Option<Finding> {
    let (ns, activity) = (ns.min(scene.usage.idle_ns), cause.activity());
    scene.matters(ns, 5).then(|| {
        let title = activity[..1].to_uppercase() + &activity[1..];
        let evidence = format!("The GPU sat idle for {} while the host was {activity}.{more}", duration(ns));
        let words = Words { title: title.into(), evidence, advice };
        Finding { cause: Some(cause), ..scene.finding(FindingKind::Starved, ns, path, words) }
    })
}

fn data_loader(scene: &Scene) -> Option<Finding> {
    let cause = Cause::DataLoader;
    let sampled = Time::sampled_in(scene, cause);
    let ranges = scene.lines(|entry, metrics| {
        (entry.kind == Kind::Range && is_loader_range(scene.catalog.name(entry.name)))
            .then_some(metrics.host_ns)
    });
    let ranges = Time::of(scene, ranges);
    // Where the host could not be sampled, the loader's own ranges show at least this much.
    let ranged_ns = ranges.ns().saturating_sub(scene.usage.busy_ns).min(left_for(scene, cause));
    let ns = sampled.ns().max(ranged_ns);
    let is_sampled = sampled.ns() > ns / 2;
    let top = if is_sampled { sampled.top() } else { ranges.top() }?;
    if !top.flags.doing.has_workers && !has_workers(scene.catalog.name(top.name)) {
        let spent = sampled.heaviest(scene, "that").filter(|_| is_sampled);
        let spent = spent.map_or_else(String::new, |spent| format!(", and spends {spent}"));
        let advice = "Give it worker processes (num_workers), so that it loads while the GPU works, or make that code faster.";
        return finding(scene, (cause, ns, top.path), &format!(" It runs in this process{spent}."), advice);
    }
    let workers = Time::sampled(scene, |entry| entry.flags.doing.in_worker);
    match workers.heaviest(scene, "their time").filter(|_| workers.ns() > ns / 2) {
        Some(spent) => {
            let advice = "Make that code faster, do it once before training, or give the loader more workers (num_workers).";
            finding(scene, (cause, ns, workers.top()?.path), &format!(" Its workers spend {spent}."), advice)
        }
        None => {
            let advice = "Give it more workers (num_workers), and keep them between epochs (persistent_workers). \
                          To see which code is slow, profile once with num_workers=0.";
            finding(scene, (cause, ns, top.path), " It has worker processes.", advice)
        }
    }
}

/// The builds that came between a device's operations in the steady state: a framework's, or else a driver's.
fn builds<'a>(scene: &'a Scene, by_framework: bool) -> Vec<Line<'a>> {
    scene.lines(|entry, _| {
        let is_compilation = || known::starts(scene.catalog.name(entry.name), |code| code.compilations);
        Some(entry.amid_work.host_ns).filter(|&ns| ns > 0 && is_compilation() == by_framework)
    })
}

fn compile(scene: &Scene) -> Option<Finding> {
    let cause = Cause::Compile;
    let (sampled, recorded) = (Time::sampled_in(scene, cause), Time::of(scene, builds(scene, true)));
    let ns = sampled.ns().max(recorded.ns().min(left_for(scene, cause)));
    let seen = (cause, ns, sampled.top().or(recorded.top())?.path);
    let whole_run = scene.analysis.compilations(scene.catalog, Stage::Whole);
    let slowest = scene.analysis.compilations(scene.catalog, Stage::Steady).into_iter().next();
    let slowest = slowest.and_then(|slowest| whole_run.iter().find(|it| it.name == slowest.name));
    let more = slowest.map_or_else(String::new, |it| {
        format!(" Over the whole run, {} ran {}.", it.name, counted(it.count, "time"))
    });
    let advice = if slowest.is_some_and(|it| it.count > scene.times_processes(1)) {
        "Something that it is specialised on keeps changing. Pass changing numbers as tensors, and pad inputs to \
         a few shapes. TORCH_LOGS=recompiles or JAX_EXPLAIN_CACHE_MISSES=1 says what changed."
    } else {
        "Keep the compiler's cache between runs, and compile every shape before the loop starts."
    };
    finding(scene, seen, &more, advice)
}

fn build(scene: &Scene) -> Option<Finding> {
    let lines = builds(scene, false);
    let line = lines.first()?;
    let count = total(line.entries.iter().map(|(entry, _)| entry.amid_work.count));
    (count >= scene.times_processes(LOOP_COUNT)).then_some(())?;
    let seen = (Cause::Build, line.value.min(left_for(scene, Cause::Build)), line.top.path);
    let advice = "Build each program once, before the loop, and pass what changes as a kernel's argument.";
    finding(scene, seen, &format!(" This line made {} between launches.", counted(count, "build")), advice)
}

/// The code to change is that which holds the lock, so the finding leads with it and takes in its own idle time.
fn gil(scene: &Scene) -> Option<Finding> {
    let waiting = Time::sampled_in(scene, Cause::Gil);
    let waiter = waiting.top().filter(|_| scene.matters(waiting.ns(), 5))?;
    // A line that launches lets go of the lock each time, and is seen running only because it got its turn.
    let launches = scene.analysis.entries.iter().filter(|entry| entry.kind.is_device_work());
    let launching: FxHashSet<_> = launches.map(|entry| entry.lead.line).collect();
    let running = Time::sampled(scene, |entry| {
        let is_python = entry.flags.own && entry.flags.doing.in_interpreter;
        is_python && entry.cause().is_none() && !launching.contains(&entry.lead.line)
    });
    let advice = "Move long stretches of Python to another process or into array operations, or launch from one thread.";
    match running.0.first().filter(|function| function.value >= waiting.ns() / NOTABLE_HOLDER) {
        Some(holder) => {
            let line = waiter.lead.label(scene.catalog);
            let more = format!(" This code was most often seen holding it, and {line} waited longest.");
            let ns = waiting.ns().saturating_add(holder.value);
            finding(scene, (Cause::Gil, ns, holder.heaviest.top.path), &more, advice)
        }
        None => {
            let more = " This line waited longest. No thread that launches was seen to hold it for long, so look at the others.";
            finding(scene, (Cause::Gil, waiting.ns(), waiter.path), more, advice)
        }
    }
}

fn checkpoint(scene: &Scene) -> Option<Finding> {
    let cause = Cause::Checkpoint;
    let sampled = Time::sampled_in(scene, cause);
    let copies = scene.lines(|entry, metrics| {
        (entry.kind.is_device_work() && entry.cause() == Some(cause)).then_some(metrics.idle_before_ns)
    });
    let after_ns = total(copies.iter().map(|line| line.metrics.idle_after_ns));
    let copies = Time::of(scene, copies);
    // The gap before a save's first copy, and that after its last, may have other causes.
    let ns = sampled.ns().max(copies.ns().min(after_ns).min(left_for(scene, cause)));
    let advice = "Save less often, or copy the state to the host and write it on another thread.";
    finding(scene, (cause, ns, sampled.top().or(copies.top())?.path), "", advice)
}

/// If one rank is to blame, the finding about the straggler says so instead.
fn collective(scene: &Scene) -> Option<Finding> {
    let waiting = Time::sampled_in(scene, Cause::Collective);
    let function = waiting.0.first().filter(|_| scene.analysis.straggler.is_none())?;
    let within = parts::within(&parts::split(&function.entries, Stage::Steady, scene.catalog));
    let more = format!(" This function waited for {}{within}.", duration(function.value));
    let advice = "Overlap communication with GPU work, or communicate less often. A profile of every rank shows whether one is late.";
    finding(scene, (Cause::Collective, waiting.ns(), function.heaviest.top.path), &more, advice)
}
