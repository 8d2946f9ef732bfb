// Stands for a server: it answers made-up requests, for ever or as many as its argument says. docs/on-demand.md records it.
#include <unistd.h>

#include "opencl.h"

static float pixels[16 * SIDE];

static void look_up_user(void) { usleep(50000); }

static void answer(cl_mem in, cl_mem out) {
  const size_t count = sizeof pixels / sizeof *pixels;
  CHECK(clEnqueueWriteBuffer(queue, in, CL_FALSE, 0, sizeof pixels, pixels, 0, NULL, NULL));
  CHECK(clEnqueueNDRangeKernel(queue, blur, 1, NULL, &count, NULL, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL));
}

int main(int argc, char **argv) {
  open_device();
  cl_mem in = new_buffer(sizeof pixels), out = new_buffer(sizeof pixels);
  CHECK(clSetKernelArg(blur, 0, sizeof out, &out));
  CHECK(clSetKernelArg(blur, 1, sizeof in, &in));
  for (long request = 0; argc < 2 || request < atol(argv[1]); request++) {
    answer(in, out);
    if (request == 0) fputs("The server is ready.\n", stderr);
    if (request % 200 == 0) look_up_user();
  }
  CHECK(clReleaseMemObject(in));
  CHECK(clReleaseMemObject(out));
}
