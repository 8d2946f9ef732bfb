// CUPTI's profiling functions, answering as they did on a real GPU. NVIDIA's own library decodes the counters' images
// and the line table.
//
// TAKE names a folder that ../gpu/programs/tap.cpp wrote. It holds the chip's `available` counters, the `cubin`,
// numbered images of counters, and a `log` with these lines:
//
//   chip NAME
//   run KERNEL START END                      a kernel's record; one that was counted exactly has no times
//   image NUMBER
//   sample START END                          each sample of that image
//   stall INDEX NAME
//   start                                     a launch's instructions are sampled
//   answer TOTAL DROPPED UNNAMED REMAINING    what one request for them gave
//   pc FUNCTION INDEX CUBIN OFFSET [STALL COUNT]...
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <cstring>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "device.h"

#define FUNCTION(function, Params, ...) \
  CUptiResult function(Params *p) {     \
    __VA_ARGS__;                        \
    return CUPTI_SUCCESS;               \
  }
#define IGNORED(function, Params) FUNCTION(function, Params, )

static std::string file(const std::string &name) {
  return (std::stringstream() << std::ifstream(getenv("TAKE") + ("/" + name)).rdbuf()).str();
}

// The collector may call after the program's statics have gone.
static const char *kept(const std::string &text) {
  static auto &all = *new std::set<std::string>;
  return all.insert(text).first->c_str();
}

static void give_available(uint8_t *image, size_t &bytes) {
  std::string available = file("available");
  bytes = available.size();
  if (image) memcpy(image, available.data(), bytes);
}

static size_t next_image;

static bool give_image(uint8_t *image) {
  std::string bytes = file(std::to_string(next_image));
  memcpy(image, bytes.data(), bytes.size());
  next_image += !bytes.empty();
  return !bytes.empty();
}

IGNORED(cuptiProfilerInitialize, CUpti_Profiler_Initialize_Params)
FUNCTION(cuptiDeviceGetChipName, CUpti_Device_GetChipName_Params, p->pChipName = kept(recorded("chip ").at(0)))

// The lines of the samples in the image that was last given.
static auto &samples = *new std::vector<std::string>;

FUNCTION(cuptiPmSamplingGetCounterAvailability, CUpti_PmSampling_GetCounterAvailability_Params,
         give_available(p->pCounterAvailabilityImage, p->counterAvailabilityImageSize))
FUNCTION(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize_Params,
         p->counterDataSize = file("0").size())
FUNCTION(cuptiPmSamplingDecodeData, CUpti_PmSampling_DecodeData_Params, {
  samples.clear();
  p->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  if (!recording_shift || !(samples_wait = give_image(p->pCounterDataImage))) return CUPTI_SUCCESS;
  size_t images = 0;
  for (const std::string &line : recorded("")) {
    images += line.starts_with("image ");
    if (images == next_image && line.starts_with("sample ")) samples.push_back(line.substr(strlen("sample ")));
  }
  if (next_image < images) p->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
})
FUNCTION(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo_Params,
         p->numCompletedSamples = samples.size())
FUNCTION(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo_Params, {
  std::istringstream(samples.at(p->sampleIndex)) >> p->startTimestamp >> p->endTimestamp;
  p->startTimestamp += recording_shift, p->endTimestamp += recording_shift;
})
FUNCTION(cuptiPmSamplingStart, CUpti_PmSampling_Start_Params, samples_wait = true)
IGNORED(cuptiPmSamplingEnable, CUpti_PmSampling_Enable_Params)
IGNORED(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params)
IGNORED(cuptiPmSamplingCounterDataImageInitialize, CUpti_PmSampling_CounterDataImage_Initialize_Params)
IGNORED(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params)
IGNORED(cuptiPmSamplingDisable, CUpti_PmSampling_Disable_Params)

static uint8_t *range_image;

FUNCTION(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability_Params,
         give_available(p->pCounterAvailabilityImage, p->counterAvailabilityImageSize))
FUNCTION(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params,
         p->counterDataSize = file("0").size())
FUNCTION(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params, range_image = p->pCounterDataImage)
FUNCTION(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params,
         if (!give_image(range_image)) misuse("more launches are counted than were recorded"))
FUNCTION(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params, p->numTotalRanges = 1)
IGNORED(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params)
IGNORED(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params)
IGNORED(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params)
IGNORED(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params)
IGNORED(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable_Params)

static auto &answers = *new std::vector<std::string>;
static size_t next_line;

// Moves on to the words of the next line about instructions, if that starts with this one.
static bool take(const std::string &topic, std::istringstream &words) {
  if (next_line == answers.size() || !answers[next_line].starts_with(topic)) return false;
  words = std::istringstream(answers[next_line++].substr(topic.size()));
  return true;
}

FUNCTION(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams, {
  answers = recorded("");
  std::erase_if(answers, [](auto &line) { return line.starts_with("run ") || line.starts_with("stall "); });
})
FUNCTION(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams,
         *p->numStallReasons = recorded("stall ").size())
FUNCTION(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams, {
  size_t at = 0;
  for (const std::string &line : recorded("stall ")) {
    sscanf(line.c_str(), "%u %127s", &p->stallReasonIndex[at], p->stallReasons[at]), at++;
  }
})
FUNCTION(cuptiPCSamplingStart, CUpti_PCSamplingStartParams, {
  std::istringstream words;
  if (!take("start", words)) misuse("a launch is sampled that was not recorded, or the last was not read to its end");
})
FUNCTION(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams, {
  auto *data = (CUpti_PCSamplingData *)p->pcSamplingData;
  std::istringstream words;
  if (!take("answer ", words)) return CUPTI_SUCCESS;
  auto number = [&] { return *std::istream_iterator<uint64_t>(words); };
  data->totalSamples = number(), data->droppedSamples = number(), data->nonUsrKernelsTotalSamples = number();
  data->remainingNumPcs = number();
  for (std::string function; take("pc ", words);) {
    CUpti_PCSamplingPCData &pc = data->pPcData[data->totalNumPcs++];
    words >> function;
    pc.functionName = (char *)kept(function), pc.functionIndex = number(), pc.cubinCrc = number(), pc.pcOffset = number();
    pc.stallReasonCount = 0;
    for (uint32_t stall, count; words >> stall >> count;) pc.stallReason[pc.stallReasonCount++] = {stall, count};
  }
})
IGNORED(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams)
IGNORED(cuptiPCSamplingStop, CUpti_PCSamplingStopParams)
IGNORED(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams)
