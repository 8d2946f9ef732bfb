//! The attributes of an operation.

use std::str::FromStr;
use std::sync::Arc;

use crate::known::Class;
use crate::model::catalog::Frame;
use crate::text::{bytes, counted};

/// What is known of an operation beside its frames. Whatever is unknown is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Attributes {
    /// The innermost module of the model that it was done for.
    pub layer: Option<Layer>,
    /// The framework's operator that launched it, such as `aten::mm`.
    pub operator: Option<Arc<str>>,
    /// The part of a training step that it belongs to.
    pub phase: Option<Phase>,
    /// The tensors that its operator was given.
    pub inputs: Option<Arc<[Tensor]>>,
    /// What sort of work it is, if it is a kernel.
    pub class: Option<Class>,
    /// The lines that were fused into it, if it is a compiled kernel.
    pub sources: Vec<Frame>,
    /// The collective operation that it carries out.
    pub collective: Option<Collective>,
}

/// An exchange of data between ranks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Collective {
    /// Its name in NCCL, such as `AllReduce`.
    pub name: Arc<str>,
    /// The size of one rank's part of the data.
    pub bytes: u64,
    /// How many ranks take part, if that is known.
    pub ranks: Option<u32>,
}

impl Collective {
    /// What follows its name, as in `of 4.00 MiB among 8 ranks`.
    pub(crate) fn extent(&self) -> String {
        let ranks = self.ranks.map(|ranks| format!(" among {}", counted(ranks.into(), "rank")));
        format!("of {}{}", bytes(self.bytes), ranks.unwrap_or_default())
    }

    /// The bytes that must pass through the busiest link. Over its time this is the *bus bandwidth* of NCCL's tests, which can be
    /// held against the hardware's, however many ranks there are.
    pub fn bus_bytes(&self) -> Option<u64> {
        let others = self.ranks.filter(|&ranks| ranks > 1).map(|ranks| u128::from(ranks) - 1)?;
        let bytes = u128::from(self.bytes);
        let moved = match &*self.name {
            "AllReduce" => bytes * 2 * others / (others + 1),
            "AllGather" | "ReduceScatter" | "AlltoAll" | "Gather" | "Scatter" => bytes * others,
            "Broadcast" | "Reduce" | "Send" | "Recv" | "SendRecv" => bytes,
            _ => return None,
        };
        moved.try_into().ok()
    }
}

/// A module of a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Layer {
    /// Its name within the outermost module, as in `model.layers.5.mlp`.
    pub name: Arc<str>,
    /// The name of its type, as in `Linear`.
    pub type_name: Option<Arc<str>>,
}

/// An input of an operator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tensor {
    /// The type of its elements, as in `bfloat16`.
    pub dtype: String,
    /// Its size along each axis.
    pub shape: Vec<u64>,
}

/// A part of a training step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Phase {
    /// Running the model.
    Forward,
    /// Running a checkpointed part of it again, for the backward pass.
    Recompute,
    /// Computing gradients.
    Backward,
    /// Updating the weights.
    Optimizer,
}

/// The floating-point operations of all the operations of one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Flops {
    /// Their number, over the whole run.
    pub total: f64,
    /// It is scaled up from a sample of launches whose inputs differed.
    pub estimated: bool,
}

impl Attributes {
    /// The inputs in a line, as in `float32[64,128] float32[128,10]`.
    pub fn inputs_text(&self) -> Option<String> {
        let mut list = Vec::new();
        self.inputs
            .as_ref()?
            .iter()
            .for_each(|it| warpath_format::inputs::write(&mut list, &it.dtype, &it.shape));
        String::from_utf8(list).ok()
    }

    /// Each attribute's name in exports, in the order of [`Attributes::texts`].
    pub(crate) const NAMES: [&str; 7] =
        ["layer", "phase", "operator", "inputs", "class", "sources", "collective"];

    /// Each attribute as text.
    pub(crate) fn texts(&self) -> [Option<String>; Attributes::NAMES.len()] {
        let sources: Vec<_> = self.sources.iter().filter_map(Frame::location).collect();
        let collective = |Collective { name, bytes, ranks }: &Collective| {
            format!(
                "{name} bytes={bytes}{}",
                ranks.map(|ranks| format!(" ranks={ranks}")).unwrap_or_default()
            )
        };
        [
            self.layer.as_ref().map(|layer| layer.name.to_string()),
            self.phase.map(|phase| phase.name().into()),
            self.operator.as_deref().map(String::from),
            self.inputs_text(),
            self.class.map(|class| class.name().into()),
            (!sources.is_empty()).then(|| sources.join(" ")),
            self.collective.as_ref().map(collective),
        ]
    }
}

impl Layer {
    /// Whether it is, or lies in, a layer whose name ends in `pattern`. A part that ends in `*` stands for all that start so.
    pub fn is_within(&self, pattern: &str) -> bool {
        let (parts, wanted): (Vec<_>, Vec<_>) =
            (self.name.split('.').collect(), pattern.trim().trim_matches('.').split('.').collect());
        let fits = |(part, wanted): (&&str, &&str)| {
            wanted.strip_suffix('*').map_or(part == wanted, |start| part.starts_with(start))
        };
        parts.windows(wanted.len()).any(|run| run.iter().zip(&wanted).all(fits))
    }
}

impl Phase {
    /// Every phase, in the order in which a step runs them.
    pub const ALL: [Phase; 4] = [Phase::Forward, Phase::Recompute, Phase::Backward, Phase::Optimizer];

    /// Its name in JSON and on the command line.
    pub fn name(self) -> &'static str {
        ["forward", "recompute", "backward", "optimizer"][self as usize]
    }
}

impl FromStr for Phase {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Phase, Self::Err> {
        let known = Phase::ALL.into_iter().find(|phase| phase.name().eq_ignore_ascii_case(name.trim()));
        known.ok_or("the phases are forward, recompute, backward and optimizer")
    }
}
