// A library to preload. It holds up every thread but the main one as that reads a signal, as a busy machine now and then does.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

static int64_t (*real)(uint64_t);

__attribute__((constructor)) static void find(void) { real = dlsym(RTLD_NEXT, "hsa_signal_load_relaxed"); }

int64_t hsa_signal_load_relaxed(uint64_t signal) {
  if (gettid() != getpid()) usleep(100);
  return real(signal);
}
