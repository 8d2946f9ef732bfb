// Sends NVTX ranges with payloads, in the forms that NCCL and XLA do, through NVIDIA's own headers.
#include "device.h"
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

static nvtxDomainHandle_t domain;

static uint64_t schema(const nvtxPayloadSchemaEntry_t *entries, size_t count, size_t size) {
  nvtxPayloadSchemaAttr_t description = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries, .numEntries = count, .payloadStaticSize = size};
  return nvtxPayloadSchemaRegister(domain, &description);
}

static void push(const char *title, uint64_t id, const void *payload, size_t size) {
  nvtxPayloadData_t data[] = {{id, size, payload}};
  nvtxEventAttributes_t range = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(domain, title);
  if (payload) {
    NVTX_PAYLOAD_EVTATTR_SET_MULTIPLE(range, data);
  }
  nvtxDomainRangePushEx(domain, &range);
}

static void pop(void) { nvtxDomainRangePop(domain); }

#define NUMBER(label, place) {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT64, .name = label, .offset = 8 * place}

SCENARIO(nccl) {
  open_device();
  domain = nvtxDomainCreateA("NCCL");
  nvtxPayloadSchemaEntry_t making[] = {NUMBER("NCCL communicator ID", 0), NUMBER("No. of ranks", 1)};
  nvtxPayloadSchemaEntry_t sending[] = {NUMBER("NCCL communicator ID", 0), NUMBER("Message size [bytes]", 1)};
  uint64_t made = schema(making, 2, 16), sent = schema(sending, 2, 16);
  push("ncclCommInitRank", made, (uint64_t[]){71, 4}, 16), pop();
  push("ncclCommInitRank", made, (uint64_t[]){72, 2}, 16), pop();
  REPEAT(3) push("ncclAllReduce", sent, (uint64_t[]){71, 4000}, 16), TICK(queue), pop();  // @alone
  push("ncclGroupStart", 0, NULL, 0), pop();
  REPEAT(2) push("ncclAllGather", sent, (uint64_t[]){72, 500}, 16), pop();
  push("ncclGroupEnd", 0, NULL, 0), TICK(queue), pop();  // @grouped
  TICK(queue);  // @after
  OK(clFinish(queue));
}

static void push_with_text(const char *title, const char *field, const char *text) {
  nvtxPayloadSchemaEntry_t entry = {.type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE, .name = field};
  nvtxStringHandle_t handle = nvtxDomainRegisterStringA(domain, text);
  push(title, schema(&entry, 1, sizeof handle), &handle, sizeof handle);
}

SCENARIO(xla) {
  open_device();
  domain = nvtxDomainCreateA("TSL");
  push("XlaCompile:#module=jit_step,program_id=7#", 0, NULL, 0), usleep(1000), pop();
  REPEAT(5) {
    push_with_text("XlaModule:#prefix=jit(step),hlo_module=jit_step,program_id=7#", "Common source locations",
                   "\n/home/ana/train.py:30:4[main]\n");
    push_with_text("Thunk:#name=transpose(jvp(Net))/wide/dot_general,hlo_op=gemm.1#", "Source locations",
                   "\n- /home/ana/train.py:9:11[Net.__call__]\n");
    TICK(queue), pop(), pop();
    OK(clFinish(queue));
  }
}

// XLA runs a collective by calling NCCL from inside an instruction.
SCENARIO(nccl_in_xla) {
  open_device();
  nvtxDomainHandle_t xla = nvtxDomainCreateA("TSL"), nccl = nvtxDomainCreateA("NCCL");
  domain = xla;
  push_with_text("XlaModule:#prefix=jit(step),hlo_module=jit_step,program_id=7#", "Common source locations",
                 "\n/home/ana/train.py:30:4[main]\n");
  push_with_text("Thunk:#name=Net/wide/psum,hlo_op=all-reduce.1#", "Source locations",
                 "\n- /home/ana/train.py:9:11[Net.__call__]\n");
  domain = nccl;
  nvtxPayloadSchemaEntry_t sending = NUMBER("Message size [bytes]", 0);
  push("ncclAllReduce", schema(&sending, 1, 8), (uint64_t[]){4000}, 8), TICK(queue), pop();
  domain = xla;
  TICK(queue), pop(), pop();
  OK(clFinish(queue));
}
