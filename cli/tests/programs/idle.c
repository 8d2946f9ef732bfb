// Pauses and waits of known length, and the faults that findings name, each with its repair.
#include "device.h"
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

FRAME static void by_sleeping(void) {
  usleep(200000);  // @sleeps
}

static int channel[2];
static void *write_later(void *unused) { return usleep(200000), (void *)write(channel[1], "x", 1); }

FRAME static void by_blocking(void) {
  pthread_t thread;
  char byte;
  CHECK(!pipe(channel) && !pthread_create(&thread, NULL, write_later, NULL));
  CHECK(read(channel[0], &byte, 1) == 1);  // @blocks
}

FRAME static void by_computing(void) {
  volatile double x = 1;
  for (double until = seconds() + 0.2; seconds() < until;) REPEAT(100000) x = x * 0.999 + 1;  // @computes
}

// A busy machine stretches everything, so it prints the nanoseconds that the pause took, and then those that it took
// together with the kernel on each side.
SCENARIO(pauses) {
  open_device();
  double before;
  REPEAT(2) {
    before = seconds();
    TICK(queue);
    OK(clFinish(queue));
  }
  double start = seconds();
  (!strcmp(arguments[0], "sleeps") ? by_sleeping : !strcmp(arguments[0], "blocks") ? by_blocking : by_computing)();
  double end = seconds();
  TICK(queue);  // @after_pause
  OK(clFinish(queue));
  printf("%.0f\n%.0f\n", (end - start) * 1e9, (seconds() - before) * 1e9);
}

// One silence of two parts, whose nanoseconds it prints. A thread that blocks SIGURG cannot be sampled in the first.
SCENARIO(computes_then_sleeps) {
  open_device();
  sigset_t signals;
  sigemptyset(&signals), sigaddset(&signals, SIGURG);
  if (arguments[0]) sigprocmask(SIG_BLOCK, &signals, NULL);
  TICK(queue);
  OK(clFinish(queue));
  double start = seconds();
  REPEAT(10) by_computing();
  double middle = seconds();
  by_sleeping();
  printf("%.0f\n%.0f\n", (middle - start) * 1e9, (seconds() - middle) * 1e9);
  TICK(queue);
  OK(clFinish(queue));
}

static void *open_later(void *gate) { return usleep(200000), clSetUserEventStatus(gate, CL_COMPLETE), NULL; }

// Holds the queue up for 200 ms, and prints how long `wait` took.
#define HELD_UP(wait)                                          \
  {                                                            \
    cl_event gate = clCreateUserEvent(context, NULL), event;   \
    pthread_t thread;                                          \
    LAUNCH(queue, tick, 1, &gate, &event);                     \
    CHECK(!pthread_create(&thread, NULL, open_later, gate));   \
    double start = seconds();                                  \
    OK(wait);                                                  \
    printf("%.0f\n", (seconds() - start) * 1e9);               \
    pthread_join(thread, NULL);                                \
  }

SCENARIO(waits) {
  open_device();
  cl_mem buffer = new_buffer(4);
  int value;
  HELD_UP(clFinish(queue));  // @finish
  HELD_UP(clWaitForEvents(1, &event));  // @wait_for_events
  HELD_UP(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &value, 0, NULL, NULL));  // @blocking_read
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &value, 0, NULL, NULL));  // @async_read
  OK(clFinish(queue));
}

// Each of these calls fails with EINTR after any handler has run, whatever its SA_RESTART. Bursts of computing in
// between make the thread look busy just before it blocks.
SCENARIO(counts_interruptions) {
  open_device();
  int interrupted = 0, shortened = 0, poller = epoll_create1(0);
  struct epoll_event event;
  REPEAT(40) {
    TICK(queue);
    OK(clFinish(queue));
    REPEAT(6) {
      for (double until = seconds() + 0.001 * round; seconds() < until;) continue;
      double start = seconds();
      int result = round % 3 == 0   ? nanosleep(&(struct timespec){0, 2000000}, NULL)
                   : round % 3 == 1 ? poll(NULL, 0, 2)
                                    : epoll_wait(poller, &event, 1, 2);
      interrupted += result < 0;
      shortened += seconds() - start < 0.002;
    }
  }
  printf("%d interrupted, %d shortened\n", interrupted, shortened);
}

FRAME static void load_batch(void) {
  usleep(30000);  // @load_batch
}

SCENARIO(starves) {
  open_device();
  cl_kernel spin = new_spin(2000000);
  REPEAT(30) {
    load_batch();
    LAUNCH(queue, spin, 0, NULL, NULL);
    OK(clFlush(queue));
  }
  OK(clFinish(queue));
}

SCENARIO(waits_in_loop) {
  open_device();
  cl_kernel spin = new_spin(50000);
  REPEAT(2000) {
    LAUNCH(queue, spin, 0, NULL, NULL);
    OK(clFinish(queue));  // @hot_wait
    for (double until = seconds() + 100e-6; seconds() < until;) continue;
  }
}

SCENARIO(tiny_kernels) {
  open_device();
  REPEAT(30000) {
    TICK(queue);  // @tiny
    for (double until = seconds() + 15e-6; seconds() < until;) continue;
  }
  OK(clFinish(queue));
}

SCENARIO(small_copies) {
  open_device();
  static char host[64];
  cl_mem buffer = new_buffer(64 * 30000);
  REPEAT(30000) OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 64 * round, 64, host, 0, NULL, NULL));  // @small_copy
  OK(clFinish(queue));
}

SCENARIO(allocates_in_loop) {
  open_device();
  cl_kernel spin = new_spin(100000);
  REPEAT(2000) {
    cl_mem scratch = new_buffer(1 << 20);  // @hot_allocation
    LAUNCH(queue, spin, 0, NULL, NULL);
    OK(clReleaseMemObject(scratch));
  }
  OK(clFinish(queue));
}

SCENARIO(leak_grows) {
  open_device();
  cl_kernel spin = new_spin(5000000);
  REPEAT(60) {
    CHECK(new_buffer(4 << 20));  // @growing_leak
    LAUNCH(queue, spin, 0, NULL, NULL);
    usleep(8000);
  }
  OK(clFinish(queue));
}

// The repair of them all: one buffer, one large copy, long kernels that are queued ahead, and one wait.
SCENARIO(healthy) {
  open_device();
  static char host[64 * 30000];
  cl_kernel spin = new_spin(15000000);
  cl_mem buffer = new_buffer(sizeof host);
  OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, 0, NULL, NULL));
  REPEAT(30) LAUNCH(queue, spin, 0, NULL, NULL);
  OK(clFlush(queue));
  REPEAT(10) load_batch();
  OK(clFinish(queue));
  OK(clReleaseMemObject(buffer));
}
