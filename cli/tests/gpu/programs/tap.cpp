// Stands between warpath and CUPTI, and writes what the GPU's counters and sampler gave into the folder named by TAKE,
// for cli/tests/inside to play back. The format is described there, in playback.cpp. Name the built library in --cupti.
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

static std::string in_take(const std::string &name) { return getenv("TAKE") + ("/" + name); }

static FILE *const lines = fopen(in_take("log").c_str(), "a");

// Each line is written by one call, so those of two threads do not mix.
template <class... Words> static void put(const char *format, Words... words) {
  fprintf(lines, format, words...);
  fflush(lines);
}

static void save(const std::string &name, const void *start, size_t bytes) {
  if (start) std::ofstream(in_take(name)).write((const char *)start, bytes);
}

static void save_image(const uint8_t *image, size_t bytes) {
  static int images;
  put("image %d\n", images);
  save(std::to_string(images++), image, bytes);
}

// Calls CUPTI's own function, and runs the rest if that succeeded.
#define TAP(function, Params, ...)                                                \
  CUptiResult function(Params *p) {                                               \
    CUptiResult result = ((decltype(function) *)dlsym(RTLD_NEXT, #function))(p);  \
    if (result == CUPTI_SUCCESS) {                                                \
      __VA_ARGS__;                                                                \
    }                                                                             \
    return result;                                                                \
  }

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t bytes, CUpti_Activity **record) {
  CUptiResult result = ((decltype(cuptiActivityGetNextRecord) *)dlsym(RTLD_NEXT, __func__))(buffer, bytes, record);
  if (result == CUPTI_SUCCESS && (*record)->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    auto *kernel = (const CUpti_ActivityKernel9 *)*record;
    put("run %s %lu %lu\n", kernel->name, kernel->start, kernel->end);
  }
  return result;
}

TAP(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, put("chip %s\n", p->pChipName))
TAP(cuptiPmSamplingGetCounterAvailability, CUpti_PmSampling_GetCounterAvailability_Params,
    save("available", p->pCounterAvailabilityImage, p->counterAvailabilityImageSize))
TAP(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability_Params,
    save("available", p->pCounterAvailabilityImage, p->counterAvailabilityImageSize))
TAP(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params,
    save_image(p->pCounterDataImage, p->counterDataImageSize))
TAP(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo_Params,
    put("sample %lu %lu\n", p->startTimestamp, p->endTimestamp))
TAP(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params,
    save_image(p->pCounterDataImage, p->counterDataImageSize))
TAP(cuptiGetCubinCrc, CUpti_GetCubinCrcParams, save("cubin", p->cubin, p->cubinSize))
TAP(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams,
    for (size_t at = 0; at < p->numStallReasons; at++) put("stall %u %s\n", p->stallReasonIndex[at], p->stallReasons[at]))
TAP(cuptiPCSamplingStart, CUpti_PCSamplingStartParams, put("%s\n", "start"))
TAP(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams, {
  auto *data = (const CUpti_PCSamplingData *)p->pcSamplingData;
  put("answer %lu %lu %lu %zu\n", data->totalSamples, data->droppedSamples, data->nonUsrKernelsTotalSamples,
      data->remainingNumPcs);
  for (auto *pc = data->pPcData; pc < data->pPcData + data->totalNumPcs; pc++) {
    std::string stalls;
    for (auto *stall = pc->stallReason; stall < pc->stallReason + pc->stallReasonCount; stall++) {
      stalls += " " + std::to_string(stall->pcSamplingStallReasonIndex) + " " + std::to_string(stall->samples);
    }
    put("pc %s %u %lu %lu%s\n", pc->functionName, pc->functionIndex, pc->cubinCrc, pc->pcOffset, stalls.c_str());
  }
})
