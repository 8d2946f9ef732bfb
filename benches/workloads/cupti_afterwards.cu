// What CUPTI costs a launch and a graph's replay, while it traces and after it has stopped, for each way to set it up.
// No profiler is involved. Each way gets a process of its own, and is compared with that process's own bare times.
// It ends with what finalising CUPTI, from an exit callback as its header asks, does to a program that replays a graph.
// nvcc -O2 cupti_afterwards.cu -lcupti -lcuda && ./a.out
#include <cupti.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>

__global__ void nothing() {}

__global__ void small(float *values) { values[blockIdx.x * 256 + threadIdx.x] += 1; }

static const CUpti_ActivityKind KERNELS = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
static cudaStream_t stream;
static float *values;
static CUpti_SubscriberHandle subscriber;
static bool finalise_now;

static void check(CUptiResult result) {
  if (result != CUPTI_SUCCESS) printf("(CUPTI error %d) ", result);
}

static cudaGraphExec_t make_graph() {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 800; i++) small<<<64, 256, 0, stream>>>(values);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  return executable;
}

// The lower quartile of many short bursts, which other work on the machine disturbs least.
static double seconds(int count, const std::function<void()> &work) {
  double bursts[41];
  for (double &burst : bursts) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) work();
    if (cudaStreamSynchronize(stream) != cudaSuccess) abort();
    burst = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
  }
  std::sort(bursts, bursts + 41);
  return bursts[10];
}

static volatile int samples, samples_in_cupti;

static void on_sample(int, siginfo_t *, void *context) {
  Dl_info place;
  void *code = reinterpret_cast<void *>(static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP]);
  samples++;
  samples_in_cupti += dladdr(code, &place) && strstr(place.dli_fname, "libcupti");
}

// The share of a launch's processor time that is spent in CUPTI's own code.
static double share_in_cupti() {
  struct sigaction action = {};
  action.sa_sigaction = on_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  itimerval often = {{0, 1000}, {0, 1000}}, never = {};
  setitimer(ITIMER_PROF, &often, nullptr);
  seconds(8000, [] { nothing<<<1, 1, 0, stream>>>(); });
  setitimer(ITIMER_PROF, &never, nullptr);
  return 1.0 * samples_in_cupti / samples;
}

struct Times {
  double launch, replay;
};

static Times measure(cudaGraphExec_t graph) {
  auto replay = [=] {
    cudaGraphLaunch(graph, stream);
    cudaStreamSynchronize(stream);
  };
  return {seconds(1500, [] { nothing<<<1, 1, 0, stream>>>(); }), seconds(3, replay)};
}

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

template <typename Value>
static void set(CUpti_ActivityAttribute attribute, Value value) {
  size_t size = sizeof value;
  check(cuptiActivitySetAttribute(attribute, &size, &value));
}

static CUcontext context() {
  CUcontext current;
  cuCtxGetCurrent(&current);
  return current;
}

static void watch(CUpti_CallbackId call) { check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call)); }
static void trace(CUpti_ActivityKind kind) {
  check(cuptiActivityRegisterCallbacks(lend, discard));
  check(cuptiActivityEnable(kind));
}
static void stop() { check(cuptiActivityDisable(KERNELS)); }

struct Way {
  const char *name;
  void (*start)(), (*end)();
};

static const Way WAYS[] = {
    {"subscribed only", [] {}, [] {}},
    {"a callback on each launch", [] { watch(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel); }, [] {}},
    {"records of copies only", [] { trace(CUPTI_ACTIVITY_KIND_MEMCPY); },
     [] { check(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY)); }},
    {"records of kernels", [] { trace(KERNELS); }, stop},
    {"... for one context",
     [] {
       check(cuptiActivityRegisterCallbacks(lend, discard));
       check(cuptiActivityEnableContext(context(), KERNELS));
     },
     [] { check(cuptiActivityDisableContext(context(), KERNELS)); }},
    {"... one buffer for all threads",
     [] { set<uint8_t>(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0), trace(KERNELS); }, stop},
    {"... times in pinned memory",
     [] { set<uint8_t>(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, 1), trace(KERNELS); }, stop},
    {"... large device buffers", [] { set<size_t>(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, 64 << 20), trace(KERNELS); },
     stop},
    {"... then every kind disabled", [] { trace(KERNELS); },
     [] {
       for (int kind = 1; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++) cuptiActivityDisable(CUpti_ActivityKind(kind));
     }},
    {"... then unsubscribed", [] { trace(KERNELS); }, [] { stop(), check(cuptiUnsubscribe(subscriber)); }},
};

static void compare(const Way &way) {
  cudaGraphExec_t graph = make_graph();
  measure(graph);
  Times bare = measure(graph);
  check(cuptiSubscribe(&subscriber, on_call, nullptr));
  way.start();
  Times tracing = measure(graph);
  double new_graph = measure(make_graph()).replay;
  way.end();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  Times after = measure(graph);
  printf("%-32s %5.2f us %7.2f %7.2f %8.0f%% %6.0f us %7.2f %7.2f %7.2f\n", way.name, 1e6 * bare.launch,
         tracing.launch / bare.launch, after.launch / bare.launch, 100 * share_in_cupti(), 1e6 * bare.replay,
         tracing.replay / bare.replay, new_graph / bare.replay, after.replay / bare.replay);
}

// Events around each launch need no CUPTI, but they measure more than the kernel.
static void time_with_events() {
  cudaEvent_t events[2];
  for (cudaEvent_t &event : events) cudaEventCreate(&event);
  cudaGraphExec_t graph = make_graph();
  float total_ms = 0;
  for (int i = 0; i < 1000; i++) {
    cudaEventRecord(events[0], stream);
    small<<<64, 256, 0, stream>>>(values);
    cudaEventRecord(events[1], stream);
    cudaEventSynchronize(events[1]);
    float ms;
    cudaEventElapsedTime(&ms, events[0], events[1]);
    total_ms += ms;
  }
  printf("events give %.2f us for a kernel that takes at most %.2f us\n", total_ms, 1e6 * measure(graph).replay / 800);
}

static void finalise_under_a_graph() {
  double bare = measure(make_graph()).launch;
  check(cuptiSubscribe(&subscriber, on_call, nullptr));
  watch(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);
  trace(KERNELS);
  cudaGraphExec_t graph = make_graph();
  auto replay = [=] {
    for (int i = 0; i < 20; i++) cudaGraphLaunch(graph, stream);
    return cudaStreamSynchronize(stream);
  };
  replay();
  stop();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  finalise_now = true;
  replay();
  printf("finalised, a launch takes %.2f x bare, ", seconds(1500, [] { nothing<<<1, 1, 0, stream>>>(); }) / bare);
  printf("and replaying a graph that was traced gives %s\n", cudaGetErrorName(replay()));
}

static void in_a_new_process(const std::function<void()> &work) {
  fflush(stdout);
  if (fork() != 0) return void(wait(nullptr));
  cudaStreamCreate(&stream);
  cudaMalloc(&values, 64 * 256 * sizeof *values);
  work();
  fflush(stdout);
  _exit(0);
}

int main() {
  printf("%-32s %8s %7s %7s %9s %9s %7s %7s %7s\n", "against bare", "a launch", "tracing", "after", "in CUPTI", "a replay",
         "tracing", "if new", "after");
  for (const Way &way : WAYS) in_a_new_process([&] { compare(way); });
  in_a_new_process(time_with_events);
  in_a_new_process(finalise_under_a_graph);
}
