//! A profile that has been read and analysed, from which every view is made.

use crate::analysis::{Analyser, Analysis, Query};
use crate::model::{Catalog, Process};
use crate::read::{Coverage, Error, Reader, Stretch};

/// An analysed profile.
pub struct Report {
    pub(super) catalog: Catalog,
    pub(super) analysis: Analysis,
    pub(super) coverage: Coverage,
    /// Some process is from a light run, whatever the coverage.
    pub(super) is_light: bool,
    pub(super) stretch: Option<Stretch>,
    /// How many rows each table shows, if not its own default.
    pub top: Option<usize>,
}

impl Report {
    /// Analyses the processes that `reader` has left. `progress` is told how many are done, and how many there are.
    pub fn read(reader: Reader, query: Query, progress: &dyn Fn(usize, usize)) -> Result<Report, Error> {
        Report::read_visiting(reader, query, progress, |_, _| Ok(()))
    }

    /// The same, showing each process to `visit` while it is in memory.
    pub(super) fn read_visiting<E: From<Error>>(
        mut reader: Reader,
        query: Query,
        progress: &dyn Fn(usize, usize),
        mut visit: impl FnMut(&Catalog, &Process) -> Result<(), E>,
    ) -> Result<Report, E> {
        let mut analyser = Analyser::new(query, reader.remaining());
        let mut is_light = false;
        reader.visit(progress, |catalog, process| {
            is_light |= process.is_light;
            analyser.add(catalog, process);
            visit(catalog, process)
        })?;
        let (coverage, stretch) = (reader.manifest().coverage, reader.stretch());
        let (catalog, missing) = reader.finish()?;
        Ok(Report {
            analysis: analyser.finish(&catalog, missing),
            catalog,
            coverage,
            is_light,
            stretch,
            top: None,
        })
    }
}

/// What is known of how times on different hosts compare.
pub(super) const CLOCK_CAVEAT: &str = "Times are exact within a host. Hosts are aligned by their Unix clocks, whose \
                                difference is not measured: expect milliseconds under NTP.";
