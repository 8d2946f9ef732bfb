//! What is worth changing in a program, with the evidence for it.
//!
//! Each rule looks at the steady state, and fires only when the time at stake is a fair part of it.

mod allocations;
mod builds;
mod causes;
mod memory;
mod model;
mod narrow;
mod order;
mod scene;
mod straggler;
mod time;
mod waits;

use warpath_format::Kind;

use self::scene::Scene;
use super::{Analysis, Finding};
use crate::model::{Catalog, Missing, MissingKind, total};

pub(super) fn find(analysis: &Analysis, catalog: &Catalog) -> Vec<Finding> {
    let scene = Scene::of(analysis, catalog);
    // Where kernels were run alone, the idle time and the waits are of warpath's own making.
    let ran_alone = analysis.entries.iter().any(|entry| entry.serialised || entry.kind == Kind::Instruction);
    let mut findings = allocations::find(&scene, !ran_alone && !analysis.may_hide_work());
    if !ran_alone {
        findings.extend(time::find(&scene, total(findings.iter().map(|finding| finding.stake_ns))));
    }
    findings.extend(builds::find(&scene, &findings));
    findings.extend(memory::find(&scene));
    findings.extend(model::find(&scene));
    findings.extend(narrow::find(&scene));
    findings.extend(straggler::find(analysis, catalog));
    order::settle(&mut findings, &scene);
    findings
}

/// Drops whatever rests on idle time if that may hide work, and says so.
pub(super) fn withhold_the_doubtful(analysis: &mut Analysis) {
    if analysis.may_hide_work() && analysis.findings.iter().any(|finding| finding.kind.rests_on_idle_time()) {
        analysis.findings.retain(|finding| !finding.kind.rests_on_idle_time());
        analysis.straggler = None;
        let sentence =
            "No finding is drawn from idle time, since missing or untimed work may have run in it.";
        analysis.missing.add(Missing::new(MissingKind::Remark, sentence));
    }
}
