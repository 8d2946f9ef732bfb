//! The comparison as JSON.

use serde_json::{Value, json};

use super::{Change, Diff, Figures, LayerChange, Side};

impl Diff {
    /// The comparison as JSON, with every change that matters.
    pub fn json(&self) -> Value {
        let totals = self.totals.iter().map(|&(measure, total)| (measure.name().to_owned(), figures(total)));
        let steps = self
            .steps
            .as_ref()
            .map(|steps| json!({"name": steps.name, "before": steps.counts[0], "after": steps.counts[1]}));
        json!({
            "schema": 1,
            "before": self.side(&self.before),
            "after": self.side(&self.after),
            "metric": self.settings.measure.name(),
            "unit": self.settings.measure.unit().name(),
            "steady": self.settings.steady,
            "steps": steps,
            "total": figures(self.total()),
            "totals": Value::Object(totals.collect()),
            "fail_above": self.settings.fail_above,
            "noise_floor": number(self.floor),
            "regression": self.is_regression(),
            "passed": self.settings.fail_above.map(|_| !self.fails()),
            "verdict": self.verdict(),
            "changes": self.changes.iter().map(change).collect::<Value>(),
            "layers": self.layers.iter().map(layer).collect::<Value>(),
            "small_changes": {"paths": self.small_changes, "change": number(self.small_sum)},
        })
    }

    fn side(&self, side: &Side) -> Value {
        let mut entry = json!({
            "dir": side.dir.to_string_lossy(), "ranks": side.ranks(), "complete": self.is_whole(side),
            "warnings": side.missing().warnings(), "missing": side.missing().json().collect::<Value>(),
        });
        side.stretch.iter().for_each(|stretch| entry["history"] = stretch.json());
        entry
    }
}

fn change(change: &Change) -> Value {
    let frames = change.path.iter().map(|frame| {
        json!({"function": frame.function, "file": frame.file, "line": frame.line, "module": frame.module_name()})
    });
    let mut entry = figures(change.cost);
    entry["status"] = change.status.name().into();
    entry["path"] = frames.collect();
    entry["kind"] = change.kind.name().into();
    entry["name"] = change.name.as_str().into();
    entry["callee"] = change.callee.as_deref().into();
    entry["count"] = json!({"before": number(change.count.before), "after": number(change.count.after)});
    entry
}

fn layer(layer: &LayerChange) -> Value {
    let mut entry = figures(layer.cost);
    entry["layer"] = layer.name.as_str().into();
    entry
}

fn figures(figures: Figures) -> Value {
    json!({
        "before": number(figures.before),
        "after": number(figures.after),
        "change": number(figures.change()),
        "growth": figures.growth(),
    })
}

/// Sums stay integers; only figures for one step have fractions.
fn number(figure: f64) -> Value {
    if figure.fract() == 0.0 && figure.abs() < 2f64.powi(53) { (figure as i64).into() } else { figure.into() }
}
