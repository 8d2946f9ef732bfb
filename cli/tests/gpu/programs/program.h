// What the programs share. A comment that starts with "expect" plants an answer for its line, and one with
// an at sign names its line. A call that fails is reported, and the program goes on to its other lines.
#pragma once
#include <cuda.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Their header is a package of its own, which a toolkit may lack.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static int failures;

static void note(bool as_planned, int status, int line) {
  if (as_planned) return;
  fprintf(stderr, "line %d gave CUDA status %d\n", line, status);
  failures++;
}

#define CHECK(call) do { int status_ = (call); note(status_ == 0, status_, __LINE__); } while (0)
#define REFUSED(call) do { int status_ = (call); note(status_ != 0, status_, __LINE__); } while (0)

__global__ void nothing() {}

__global__ void spin(unsigned long long ms) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < ms * 1000000);
}

static int print_if_cupti(dl_phdr_info *module, size_t, void *) {
  if (strstr(module->dlpi_name, "/libcupti.so")) printf("cupti \"%s\"\n", module->dlpi_name);
  return 0;
}

// Waits for the device, says which CUPTI is loaded, and gives the exit status.
inline int finish() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  dl_iterate_phdr(print_if_cupti, nullptr);
  return failures > 0;
}
