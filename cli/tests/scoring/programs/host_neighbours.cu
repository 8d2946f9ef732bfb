// A particle code that sorts its particles on the host before every step.
#include <algorithm>
#include <random>

__global__ void forces(const float *x, float *force, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int j = 0; j < 20000; j++) sum += rsqrtf(1 + (x[i] - x[j]) * (x[i] - x[j]));
    force[i] = sum;
}

__attribute__((noinline)) void sort_particles(float *x, int count) {
    static std::mt19937 random(1);
    std::generate(x, x + count, [] { return random() * 1e-9f; });
    std::sort(x, x + count);
}

int main() {
    const int count = 1 << 18;
    float *host, *x, *force;
    cudaMallocHost(&host, count * sizeof(float));
    cudaMalloc(&x, count * sizeof(float));
    cudaMalloc(&force, count * sizeof(float));
    for (int step = 0; step < 80; step++) {
        sort_particles(host, count);
        cudaMemcpy(x, host, count * sizeof(float), cudaMemcpyHostToDevice);
        forces<<<count / 256, 256>>>(x, force, count);
        cudaDeviceSynchronize();
    }
    return cudaGetLastError();
}
