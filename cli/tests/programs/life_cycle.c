// Ways to end, to fork and to treat one's own process.
#include "device.h"
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>

FRAME static void work(int times) {
  if (!queue) open_device();
  REPEAT(times) TICK(queue);  // @work
  OK(clFinish(queue));
}

SCENARIO(plain) { work(atoi(arguments[0])); }

FRAME static void at_exit(void) {
  work(3);  // @at_exit
}

// One handler is registered before warpath has seen the program, and so runs after any that warpath registers.
FRAME static void registered_early(void) {
  work(2);  // @registered_early
}

static int launch_in_destructor;
__attribute__((destructor)) FRAME static void destructor(void) {
  if (launch_in_destructor) work(4);  // @destructor
}

SCENARIO(exit_handlers) {
  atexit(registered_early);
  work(1);
  atexit(at_exit);
  launch_in_destructor = 1;
}

static void *work_and_exit(void *unused) { work(5), exit(7); }

SCENARIO(exit_from_thread) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, work_and_exit, NULL));
  pthread_join(thread, NULL);
}

// The process ends when its last thread does, so no thread of warpath's may keep it alive.
SCENARIO(last_thread_ends) { work(5), puts("buffered"), pthread_exit(NULL); }

SCENARIO(immediate_exit) { work(5), _exit(3); }

SCENARIO(replaces_itself) {
  work(5);
  CHECK(execl("/nonexistent", "nothing", NULL) < 0 && errno == ENOENT);
  work(6);
  execl(self, self, "plain", "7", NULL);
}

SCENARIO(no_final_wait) {
  work(5);
  cl_event done, never = clCreateUserEvent(context, NULL);
  REPEAT(10) LAUNCH(queue, tick, 0, NULL, &done);  // @unwaited
  OK(clFlush(queue));
  cl_int status;
  do OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  while (status != CL_COMPLETE);
  REPEAT(3) LAUNCH(queue, tick, 1, &never, NULL);
  OK(clReleaseCommandQueue(queue));
  OK(clReleaseContext(context));
}

// Says "ready" once its work is two seconds old, which is when the profile must hold it.
SCENARIO(lingers) { work(100), sleep(2), say("ready"), await_release(); }

SCENARIO(never_stops) {
  work(1), say("ready");
  for (;;) work(200);
}

static volatile sig_atomic_t caught;
static void count_signal(int number) { caught++; }

// Counts the signals of one kind that it gets.
SCENARIO(handles_signal) {
  work(100);
  signal(atoi(arguments[0]), count_signal);
  say("ready");
  while (!caught) usleep(1000);
  for (double until = seconds() + 0.5; seconds() < until;) usleep(1000);
  work(1);
  printf("%d\n", caught);
  exit(5);
}

// A signal that all the program's threads block must wait for `sigwait`, and not land on a thread of warpath's.
SCENARIO(waits_for_signal) {
  work(5);
  sigset_t set;
  int number;
  sigemptyset(&set), sigaddset(&set, SIGTERM);
  sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGTERM);
  usleep(100000);
  CHECK(!sigwait(&set, &number) && number == SIGTERM);
}

SCENARIO(lists_handlers) {
  work(5);
  usleep(100000);
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction action;
    if (!sigaction(number, NULL, &action))
      printf("%d %d %d %d\n", number, action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN, sigismember(&mask, number));
  }
}

static int finished;

static void *keep_launching(void *count) {
  while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) work(10), __atomic_add_fetch((long *)count, 10, __ATOMIC_RELAXED);
  return NULL;
}

static int entries(const char *path) {
  int count = -2;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  return closedir(folder), count;
}

SCENARIO(forks_while_busy) {
  long count = 1;
  work(1);
  pthread_t threads[2];
  REPEAT(2) CHECK(!pthread_create(&threads[round], NULL, keep_launching, &count));
  REPEAT(30) {
    pid_t child = fork();
    if (!child) {
      CHECK(entries("/proc/self/task") == 1);
      round % 2 ? exit(0) : _exit(0);
    }
    await_success(child);
  }
  __atomic_store_n(&finished, 1, __ATOMIC_RELAXED);
  REPEAT(2) pthread_join(threads[round], NULL);
  printf("%ld\n", count);
}

// Needs a device that has no threads, since those do not survive a fork.
SCENARIO(child_launches) {
  work(3);  // @before_fork
  pid_t child = fork();
  if (!child) work(4), exit(0);  // @in_child
  await_success(child);
  work(5);  // @after_fork
}

SCENARIO(spawns) {
  work(1);
  pid_t child;
  CHECK(!posix_spawn(&child, self, NULL, NULL, (char *[]){self, "plain", "20", NULL}, environ));
  await_success(child);
  // A child of vfork shares its parent's memory, and with it the parent's recording.
  if (!(child = vfork())) execl(self, self, "plain", "300", NULL), _exit(1);
  await_success(child);
  if (!(child = vfork())) _exit(0);
  await_success(child);
  CHECK(!system("true"));
  work(4000);
}

SCENARIO(uses_no_gpu) { printf("%d threads\n", entries("/proc/self/task")); }

SCENARIO(leaves_a_daemon) {
  int ready[2];
  char byte;
  CHECK(!pipe(ready));
  pid_t child = fork();
  if (!child) work(9), sleep(2), close(ready[1]), await_release(), exit(0);
  close(ready[1]);
  CHECK(!read(ready[0], &byte, 1));
  printf("%d\n", child);
}

SCENARIO(closes_descriptors) {
  work(10);
  usleep(1200000);
  for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
  for (int descriptor = 3; descriptor < 64; descriptor++) CHECK(open("mine", O_CREAT | O_RDWR, 0600) >= 0);
  work(20);
  usleep(1200000);
}

// A limit on file size stands for a full disk. Passing it also raises SIGXFSZ, which must not end the program.
SCENARIO(disk_fills) {
  work(10);
  usleep(atoi(arguments[0]) * 1000);
  // The launcher would otherwise write what the program cannot.
  struct rlimit full = {64, 64};
  CHECK(!setrlimit(RLIMIT_FSIZE, &full) && !prlimit(getppid(), RLIMIT_FSIZE, &full, NULL));
  work(20);
  usleep(1200000);
  work(30);
  say("done");
}

static long resident_kb(void) {
  long pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld", &pages) == 1);
  return fclose(file), pages * (sysconf(_SC_PAGESIZE) / 1024);
}

// Takes a lease on the recording, so that whoever opens it to write waits until the result is closed.
static int stall_the_disk(void) {
  glob_t found;
  CHECK(!glob("profile/*.recording", 0, NULL, &found));
  int file = open(found.gl_pathv[0], O_RDONLY);
  CHECK(!fcntl(file, F_SETSIG, SIGWINCH));
  while (fcntl(file, F_SETLEASE, F_RDLCK)) CHECK(errno == EAGAIN);
  // A lease reads as given up once a writer is waiting for it.
  while (fcntl(file, F_GETLEASE) != F_UNLCK) OK(clFinish(queue)), usleep(10000);
  return file;
}

// Prints how much memory each quarter of its launches added.
SCENARIO(disk_stalls) {
  work(1);
  int lease = stall_the_disk();
  REPEAT(4) {
    long before = resident_kb();
    REPEAT(50) work(1000);
    printf("%ld\n", resident_kb() - before);
  }
  close(lease);
  usleep(500000);
}

SCENARIO(exits_while_stalled) {
  work(1);
  stall_the_disk();
  work(2);
  say("exiting");
}
