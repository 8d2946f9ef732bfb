// A simulated GPU, for what no recording can stand in for: counters and samples depend on how warpath sets them up.
//
// device.cpp is its driver. It feeds the stand-in CUPTI of ../replay, to which profiler.cpp adds the profiling
// functions that need a device. Those that need none, which know the metrics and read line tables, are NVIDIA's own.
// In profiler.cpp's place, playback.cpp answers as a real GPU did.
#pragma once
#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

struct Kernel {
  const char *name;
  uint64_t ns;
  // In percent of the peak.
  double dram, issue, tensor;
  double bytes_read_per_ns;
};

// One run of a kernel, on CUPTI's clock.
struct Run {
  Kernel kernel;
  uint64_t start, end;
};

// For the program. A launch returns when its kernel has run.
void start_device();
void launch(const Kernel &kernel);
void begin_capture();
void end_capture();
void launch_graph(const Kernel &kernel);
void reset_context();
// For a recording: a launch that returns at once with its id, and its kernel's record.
uint32_t enqueue(const char *name);
void report(const char *name, uint32_t id, uint64_t start, uint64_t end);
// What to add to the recording's times, or 0 until its kernels have been reported.
extern std::atomic<uint64_t> recording_shift;
// Some of its samples of counters have yet to be read.
extern std::atomic<bool> samples_wait;
// Moves the calling thread to a device whose kernels are only timed.
void use_second_device();
// What a wait for the first device does.
extern void (*on_wait)();

// For the profiling functions.
uint64_t device_now();
std::vector<Run> runs_since(uint64_t time);
const std::string &loaded_cubin();
void *current_context();
uint32_t device_of(void *context);
// It is told of each run, and says how often the kernel is to be run in all.
extern int (*on_run)(const Run &run);
// The lines of the recording's log that start with this text, without it. playback.cpp describes them.
std::vector<std::string> recorded(const std::string &topic);
[[noreturn]] void misuse(const char *what);
