// Stands for the program that the manual calls `app`.
#define PLUGIN
#include "device.h"
#include "warpath.h"

FRAME static void solve(cl_kernel kernel) {
  warpath_push("step");
  LAUNCH(queue, kernel, 0, NULL, NULL);
  OK(clFinish(queue));
  warpath_pop();
  warpath_frame("step");
  usleep(5000);
}

int main(void) {
  open_device();
  cl_kernel kernel = new_spin(100000);
  REPEAT(60) solve(kernel);
}
