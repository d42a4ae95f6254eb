// Preloaded into a process, this answers signal 40 by writing the number of allocated bytes to the file $HEAP_COUNT.
// Resident memory varies by megabytes, which would hide a small leak.

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

// The process sends itself the signal while it is idle, so no `malloc` is interrupted.
static void count(int signal) {
  struct mallinfo2 heap = mallinfo2();
  FILE *file = fopen(getenv("HEAP_COUNT"), "w");
  fprintf(file, "%zu", heap.uordblks + heap.hblkhd);
  fclose(file);
}

__attribute__((constructor)) static void install(void) { signal(40, count); }
