//! Joins Inductor's accounts of one compiled graph, to say what each line of its wrapper launches.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::frameworks::sources::{MAX_SOURCES, Source};

const SOURCE_NODES: &str = " Source Nodes: [";
const HANDLE: &str = "# [Provenance debug handles] ";

#[derive(Default)]
pub(super) struct Texts {
    /// Above each kernel's definition, and each call, a comment lists the operators and the nodes that went into it.
    pub(super) wrapper: String,
    /// The graph as Python code. A comment before each run of nodes gives the line that they come from.
    pub(super) nodes: String,
    /// From some lines of the wrapper on, the Python stack of the last node of the next call. It is empty if the graph was
    /// cut into parts for CUDA graphs.
    pub(super) line_map: Vec<(u32, String)>,
    /// As JSON, all the stacks of each call. It is empty unless `INDUCTOR_PROVENANCE` is set.
    pub(super) provenance: String,
}

/// What one line of the wrapper launches.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Call {
    /// The operators that were fused, as in `aten::add+aten::relu`. A call of one of PyTorch's own operators has none here.
    pub(super) operators: Option<String>,
    /// The line that most of it comes from is first.
    pub(super) sources: Vec<Source>,
}

pub(super) struct Graph {
    texts: Texts,
    /// Where each line of the wrapper lies.
    lines: Vec<Range<usize>>,
    /// The source of each node, and how many separate runs of nodes each source has.
    nodes: FxHashMap<String, Source>,
    runs: FxHashMap<Source, usize>,
    /// For each kernel, the line of its definition and how many calls it has.
    kernels: FxHashMap<String, (usize, usize)>,
    stacks: FxHashMap<String, Vec<String>>,
}

impl Graph {
    pub(super) fn new(texts: Texts) -> Graph {
        let (mut nodes, mut runs, mut source) = (FxHashMap::default(), FxHashMap::default(), None);
        for line in texts.nodes.lines().map(str::trim) {
            if let Some(comment) = line.strip_prefix("# ") {
                source = comment.split_once("File: ").and_then(|(_, place)| commented_source(place));
                source.iter().for_each(|source| *runs.entry(source.clone()).or_default() += 1);
            } else if let Some((name, source)) = line.split([':', ' ']).next().zip(source.clone()) {
                nodes.insert(name.to_owned(), source);
            }
        }
        let (mut lines, mut kernels) =
            (Vec::<Range<usize>>::new(), FxHashMap::<_, (usize, usize)>::default());
        for line in texts.wrapper.split_inclusive('\n') {
            if let Some((kernel, _)) = line.split_once(" = async_compile.") {
                kernels.insert(kernel.to_owned(), (lines.len(), 0));
            } else if let Some((_, calls)) =
                line.trim().split_once(".run(").and_then(|(kernel, _)| kernels.get_mut(kernel))
            {
                *calls += 1;
            }
            let start = lines.last().map_or(0, |last| last.end);
            lines.push(start..start + line.len());
        }
        let stacks = serde_json::from_str(&texts.provenance).unwrap_or_default();
        Graph { texts, lines, nodes, runs, kernels, stacks }
    }

    /// The wrapper's lines before the one at `index`, the nearest first.
    fn above(&self, index: usize) -> impl Iterator<Item = &str> + Clone {
        self.lines[..index.min(self.lines.len())]
            .iter()
            .rev()
            .map(|line| self.texts.wrapper[line.clone()].trim())
    }

    /// `line` counts from 1.
    pub(super) fn call_at(&self, line: u32) -> Call {
        let mut above = self.above(line as usize);
        let kernel = above
            .next()
            .and_then(|code| code.split_once(".run("))
            .and_then(|(kernel, _)| self.kernels.get(kernel));
        // Between a call and its comments lie only lines that work out its stream and its sizes.
        let comments = above.take_while(|line| {
            line.starts_with('#') || line.contains("get_raw_stream") || line.contains("numel = ")
        });
        let comment = comments.clone().find(|line| line.contains(SOURCE_NODES)).unwrap_or("");
        let operators = kernel
            .and(list(comment, "Original ATen: ["))
            .map(|list| list.replace('.', "::").replace(", ", "+"));

        let handle = comments.clone().find_map(|line| self.stacks.get(line.strip_prefix(HANDLE)?));
        let mut found: Vec<_> = handle.into_iter().flatten().flat_map(|stack| ends_of(stack)).collect();
        if found.is_empty() {
            found.extend(
                kernel.into_iter().flat_map(|&(definition, calls)| self.fused(definition, calls, comment)),
            );
            let mapped = self.texts.line_map.iter().rfind(|(from, _)| *from <= line);
            found.extend(mapped.into_iter().flat_map(|(_, stack)| ends_of(stack)));
        }
        Call { operators: operators.filter(|list| !list.is_empty()), sources: most_frequent(found) }
    }

    /// The source of each node that went into a kernel's definition, if that definition speaks for the call with this comment.
    fn fused(&self, definition: usize, calls: usize, comment: &str) -> Vec<Source> {
        let mut comments = self.above(definition).take_while(|line| line.starts_with('#'));
        let nodes = comments
            .clone()
            .filter_map(|line| line.split_once(" => "))
            .flat_map(|(_, nodes)| nodes.split(", "));
        let sources: Vec<_> = nodes.filter_map(|node| self.nodes.get(node)).cloned().collect();
        // Equal kernels are defined once, for their first call. A later call is taken to come from the same lines only if its
        // nodes have the same names but for their numbers, and those lines were run often enough.
        let [first, this] = [comments.find(|line| line.contains(SOURCE_NODES)).unwrap_or(""), comment]
            .map(|comment| list(comment, SOURCE_NODES).unwrap_or(""));
        let stems = |list: &str| list.replace(|letter: char| letter.is_ascii_digit() || letter == '_', "");
        let is_repeat =
            stems(first) == stems(this) && sources.iter().any(|source| self.runs[source] >= calls);
        if first == this || is_repeat { sources } else { Vec::new() }
    }
}

fn list<'a>(comment: &'a str, opening: &str) -> Option<&'a str> {
    comment.split_once(opening)?.1.split(']').next()
}

/// Reads `model.py:6 in forward, code: …`.
fn commented_source(text: &str) -> Option<Source> {
    let (place, function) = text.split(", code: ").next()?.rsplit_once(" in ")?;
    let (file, line) = place.rsplit_once(':')?;
    Some(Source { file: file.into(), line: line.parse().ok()?, function: function.into() })
}

/// A traceback's innermost frame and, if that is an installed package's, its innermost that is not.
fn ends_of(stack: &str) -> impl Iterator<Item = Source> {
    let mut frames = stack.lines().rev().filter_map(|line| {
        let (file, rest) = line.trim().strip_prefix("File \"")?.split_once("\", line ")?;
        let (line, function) = rest.split_once(", in ")?;
        Some(Source { file: file.into(), line: line.parse().ok()?, function: function.into() })
    });
    let innermost = frames.next();
    let own = innermost
        .as_ref()
        .filter(|source| source.is_installed())
        .and_then(|_| frames.find(|source| !source.is_installed()));
    innermost.into_iter().chain(own)
}

fn most_frequent(mut found: Vec<Source>) -> Vec<Source> {
    found.sort();
    let mut runs: Vec<_> = found.chunk_by(|one, next| one == next).collect();
    runs.sort_by_key(|run| Reverse(run.len()));
    runs.into_iter().take(MAX_SOURCES).map(|run| run[0].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRAPPER: &str = "\
# Topologically Sorted Source Nodes: [x, tanh, sin], Original ATen: [aten._to_copy, aten.tanh, aten.sin]
# Source node to ATen node mapping:
#   sin => sin
#   tanh => tanh
#   x => convert
# Graph fragment:
#   %sin = call_function[target=torch.ops.aten.sin.default]
triton_poi_0 = async_compile.triton('triton_poi_0', source)
def call(args):
    # Topologically Sorted Source Nodes: [x, tanh, sin], Original ATen: [aten._to_copy, aten.tanh, aten.sin]
    stream0 = get_raw_stream(0)
    triton_poi_0.run(arg0, buf0, stream=stream0)
    # Topologically Sorted Source Nodes: [linear], Original ATen: [aten.t, aten.mm]
    # [Provenance debug handles] extern_kernels.mm:2
    extern_kernels.mm(buf0, arg1, out=buf1)
    # Topologically Sorted Source Nodes: [x_1, tanh_1, sin_1], Original ATen: [aten._to_copy, aten.tanh, aten.sin]
    triton_poi_0.run(buf1, buf2, stream=stream0)
";
    const NODES: &str = "
        # File: /m.py:5 in f, code: x = y.float()
        convert: \"f32[4]\" = convert_element_type(arg0)
        # File: /m.py:6 in f, code: return x.tanh().sin()
        tanh: \"f32[4]\" = tanh(convert)
        sin: \"f32[4]\" = sin(tanh)
";
    const STACK: &str =
        "  File \"/m.py\", line 9, in g\n    net(x)\n  File \"/site-packages/n.py\", line 70, in forward\n";

    fn lines(texts: Texts, at: u32) -> (Option<String>, Vec<u32>) {
        let call = Graph::new(Texts { wrapper: WRAPPER.into(), ..texts }).call_at(at);
        (call.operators, call.sources.iter().map(|source| source.line).collect())
    }

    fn with_nodes(times: usize) -> Texts {
        Texts { nodes: NODES.repeat(times), ..Texts::default() }
    }

    #[test]
    fn a_fused_kernel_has_its_operators_and_its_lines_with_the_heaviest_first() {
        assert_eq!(
            lines(with_nodes(1), 12),
            (Some("aten::_to_copy+aten::tanh+aten::sin".into()), vec![6, 5])
        );
    }

    #[test]
    fn a_reused_kernel_has_the_lines_of_its_definition_only_if_they_ran_again() {
        assert_eq!(lines(with_nodes(1), 17).1, [0; 0]);
        assert_eq!(lines(with_nodes(2), 17).1, [6, 5]);
    }

    #[test]
    fn a_library_s_kernel_has_the_lines_of_the_line_map_or_of_the_provenance() {
        assert_eq!(
            lines(Texts { line_map: vec![(12, STACK.into())], ..with_nodes(1) }, 15),
            (None, vec![9, 70])
        );
        let provenance = serde_json::json!({"extern_kernels.mm:2": [STACK]}).to_string();
        assert_eq!(lines(Texts { provenance, ..with_nodes(1) }, 15), (None, vec![9, 70]));
    }
}
