/* The probe library's interface. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *probe_here(void);
const char *probe_python_here(void);
const char *probe_here_as_glibc_sees_it(void);
const char *probe_warnings(void);
void probe_check(void);
uint64_t probe_misses(void);
void probe_watch_unloads(void);
void probe_unloaded(void);
void probe_after_fork(void);
void probe_start_sampling(void);
uint64_t probe_answers(void);
uint64_t probe_attempts(void);
const char *probe_stop_sampling(void);

/* A function that keeps its own frame and name. */
#define FRAME __attribute__((noipa))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))
