//! The rule about a line that waits for the device over and over.

use warpath_format::Kind;

use super::scene::{CANDIDATES, LOOP_COUNT, Scene, Words};
use crate::analysis::{Entry, Finding, FindingKind, Line};
use crate::known::Cause;
use crate::model::total;
use crate::text::{count, duration};

const ADVICE: &str =
    "Wait less often: keep results on the device, and read them every so many steps or after the loop.";
const UPLOAD_ADVICE: &str = "A copy from ordinary memory waits for all the work before it. Make the data on the device, copy it \
                             once before the loop, or copy it from pinned memory without waiting (non_blocking=True).";

/// `pauses_ns` is idle time that would remain with no wait at all, such as that of a compilation.
pub(super) fn find(scene: &Scene, pauses_ns: u64) -> Vec<Finding> {
    let lines = scene.lines(|entry, metrics| {
        // A copy to the device blocks to read the host's buffer, which the rules about copies cover.
        let waits =
            entry.kind == Kind::CopyToHost || (metrics.wait_ns > 0 && entry.kind != Kind::CopyToDevice);
        let is_chosen = || {
            // The rule about allocations covers a free that waits.
            matches!(entry.cause(), None | Some(Cause::DataLoader))
                && !entry.flags.doing.manages_memory
                && scene.catalog.is_users_wait(entry.path)
        };
        (waits && is_chosen()).then_some(metrics.wait_ns)
    });
    lines.iter().take(CANDIDATES).filter_map(|line| judge(scene, line, pauses_ns)).collect()
}

fn judge(scene: &Scene, line: &Line, pauses_ns: u64) -> Option<Finding> {
    let alike =
        line.entries.iter().filter(|(entry, _)| (entry.kind, entry.name) == (line.top.kind, line.top.name));
    let waits = total(alike.map(|(entry, _)| entry.stages.steady.count));
    // Each wait is followed by one gap, so it accounts for only its share of a busier line's gaps.
    let following = |entry: &Entry| {
        (entry.recurring_idle_ns() as f64 * (waits as f64 / entry.stages.steady.count.max(1) as f64).min(1.0))
            as u64
    };
    let after_ns = match line.metrics.idle_after_ns {
        0 => total(scene.analysis.entries.iter().map(following)),
        after_copies => after_copies,
    };
    // A device that seems idle while the host still waits for it is serving another process, or waking up.
    let not_waiting_ns = scene.usage.span_ns().saturating_sub(line.value);
    let idle_ns = after_ns.min(scene.usage.idle_ns.min(not_waiting_ns).saturating_sub(pauses_ns));
    // Without the wait, the host's work could overlap the device's, which saves the shorter of the two.
    let stake_ns = line.value.min(idle_ns);
    (waits >= scene.times_processes(LOOP_COUNT) && scene.matters(stake_ns, 5)).then(|| {
        let evidence = format!(
            "It blocked the host {} times, for {} in all, and the GPU then sat idle for {}.",
            count(waits),
            duration(line.value),
            duration(idle_ns)
        );
        let copies = |kind| {
            let own =
                scene.analysis.entries.iter().filter(|entry| (entry.lead, entry.kind) == (line.lead, kind));
            total(own.map(|entry| entry.stages.steady.count))
        };
        let uploads = copies(Kind::CopyToDevice) > waits / 2 && copies(Kind::CopyToHost) == 0;
        let advice = if uploads { UPLOAD_ADVICE } else { ADVICE };
        let words = Words { title: "Wait inside a hot loop".into(), evidence, advice };
        scene.finding(FindingKind::WaitInLoop, stake_ns, line.top.path, words)
    })
}
