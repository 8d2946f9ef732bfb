//! The rules about a model's own work: a layer that is far dearer than its siblings, casts, and slow float32 products.

use super::scene::{Scene, Words};
use crate::analysis::{Entry, Finding, FindingKind, Stage};
use crate::known::{Class, is_plain_float32};
use crate::model::{Metric, PathId, total};
use crate::text::{count, counted, duration};

/// The most layers that get a finding.
const MAX_LAYERS: usize = 3;

pub(super) fn find(scene: &Scene) -> Vec<Finding> {
    dear_layers(scene).into_iter().chain(casts(scene)).chain(plain_float32(scene)).collect()
}

fn dear_layers(scene: &Scene) -> Vec<Finding> {
    let Some(layers) = scene.analysis.layers(Metric::GpuTime, Stage::Steady) else { return Vec::new() };
    let findings = layers.model.walk().into_iter().filter_map(|(_, layer)| {
        let (excess, gpu_ns) = (layer.excess?, layer.total.value);
        let evidence = format!(
            "It took {} of GPU time, which is {:.1} times the {} that is usual for its {}.",
            duration(gpu_ns),
            gpu_ns as f64 / excess.usual as f64,
            duration(excess.usual),
            counted(excess.siblings as u64, "sibling")
        );
        let noun = if layer.name.starts_with(|first: char| first.is_ascii_digit()) { "Layer " } else { "" };
        let title = format!("{noun}{} is far dearer than its siblings", layer.name).into();
        let advice = "If it is not meant to be larger, compare its shapes with theirs: --view operators --by-shape, with --layer.";
        let (stake_ns, path) = (gpu_ns - excess.usual, scene.analysis.entries[layer.heaviest].path);
        scene.matters(stake_ns, 5).then(|| scene.finding(FindingKind::DearLayer, stake_ns, path, Words { title, evidence, advice }))
    });
    findings.take(MAX_LAYERS).collect()
}

/// The GPU time, the number and the heaviest path of the chosen kernels, if they take this percentage of the time.
fn dear_kernels(scene: &Scene, percent: u64, chosen: impl Fn(&Entry) -> bool) -> Option<(u64, u64, PathId)> {
    let lines = scene.lines(|entry, metrics| chosen(entry).then_some(metrics.gpu_ns));
    let gpu_ns = total(lines.iter().map(|line| line.value));
    let heaviest = lines.first().filter(|_| scene.matters(gpu_ns, percent))?;
    Some((gpu_ns, total(lines.iter().map(|line| line.metrics.count)), heaviest.top.path))
}

fn casts(scene: &Scene) -> Option<Finding> {
    let (gpu_ns, kernels, path) =
        dear_kernels(scene, 15, |entry| entry.attributes.class == Some(Class::Cast))?;
    let evidence =
        format!("{} kernels did nothing but change the type of a tensor's elements.", count(kernels));
    let advice = "Keep tensors in the type that they are used in. Store frozen weights in bfloat16, so that autocast need not convert them at each use.";
    Some(scene.finding(
        FindingKind::Casts,
        gpu_ns,
        path,
        Words { title: "Time spent in casts".into(), evidence, advice },
    ))
}

/// Only a model's products count. Other programs mostly need every bit of their float32.
fn plain_float32(scene: &Scene) -> Option<Finding> {
    let (gpu_ns, kernels, path) = dear_kernels(scene, 25, |entry| {
        entry.attributes.layer.is_some() && is_plain_float32(scene.catalog.name(entry.name))
    })?;
    let evidence = format!(
        "{} products and convolutions ran on the ordinary units, which are several times slower.",
        count(kernels)
    );
    let advice = "If the model can do with less precision, call torch.set_float32_matmul_precision(\"high\"), or use autocast.";
    let words = Words { title: "float32 products that use no tensor cores".into(), evidence, advice };
    Some(scene.finding(FindingKind::NoTensorCores, gpu_ns, path, words))
}
