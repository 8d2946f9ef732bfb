//! The operators and lines behind the kernels that `torch.compile` made.
//!
//! Inductor runs a graph through a generated Python file, the *wrapper*, which a `CompiledFxGraph` holds. That object keeps
//! the wrapper's text and several accounts of where it came from, also when it is loaded from a cache.

mod graph;

use std::sync::Arc;

use warpath_callpath::{Function, Inspector, Object, Subject};
use warpath_gpu::Attribute;

use self::graph::{Graph, Texts};
use crate::locks::ProcessMutex;

/// The graphs that were read last are kept, since the kernels of one graph are first launched one after another.
const KEPT_GRAPHS: usize = 4;

pub(super) fn explain(
    inspector: &mut Inspector,
    holder: Object,
    frames: &[(&Function, u32)],
) -> Vec<Arc<Subject>> {
    static GRAPHS: ProcessMutex<Vec<(String, Graph)>> = ProcessMutex::new();
    let Some(file) = text(inspector, holder, "cache_key").map(|key| key + ".py") else { return Vec::new() };
    let Some(&(_, line)) = frames.iter().find(|(function, _)| function.file.ends_with(file.as_bytes()))
    else {
        return Vec::new();
    };
    let mut graphs = GRAPHS.lock();
    let index = graphs.iter().position(|(known, _)| *known == file).unwrap_or_else(|| {
        graphs.truncate(KEPT_GRAPHS - 1);
        graphs.insert(0, (file, Graph::new(read(inspector, holder))));
        0
    });
    let call = graphs[index].1.call_at(line);
    let sources = call.sources.iter().map(|source| source.attribute());
    sources.chain(call.operators.as_deref().map(Attribute::Operator)).map(Attribute::subject).collect()
}

fn text(inspector: &mut Inspector, holder: Object, name: &str) -> Option<String> {
    let attribute = inspector.attribute(holder, name)?;
    inspector.text(attribute)
}

fn read(inspector: &mut Inspector, holder: Object) -> Texts {
    let entries = inspector.attribute(holder, "cache_linemap").and_then(|list| inspector.items(list));
    let line_map = entries.into_iter().flatten().filter_map(|entry| {
        let [line, stack] = inspector.items(entry)?[..] else { return None };
        Some((inspector.small_integer(line)?, inspector.text(stack).unwrap_or_default()))
    });
    let line_map = line_map.collect();
    let [wrapper, nodes, provenance] =
        ["source_code", "inductor_post_grad_graph_str", "inductor_provenance_stack_traces_str"]
            .map(|name| text(inspector, holder, name).unwrap_or_default());
    Texts { wrapper, nodes, line_map, provenance }
}
