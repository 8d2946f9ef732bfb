// Streams chunks through the GPU from pinned memory, with copies hidden behind kernels.
__global__ void iterate(float *values) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = values[i];
    for (int round = 0; round < 4000; round++) value = __sinf(value) + 0.5f;
    values[i] = value;
}

int main() {
    const int count = 1 << 22, bytes = count * sizeof(float), lanes = 3;
    float *host[lanes], *device[lanes];
    cudaStream_t streams[lanes];
    for (int lane = 0; lane < lanes; lane++) {
        cudaMallocHost(&host[lane], bytes);
        cudaMalloc(&device[lane], bytes);
        cudaStreamCreate(&streams[lane]);
    }
    for (int chunk = 0; chunk < 360; chunk++) {
        int lane = chunk % lanes;
        cudaStreamSynchronize(streams[lane]);
        cudaMemcpyAsync(device[lane], host[lane], bytes, cudaMemcpyHostToDevice, streams[lane]);
        iterate<<<count / 256, 256, 0, streams[lane]>>>(device[lane]);
        cudaMemcpyAsync(host[lane], device[lane], bytes, cudaMemcpyDeviceToHost, streams[lane]);
    }
    return cudaDeviceSynchronize();
}
