//! The demo's solver on CUDA, for a machine whose NVIDIA driver comes without OpenCL, as in most containers.

#![expect(unsafe_code, reason = "it launches kernels")]

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, result, sys};
use cudarc::nvrtc::Ptx;

use super::input::{POINTS, Plan, prepare_input};

const BLOCK: u32 = 256;

pub fn is_present() -> bool {
    // SAFETY: it loads NVIDIA's driver library, as any CUDA program does. Without the check, cudarc would panic.
    (unsafe { sys::is_culib_present() }) && CudaContext::device_count().is_ok_and(|count| count > 0)
}

pub fn name() -> anyhow::Result<String> {
    Ok(result::device::get_name(result::device::get(0)?)?)
}

pub fn solve(plan: Plan) -> anyhow::Result<Vec<f32>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
    let (add_heat, diffuse) = (module.load_function("add_heat")?, module.load_function("diffuse")?);
    let size = LaunchConfig {
        grid_dim: (POINTS as u32 / BLOCK, 1, 1),
        block_dim: (BLOCK, 1, 1),
        shared_mem_bytes: 0,
    };
    let mut heat = vec![0.0; POINTS];

    let mut rod = stream.alloc_zeros::<f32>(POINTS)?;
    let mut spare = stream.alloc_zeros::<f32>(POINTS)?;
    let mut input = stream.alloc_zeros::<f32>(POINTS)?;
    for batch in 0..plan.batches {
        let _batch = warpath_ranges::range("batch");
        let prepared = prepare_input(batch);
        stream.memcpy_htod(&prepared, &mut input)?;
        // SAFETY: the kernels take two arrays of one float for each thread, and write only the first.
        unsafe {
            stream.launch_builder(&add_heat).arg(&mut rod).arg(&input).launch(size)?;
            for _ in 0..plan.steps / 2 {
                stream.launch_builder(&diffuse).arg(&mut spare).arg(&rod).launch(size)?;
                stream.launch_builder(&diffuse).arg(&mut rod).arg(&spare).launch(size)?;
            }
        }
        stream.memcpy_dtoh(&rod, &mut heat)?;
        stream.synchronize()?;
    }
    Ok(heat)
}
