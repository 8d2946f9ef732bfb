//! `--fail-on`: a profile as a test that can fail.

use warpath_format::Space;

use super::Report;
use crate::known::Framework;
use crate::model::{Figure, MissingKind, total};
use crate::text::{bytes, counted};

const HOW_TO_ALLOW: &str = "To judge what is there all the same, pass --allow-incomplete.";

impl Report {
    /// Why the profile fails on leaks: the leaks themselves, and whatever keeps others from being ruled out.
    pub fn fails_on_leaks(&self, allow_incomplete: bool) -> Vec<String> {
        let doubt = self
            .analysis
            .missing
            .why_not_whole(&[Figure::Memory])
            .map(|why| format!("the profile is incomplete. {why}"));
        // But for a light run, the tensors of a framework that shows them are absent only from a profile that is too old to have any.
        let pools = self.analysis.device_memory.iter().flat_map(|memory| self.analysis.unseen_pools(memory));
        let pools = pools.filter_map(|Framework { name, pool_off, shows_tensors, .. }| match shows_tensors {
            false => Some(format!("none can be seen inside {name}'s pool. To turn that off, {pool_off}.")),
            true => self.is_light.then(|| format!("--light does not look inside {name}'s pool.")),
        });
        let doubts = doubt
            .into_iter()
            .chain(pools)
            .filter(|_| !allow_incomplete)
            .map(|why| format!("{why} {HOW_TO_ALLOW}"));
        self.growth()
            .into_iter()
            .chain(self.leaks())
            .chain(doubts)
            .map(|reason| format!("leaks: {reason}"))
            .collect()
    }

    /// Why the profile fails on lost records. With `allow_incomplete`, only records that were dropped count.
    pub fn fails_on_lost(&self, allow_incomplete: bool) -> Vec<String> {
        let missing = &self.analysis.missing;
        let reason = match allow_incomplete {
            true => missing.reasons(|kind| matches!(kind, MissingKind::Lost | MissingKind::LostMemory)),
            false => missing.why_not_whole(Figure::MEASURED),
        };
        Vec::from_iter(reason.map(|reason| format!("lost: {reason}")))
    }

    fn growth(&self) -> Option<String> {
        let growth = self.analysis.tensor_memory.as_ref()?.growth.first()?;
        let line = self.catalog.lead(growth.path).label(&self.catalog);
        Some(format!("{line} holds {} of tensors, and gains {}", bytes(growth.bytes), growth.gain))
    }

    fn leaks(&self) -> Option<String> {
        let spaces = || self.analysis.memories().filter(|&(space, _)| space != Space::Tensors);
        let leaks = || spaces().flat_map(|(_, memory)| &memory.leaks);
        let largest = self.catalog.lead(leaks().max_by_key(|held| held.bytes)?.path).label(&self.catalog);
        let (size, blocks) = (total(leaks().map(|held| held.bytes)), total(leaks().map(|held| held.count)));
        Some(format!("{} in {} never freed, the most from {largest}", bytes(size), counted(blocks, "block")))
    }
}
