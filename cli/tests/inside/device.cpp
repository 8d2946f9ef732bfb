#include "device.h"

#include <cupti.h>
#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

extern "C" {
#include "../replay/tape.h"

void (*on_callback)(uint32_t, uint32_t, const void *);
void (*on_record)(const void *, size_t);
}
int (*on_run)(const Run &);
void (*on_wait)();
std::atomic<uint64_t> recording_shift;
std::atomic<bool> samples_wait;

static std::mutex lock;
static auto &runs = *new std::vector<Run>;
static std::atomic<uint32_t> calls{0};
static std::atomic<uintptr_t> context{0x1000};
static std::atomic<bool> capturing{false};
static thread_local uint32_t device;

uint64_t device_now() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }
void *current_context() { return (void *)(context + device); }
uint32_t device_of(void *context) { return (uintptr_t)context & 1; }
void use_second_device() { device = 1; }

void misuse(const char *what) {
  fprintf(stderr, "misuse: %s\n", what);
  _Exit(99);
}

std::vector<Run> runs_since(uint64_t time) {
  std::lock_guard held(lock);
  std::vector<Run> found;
  for (const Run &run : runs) {
    if (run.end > time) found.push_back(run);
  }
  return found;
}

const std::string &loaded_cubin() {
  static auto &bytes = *new std::string((std::stringstream() << std::ifstream(getenv("CUBIN")).rdbuf()).str());
  return bytes;
}

std::vector<std::string> recorded(const std::string &topic) {
  std::ifstream log(getenv("TAKE") + std::string("/log"));
  std::vector<std::string> lines;
  for (std::string line; getline(log, line);) {
    if (line.starts_with(topic)) lines.push_back(line.substr(topic.size()));
  }
  return lines;
}

static void resource(CUpti_CallbackId id, void *descriptor = nullptr) {
  CUpti_ResourceData data = {(CUcontext)current_context(), {}, descriptor};
  if (on_callback) on_callback(RESOURCE, id, &data);
}

template <class Body> static void call(CUpti_CallbackId id, const char *symbol, Body body) {
  uint64_t arguments[12] = {1};
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data = {CUPTI_API_ENTER, tape_call_name(id), arguments, &result, symbol,
                             (CUcontext)current_context(), 1, nullptr, ++calls};
  if (on_callback) on_callback(DRIVER_API, id, &data);
  body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  if (on_callback) on_callback(DRIVER_API, id, &data);
}

void report(const char *name, uint32_t id, uint64_t start, uint64_t end) {
  CUpti_ActivityKernel9 record = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  record.start = start, record.end = end, record.correlationId = id, record.name = name, record.deviceId = device;
  if (on_record) on_record(&record, sizeof record);
}

// Kernels run one after another. Each pass of a replay makes a record.
static void execute(const Kernel &kernel, uint32_t id) {
  for (int pass = 0, passes = 1; pass < passes; pass++) {
    Run run = {kernel};
    {
      std::lock_guard held(lock);
      run.start = std::max(device_now(), runs.empty() ? 0 : runs.back().end);
      run.end = run.start + kernel.ns;
      runs.push_back(run);
      if (pass == 0 && device == 0 && on_run) passes = on_run(run);
    }
    while (device_now() < run.end) std::this_thread::sleep_for(std::chrono::microseconds(50));
    report(kernel.name, id, run.start, run.end);
  }
}

static void open_context() {
  resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  // The driver may free its copy as soon as it has told of it.
  std::string cubin = loaded_cubin();
  CUpti_ModuleResourceData module = {1, cubin.size(), cubin.data()};
  resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &module);
}

void start_device() {
  if (const char *path = getenv("CUDA_INJECTION64_PATH")) {
    ((int (*)())dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
  }
  open_context();
}

void reset_context() {
  resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
  context += 0x1000;
  open_context();
}

void launch(const Kernel &kernel) {
  call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, kernel.name, [&](uint32_t id) {
    CUpti_GraphData node = {};
    capturing ? resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &node) : execute(kernel, id);
  });
}

uint32_t enqueue(const char *name) {
  uint32_t given;
  call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, name, [&](uint32_t id) { given = id; });
  return given;
}

void launch_graph(const Kernel &kernel) {
  call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, nullptr, [&](uint32_t id) { execute(kernel, id); });
}

void begin_capture() {
  call(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, nullptr, [](uint32_t) { capturing = true; });
}

void end_capture() {
  call(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, nullptr, [](uint32_t) { capturing = false; });
}

const char *tape_call_name(uint32_t id) {
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel: return "cuLaunchKernel";
    case CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch: return "cuGraphLaunch";
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize: return "cuCtxSynchronize";
    case CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2: return "cuStreamBeginCapture_v2";
    case CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture: return "cuStreamEndCapture";
    default: return nullptr;
  }
}

int has_fault(const char *name) { return getenv("FAULT") && std::string(getenv("FAULT")) == name; }
int is_playing(const char *) { return 0; }

uint64_t tape_fact(const char *topic, uint64_t) {
  return std::string(topic) != "version" ? 0 : has_fault("old") ? 21 : CUPTI_API_VERSION;
}

CUresult cuCtxSynchronize() {
  if (capturing) misuse("a wait during a capture");
  call(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr, [](uint32_t) { on_wait ? on_wait() : void(); });
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int room, CUdevice) { return snprintf(name, room, "Simulated GPU"), CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute, CUdevice) { return *value = 0, CUDA_SUCCESS; }
