// Launches a great deal from several threads, while a light run switches its records on and off.
#include <thread>

#include "program.h"

enum { STEPS = 2000 };

// It takes longer than its launch, so the queue is full and launches block.
__global__ void slow() {
  for (long long start = clock64(); clock64() - start < 30000;) {}
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

static cudaGraphExec_t capture(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int i = 0; i < 7; i++) nothing<<<1, 1, 0, stream>>>(); // @node
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  return runnable;
}

static void block() {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < 200 * STEPS; i++) slow<<<1, 1, 0, stream>>>(); // @blocked
}

static void replay() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(stream);
  for (int step = 0; step < STEPS; step++, usleep(2500)) {
    // A graph that is captured in a pause has its paths too, and its capture is no work.
    if (step % 400 == 399) graph = capture(stream);
    CHECK(cudaGraphLaunch(graph, stream));
  }
}

int main() {
  cudaStream_t stream = new_stream();
  int *on_device, result;
  CHECK(cudaMalloc(&on_device, sizeof result));
  nothing<<<1, 1, 0, stream>>>();
  slow<<<1, 1, 0, stream>>>();
  std::thread blocker(block), replayer(replay);
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < 100; i++) nothing<<<1, 1, 0, stream>>>(); // @early
    for (int i = 0; i < 300; i++) nothing<<<1, 1, 0, stream>>>(); // @late
    CHECK(cudaMemcpyAsync(&result, on_device, sizeof result, cudaMemcpyDeviceToHost, stream)); // @result
  }
  blocker.join();
  replayer.join();
  // This phase is shorter than a pause.
  for (int i = 0; i < 40000; i++) nothing<<<1, 1, 0, stream>>>(); // @epilogue
  return finish();
}
