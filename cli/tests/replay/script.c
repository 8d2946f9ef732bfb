// Does what its arguments say, in order:
//
//   play=STEP                plays the tape's next step; the first starts the driver
//   here=STEP there=STEP     the same, from a function of that name
//   before=N during=N after=N   launches N kernels, from a function of that name
//   threads=N                starts N threads, which each launch once and stay until all have
//   open=LIBRARY             opens a library, and says whether that worked
//   call=FUNCTION            calls a function of the last library that was opened, or else of the program
//   await                    waits until warpath is recording, if it is there
//   stop start               turns recording off or on
//   scarce                   from now on, mappings of 1 MiB fail, in a build that defines SCARCE
//   limit                    allows 4 GB more address space than there is now, which a sanitizer has much of
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../ranges/include/warpath.h"
#include "tape.h"

#define LAUNCHER(name) __attribute__((noipa)) void name(int count) { while (count--) launch(); }
LAUNCHER(before)
LAUNCHER(during)
LAUNCHER(after)
__attribute__((noipa)) void here(const char *step) { play(step); }
__attribute__((noipa)) void there(const char *step) { play(step); }

static pthread_barrier_t all_launched;
static _Atomic int is_scarce;

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "%s failed\n", what);
  exit(99);
}

static void limit_address_space(void) {
  size_t pages = 0;
  FILE *sizes = fopen("/proc/self/statm", "r");
  require(sizes && fscanf(sizes, "%zu", &pages) == 1, "reading the size");
  fclose(sizes);
  struct rlimit limit = {pages * getpagesize() + 4000000000, RLIM_INFINITY};
  require(!setrlimit(RLIMIT_AS, &limit), "setting the limit");
}

#ifdef SCARCE
void *mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset) {
  if (is_scarce && bytes == 1 << 20) return errno = ENOMEM, MAP_FAILED;
  return (void *)syscall(SYS_mmap, address, bytes, access, flags, file, offset);
}
#endif

static void *launch_and_stay(void *unused) {
  launch();
  pthread_barrier_wait(&all_launched);
  return NULL;
}

static void run_threads(int count) {
  pthread_t *threads = calloc(count, sizeof *threads);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_barrier_init(&all_launched, NULL, count);
  for (int index = 0; index < count; index++) {
    require(!pthread_create(&threads[index], &attributes, launch_and_stay, NULL), "starting a thread");
  }
  for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
  free(threads);
}

static void call(void *library, const char *name) {
  void (*function)(void) = dlsym(library, name);
  require(function != NULL, name);
  function();
}

int main(int count, char **words) {
  void *library = RTLD_DEFAULT;
  for (int index = 1; index < count; index++) {
    const char *verb = strtok(words[index], "="), *object = strtok(NULL, "");
    if (!strcmp(verb, "play")) play(object);
    else if (!strcmp(verb, "here")) here(object);
    else if (!strcmp(verb, "there")) there(object);
    else if (!strcmp(verb, "before")) before(atoi(object));
    else if (!strcmp(verb, "during")) during(atoi(object));
    else if (!strcmp(verb, "after")) after(atoi(object));
    else if (!strcmp(verb, "threads")) run_threads(atoi(object));
    else if (!strcmp(verb, "open")) puts((library = open_library(object)) ? "opened" : "not found");
    else if (!strcmp(verb, "call")) call(library, object);
    else if (!strcmp(verb, "stop")) warpath_stop_recording();
    else if (!strcmp(verb, "start")) warpath_start_recording();
    else if (!strcmp(verb, "scarce")) is_scarce = 1;
    else if (!strcmp(verb, "limit")) limit_address_space();
    else if (strcmp(verb, "await")) require(0, verb);
    else if (getenv("CUDA_INJECTION64_PATH")) call(dlopen(getenv("WARPATHS_CUPTI"), RTLD_LAZY), "await_tracing");
  }
}
