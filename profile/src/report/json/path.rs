//! A call path in the JSON.

use serde::{Serialize, Serializer};

use crate::model::{Catalog, PathId, Role};

/// A path, as the list of its frames.
#[derive(Clone, Copy)]
pub(super) struct Path<'a>(pub &'a Catalog, pub PathId);

impl Serialize for Path<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Frame<'a> {
            function: &'a str,
            file: Option<&'a str>,
            line: Option<u32>,
            module: Option<&'a str>,
            kind: &'static str,
            own: bool,
        }
        serializer.collect_seq(self.0.path(self.1).into_iter().map(|id| self.0.frame(id)).map(|frame| {
            Frame {
                function: &frame.function,
                file: frame.file.as_deref(),
                line: frame.line,
                module: frame.module_name(),
                kind: frame.kind.into(),
                own: frame.role == Role::Own,
            }
        }))
    }
}
