// Host allocations with planted totals. It uses no GPU and no buffered output, so libc allocates nothing unasked.
#include "scenario.h"
#include <dlfcn.h>
#include <malloc.h>

static void *volatile kept;

SCENARIO(every_call) {
  void *large = kept = malloc(100000);  // @large
  void *zeroed = kept = calloc(20, 50);
  free(large);
  kept = realloc(zeroed, 2000);  // @grown
  free(kept = realloc(kept = NULL, 30));
  free(kept = NULL);
  REPEAT(3) kept = malloc(7);     // @small
  kept = aligned_alloc(64, 128);  // @aligned_alloc
  kept = memalign(256, 40);       // @memalign
  kept = valloc(50);              // @valloc
  kept = reallocarray(NULL, 6, 10);  // @reallocarray
  CHECK(!posix_memalign((void **)&kept, 32, 70));  // @posix_memalign
}

SCENARIO(through_a_library) {
  kept = malloc(11);         // @own
  kept = strdup(self + strlen(self) - 4);  // @strdup
}

SCENARIO(refused) {
  volatile size_t too_much = (size_t)1 << 60;
  void *block = kept = malloc(10);  // @survives
  CHECK(!(kept = malloc(too_much)) && errno == ENOMEM);
  CHECK(!(kept = calloc(too_much, too_much)));
  CHECK(!(kept = realloc(block, too_much)));
  // An alignment that is refused is no lack of room.
  CHECK(!(kept = aligned_alloc(too_much * 15, 8)) && errno == EINVAL);
  errno = EDOM;
  free(kept = malloc(1));
  CHECK(errno == EDOM);
}

// The block comes from under warpath's feet.
SCENARIO(frees_unseen) {
  extern void *__libc_malloc(size_t);
  free(kept = __libc_malloc(100));
  free(kept = malloc(200));
}

static void *slots[16];

// Each thread resizes and frees what others allocated, so that addresses pass between them all the time.
static void *trade(void *unused) {
  void *volatile nothing = NULL;
  REPEAT(20000) {
    void *theirs = __atomic_exchange_n(&slots[round % 16], malloc(2000), __ATOMIC_ACQ_REL);
    free(nothing), free(realloc(theirs, 4000));
  }
  return NULL;
}

SCENARIO(addresses_reused) {
  pthread_t threads[4];
  REPEAT(16) slots[round] = malloc(2000);
  REPEAT(4) CHECK(!pthread_create(&threads[round], NULL, trade, NULL));
  REPEAT(4) pthread_join(threads[round], NULL);
  REPEAT(16) free(slots[round]);
}

// Runs before any library's constructor, warpath's included.
static void *early;
static void before_everything(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "allocates_early")) early = malloc(123);
}
__attribute__((used, section(".preinit_array"))) static void (*preinit)(int, char **) = before_everything;

SCENARIO(allocates_early) {
  free(early);
  kept = malloc(45);  // @after_early
}

// Which of the allocator's functions `dlerror` calls depends on the length of its message.
SCENARIO(reads_loader_errors) {
  char name[300] = "/";
  for (int length = 1; length < 299; length++) {
    name[length] = 'x';
    CHECK(!dlopen(name, RTLD_NOW));
    char *message = dlerror();
    CHECK(message && !strncmp(message, name, length + 1));
    REPEAT(2) kept = malloc(24);
  }
}

// The messages of look-ups that fail as warpath starts hold the program's name.
SCENARIO(reads_loader_errors_under_many_names) {
  char name[200] = "";
  REPEAT(8) {
    pid_t child = fork();
    if (!child) execl(self, name, "reads_loader_errors", NULL), _exit(98);
    await_success(child), strcat(name, "twenty-letters-long-");
  }
}
