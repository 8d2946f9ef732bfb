// A loop whose host enqueues every step before the device has done any. It prints the nanoseconds that a first kernel
// took, and then those of the steps.
#include "device.h"
#include <warpath.h>

// Arguments: `range` or `frame`, and the kernels in each step.
SCENARIO(runs_ahead) {
  int in_ranges = !strcmp(arguments[0], "range");
  open_device();
  cl_kernel spin = new_spin(1000000);
  double start = seconds();
  LAUNCH(queue, spin, 0, NULL, NULL);
  OK(clFinish(queue));
  printf("%.0f\n", (seconds() - start) * 1e9);
  start = seconds();
  if (!in_ranges) warpath_frame("step");
  REPEAT(40) {
    if (in_ranges) warpath_push("step");
    REPEAT(atoi(arguments[1])) LAUNCH(queue, spin, 0, NULL, NULL);
    in_ranges ? warpath_pop() : warpath_frame("step");
  }
  OK(clFinish(queue));
  printf("%.0f\n", (seconds() - start) * 1e9);
}
