//! The demo's solver on OpenCL.

#![expect(unsafe_code, reason = "it launches kernels")]

use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_device_type};

use super::input::{POINTS, Plan, prepare_input};

const SOURCE: &str = "
kernel void add_heat(global float *rod, global const float *input) {
    rod[get_global_id(0)] += input[get_global_id(0)];
}
kernel void diffuse(global float *next, global const float *rod) {
    uint i = get_global_id(0), last = get_global_size(0) - 1;
    next[i] = 0.5f * rod[i] + 0.25f * (rod[(i - 1) & last] + rod[(i + 1) & last]);
}";

pub fn device(kind: cl_device_type) -> Option<Device> {
    let platforms = get_platforms().ok()?;
    platforms.iter().find_map(|platform| platform.get_devices(kind).ok()?.first().copied()).map(Device::new)
}

pub fn solve(device: Device, plan: Plan) -> anyhow::Result<Vec<f32>> {
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "").map_err(anyhow::Error::msg)?;
    let (add_heat, diffuse) = (Kernel::create(&program, "add_heat")?, Kernel::create(&program, "diffuse")?);
    let mut heat = vec![0.0; POINTS];

    // SAFETY: every buffer and slice holds `POINTS` floats, and the kernels take two such buffers and stay within
    // them. Copies block, so no slice is used after its call.
    unsafe {
        let buffer = || Buffer::<f32>::create(&context, CL_MEM_READ_WRITE, POINTS, ptr::null_mut());
        let (mut rod, spare, mut input) = (buffer()?, buffer()?, buffer()?);
        let call = |kernel, to: &Buffer<f32>, from: &Buffer<f32>| {
            let mut call = ExecuteKernel::new(kernel);
            call.set_arg(to).set_arg(from).set_global_work_size(POINTS);
            call
        };

        queue.enqueue_fill_buffer(&mut rod, &[0.0], 0, size_of_val(&heat[..]), &[])?;
        for batch in 0..plan.batches {
            let _batch = warpath_ranges::range("batch");
            let prepared = prepare_input(batch);
            queue.enqueue_write_buffer(&mut input, CL_BLOCKING, 0, &prepared, &[])?;
            call(&add_heat, &rod, &input).enqueue_nd_range(&queue)?;
            for _ in 0..plan.steps / 2 {
                call(&diffuse, &spare, &rod).enqueue_nd_range(&queue)?;
                call(&diffuse, &rod, &spare).enqueue_nd_range(&queue)?;
            }
            queue.enqueue_read_buffer(&rod, CL_BLOCKING, 0, &mut heat, &[])?;
        }
    }
    Ok(heat)
}
