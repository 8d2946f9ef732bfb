//! The rules about blocks of memory that pile up.

use std::collections::BTreeSet;

use warpath_format::Space;

use super::scene::{Scene, Words};
use crate::analysis::{Finding, FindingKind, Growth, MemoryUse};
use crate::text::{bytes, count};

/// The most lines whose tensors get a finding.
const GROWING_LINES: usize = 3;

pub(super) fn find(scene: &Scene) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (space, memory) in scene.analysis.memories() {
        // A lost free looks like a leak.
        if memory.lost_records > 0 {
            continue;
        }
        if space == Space::Tensors {
            findings.extend(growing_tensors(scene, memory));
            continue;
        }
        findings.extend(growing(scene, memory, space.name()));
    }
    findings
}

fn growing_tensors(scene: &Scene, memory: &MemoryUse) -> Vec<Finding> {
    let mut lines = BTreeSet::new();
    let distinct = memory.growth.iter().filter(|growth| lines.insert(scene.catalog.lead(growth.path)));
    let finding = |growth: &Growth| {
        let lead = scene.catalog.lead(growth.path);
        let mut holdings = memory.leaks.iter().filter(|held| scene.catalog.lead(held.path) == lead);
        let advice = match holdings.any(|held| memory.attributes(held).layer.is_some()) {
            true => {
                "If a result of this line is kept, its whole autograd graph may be. Keep result.detach() or \
                     result.item() instead, or run the line under torch.no_grad()."
            }
            false => "Drop each result when its step is done, or move it to the host.",
        };
        let words = Words { title: "A leak that grows".into(), evidence: String::new(), advice };
        let finding = scene.finding(FindingKind::GrowingLeak, 0, growth.path, words);
        let evidence = format!("{} holds {}, and gains {}.", finding.line, bytes(growth.bytes), growth.gain);
        Finding { evidence, ..finding }
    };
    distinct.take(GROWING_LINES).map(finding).collect()
}

fn growing(scene: &Scene, memory: &MemoryUse, space: &str) -> Option<Finding> {
    let leaks = memory.leaks.iter().map(|held| (held, "A leak that grows", "were never freed"));
    let live = memory
        .live
        .iter()
        .map(|held| (held, "Memory that keeps growing", "were still held at the last checkpoint"));
    let (held, title, fate) = leaks.chain(live).find(|(held, ..)| held.growing)?;
    let evidence = format!(
        "{} blocks of {space} memory, {} in all, piled up as the program worked and {fate}.",
        count(held.count),
        bytes(held.bytes)
    );
    let advice = "Free each block when its iteration is done, or allocate one before the loop and reuse it.";
    Some(scene.finding(
        FindingKind::GrowingLeak,
        0,
        held.path,
        Words { title: title.into(), evidence, advice },
    ))
}
