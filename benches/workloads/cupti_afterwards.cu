// What a launch costs in each state that a CUPTI client can leave a process in. No profiler is involved.
// It ends with what finalising CUPTI does to a graph that ran while it traced.
// nvcc -O2 cupti_afterwards.cu -lcupti && ./a.out
#include <cupti.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void nothing() {}

static cudaStream_t stream;

static void measure(const char *state) {
  double us[9];
  for (double &each : us) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 20000; i++) nothing<<<1, 1, 0, stream>>>();
    if (cudaStreamSynchronize(stream) != cudaSuccess) abort();
    each = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / 20000;
  }
  std::sort(us, us + 9);
  static double bare = us[4];
  printf("%-28s %.3f us a launch, %.3f x bare\n", state, us[4], us[4] / bare);
}

static void replay(const char *state) {
  static cudaGraphExec_t executable;
  if (cudaGraph_t graph; !executable) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 5; i++) nothing<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph, 0);
  }
  cudaGraphLaunch(executable, stream);
  printf("%-28s a graph gives %s\n", state, cudaGetErrorName(cudaStreamSynchronize(stream)));
}

static void CUPTIAPI ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *records) {
  *buffer = static_cast<uint8_t *>(malloc(*size = 1 << 20));
  *records = 0;
}

static void CUPTIAPI discard(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t) { free(buffer); }

int main() {
  CUpti_SubscriberHandle subscriber;
  cudaStreamCreate(&stream);
  measure("bare");
  cuptiSubscribe(&subscriber, ignore, nullptr);
  cuptiActivityRegisterCallbacks(lend, discard);
  measure("subscribed");
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  measure("tracing");
  replay("tracing");
  cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  measure("disabled and flushed");
  replay("disabled and flushed");
  cuptiUnsubscribe(subscriber);
  measure("unsubscribed");
  cuptiFinalize();
  measure("finalised");
  cuptiSubscribe(&subscriber, ignore, nullptr);
  measure("finalised, subscribed again");
  replay("finalised");
}
