//! What tracing adds to one launch, by the benchmark's empty kernels and its PyTorch steps.

/// It adds 1.6 to 3.1 µs to an empty CUDA kernel, depending on the host.
const CUDA_NS: u64 = 2_500;
/// With NVIDIA's OpenCL driver it adds 8.5 to 10.6 µs.
const NVIDIA_OPENCL_NS: u64 = 8_500;
/// A launch of PyTorch's takes 6 to 9 µs longer in all. It has a Python path and a tensor, and the caches are cold.
pub(crate) const PYTHON_PATH_NS: u64 = 4_500;

/// The time added to a launch from native code on this device, if that has been measured.
pub(crate) fn tracing_ns(backend: &str, device: &str) -> Option<u64> {
    match backend {
        "cuda" => Some(CUDA_NS),
        "opencl" if device.contains("NVIDIA") => Some(NVIDIA_OPENCL_NS),
        _ => None,
    }
}
