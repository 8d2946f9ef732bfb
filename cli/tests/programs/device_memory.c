// Device allocations with planted totals.
#include "device.h"

SCENARIO(every_kind) {
  open_device();
  cl_image_format rgba = {CL_RGBA, CL_UNSIGNED_INT8};
  cl_image_desc size = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 8};

  cl_mem large = new_buffer(100000);  // @large
  cl_mem part = clCreateSubBuffer(large, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, NULL);
  void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 20000, 0);  // @shared
  cl_mem retained = new_buffer(3000);  // @retained
  // The peak is here. What follows frees more than it allocates.
  OK(clRetainMemObject(retained));
  OK(clReleaseMemObject(retained));
  OK(clReleaseMemObject(part));
  OK(clReleaseMemObject(large));
  clSVMFree(context, shared);

  CHECK(clCreateImage(context, 0, &rgba, &size, NULL, NULL));  // @image
  REPEAT(3) CHECK(clSVMAlloc(context, CL_MEM_READ_WRITE, 128, 0));  // @leaked_svm
  char version[256];
  OK(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL));
  CHECK(version[7] < '3' ? new_buffer(70) : clCreateBufferWithProperties(context, NULL, 0, 70, NULL, NULL));  // @with_properties
  shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 256, 0);
  OK(clEnqueueSVMFree(queue, 1, &shared, NULL, NULL, 0, NULL, NULL));
  OK(clFinish(queue));
}

// A sub-buffer keeps its parent alive.
SCENARIO(parent_released_first) {
  open_device();
  cl_mem parent = new_buffer(8192);  // @parent
  CHECK(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, NULL));
  OK(clReleaseMemObject(parent));
}

SCENARIO(nothing_leaks) {
  open_device();
  cl_mem buffer = new_buffer(4096);
  OK(clEnqueueFillBuffer(queue, buffer, &one, 1, 0, 4096, 0, NULL, NULL));
  OK(clFinish(queue));
  OK(clReleaseMemObject(buffer));
}

SCENARIO(mistakes) {
  open_device();
  static char never_allocated[128];
  CHECK(new_buffer(5000));  // @holder
  cl_int error;
  CHECK(!clCreateBuffer(context, 0, (size_t)1 << 50, NULL, &error));  // @too_large
  printf("%d\n", error);
  CHECK(!clSVMAlloc(context, CL_MEM_READ_WRITE, 0, 0));
  clSVMFree(context, NULL);
  clSVMFree(context, never_allocated);
}

SCENARIO(refused_free) {
  open_device();
  static char host[64];
  void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
  CHECK(clEnqueueSVMFree(queue, 1, &shared, NULL, NULL, 1, NULL, NULL) == CL_INVALID_EVENT_WAIT_LIST);
  OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, 64, 0, NULL, NULL));
}

static void *churn(void *unused) {
  REPEAT(3000) OK(clReleaseMemObject(new_buffer(64)));
  return NULL;
}

SCENARIO(addresses_reused) {
  open_device();
  pthread_t threads[4];
  REPEAT(4) CHECK(!pthread_create(&threads[round], NULL, churn, NULL));
  REPEAT(4) pthread_join(threads[round], NULL);
}

// A driver may run a destructor on a thread of its own, where it does not hold the release up.
static __thread int slept_ns;
static void CL_CALLBACK dawdle(cl_mem buffer, void *unused) { usleep(20000), slept_ns = 20000000; }

// Prints the nanoseconds round the first buffer's call, those round the second's, and those that its release slept.
SCENARIO(timed) {
  open_device();
  double start = seconds();
  CHECK(new_buffer(64));  // @timed_kept
  double middle = seconds();
  cl_mem freed = new_buffer(64);  // @timed_freed
  OK(clSetMemObjectDestructorCallback(freed, dawdle, NULL));
  OK(clReleaseMemObject(freed));
  printf("%.0f\n%.0f\n%d\n", (middle - start) * 1e9, (seconds() - middle) * 1e9, slept_ns);
}

SCENARIO(pinned) {
  open_device();
  static char own[512];
  cl_mem staging = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, 65536, NULL, NULL);  // @staging
  cl_mem part = clCreateSubBuffer(staging, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, NULL);
  CHECK(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof own, own, NULL));  // @lent
  OK(clReleaseMemObject(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof own, own, NULL)));
  OK(clReleaseMemObject(staging));
  OK(clReleaseMemObject(part));
}

SCENARIO(two_devices) {
  cl_device_id both[2];
  OK(clGetPlatformIDs(1, &platform, NULL));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, both, NULL));
  CHECK(context = clCreateContext(NULL, 1, &both[0], NULL, NULL, NULL));
  cl_mem first = new_buffer(5000);
  open_on(both[1]);
  TICK(queue);
  OK(clFinish(queue));
  CHECK(new_buffer(1000));
  OK(clReleaseMemObject(first));
  OK(clReleaseMemObject(new_buffer(2000)));
  CHECK(context = clCreateContext(NULL, 2, both, NULL, NULL, NULL));
  OK(clReleaseMemObject(new_buffer(300)));
}
