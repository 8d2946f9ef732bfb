// What a launch costs in each state that a CUPTI client can leave a process in. No profiler is involved.
// It ends with what finalising CUPTI, from an exit callback as its header asks, does to a program that replays a graph.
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

static bool finalise_now;

static void CUPTIAPI on_call(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *data) {
  if (finalise_now && static_cast<const CUpti_CallbackData *>(data)->callbackSite == CUPTI_API_EXIT) {
    finalise_now = false;
    cuptiFinalize();
  }
}

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *records) {
  *buffer = static_cast<uint8_t *>(malloc(*size = 1 << 20));
  *records = 0;
}

static void CUPTIAPI discard(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t) { free(buffer); }

static void finalise_under_a_graph(CUpti_SubscriberHandle subscriber) {
  cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);
  cuptiActivityRegisterCallbacks(lend, discard);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 5; i++) nothing<<<1, 1, 0, stream>>>();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  auto replay = [&](const char *state) {
    for (int i = 0; i < 20; i++) cudaGraphLaunch(executable, stream);
    printf("a graph, %-19s %s\n", state, cudaGetErrorName(cudaStreamSynchronize(stream)));
  };
  replay("tracing");
  cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  finalise_now = true;
  replay("disabled");
  replay("finalised");
}

int main() {
  CUpti_SubscriberHandle subscriber;
  cudaStreamCreate(&stream);
  measure("bare");
  cuptiSubscribe(&subscriber, on_call, nullptr);
  cuptiActivityRegisterCallbacks(lend, discard);
  measure("subscribed");
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  measure("tracing");
  cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  measure("disabled and flushed");
  cuptiUnsubscribe(subscriber);
  measure("unsubscribed");
  cuptiFinalize();
  measure("finalised");
  cuptiSubscribe(&subscriber, on_call, nullptr);
  measure("finalised, subscribed again");
  finalise_under_a_graph(subscriber);
}
