//! The lines of Python that a compiler made a kernel from.

use warpath_gpu::Attribute;

/// The most lines that are kept for one kernel.
pub(super) const MAX_SOURCES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Source {
    pub(super) file: String,
    pub(super) line: u32,
    pub(super) function: String,
}

impl Source {
    /// Whether it lies in an installed package, and so not in the user's own code.
    pub(super) fn is_installed(&self) -> bool {
        self.file.contains("-packages/")
    }

    pub(super) fn attribute(&self) -> Attribute<'_> {
        Attribute::Source { file: &self.file, line: self.line, function: &self.function }
    }
}
