//! What each GPU can do at most: its floating-point operations in a second, and its blocks side by side.

use super::classes::is_plain_float32;

/// Dense TFLOP/s as the makers state them, without sparsity. The columns are float64, float32 on the ordinary units,
/// TF32, 16 bits and 8 bits. A 0 is a type that the GPU has no units for, or whose figure is not known.
///
/// A device has the first row whose words are all in its name.
const PEAKS: &[(&[&str], [f64; 5])] = &[
    // These have only a part of the chip that their names go on to give.
    (&["MIG"], [0.0; 5]),
    (&["NVL"], [0.0; 5]),
    (&["H100", "PCIe"], [51.2, 51.2, 378.0, 756.0, 1513.0]),
    (&["H100", "HBM3"], [66.9, 66.9, 494.7, 989.4, 1978.9]),
    (&["H200"], [66.9, 66.9, 494.7, 989.4, 1978.9]),
    (&["A100"], [19.5, 19.5, 156.0, 312.0, 0.0]),
    (&["A10"], [0.0, 31.2, 62.5, 125.0, 0.0]),
    (&["L40S"], [0.0, 91.6, 183.0, 362.0, 733.0]),
    (&["L4"], [0.0, 30.3, 60.0, 121.0, 242.0]),
    (&["T4"], [0.0, 8.1, 0.0, 65.0, 0.0]),
    (&["V100", "SXM2"], [7.8, 15.7, 0.0, 125.0, 0.0]),
    (&["V100", "PCIE"], [7.0, 14.0, 0.0, 112.0, 0.0]),
    (&["MI300X"], [0.0, 0.0, 0.0, 1307.4, 2614.9]),
];

/// Parts of the names of kernels that multiply float32 on tensor cores.
const TF32_KERNELS: [&str; 3] = ["tf32", "tensorop_s1688", "nvjet"];

/// The multiprocessors of NVIDIA's GPUs. A name that covers several models has the fewest of theirs.
#[rustfmt::skip]
const MULTIPROCESSORS: &[(&[&str], u64)] = &[
    (&["MIG"], 14), (&["H100", "PCIe"], 114), (&["H100"], 132), (&["H200"], 132), (&["GH200"], 132), (&["B200"], 148),
    (&["A100"], 108), (&["A10"], 72), (&["L40S"], 142), (&["L4"], 58), (&["T4"], 40), (&["V100"], 80), (&["RTX"], 16),
];

fn row<T: Copy>(table: &[(&[&str], T)], device: &str) -> Option<T> {
    let has = |word: &&str| device.split([' ', '-']).any(|part| part == *word);
    table.iter().find(|(words, _)| words.iter().all(has)).map(|&(_, value)| value)
}

/// How many multiprocessors a device has at least. Only CUDA's launch sizes count in blocks.
pub(crate) fn multiprocessors(backend: &str, device: &str) -> Option<u64> {
    row(MULTIPROCESSORS, device).filter(|_| backend == "cuda")
}

/// A device's peak in FLOP/s, for a kernel whose inputs have this type, as in `bfloat16`.
pub(crate) fn peak_flops(device: &str, dtype: &str, kernel: &str) -> Option<f64> {
    let peaks = row(PEAKS, device)?;
    let column = match dtype {
        "float64" => 0,
        "float32" if is_plain_float32(kernel) => 1,
        "float32" if TF32_KERNELS.iter().any(|part| kernel.contains(part)) => 2,
        "float16" | "bfloat16" => 3,
        _ if dtype.starts_with("float8") => 4,
        // Any other kernel on float32 may use either kind of unit.
        _ => return None,
    };
    Some(peaks[column] * 1e12).filter(|&peak| peak > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_is_known_only_for_a_whole_device_and_a_known_kind_of_unit() {
        let peak =
            |device, dtype, kernel| peak_flops(device, dtype, kernel).map(|peak| (peak / 1e12).round());
        assert_eq!(peak("NVIDIA A100-SXM4-80GB", "bfloat16", "k"), Some(312.0));
        assert_eq!(peak("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "bfloat16", "k"), None);
        assert_eq!(peak("NVIDIA RTX A1000", "bfloat16", "k"), None);
        assert_eq!(peak("NVIDIA H200", "float32", "cutlass_80_simt_sgemm_256x128_8x4_tn_align1"), Some(67.0));
        assert_eq!(peak("NVIDIA H200", "float32", "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n"), Some(495.0));
        assert_eq!(peak("NVIDIA H200", "float32", "k"), None);
    }
}
