// Programs that are recorded only in part.
#include "device.h"
#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <warpath.h>

// Sets up once, then answers each number on stdin with that many steps, and says its total so far.
FRAME static void serve(int name) {
  open_device();
  cl_kernel spin = new_spin(1000);
  CHECK(new_buffer(1 << 20));
  warpath_push("serving");
  for (int steps, total = 0; scanf("%d", &steps) == 1;) {
    REPEAT(steps) {
      TICK(queue);                         // @tick
      LAUNCH(queue, spin, 0, NULL, NULL);  // @spin
    }
    OK(clFinish(queue));
    dprintf(1, "%d did %d\n", name, total += steps);
  }
  warpath_pop();
}

SCENARIO(server) {
  FILE *file = fopen("pid", "w");
  CHECK(file && fprintf(file, "%d", getpid()) > 0 && !fclose(file));
  serve(0);
}

// Uses no GPU itself. A 0 starts a worker, and any other number goes to all workers.
SCENARIO(pool) {
  int requests[8], workers = 0, ends[2];
  pid_t pids[8];
  for (int steps; scanf("%d", &steps) == 1;) {
    if (steps) {
      REPEAT(workers) dprintf(requests[round], "%d\n", steps);
      continue;
    }
    CHECK(!pipe2(ends, O_CLOEXEC));
    if (!(pids[workers] = fork())) {
      dup2(ends[0], 0);
      execl(self, self, "worker", (char[]){'0' + workers, 0}, NULL);
    }
    dprintf(requests[workers++] = ends[1], "1\n");
  }
  REPEAT(workers) close(requests[round]), await_success(pids[round]);
}

SCENARIO(worker) { serve(atoi(arguments[0])); }

static void await_file(const char *name) {
  while (access(name, F_OK)) usleep(20000);
}

// One rank of a job, which takes its cues from files.
SCENARIO(rank) {
  int rank = atoi(getenv("OMPI_COMM_WORLD_RANK"));
  open_device();
  TICK(queue);
  OK(clFinish(queue));
  dprintf(1, "%d is ready\n", rank);
  await_file("go");
  REPEAT(10 + rank) TICK(queue);  // @rank
  OK(clFinish(queue));
  dprintf(1, "%d is done\n", rank);
  await_file("end");
}

SCENARIO(steady) {
  open_device();
  CHECK(new_buffer(3 << 20));
  cl_kernel spin = new_spin(1000000);
  fcntl(0, F_SETFL, O_NONBLOCK);
  warpath_push("loop");
  for (char byte, said = 0; read(0, &byte, 1); usleep(5000)) {
    LAUNCH(queue, spin, 0, NULL, NULL);  // @steady
    TICK(queue);
    OK(clFinish(queue));
    if (!said) said = 1, say("ready");
  }
  warpath_pop();
}

// Each pause is drawn from the seed. One in eight is long.
static void rest(unsigned *seed) { usleep(rand_r(seed) % (rand_r(seed) % 8 ? 4000 : 120000)); }

static void *launch_once(void *kernel) {
  LAUNCH(queue, kernel, 0, NULL, NULL);
  OK(clFinish(queue));
  return NULL;
}

static void *launch_and_park(void *unused) {
  launch_once(tick);
  while (pause()) {}
  return NULL;
}

// Parked threads are sampled in every gap, and many gaps are ended by a thread that has only just begun.
SCENARIO(restless) {
  unsigned seed = atoi(arguments[0]);
  pthread_t thread;
  open_device();
  cl_kernel spin = new_spin(2000000);
  cl_command_queue beside = clCreateCommandQueue(context, device, 0, NULL);
  REPEAT(4) CHECK(!pthread_create(&thread, NULL, launch_and_park, NULL));
  fcntl(0, F_SETFL, O_NONBLOCK);
  for (char byte, said = 0; read(0, &byte, 1); rest(&seed)) {
    warpath_push("step");
    LAUNCH(beside, spin, 0, NULL, NULL);
    launch_once(tick);
    OK(clFinish(beside));
    warpath_pop();
    rest(&seed);
    CHECK(!pthread_create(&thread, NULL, launch_once, tick) && !pthread_join(thread, NULL));
    if (!said) said = 1, say("ready");
  }
}

static void *finish(void *waited_for) {
  say("waiting");
  OK(clFinish(waited_for));
  return NULL;
}

// A kernel runs, and a thread waits for it, until stdin has a 0. Any other number is that many kernels beside it.
SCENARIO(long_kernel) {
  static volatile int done[1024] __attribute__((aligned(4096)));
  const char *source = "kernel void hold(volatile global int *done) { while (!*done) {} }";
  open_device();
  cl_program own = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  OK(clBuildProgram(own, 1, &device, "", NULL, NULL));
  cl_kernel hold = clCreateKernel(own, "hold", NULL);
  cl_mem flag = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof done, (void *)done, NULL);
  cl_command_queue beside = clCreateCommandQueue(context, device, 0, NULL);
  cl_event held;
  cl_int state;
  pthread_t waiter;
  OK(clSetKernelArg(hold, 0, sizeof flag, &flag));
  LAUNCH(beside, hold, 0, NULL, &held);
  OK(clFlush(beside));
  do OK(clGetEventInfo(held, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
  while (state != CL_RUNNING && !usleep(1000));
  CHECK(!pthread_create(&waiter, NULL, finish, beside));
  for (int ticks; scanf("%d", &ticks) == 1; dprintf(1, "did %d\n", ticks)) {
    REPEAT(ticks) launch_once(tick), usleep(1000);
    if (!ticks) *done = 1, pthread_join(waiter, NULL);
  }
}

// Nothing waits for the device at an edge, so work straddles each.
SCENARIO(switches) {
  open_device();
  TICK(queue);
  warpath_start_recording();
  REPEAT(20) TICK(queue);  // @first_stretch
  warpath_stop_recording();
  REPEAT(300) TICK(queue);
  warpath_start_recording();
  REPEAT(4000) TICK(queue);  // @second_stretch
  warpath_stop_recording();
  REPEAT(500) TICK(queue);
  OK(clFinish(queue));
}

SCENARIO(steps) {
  open_device();
  for (int step = 1; step <= 5; step++) {
    warpath_push("step");
    REPEAT(step) TICK(queue);  // @in_step
    warpath_pop();
    warpath_push("other");
    REPEAT(100) TICK(queue);
    warpath_pop();
  }
  OK(clFinish(queue));
}

// Launches 1, 20 and 300 ticks, at least a second from edges at 2 s and 4 s. It prints how many of each it did,
// since on a slow machine it leaves out those that would come too late.
SCENARIO(timed) {
  double began = seconds();
  open_device();
  int counts[] = {1, 20, 300};
  double from[] = {0, 2.8, 5}, to[] = {1, 3.4, 1e9};
  for (int i = 0; i < 3; i++) {
    while (seconds() - began < from[i]) usleep(5000);
    int done = 0;
    for (; done < counts[i] && seconds() - began < to[i]; done++) TICK(queue);
    printf("%d\n", done);
  }
  OK(clFinish(queue));
}

// As nobody, asks the named abstract socket for a flush, and prints the reply.
SCENARIO(stranger) {
  struct sockaddr_un address = {AF_UNIX};
  char reply[256] = "";
  strcpy(address.sun_path + 1, arguments[0]);
  CHECK(!setuid(65534));
  int client = socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK(!connect(client, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(arguments[0])));
  send(client, "flush", sizeof "flush", MSG_NOSIGNAL);
  CHECK(read(client, reply, sizeof reply - 1) > 0);
  say(reply);
}

// Each step launches one kernel from two lines, and ends with a frame mark.
SCENARIO(long_steps) {
  float result;
  open_device();
  cl_kernel spin = new_spin(1000);
  cl_mem buffer = new_buffer(sizeof result);
  for (int step = 0; step < atoi(arguments[0]); step++) {
    warpath_push("work");
    REPEAT(100) TICK(queue);             // @early
    LAUNCH(queue, spin, 0, NULL, NULL);  // @between
    REPEAT(300) TICK(queue);             // @late
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));  // @result
    warpath_pop();
    if (step == 321) OK(clReleaseMemObject(new_buffer(1 << 20)));
    warpath_frame("step");
  }
}

// Serves requests until stdin is closed, in which threads come and go and so does memory. Then it says how many it served.
// An argument is the number of bursts of a thousand launches that come first.
SCENARIO(requests) {
  FILE *file = fopen("pid", "w");
  CHECK(file && fprintf(file, "%d", getpid()) > 0 && !fclose(file));
  open_device();
  fcntl(0, F_SETFL, O_NONBLOCK);
  long served = 0;
  REPEAT(arguments[0] ? atoi(arguments[0]) : 0) {
    warpath_push("burst");
    REPEAT(1000) TICK(queue);
    OK(clFinish(queue));
    warpath_pop();
  }
  for (char byte; read(0, &byte, 1); usleep(1000)) {
    pthread_t thread;
    warpath_push("request");
    cl_mem buffer = new_buffer(4096 << served % 4);
    TICK(queue);
    CHECK(!pthread_create(&thread, NULL, launch_once, tick) && !pthread_join(thread, NULL));
    OK(clReleaseMemObject(buffer));
    warpath_pop();
    if (!served++) say("ready");
  }
  printf("%ld\n", served);
}

// Holds a buffer of the given number of bytes for each line of stdin, and then frees it.
SCENARIO(spikes) {
  open_device();
  for (long bytes; scanf("%ld", &bytes) == 1; dprintf(1, "held %ld\n", bytes)) {
    cl_mem buffer = new_buffer(bytes);
    launch_once(tick);
    OK(clReleaseMemObject(buffer));
  }
}

// One kernel is launched a great deal, and from another line seldom and for long. Then the program slows down, and ends with a long wait.
SCENARIO(unmarked) {
  open_device();
  cl_kernel brief = new_spin(1), lengthy = new_spin(1000000);
  for (int step = 0; step < 20; step++) {
    LAUNCH(queue, lengthy, 0, NULL, NULL);              // @seldom
    REPEAT(8000) LAUNCH(queue, brief, 0, NULL, NULL);  // @often
    OK(clFinish(queue));
  }
  REPEAT(30) {
    LAUNCH(queue, lengthy, 0, NULL, NULL);  // @slowly
    usleep(15000);
  }
  REPEAT(50) LAUNCH(queue, lengthy, 0, NULL, NULL);
  OK(clFinish(queue));  // @last_wait
}

// Between two busy times comes a phase of a few slow launches.
SCENARIO(interlude) {
  open_device();
  cl_kernel brief = new_spin(1);
  for (int half = 0; half < 2; half++) {
    REPEAT(60000) LAUNCH(queue, brief, 0, NULL, NULL);  // @busy
    OK(clFinish(queue));
    REPEAT(half ? 0 : 6) {
      LAUNCH(queue, brief, 0, NULL, NULL);  // @interlude
      usleep(100000);
      OK(clFinish(queue));  // @short_wait
    }
  }
}
