//! The layers, operators and classes that cells belong to.

use std::sync::Arc;

use serde::Serialize;

use crate::known::Class;
use crate::model::{Attributes, Collective, Numbered, Phase};
use crate::text::shown;

/// Many sets of attributes share a name, so they refer to their text by its index in `words`.
#[derive(Serialize)]
pub(super) struct AttributeTables {
    attributes: Vec<AttributeData>,
    words: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AttributeData {
    layer: Option<usize>,
    phase: Option<usize>,
    operator: Option<usize>,
    inputs: Option<usize>,
    class: Option<usize>,
    collective: Option<usize>,
    /// What one such collective moves through the busiest link.
    bus_bytes: u64,
}

impl AttributeTables {
    pub(super) fn of(all: &Numbered<Arc<Attributes>>) -> AttributeTables {
        let mut words = Numbered::default();
        let mut word = |text: Option<&str>| text.map(|text| words.insert_full(shown(text)).0);
        let attributes = all.iter().map(|attributes| AttributeData {
            layer: word(attributes.layer.as_ref().map(|layer| &*layer.name)),
            phase: word(attributes.phase.map(Phase::name)),
            operator: word(attributes.operator.as_deref()),
            inputs: word(attributes.inputs_text().as_deref()),
            class: word(attributes.class.map(Class::name)),
            collective: word(
                attributes.collective.as_ref().map(|it| format!("{} {}", it.name, it.extent())).as_deref(),
            ),
            bus_bytes: attributes.collective.as_ref().and_then(Collective::bus_bytes).unwrap_or(0),
        });
        AttributeTables { attributes: attributes.collect(), words: words.into_iter().collect() }
    }
}
