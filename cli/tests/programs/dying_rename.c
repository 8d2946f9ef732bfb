// Preloaded, it kills a recorded process in the middle of a rotation. A rotation is two renames: one closes the old
// period's file, and the next puts the new one in place. DIE_AT is the number of the rename that does not happen, counted
// from when the file "doomed" exists. With DIE_WITH_PARENT, the launcher is killed first.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int rename(const char *from, const char *to) {
  static int seen, counted;
  int is_rotation = strstr(from, ".recording.draft") != NULL, closes = is_rotation && seen++ % 2 == 0;
  if (is_rotation && (counted || (closes && !access("doomed", F_OK))) && ++counted == atoi(getenv("DIE_AT"))) {
    if (getenv("DIE_WITH_PARENT")) syscall(SYS_kill, getppid(), SIGKILL);
    syscall(SYS_kill, getpid(), SIGKILL);
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
