// Every kind of launch, copy, fill and wait.
#include "program.h"
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>
#include <string>

// The headers may be older than the runtime.
extern "C" hipError_t hipGetFuncBySymbol(hipFunction_t *, const void *);

namespace physics {
template <class Number> __global__ void scale(Number *) { take_time(); }
}
__device__ char symbol[512];

static char pageable[4 * MIB];

SCENARIO(launches) {
  hipStream_t stream = new_stream();
  hipFunction_t function;
  void *none[1];
  OK(hipGetFuncBySymbol(&function, (void *)tock));
  REPEAT(3) LAUNCH(tick, 10, 0);                                   // expect kernel 3 us=30 name=tick device=hip:0
  physics::scale<float><<<dim3(2, 3, 4), dim3(8, 4, 2), 256, stream>>>(nullptr);  // expect kernel 1 us=24 @shaped
  hipLaunchKernelGGL(tock, 5, 64, 0, stream);                      // expect kernel 1 us=5 name=tock
  OK(hipLaunchKernel((void *)tick, 6, 64, none, 0, stream));       // expect kernel 1 us=6 name=tick
  OK(hipLaunchKernel_spt((void *)tick, 7, 64, none, 0, 0));        // expect kernel 1 us=7 name=tick
  LAUNCH(tock, 8, hipStreamPerThread);                             // expect kernel 1 us=8 name=tock
  OK(hipExtLaunchKernel((void *)tick, 9, 64, none, 0, stream, nullptr, nullptr, 0));  // expect kernel 1 us=9 name=tick
  OK(hipModuleLaunchKernel(function, 11, 1, 1, 64, 1, 1, 0, stream, none, nullptr));  // expect kernel 1 us=11 name=tock @module
  OK(hipExtModuleLaunchKernel(function, 12 * 64, 1, 1, 64, 1, 1, 0, stream, none, nullptr));  // expect kernel 1 us=12 name=tock @in_threads
  // HIP counts a kernel of its own in the time of a cooperative launch.
  OK(hipLaunchCooperativeKernel((void *)tick, 2, 64, none, 0, stream));  // expect kernel 1 name=tick
  OK(hipModuleLaunchCooperativeKernel(function, 3, 1, 1, 64, 1, 1, 0, stream, none));  // expect kernel 1 name=tock
  OK(hipConfigureCall(13, 64, 0, stream));
  OK(hipLaunchByPtr((void *)tick));                                // expect kernel 1 us=13 name=tick
  hipLaunchParams everywhere = {(void *)tock, 14, 64, none, 0, stream};
  OK(hipExtLaunchMultiKernelMultiDevice(&everywhere, 1, 0));       // expect kernel 1 us=14 name=tock
  OK(hipDeviceSynchronize());
}

static hipFunction_t compiled(const std::string &name, hipModule_t *module) {
  std::string source = "extern \"C\" __global__ void " + name + "() {}", code;
  hiprtcProgram program;
  hipFunction_t function;
  size_t bytes;
  CHECK(!hiprtcCreateProgram(&program, source.c_str(), nullptr, 0, nullptr, nullptr));
  CHECK(!hiprtcCompileProgram(program, 0, nullptr) && !hiprtcGetCodeSize(program, &bytes));
  code.resize(bytes);
  CHECK(!hiprtcGetCode(program, code.data()));
  OK(hipModuleLoadData(module, code.data()));
  OK(hipModuleGetFunction(&function, *module, name.c_str()));
  return function;
}

FRAME static void launch_and_unload(const char *name) {
  hipModule_t module;
  void *none[1];
  OK(hipModuleLaunchKernel(compiled(name, &module), 1, 1, 1, 64, 1, 1, 0, 0, none, nullptr));
  OK(hipDeviceSynchronize());
  OK(hipModuleUnload(module));
}

// The second kernel may get the handle that the first had.
SCENARIO(modules) {
  launch_and_unload("early");  // expect kernel 1 name=early
  launch_and_unload("later");  // expect kernel 1 name=later
}

SCENARIO(refusals) {
  LAUNCH(tick, 1, 0);  // expect kernel 1 us=1
  tick<<<1, 100000>>>();
  printf("%s\n", hipGetErrorName(hipGetLastError()));
  printf("%s\n", hipGetErrorName(hipMemcpy(nullptr, pageable, 64, hipMemcpyHostToDevice)));
  printf("%s\n", hipGetErrorName(hipMemset(nullptr, 0, 64)));
  printf("%s\n", hipGetErrorName(hipGetLastError()));
  LAUNCH(tick, 2, 0);  // expect kernel 1 us=2
  OK(hipDeviceSynchronize());
}

SCENARIO(no_work) {
  char *device = device_block(KIB);
  hipStream_t stream = new_stream();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  OK(hipMemcpy(device, pageable, 0, hipMemcpyHostToDevice));
  OK(hipMemsetAsync(device, 0, 0, stream));
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(0, event, 0));
  OK(hipLaunchHostFunc(stream, [](void *) {}, nullptr));
  LAUNCH(tick, 1, stream);  // expect kernel 1 us=1
  OK(hipDeviceSynchronize());
}

SCENARIO(host_functions) {
  static int launched;
  hipHostFn_t launch_into = [](void *stream) {
    LAUNCH(tock, 100, (hipStream_t)stream);  // expect kernel 20 us=2000
    __atomic_add_fetch(&launched, 1, __ATOMIC_RELEASE);
  };
  hipStream_t stream = new_stream(), other = new_stream();
  LAUNCH(tock, 100, other);  // expect kernel 1 us=100
  OK(hipDeviceSynchronize());
  REPEAT(20) {
    LAUNCH(tick, 200, stream);  // expect kernel 20 us=4000
    OK(hipLaunchHostFunc(stream, launch_into, other));
    while (__atomic_load_n(&launched, __ATOMIC_ACQUIRE) <= round) usleep(1000);
  }
  OK(hipDeviceSynchronize());
}

SCENARIO(copies) {
  char *pinned = pinned_block(4 * MIB), *device = device_block(4 * MIB), *other = device_block(4 * MIB);
  hipStream_t stream = new_stream();
  memset(pageable, 7, sizeof pageable);
  OK(hipMemcpy(device, pageable, 4 * MIB, hipMemcpyHostToDevice));  // expect copy_to_device 1 bytes=4194304 pageable=true
  OK(hipMemcpy(pinned, device, 640000, hipMemcpyDeviceToHost));     // expect copy_to_host 1 bytes=640000 us=100 pageable=false
  CHECK(pinned[639999] == 7);
  OK(hipMemcpy(device, pinned, 1280000, hipMemcpyHostToDevice));    // expect copy_to_device 1 bytes=1280000 us=200 pageable=false
  OK(hipMemcpy(device, pageable, 1000, hipMemcpyHostToDevice));     // expect copy_to_device 1 bytes=1000 pageable=true
  OK(hipMemcpy(pageable, device, 3000, hipMemcpyDeviceToHost));     // expect copy_to_host 1 bytes=3000 pageable=true
  OK(hipMemcpy(other, device, 4000, hipMemcpyDeviceToDevice));      // expect copy_on_device 1 bytes=4000
  OK(hipMemcpy(pinned, device, 5000, hipMemcpyDefault));            // expect copy_to_host 1 bytes=5000
  OK(hipMemcpy(device, pageable, 5001, hipMemcpyDefault));          // expect copy_to_device 1 bytes=5001
  OK(hipMemcpyAsync(device, pinned, 1920000, hipMemcpyDefault, stream));       // expect copy_to_device 1 bytes=1920000 us=300
  OK(hipMemcpyAsync(pinned, other, 2560000, hipMemcpyDeviceToHost, stream));   // expect copy_to_host 1 bytes=2560000 us=400
  OK(hipMemcpyAsync(other, device, 6000, hipMemcpyDefault, stream));           // expect copy_on_device 1 bytes=6000
  OK(hipMemcpyWithStream(pinned, device, 7000, hipMemcpyDeviceToHost, stream));  // expect copy_to_host 1 bytes=7000
  OK(hipMemcpy_spt(device, pinned, 7001, hipMemcpyHostToDevice));   // expect copy_to_device 1 bytes=7001
  OK(hipMemcpyHtoD(device, pinned, 8001));                          // expect copy_to_device 1 bytes=8001
  OK(hipMemcpyDtoH(pinned, device, 8002));                          // expect copy_to_host 1 bytes=8002
  OK(hipMemcpyDtoD(other, device, 8003));                           // expect copy_on_device 1 bytes=8003
  OK(hipMemcpyHtoDAsync(device, pinned, 8004, stream));             // expect copy_to_device 1 bytes=8004
  OK(hipMemcpyDtoHAsync(pinned, device, 8005, stream));             // expect copy_to_host 1 bytes=8005
  OK(hipMemcpyDtoDAsync(other, device, 8006, stream));              // expect copy_on_device 1 bytes=8006
  OK(hipMemcpyToSymbol(symbol, pageable, 512));                     // expect copy_to_device 1 bytes=512
  OK(hipMemcpyFromSymbol(pageable, symbol, 511));                   // expect copy_to_host 1 bytes=511
  OK(hipMemcpyToSymbolAsync(symbol, pinned, 510, 0, hipMemcpyHostToDevice, stream));    // expect copy_to_device 1 bytes=510
  OK(hipMemcpyFromSymbolAsync(pinned, symbol, 509, 0, hipMemcpyDeviceToHost, stream));  // expect copy_to_host 1 bytes=509
  OK(hipDeviceSynchronize());
}

SCENARIO(pitched_copies) {
  char *pinned = pinned_block(MIB), *device = device_block(MIB), *other = device_block(MIB);
  hipStream_t stream = new_stream();
  OK(hipMemcpy2D(device, 512, pinned, 256, 100, 10, hipMemcpyHostToDevice));        // expect copy_to_device 1 bytes=1000
  OK(hipMemcpy2D(pageable, 256, device, 512, 100, 15, hipMemcpyDeviceToHost));      // expect copy_to_host 1 bytes=1500
  OK(hipMemcpy2DAsync(pinned, 256, device, 512, 100, 20, hipMemcpyDeviceToHost, stream));  // expect copy_to_host 1 bytes=2000
  hipMemcpy3DParms box = {};
  box.srcPtr = make_hipPitchedPtr(pinned, 128, 128, 16), box.dstPtr = make_hipPitchedPtr(device, 512, 128, 16);
  box.extent = make_hipExtent(128, 16, 4), box.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&box));               // expect copy_to_device 1 bytes=8192
  OK(hipMemcpy3DAsync(&box, stream));  // expect copy_to_device 1 bytes=8192
  // This comes last, since HIP 7.2 gives no times for a pitched DMA copy that follows a kernel, as this copy is.
  OK(hipMemcpy2D(other, 256, device, 512, 100, 30, hipMemcpyDeviceToDevice));       // expect copy_on_device 1 bytes=3000
  OK(hipDeviceSynchronize());
}

// The runtime fills the unaligned ends of a block apart from the rest, and a pitched block by rows.
SCENARIO(fills) {
  char *device = device_block(MIB);
  hipStream_t stream = new_stream();
  OK(hipMemset(device, 1, 1024));                 // expect fill 1 bytes=1024
  OK(hipMemsetAsync(device, 1, 2048, stream));    // expect fill 1 bytes=2048
  OK(hipMemset(device + 1, 1, 1001));             // expect fill some bytes=1001
  OK(hipMemsetD8(device, 1, 512));                // expect fill 1 bytes=512
  OK(hipMemsetD16(device, 1, 2048));              // expect fill 1 bytes=4096
  OK(hipMemsetD32(device, 1, 2048));              // expect fill 1 bytes=8192
  OK(hipMemsetD8Async(device, 1, 256, stream));   // expect fill 1 bytes=256
  OK(hipMemsetD16Async(device, 1, 256, stream));  // expect fill 1 bytes=512
  OK(hipMemsetD32Async(device, 1, 256, stream));  // expect fill 1 bytes=1024
  OK(hipMemset2D(device, 512, 1, 128, 30));               // expect fill some bytes=3840
  OK(hipMemset2DAsync(device, 512, 1, 128, 10, stream));  // expect fill some bytes=1280
  OK(hipMemset3D(make_hipPitchedPtr(device, 512, 128, 8), 1, make_hipExtent(128, 8, 2)));  // expect fill some bytes=2048
  OK(hipDeviceSynchronize());
}

// Prints how long each wait took, in nanoseconds.
#define TIMED(call) ({ double began = seconds(); OK(call); printf("%.0f\n", (seconds() - began) * 1e9); })

SCENARIO(waits) {
  char *device = device_block(MIB);
  hipStream_t stream = new_stream();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  LAUNCH(tick, 100000, stream);
  TIMED(hipStreamSynchronize(stream));  // @wait_stream
  LAUNCH(tick, 100000, stream);
  TIMED(hipDeviceSynchronize());  // @wait_device
  LAUNCH(tick, 100000, stream);
  OK(hipEventRecord(event, stream));
  TIMED(hipEventSynchronize(event));  // @wait_event
  LAUNCH(tick, 100000, 0);
  TIMED(hipMemcpy(pageable, device, 64, hipMemcpyDeviceToHost));  // @wait_copy
  LAUNCH(tick, 100000, 0);
  TIMED(hipFree(device));  // @wait_free
}

SCENARIO(streams) {
  hipStream_t first = new_stream(), second = new_stream();
  LAUNCH(tick, 1000, first);   // expect kernel 1 us=1000
  LAUNCH(tock, 2000, second);  // expect kernel 1 us=2000
  LAUNCH(tick, 3000, first);   // expect kernel 1 us=3000
  OK(hipStreamDestroy(first));
  OK(hipDeviceSynchronize());
}

SCENARIO(two_devices) {
  char *near = device_block(MIB);
  hipStream_t on_first = new_stream();
  LAUNCH(tick, 100, 0);  // expect kernel 1 us=100 device=hip:0
  OK(hipSetDevice(1));
  char *far = device_block(2 * MIB);
  REPEAT(2) LAUNCH(tick, 200, 0);  // expect kernel 2 us=400 device=hip:1
  OK(hipMemsetAsync(far, 0, 4096));  // expect fill 1 bytes=4096 device=hip:1
  OK(hipMemcpyPeer(far, 1, near, 0, 640000));  // expect copy_on_device 1 bytes=640000
  OK(hipMemcpyPeerAsync(near, 0, far, 1, 64000, 0));  // expect copy_on_device 1 bytes=64000
  // A stream's device counts, and not the thread's.
  OK(hipMemsetAsync(near, 0, 512, on_first));  // expect fill 1 bytes=512 device=hip:0
  OK(hipStreamSynchronize(on_first));
  OK(hipDeviceSynchronize());
  OK(hipFree(near));
  OK(hipFree(far));
}

FRAME static void *launch_many(void *) {
  hipStream_t stream = new_stream();
  REPEAT(1000) LAUNCH(tick, 2, stream);  // @threaded
  return nullptr;
}

// Each thread ends with its work still queued.
SCENARIO(threads) {
  pthread_t threads[4];
  REPEAT(2) {
    for (pthread_t &thread : threads) CHECK(!pthread_create(&thread, nullptr, launch_many, nullptr));
    for (pthread_t thread : threads) CHECK(!pthread_join(thread, nullptr));
  }
  OK(hipDeviceSynchronize());
}

FRAME static void inner() { LAUNCH(tick, 1, 0); }  // @inner
FRAME static void outer() { inner(); }             // @outer

SCENARIO(paths) {
  REPEAT(2) inner();  // expect kernel 2 us=2
  REPEAT(3) outer();  // expect kernel 3 us=3 @paths
  OK(hipDeviceSynchronize());
}

// One task of a job.
SCENARIO(rank) {
  REPEAT(10 + atoi(getenv("RANK"))) LAUNCH(tick, 10, 0);
  OK(hipDeviceSynchronize());
}

SCENARIO(count_devices) {
  int count;
  printf("%d\n", hipGetDeviceCount(&count) == hipSuccess ? count : 0);
}

SCENARIO(hidden_waits) {
  static char from[4096], to[4096];
  hipStream_t stream = new_stream();
  LAUNCH(tick, 50000, stream);
  OK(hipStreamDestroy(stream));  // @destroy_waits
  OK(hipHostRegister(from, sizeof from, 0));
  LAUNCH(tick, 50000, 0);
  OK(hipHostUnregister(from));  // @unregister_waits
  LAUNCH(tick, 50000, 0);
  OK(hipMemcpy(to, from, sizeof to, hipMemcpyHostToHost));  // @host_copy_waits
}

extern "C" void hipRegisterTracerCallback(int (*)(unsigned, unsigned, void *));

// Another tracer has the hook for the kernels in the middle.
SCENARIO(late_tracer) {
  for (int turn = 0; turn < 3; turn++) {
    if (turn) hipRegisterTracerCallback(turn == 1 ? +[](unsigned, unsigned, void *) { return -1; } : nullptr);
    usleep(1000000);
    REPEAT(10) LAUNCH(tick, 10, 0);
    OK(hipDeviceSynchronize());
    usleep(200000);
  }
}
