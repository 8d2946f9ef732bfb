//! The summary that `run` and `attach` print when they end.

use std::io::{self, Write};
use std::path::Path;

use warpath_profile::analysis::Query;
use warpath_profile::report::Report;
use warpath_profile::report::terminal::Printout;
use warpath_profile::{Options, Reader};

use crate::terminal::{Progress, screen_of};

/// Prints a profile's summary on stderr.
///
/// With `quiet` it prints nothing, but still resolves and stores the symbols, so that the profile opens on any machine.
pub fn print(dir: &Path, options: &Options, quiet: bool) -> anyhow::Result<()> {
    let reader = Reader::open(dir, options)?;
    let report = Progress::during(|progress| Report::read(reader, Query::default(), progress))?;
    if !quiet {
        let mut out = Printout::new(screen_of(io::stderr()));
        report.print_summary(&mut out, dir);
        io::stderr().write_all(out.finish().as_bytes())?;
    }
    Ok(())
}
