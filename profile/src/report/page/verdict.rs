//! The conclusions of an analysis, as the page shows them.

use serde_json::{Value, json};

use super::layers::Folding;
use super::tables::kernel_name;
use crate::analysis::{Analysis, FindingKind};
use crate::model::{Catalog, Measurement, MissingKind};
use crate::text::shown;

/// The conclusions of an [`Analysis`].
#[derive(Clone, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Verdict {
    findings: Vec<Value>,
    pub warnings: Vec<String>,
    /// The warnings about filters that match nothing, which the command also prints on stderr.
    #[serde(skip)]
    pub unmatched: Option<String>,
    steady_from: Option<u64>,
    steady_periods: Vec<Value>,
    steps: Option<Value>,
    /// The kernels that have hardware counters.
    counted: Vec<Value>,
    layers: Option<Folding>,
}

impl Verdict {
    /// It has no warning of the `evident` kinds.
    pub(super) fn of(analysis: &Analysis, catalog: &Catalog, evident: &[MissingKind]) -> Verdict {
        let kernels = analysis.kernels(false).into_iter().filter(|total| !total.counters.all().is_empty());
        let counted = kernels.map(|total| {
            let (name, counters) = (catalog.name(total.name), &total.counters);
            json!({
                "name": kernel_name(total.name, total.serialised, catalog), "full": shown(name), "gpu": total.metrics.gpu_ns,
                "verdict": counters.verdict(), "counters": Value::from_iter(counters.all().iter().map(figure)),
            })
        });
        let findings = analysis.findings.iter().map(|found| {
            let straggler = analysis.straggler.filter(|_| found.kind == FindingKind::Straggler);
            let lead = catalog.lead(found.path);
            json!({
                "title": shown(&found.title), "evidence": shown(&found.evidence), "advice": found.advice,
                "line": shown(&(lead.caller_prefix(catalog) + &found.line)), "frame": lead.line.map(|frame| frame.index()),
                "path": found.path.index(), "stake": found.stake_ns,
                "process": straggler.map(|straggler| straggler.process),
            })
        });
        let steps = analysis
            .steps
            .as_ref()
            .map(|steps| json!({"name": shown(&steps.name), "count": steps.count, "wall": steps.wall_ns}));
        Verdict {
            findings: findings.collect(),
            counted: counted.collect(),
            warnings: analysis.missing.warnings_but(evident).iter().map(|warning| shown(warning)).collect(),
            unmatched: analysis.missing.reasons(|kind| kind == MissingKind::NoMatch),
            steady_from: analysis.steady_from_ns(),
            steady_periods: Vec::from_iter(
                analysis.steady_periods_ns().into_iter().map(|it| json!({"from": it.start, "to": it.end})),
            ),
            steps,
            layers: Folding::of(analysis),
        }
    }
}

/// A counter's level, or its amount for each second.
fn figure(measured: &Measurement) -> Value {
    let counter = &measured.counter;
    let (per, scale) = if counter.additive { ("/s", 1e9 / measured.covered_ns() as f64) } else { ("", 1.0) };
    let value = (measured.value() * scale).clamp(f64::MIN, f64::MAX);
    json!({"label": shown(counter.label()), "unit": shown(&counter.unit) + per, "value": value})
}
