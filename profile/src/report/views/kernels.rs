//! The kernels view: each kernel and kind of copy, wherever it was launched.

use warpath_format::{Kind, Shape};

use crate::analysis::{Doubt, Group, KernelTotal, operation_label};
use crate::model::{Metric, total};
use crate::report::Report;
use crate::report::terminal::{FAINT, OPERATION, Printout, Table, Text, more};
use crate::text::{bandwidth, bytes, count, duration, percent};

const ROWS: usize = 25;

impl Report {
    pub fn print_kernels(&self, out: &mut Printout, by_size: bool) {
        let (kernels, others): (Vec<_>, Vec<_>) =
            self.analysis.kernels(by_size).into_iter().partition(|kernel| kernel.kind == Kind::Kernel);
        if kernels.is_empty() && others.is_empty() {
            return self.print_empty(out, "No device work was recorded.");
        }
        let metric = self.analysis.query.metric;
        let whole =
            total(kernels.iter().chain(&others).map(|kernel| metric.of(kernel.kind, &kernel.metrics)));
        self.print_totals(out, &kernels, whole, "kernel");
        self.print_counters(out, &kernels, self.top.unwrap_or(ROWS));
        self.print_totals(out, &others, whole, "copy or other work");
        let note = if self.analysis.query.filter.limits_time() {
            "Percentiles and counters are kept for the whole run only."
        } else {
            "Percentiles are within about 6%."
        };
        out.say(2, Text::new(FAINT, note));
    }

    fn print_totals(&self, out: &mut Printout, kernels: &[KernelTotal], whole: u64, subject: &str) {
        const HEADINGS: [&str; 11] =
            ["share", "count", "mean", "bytes", "rate", "min", "max", "p50", "p90", "p99", "mean queued"];
        let metric = self.analysis.query.metric;
        let headings =
            [metric.title()].into_iter().chain(HEADINGS).chain(["rank min", "rank mean", "rank max"]);
        let mut table = Table::new(headings, subject);
        let time = |ns: u64| if ns > 0 { duration(ns) } else { String::new() };
        let (shown, rest) = kernels.split_at(self.top.unwrap_or(ROWS).min(kernels.len()));
        let lead = |kernels: &[KernelTotal]| {
            let value = total(kernels.iter().map(|kernel| metric.of(kernel.kind, &kernel.metrics)));
            let number = count(total(kernels.iter().map(|kernel| kernel.metrics.count)));
            [
                kernels.iter().map(|kernel| kernel.doubt).sum::<Doubt>().amount(metric, value),
                percent(value, whole),
                if metric == Metric::Count { String::new() } else { number },
            ]
        };
        for kernel in shown {
            let metrics = &kernel.metrics;
            let mut figures = lead(std::slice::from_ref(kernel)).to_vec();
            figures.push(time(kernel.mean_ns()));
            figures.push(if metrics.bytes > 0 { bytes(metrics.bytes) } else { String::new() });
            figures.push(if kernel.kind == Kind::Map {
                String::new()
            } else {
                bandwidth(metrics.bytes, metrics.gpu_ns)
            });
            figures.extend([metrics.min_ns, metrics.max_ns].map(time));
            figures.extend([50, 90, 99].map(|percent| time(kernel.percentile(percent).unwrap_or(0))));
            figures.push(time(metrics.queued_ns / metrics.count.max(1)));
            figures.extend(
                self.spread(
                    (kernel.shape.is_none() && !kernel.serialised)
                        .then_some(Group::Name(kernel.kind, kernel.name)),
                ),
            );
            table.row(figures, self.kernel_name(kernel));
            if let Some(shape) = kernel.shape {
                table.row([], Text::new(FAINT, format!("  {}", launch_size(&shape))));
            }
        }
        if !rest.is_empty() {
            table.row(lead(rest), more(rest.len(), "row"));
        }
        table.print(out);
    }

    pub(super) fn kernel_name(&self, kernel: &KernelTotal) -> Text {
        let name = match self.catalog.name(kernel.name) {
            name if kernel.kind == Kind::Kernel && self.analysis.query.all_frames => {
                Text::new(OPERATION, name)
            }
            _ if kernel.kind == Kind::Kernel => {
                Text::default().and_operation(&operation_label(kernel.kind, kernel.name, &self.catalog))
            }
            "" => Text::new(OPERATION, kernel.kind.label()),
            name => Text::new(OPERATION, kernel.kind.label()).and(FAINT, format!(" ({name})")),
        };
        if kernel.serialised { Text::new(FAINT, "serialised: ").then(name) } else { name }
    }
}

fn launch_size(shape: &Shape) -> String {
    let extent = |axes: [u64; 3]| {
        let used = axes.iter().rposition(|&axis| axis > 1).map_or(1, |last| last + 1);
        axes[..used].iter().map(u64::to_string).collect::<Vec<_>>().join("×")
    };
    let parts = [
        (shape.grid_x > 0)
            .then(|| format!("grid {}", extent([shape.grid_x, shape.grid_y.into(), shape.grid_z.into()]))),
        (shape.block_x > 0).then(|| {
            format!("block {}", extent([shape.block_x, shape.block_y, shape.block_z].map(u64::from)))
        }),
        (shape.occupancy_permille > 0)
            .then(|| format!("occupancy {}", percent(shape.occupancy_permille.into(), 1000))),
        (shape.registers > 0).then(|| format!("{} registers", shape.registers)),
        (shape.shared_bytes > 0).then(|| format!("{} shared", bytes(shape.shared_bytes.into()))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
