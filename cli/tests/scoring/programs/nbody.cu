// Gravity between all pairs. It waits for every step, which costs nothing, since a step is long.
#include <cstdio>

__global__ void pull(const float4 *bodies, float4 *next, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 own = bodies[i], moved = own;
    for (int j = 0; j < count; j++) {
        float4 other = bodies[j];
        float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
        float near = rsqrtf(x * x + y * y + z * z + 0.01f), step = 1e-6f * near * near * near;
        moved.x += x * step, moved.y += y * step, moved.z += z * step;
    }
    next[i] = moved;
}

int main() {
    const int count = 1 << 17;
    float4 *bodies[2], first;
    for (auto &array : bodies) cudaMalloc(&array, count * sizeof(float4));
    cudaMemset(bodies[0], 0, count * sizeof(float4));
    for (int step = 0; step < 120; step++) {
        pull<<<count / 256, 256>>>(bodies[step % 2], bodies[1 - step % 2], count);
        cudaMemcpy(&first, bodies[1 - step % 2], sizeof first, cudaMemcpyDeviceToHost);
    }
    printf("%g\n", first.x);
    return cudaGetLastError();
}
