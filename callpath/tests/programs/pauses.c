/* Runs the function named by its argument while it is sampled, and prints the samples. */
#include "probe.h"
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ENOUGH = 100 };

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}
FRAME void spin(long rounds) {
    for (long round = 0; round < rounds; round++) KEEP(round);
}
static void spin_for(long microseconds) {
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + microseconds; now(CLOCK_THREAD_CPUTIME_ID) < end;) spin(10000);
}

/* For a thread that the sampler must leave alone, and that so gives no answers. */
static void spin_beside_sampler(void) {
    while (probe_attempts() < ENOUGH) spin(10000);
    spin_for(50000);
}

FRAME void computes(void) {
    while (probe_answers() < ENOUGH) spin(1000000);
}

FRAME void nap(void) { CHECK(usleep(20000) == 0); }
FRAME void sleeps(void) {
    while (probe_answers() < ENOUGH) nap();
}

static int ends[2];
static void *writer(void *unused) { return sleeps(), (void *)write(ends[1], "x", 1); }
FRAME void reads(void) {
    char byte;
    pthread_t id;
    CHECK(pipe(ends) == 0 && pthread_create(&id, 0, writer, 0) == 0);
    CHECK(read(ends[0], &byte, 1) == 1);
}

/* Blocks in a frame whose unused part is full of the frames of calls that have returned. */
FRAME void litter(int depth) { depth ? litter(depth - 1) : (void)0; }
FRAME void roomy(int size) {
    char fixed[600];
    KEEP(fixed);
    if (size) KEEP(alloca(size));
    while (probe_answers() < ENOUGH) CHECK(usleep(20000) == 0);
}
FRAME void littered(void) { litter(300), roomy(0); }
FRAME void littered_and_grown(void) { litter(300), roomy(1000); }

/* Alternates work with calls that a handler would interrupt whatever its flags. Half the work is
   in the kernel, so that ticks land there too. */
FRAME void counts_interruptions(void) {
    int epoll = epoll_create1(0);
    struct epoll_event event;
    for (unsigned round = 0; round < 300 || probe_answers() < ENOUGH; round++) {
        spin_for(round * 7919 % 3000);
        for (int call = 0; call < 300; call++) CHECK(poll(0, 0, 0) == 0);
        long start = now(CLOCK_MONOTONIC);
        switch (round % 3) {
        case 0: CHECK(usleep(1000) == 0); break;
        case 1: CHECK(poll(0, 0, 1) == 0); break;
        case 2: CHECK(epoll_wait(epoll, &event, 1, 1) == 0); break;
        }
        CHECK(now(CLOCK_MONOTONIC) - start >= 1000);
    }
}

static volatile sig_atomic_t caught;
static void catch(int number) { caught++; }
void before_has_a_handler(void) { signal(SIGURG, catch); }
FRAME void has_a_handler(void) {
    spin_beside_sampler();
    CHECK(caught == 0 && signal(SIGURG, SIG_DFL) == catch);
    signal(SIGURG, catch);
}

void before_blocks_signals(void) {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, 0);
}
FRAME void blocks_signals(void) {
    sigset_t pending;
    spin_beside_sampler();
    CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
}

FRAME void computes_again(void) {
    for (long enough = probe_answers() + 2 * ENOUGH; probe_answers() < enough;) spin(1000000);
}
FRAME void resets_handlers(void) {
    computes();
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    computes_again();
}

/* `signal` gives back a handler without the flags that it was installed with. */
FRAME void restores_handlers(void) {
    computes();
    signal(SIGURG, signal(SIGURG, SIG_IGN));
    computes_again();
}

FRAME void executes(void) {
    computes();
    execl("/proc/self/exe", "program", "after_exec", NULL);
    abort();
}

int main(int argc, char **argv) {
    char before[64];
    if (!strcmp(argv[1], "after_exec")) return signal(SIGURG, catch), spin_for(50000), caught;
    alarm(60);
    snprintf(before, sizeof before, "before_%s", argv[1]);
    void (*prepare)(void) = dlsym(RTLD_DEFAULT, before), (*scenario)(void) = dlsym(RTLD_DEFAULT, argv[1]);
    if (prepare) prepare();
    probe_start_sampling();
    scenario();
    fputs(probe_stop_sampling(), stdout);
}
