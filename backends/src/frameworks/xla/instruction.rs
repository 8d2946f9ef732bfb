//! Works out an instruction's layer, phase, operator and lines from the texts by which XLA describes it.
//!
//! Each operation that went into an instruction has a name such as `jit(step)/transpose(jvp(Net))/Dense_0/dot_general`. XLA
//! gives the start that the whole function shares in the module's title, the part that the instruction shares in the thunk's
//! title, and the rest beside the operation's Python stack. The stacks are merged into a tree, one frame a line:
//!
//! ```text
//! - /home/ana/train.py:14:8[step]
//! -- /home/ana/train.py:9:11[Net.__call__] Dense_0/add
//! ```

use warpath_gpu::Attribute;

use crate::frameworks::sources::{MAX_SOURCES, Source};

/// Parts of a name that come from JAX's control flow, and name no layer.
const NO_LAYERS: &str = "while body cond checkpoint remat rematted_computation closed_call custom_jvp_call custom_vjp_call shard_map";

/// The value of a key in a title such as `Thunk:#name=a,hlo_op=b#`.
pub(super) fn field<'a>(title: &'a str, key: &str) -> Option<&'a str> {
    let (start, _) = title
        .match_indices(key)
        .find(|&(at, _)| title[..at].ends_with(['#', ',']) && title[at + key.len()..].starts_with('='))?;
    let value = title[start + key.len() + 1..].trim_end_matches('#');
    // A name may hold commas, so only a known key ends it.
    let ends = [",hlo_", ",program_id=", ",unique_hlo_op_id="].iter().filter_map(|next| value.find(next));
    Some(&value[..ends.min().unwrap_or(value.len())])
}

/// Reads `file:line:column[function] name`, and gives the name too. The column, the function and the name may be absent.
fn parse_frame(text: &str) -> Option<(Source, String)> {
    let text = text.replace("&lt;", "<").replace("&gt;", ">");
    let starts_number = |&at: &usize| text[at + 1..].starts_with(|letter: char| letter.is_ascii_digit());
    let (file, rest) = text.split_at(text.match_indices(':').map(|(at, _)| at).find(starts_number)?);
    let (numbers, rest) = rest.split_at(rest.find(['[', ' ']).unwrap_or(rest.len()));
    let (function, name) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", rest));
    let line = numbers.split(':').nth(1)?.parse().ok()?;
    Some((Source { file: file.into(), line, function: function.into() }, name.trim().into()))
}

/// One operation that went into an instruction.
struct Operation {
    layer: String,
    phase: Option<&'static str>,
    primitive: String,
    /// The innermost frame of the user's own, or else the innermost of all.
    source: Option<Source>,
}

impl Operation {
    fn new(name: &str, stack: &[Source]) -> Operation {
        let mut scopes = Vec::new();
        let primitive = parts(name).last().filter(|last| !last.ends_with(')')).unwrap_or("");
        add_scopes(&name[..name.len() - primitive.len()], &mut scopes);
        let layer = scopes.join(".");
        let phase =
            if stack.iter().any(|frame| frame.file.contains("/optax/") && !frame.file.contains("/losses/")) {
                Some("optimizer")
            } else if name.contains("rematted_computation") {
                Some("recompute")
            } else if name.contains("transpose(") {
                Some("backward")
            } else {
                (name.contains("jvp(") || !layer.is_empty()).then_some("forward")
            };
        let source = stack.iter().rfind(|frame| !frame.is_installed()).or(stack.last()).cloned();
        Operation { layer, phase, primitive: primitive.split('[').next().unwrap_or("").into(), source }
    }

    fn is_product(&self) -> bool {
        self.primitive == "dot_general" || self.primitive.starts_with("conv_general")
    }
}

/// Splits a name at the slashes that lie outside all brackets.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    name.split(move |letter| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        letter == '/' && depth == 0
    })
}

/// A transformation such as `jvp(Net)` wraps the scope that it was applied to, but `jit(f)` wraps the name of a function.
fn add_scopes<'a>(name: &'a str, scopes: &mut Vec<&'a str>) {
    for part in parts(name).filter(|part| !part.is_empty()) {
        match part.strip_suffix(')').and_then(|part| part.split_once('(')) {
            Some(("jit" | "pjit" | "pmap", _)) => {}
            Some((_, inner)) => add_scopes(inner, scopes),
            None if NO_LAYERS.split(' ').any(|word| word == part)
                || part.starts_with("branch_")
                || part.contains("->") => {}
            None => scopes.push(part),
        }
    }
}

pub(super) struct Instruction(Vec<Operation>);

impl Instruction {
    /// Each pair holds the module's text, and then the thunk's.
    pub(super) fn read([module_title, title]: [&str; 2], [common_stack, stacks]: [&str; 2]) -> Instruction {
        let shared = [field(module_title, "prefix"), field(title, "name")];
        let mut stack: Vec<_> =
            common_stack.lines().filter_map(parse_frame).map(|(frame, _)| frame).collect();
        let operation = |rest: &str, stack: &[Source]| {
            let parts: Vec<_> =
                shared.into_iter().flatten().chain([rest]).filter(|part| !part.is_empty()).collect();
            Operation::new(&parts.join("/"), stack)
        };
        let frames = stacks.lines().filter_map(|line| {
            let (dashes, frame) = line.split_once(' ')?;
            Some((dashes.len(), parse_frame(frame)?))
        });
        let (mut frames, common, mut operations) = (frames.peekable(), stack.len(), Vec::new());
        while let Some((depth, (frame, rest))) = frames.next() {
            stack.truncate(common + depth.saturating_sub(1));
            stack.push(frame);
            if !rest.is_empty() || frames.peek().is_none_or(|(next, _)| *next <= depth) {
                operations.push(operation(&rest, &stack));
            }
        }
        if operations.is_empty() {
            operations.push(operation("", &stack));
        }
        // A product's own operation can lose its name as XLA rewrites it. It then belongs to the layer that is fused with it.
        if field(title, "hlo_op").is_some_and(|name| name.starts_with("gemm_fusion"))
            && !operations.iter().any(Operation::is_product)
        {
            let layered = operations.iter_mut().filter(|operation| !operation.layer.is_empty());
            layered.for_each(|operation| operation.primitive = "dot_general".into());
        }
        // The compiled function's own name is no layer.
        let function = field(module_title, "hlo_module").and_then(|name| name.strip_prefix("jit_"));
        operations
            .iter_mut()
            .filter(|it| Some(&*it.layer) == function)
            .for_each(|operation| operation.layer.clear());
        Instruction(operations)
    }

    /// A fusion belongs where its product does, or else where most of its operations do.
    pub(super) fn attributes(&self) -> impl Iterator<Item = Attribute<'_>> {
        let weight = |like: &dyn Fn(&Operation) -> bool| {
            let alike = || self.0.iter().filter(|other| like(other));
            (alike().any(Operation::is_product), alike().count())
        };
        let main = self.0.iter().max_by_key(|it| {
            (weight(&|other| (&other.layer, other.phase) == (&it.layer, it.phase)), it.is_product())
        });
        let named = main.into_iter().flat_map(|main| {
            let is_alone = main.is_product() || self.0.iter().all(|other| other.primitive == main.primitive);
            let operator =
                Some(if is_alone { &*main.primitive } else { "fusion" }).filter(|name| !name.is_empty());
            let layer = Some(&*main.layer).filter(|layer| !layer.is_empty());
            [operator.map(Attribute::Operator), main.phase.map(Attribute::Phase), layer.map(Attribute::Layer)]
        });
        let mut sources: Vec<&Source> = Vec::new();
        for source in self.0.iter().filter_map(|operation| operation.source.as_ref()) {
            sources.extend((!sources.contains(&source)).then_some(source));
        }
        sources.sort_by_cached_key(|&source| {
            std::cmp::Reverse(weight(&|other| other.source.as_ref() == Some(source)))
        });
        let sources = sources.into_iter().take(MAX_SOURCES);
        sources.map(Source::attribute).chain(named.flatten())
    }
}

#[cfg(test)]
mod tests {
    use Attribute::{Layer, Operator, Phase};

    use super::*;

    const MODULE: &str = "XlaModule:#prefix=jit(step),hlo_module=jit_step,program_id=7#";
    const COMMON: &str = "\n/a b/train.py:30:4[&lt;module&gt;]\n";

    fn source(line: u32, function: &str) -> Attribute<'_> {
        Attribute::Source { file: "/a b/train.py", line, function }
    }

    #[test]
    fn a_product_has_its_layer_phase_and_the_innermost_line_of_the_user() {
        let title =
            "Thunk:#name=transpose(jvp(Net))/Dense_0/ab,bc->ac/dot_general,hlo_op=gemm.1,unique_hlo_op_id=9#";
        let stacks = "\n- /a b/train.py:9:11[Net.__call__]\n-- /v/site-packages/flax/linen/linear.py:287:8[Dense.__call__]\n";
        let expected =
            [source(9, "Net.__call__"), Operator("dot_general"), Phase("backward"), Layer("Net.Dense_0")];
        assert_eq!(
            Vec::from_iter(Instruction::read([MODULE, title], [COMMON, stacks]).attributes()),
            expected
        );
    }

    #[test]
    fn a_fusion_goes_where_most_of_its_operations_do() {
        let stacks = "\n- /a b/train.py:4:1[f] A/add\n- /a b/train.py:5:1[g] B/jit(gelu)/mul\n- /a b/train.py:5:9[g] B/tanh\n";
        let instruction =
            Instruction::read([MODULE, "Thunk:#name=jvp(Net),hlo_op=loop_fusion#"], [COMMON, stacks]);
        let expected = [source(5, "g"), source(4, "f"), Operator("fusion"), Phase("forward"), Layer("Net.B")];
        assert_eq!(Vec::from_iter(instruction.attributes()), expected);
    }

    #[test]
    fn a_product_that_is_fused_with_an_update_stays_in_its_layer() {
        let stacks = "\n- /a b/train.py:4:1[f] mul\n- /a b/train.py:4:9[f] sub\n- /a b/train.py:5:1[g] transpose(jvp(B))/transpose\n";
        let instruction = Instruction::read([MODULE, "Thunk:#hlo_op=gemm_fusion_dot.5#"], [COMMON, stacks]);
        let expected =
            [source(5, "g"), source(4, "f"), Operator("dot_general"), Phase("backward"), Layer("B")];
        assert_eq!(Vec::from_iter(instruction.attributes()), expected);
    }

    #[test]
    fn an_update_is_the_optimizer_s_and_a_bare_instruction_has_the_common_line() {
        let stacks = "\n- /a b/train.py:16:2[step]\n-- /v/site-packages/optax/_src/update.py:45:3[apply]\n";
        let update = Instruction::read([MODULE, "Thunk:#name=add,hlo_op=x#"], [COMMON, stacks]);
        assert_eq!(
            Vec::from_iter(update.attributes()),
            [source(16, "step"), Operator("add"), Phase("optimizer")]
        );
        let bare = Instruction::read([MODULE, "Thunk:#hlo_op=copy.1#"], [COMMON, "\n"]);
        assert_eq!(Vec::from_iter(bare.attributes()), [source(30, "<module>")]);
    }
}
