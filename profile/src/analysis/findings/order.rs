//! Which of several findings about the same time is kept, and which comes first.

use std::cmp::Reverse;

use super::scene::Scene;
use crate::analysis::{Finding, FindingKind};
use crate::known::{Cause, enclosing};

/// A finding about one place comes before that about tiny kernels if it has this part of its stake: one third.
const DIFFUSE_SHARE: u64 = 3;

pub(super) fn settle(findings: &mut Vec<Finding>, scene: &Scene) {
    let all = findings.clone();
    findings.retain(|it| {
        !all.iter().any(|other| other.stake_ns >= it.stake_ns / 2 && explains(other, it, scene))
    });
    // Tensors that pile up will end the run, which matters more than any time.
    let growth = scene.analysis.tensor_memory.iter().flat_map(|memory| &memory.growth);
    let is_fatal = |it: &Finding| {
        it.kind == FindingKind::GrowingLeak && growth.clone().any(|growth| growth.path == it.path)
    };
    findings.sort_by_key(|it| (!is_fatal(it), Reverse(weight_ns(it, &all)), it.kind));
}

/// Whether one finding says better what another says.
fn explains(better: &Finding, worse: &Finding, scene: &Scene) -> bool {
    let lead = |it: &Finding| scene.catalog.lead(it.path);
    let function = |it| {
        let frame = scene.catalog.frame(lead(it).line?);
        Some((enclosing(&frame.function), &frame.file))
    };
    match (worse.kind, worse.cause) {
        (FindingKind::Starved, None) => {
            (better.kind == FindingKind::Straggler || better.cause == Some(Cause::Gil))
                && function(better) == function(worse)
        }
        (FindingKind::WaitInLoop, _) => {
            matches!(better.kind, FindingKind::PageableCopies | FindingKind::HeavyCopies)
                && lead(better) == lead(worse)
        }
        _ => false,
    }
}

/// What a finding is ranked by.
fn weight_ns(finding: &Finding, all: &[Finding]) -> u64 {
    match finding.kind {
        // Tiny kernels are spread over the whole program, so no one change wins their stake back.
        FindingKind::LaunchBound => finding.stake_ns / DIFFUSE_SHARE,
        // A wait only lays bare the host code that follows it. Samples miss the start of each gap, so that code's stake is low.
        FindingKind::WaitInLoop => {
            let starved = all.iter().filter(|it| it.kind == FindingKind::Starved).map(|it| it.stake_ns).max();
            starved
                .filter(|&ns| ns >= finding.stake_ns / 2)
                .map_or(finding.stake_ns, |ns| ns.min(finding.stake_ns))
        }
        _ => finding.stake_ns,
    }
}
