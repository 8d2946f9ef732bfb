// Work that is recorded only in part. The first argument picks the switch.
#include <nvtx3/nvToolsExt.h>

#include <thread>

#include "program.h"

static void launch(int count) {
  while (count--) nothing<<<1, 1>>>();
}

static cudaGraphExec_t capture(cudaStream_t stream, int spin_ms = 0) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  nothing<<<1, 1, 0, stream>>>();     // @node_a
  spin<<<1, 1, 0, stream>>>(spin_ms); // @node_b
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphDestroy(graph));
  return runnable;
}

// Sets up once, then answers each number on stdin with that many steps.
static void serve() {
  cudaStream_t stream;
  void *buffer;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMalloc(&buffer, 4096));
  cudaGraphExec_t graph = capture(stream);
  nvtxRangePushA("serving");
  for (int steps; scanf("%d", &steps) == 1;) {
    while (steps--) {
      nothing<<<1, 1, 0, stream>>>();        // @direct
      CHECK(cudaGraphLaunch(graph, stream)); // @replay
    }
    CHECK(cudaStreamSynchronize(stream));
    puts("done");
    fflush(stdout);
  }
  nvtxRangePop();
}

// One kernel runs for ten seconds, alone or as a graph's second node. Each number on stdin is that many beside it.
static void long_kernel(bool in_graph) {
  cudaStream_t held, beside;
  cudaFuncAttributes unused;
  CHECK(cudaStreamCreate(&held));
  CHECK(cudaStreamCreate(&beside));
  // A kernel that is loaded at its first launch would wait for the long one.
  CHECK(cudaFuncGetAttributes(&unused, nothing));
  if (in_graph) CHECK(cudaGraphLaunch(capture(held, 10000), held));
  else spin<<<1, 1, 0, held>>>(10000);
  // Another thread has another of CUPTI's buffers, which the long kernel does not hold back.
  std::thread([=] {
    for (int steps; scanf("%d", &steps) == 1;) {
      for (; steps--; usleep(20000)) nothing<<<1, 1, 0, beside>>>();
      CHECK(cudaStreamSynchronize(beside));
      puts("done");
      fflush(stdout);
    }
  }).join();
}

static void copy_between_contexts() {
  CUcontext first, second;
  CUdeviceptr near, far;
  CHECK(cuCtxGetCurrent(&first));
  CHECK(cuMemAlloc(&near, 64));
  CHECK(cuCtxCreate(&second, nullptr, 0, 0));
  CHECK(cuMemAlloc(&far, 64));
  CHECK(cuMemcpyPeer(far, second, near, first, 64));
  CHECK(cuCtxSynchronize());
  CHECK(cuCtxSetCurrent(first));
}

// Nothing waits for the device at an edge, so work straddles each.
static void profiler_calls() {
  launch(1);
  CHECK(cudaProfilerStart());
  launch(20); // @first_stretch
  CHECK(cudaProfilerStop());
  launch(300);
  CHECK(cudaProfilerStart());
  launch(4000); // @second_stretch
  CHECK(cudaProfilerStop());
  launch(50000);
  copy_between_contexts();
}

static void ranges() {
  for (int step = 1; step <= 5; step++) {
    nvtxRangePushA("step");
    launch(step); // @in_step
    nvtxRangePop();
    launch(100);
  }
}

int main(int, char **argv) {
  if (!strcmp(argv[1], "serve")) serve();
  if (!strcmp(argv[1], "profiler_calls")) profiler_calls();
  if (!strcmp(argv[1], "long_kernel")) long_kernel(!strcmp(argv[2], "graph"));
  if (!strcmp(argv[1], "ranges")) ranges();
  return finish();
}
