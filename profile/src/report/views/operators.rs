//! The operators view: a framework's operators, the classes of their kernels, and collectives.

use crate::analysis::{Doubt, FlopRate, Stage, WorkTotal};
use crate::known::Class;
use crate::model::{Collective, Metric, total};
use crate::report::Report;
use crate::report::terminal::{FAINT, OPERATION, Printout, Table, Text};
use crate::text::{bandwidth, count, duration, percent};

const ROWS: usize = 25;
/// The summary names the classes that have at least this part of the GPU time: one fiftieth.
const CLASS_SHARE: u64 = 50;
pub(super) const RATE_HEADINGS: [&str; 2] = ["TFLOP/s", "of peak"];

pub(super) fn rate_figures(rate: &FlopRate) -> [String; 2] {
    let mark = if rate.estimated { "~" } else { "" };
    let tera = rate.per_second().map(|rate| match rate / 1e12 {
        tera @ ..0.995 => format!("{mark}{tera:.2}"),
        tera @ ..9.95 => format!("{mark}{tera:.1}"),
        tera => format!("{mark}{tera:.0}"),
    });
    [tera, rate.share_of_peak().map(|share| format!("{mark}{:.0}%", share * 100.0))]
        .map(Option::unwrap_or_default)
}

pub(super) fn rate_note<'a>(out: &mut Printout, rates: impl Iterator<Item = &'a FlopRate>) {
    let mut all = FlopRate::default();
    rates.for_each(|rate| all.add(rate));
    if all.per_second().is_some() {
        let estimate = if all.estimated {
            " ~ is an estimate, since shapes vary; run with -e shapes to see them all."
        } else {
            ""
        };
        out.say(
            2,
            Text::new(
                FAINT,
                format!("TFLOP/s is that of products, convolutions and attention, while they run.{estimate}"),
            ),
        );
    }
}

fn class_name(class: Option<Class>) -> &'static str {
    class.map_or("copies and fills", Class::name)
}

impl Report {
    pub fn print_operators(&self, out: &mut Printout, by_shape: bool) {
        let operators = self.analysis.operators(by_shape);
        if operators.is_empty() {
            return self.print_empty(out, "No device work was recorded.");
        }
        if operators.iter().all(|total| total.top.attributes.operator.is_none()) {
            out.say(0, "No work has an operator. Operators are known for PyTorch and JAX.");
        } else {
            self.print_work(out, &operators, "operator", |total| {
                let attributes = &total.top.attributes;
                let Some(operator) = &attributes.operator else {
                    return Text::new(FAINT, "outside any operator");
                };
                let inputs = attributes.inputs_text().unwrap_or_else(|| "shapes not seen".to_owned());
                Text::new(OPERATION, operator)
                    .and(FAINT, if by_shape { format!("  {inputs}") } else { String::new() })
            });
        }
        let classes: Vec<_> =
            self.analysis.classes(Stage::Whole).into_iter().map(|(_, total)| total).collect();
        self.print_work(out, &classes, "class", |total| class_name(total.top.attributes.class).into());
        self.print_collectives(out, self.top.unwrap_or(ROWS));
        rate_note(out, operators.iter().map(|total| &total.rate));
    }

    fn print_work(
        &self,
        out: &mut Printout,
        totals: &[WorkTotal],
        subject: &str,
        text: impl Fn(&WorkTotal) -> Text,
    ) {
        let whole = self.analysis.total(Metric::GpuTime, Stage::Whole);
        let mut table = Table::new(
            ["GPU time", "share", "count"].into_iter().chain(RATE_HEADINGS).chain(["mean"]),
            subject,
        );
        let sums = |totals: &[WorkTotal]| {
            let gpu_ns = total(totals.iter().map(|it| it.metrics.gpu_ns));
            let time = totals.iter().map(|it| it.doubt).sum::<Doubt>().amount(Metric::GpuTime, gpu_ns);
            [time, percent(gpu_ns, whole), count(total(totals.iter().map(|it| it.metrics.count)))]
        };
        table.rows((totals, self.top.unwrap_or(ROWS), "row"), sums, |total| {
            let mean = duration(total.metrics.gpu_ns / total.metrics.count);
            (rate_figures(&total.rate).into_iter().chain([mean]).collect(), text(total))
        });
        table.print(out);
    }

    pub(super) fn print_collectives(&self, out: &mut Printout, top: usize) {
        let collectives = self.analysis.collectives();
        let mut table = Table::new(["GPU time", "count", "bus rate"], "collective");
        let sums = |rows: &[(&Collective, WorkTotal)]| {
            let doubt: Doubt = rows.iter().map(|(_, it)| it.doubt).sum();
            [
                doubt.amount(Metric::GpuTime, total(rows.iter().map(|(_, it)| it.metrics.gpu_ns))),
                count(total(rows.iter().map(|(_, it)| it.metrics.count))),
            ]
        };
        table.rows((&collectives, top, "collective"), sums, |(collective, total)| {
            let moved = collective.bus_bytes().map_or(0, |each| each.saturating_mul(total.metrics.count));
            let text = Text::new(OPERATION, &collective.name).and(FAINT, format!(" {}", collective.extent()));
            (vec![bandwidth(moved, total.metrics.gpu_ns)], text)
        });
        table.print(out);
    }

    /// One line of the summary, if a framework launched the work.
    pub(super) fn print_classes(&self, out: &mut Printout, stage: Stage) {
        if self.analysis.entries.iter().all(|entry| entry.attributes.operator.is_none()) {
            return;
        }
        let whole = self.analysis.total(Metric::GpuTime, stage);
        let notable = self
            .analysis
            .classes(stage)
            .into_iter()
            .filter(|(_, total)| total.metrics.gpu_ns > whole / CLASS_SHARE);
        let parts: Vec<_> = notable
            .map(|(class, total)| format!("{} {}", class_name(class), percent(total.metrics.gpu_ns, whole)))
            .collect();
        if !parts.is_empty() {
            out.say(2, format!("GPU time by class: {}.", parts.join(", ")));
        }
    }
}
