// Several threads capture, replay and destroy graphs for ten seconds. With "switching", the main thread turns recording
// on and off meanwhile, about once a millisecond.
#include <atomic>
#include <chrono>
#include <thread>

#include "program.h"

static std::atomic<bool> is_over;
static std::atomic<long> graphs;

static void change_graphs() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (; !is_over; graphs++) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    nothing<<<1, 1, 0, stream>>>(); // @node
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(runnable, stream));
    nothing<<<1, 1, 0, stream>>>(); // @direct
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(runnable));
  }
}

int main(int, char **argv) {
  using namespace std::chrono;
  nothing<<<1, 1>>>();
  std::thread threads[3];
  for (std::thread &thread : threads) thread = std::thread(change_graphs);
  int switches = 0;
  for (auto end = steady_clock::now() + seconds(10); steady_clock::now() < end; usleep(1000)) {
    if (strcmp(argv[1], "switching")) continue;
    CHECK(switches++ % 2 ? cudaProfilerStop() : cudaProfilerStart());
  }
  is_over = true;
  for (std::thread &thread : threads) thread.join();
  printf("graphs %ld\nswitches %d\n", graphs.load(), switches);
  return finish();
}
