//! Checks that warpath's speed was not bought with lost work.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::child::output_of;
use crate::machine::Machine;
use crate::numbers::Numbers;

/// What a profiler saw in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub counts: Counts,
    pub kernel_ns: u64,
    pub host_allocations: u64,
    /// It holds counters or instruction samples.
    pub inside: bool,
}

/// The part that must agree exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub kernels: u64,
    pub copies: u64,
    pub copy_bytes: u64,
    pub fills: u64,
    /// Lost, unfinished or unmatched.
    pub astray: u64,
}

impl Counts {
    pub fn operations(&self) -> u64 {
        self.kernels + self.copies + self.fills
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Counts { kernels, copies, copy_bytes, fills, astray } = self;
        write!(
            formatter,
            "{kernels} kernels, {copies} copies of {copy_bytes} bytes, {fills} fills, {astray} astray"
        )
    }
}

fn report(machine: &Machine, profile: &Path, flags: &[&str]) -> Result<Value> {
    let mut report = Command::new(&machine.options.warpath);
    report.arg("report").arg(profile).arg("--json").args(flags);
    Ok(serde_json::from_str(&output_of(&mut report, machine.options.patience())?)?)
}

/// The idle time that a profile puts down to tracing itself.
pub fn tracing_idle_ns(machine: &Machine, profile: &Path) -> Result<Option<u64>> {
    // With a period, no part of the run is set aside as its start-up.
    Ok(report(machine, profile, &["--from=0"])?["tracing_idle_ns"].as_u64())
}

impl Totals {
    /// Reads the line that CUDA's and HIP's floors print at exit. OpenCL's floor prints none.
    pub fn of_floor(errors: &str) -> Result<Option<Totals>> {
        let Some(line) = errors.lines().rfind(|line| line.contains("floor: ")) else { return Ok(None) };
        let numbers = Numbers::parse(line);
        let get = |name| numbers.get(name).map(|number| number as u64);
        let counts = Counts {
            kernels: get("kernels")?,
            copies: get("copies")?,
            copy_bytes: get("copy_bytes")?,
            fills: get("fills")?,
            astray: get("dropped")?,
        };
        Ok(Some(Totals { counts, kernel_ns: get("kernel_ns")?, ..Totals::default() }))
    }

    pub fn of_profile(machine: &Machine, profile: &Path) -> Result<Totals> {
        let report = report(machine, profile, &[])?;
        for warning in report["warnings"].as_array().into_iter().flatten() {
            println!("  warpath warns: {warning}");
        }
        Totals::of_report(&report)
    }

    fn of_report(report: &Value) -> Result<Totals> {
        let (mut counts, mut kernel_ns) = (Counts::default(), 0);
        for outcome in ["lost", "unfinished", "unmatched"] {
            let count = report["accounting"][outcome].as_u64();
            counts.astray += count.with_context(|| format!("the count of {outcome} work is unknown"))?;
        }
        for operation in report["operations"].as_array().into_iter().flatten() {
            let [count, gpu_ns, bytes] =
                ["count", "gpu_ns", "bytes"].map(|name| operation[name].as_u64().unwrap_or(0));
            match operation["kind"].as_str().unwrap_or_default() {
                "kernel" => (counts.kernels, kernel_ns) = (counts.kernels + count, kernel_ns + gpu_ns),
                "fill" => counts.fills += count,
                kind if kind.starts_with("copy_") => {
                    counts.copies += count;
                    counts.copy_bytes += bytes;
                }
                _ => {}
            }
        }
        let host_allocations = report["memory"]["host"]["allocations"].as_u64().unwrap_or(0);
        let inside = ["counted_kernels", "instruction_samples"].iter().any(|part| report[part].is_array());
        Ok(Totals { counts, kernel_ns, host_allocations, inside })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_report_and_the_floor_give_the_same_totals() {
        let report = json!({
            "accounting": {"lost": 1, "unfinished": 2, "unmatched": 4},
            "operations": [
                {"kind": "kernel", "count": 3, "gpu_ns": 30, "bytes": 0},
                {"kind": "kernel", "count": 2, "gpu_ns": 5, "bytes": 0},
                {"kind": "copy_to_host", "count": 1, "gpu_ns": 9, "bytes": 64},
                {"kind": "fill", "count": 6, "gpu_ns": 9, "bytes": 8},
                {"kind": "wait", "count": 9, "gpu_ns": 0, "bytes": 0},
            ],
        });
        let floor =
            "noise\nfloor: kernels=5 kernel_ns=35 copies=1 copy_bytes=64 fills=6 dropped=7 calls=12\n";
        let counts = Counts { kernels: 5, copies: 1, copy_bytes: 64, fills: 6, astray: 7 };
        assert_eq!(
            Totals::of_report(&report).unwrap(),
            Totals { counts, kernel_ns: 35, ..Totals::default() }
        );
        assert_eq!(
            Totals::of_floor(floor).unwrap(),
            Some(Totals { counts, kernel_ns: 35, ..Totals::default() })
        );
    }

    #[test]
    fn an_unknown_count_is_not_taken_for_zero() {
        let error = Totals::of_report(&json!({"accounting": {"lost": null}})).unwrap_err();
        assert_eq!(error.to_string(), "the count of lost work is unknown");
    }
}
