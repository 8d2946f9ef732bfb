// Filters video frames, which it uploads from ordinary memory.
#include <vector>

__global__ void sharpen(const float *in, float *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < count - 1) out[i] = 3 * in[i] - in[i - 1] - in[i + 1];
}

__attribute__((noinline)) void upload(float *to, const std::vector<float> &frame) {
    cudaMemcpy(to, frame.data(), frame.size() * sizeof(float), cudaMemcpyHostToDevice);
}

int main() {
    const int count = 1 << 24;
    std::vector<float> frame(count, 1);
    float *in, *out;
    cudaMalloc(&in, count * sizeof(float));
    cudaMalloc(&out, count * sizeof(float));
    for (int number = 0; number < 200; number++) {
        upload(in, frame);
        sharpen<<<count / 256, 256>>>(in, out, count);
    }
    return cudaDeviceSynchronize();
}
