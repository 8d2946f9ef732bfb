// A stand-in for libcupti. Like the real one, it gives its client only what that has enabled, in buffers that
// the client lends. FAULT makes it misbehave in ways that a real one does only by ill luck.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tape.h"

// The simulated GPU of ../inside has no such counter.
#pragma weak launches_made

enum { SUCCESS = 0, INVALID_PARAMETER = 1, MAX_LIMIT_REACHED = 12, MULTIPLE_SUBSCRIBERS = 39, UNKNOWN = 999 };
enum { DOMAINS = 8, IDS = 2048, KINDS = 128, STATE = 6, FATAL_ERROR = 1 };
enum { COPY = 1, PEER_COPY = 22 };
enum { KERNEL = 10, DECOMPRESSION = 54, ZEROED_BUFFERS = 5, FORCED = 1, CHECKED_BYTES = 4096 };

typedef void Callback(void *, uint32_t, uint32_t, const void *);
typedef void Request(uint8_t **, size_t *, size_t *);
typedef void Complete(void *, uint32_t, uint8_t *, size_t, size_t);
typedef uint64_t Clock(void);

// As from CUDA 13 on, each thread that makes records holds a buffer until it is full or flushed.
struct buffer {
  uint8_t *start;
  size_t capacity, filled, records, most_records;
  struct buffer *next;
};

static Callback *_Atomic subscriber;
static void *subscriber_data;
static atomic_bool read_to_end;
static atomic_bool callbacks_on[DOMAINS][IDS], kinds_on[KINDS];
static atomic_size_t record_bytes[KINDS], dropped, flushes_while_tracing;
static atomic_bool buffers_are_zeroed, ids_are_stuck, has_traced, is_finalised;
static Clock *_Atomic clock_in_use;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Request *request;
static Complete *complete;
static struct buffer *buffers;

static void call_back(uint32_t domain, uint32_t id, const void *data) {
  Callback *callback = subscriber;
  if (callback && callbacks_on[domain][id]) callback(subscriber_data, domain, id, data);
}

static uint64_t wall_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000UL + time.tv_nsec;
}

static void hand_back(struct buffer *buffer) {
  if (buffer->start) complete(NULL, 0, buffer->start, buffer->capacity, buffer->filled);
  *buffer = (struct buffer){.next = buffer->next};
}

static void hand_all_back(void) {
  pthread_mutex_lock(&lock);
  for (struct buffer *buffer = buffers; buffer; buffer = buffer->next) hand_back(buffer);
  pthread_mutex_unlock(&lock);
}

// This thread's buffer, with room for a record unless the client refused. The caller holds the lock.
static struct buffer *buffer_for(size_t bytes) {
  static _Thread_local struct buffer *own;
  if (!own) {
    own = calloc(1, sizeof *own);
    own->next = buffers;
    buffers = own;
  }
  if (own->filled + bytes > own->capacity || (own->most_records && own->records == own->most_records)) {
    hand_back(own);
    request(&own->start, &own->capacity, &own->most_records);
    if (getenv("LIST_LOANS")) dprintf(1, "loan %zu %p\n", own->capacity, (void *)own->start);
    for (size_t at = 0; buffers_are_zeroed && own->start && at < CHECKED_BYTES; at++) {
      if (own->start[at]) abort();
    }
  }
  return own;
}

static void pass_on_callback(uint32_t domain, uint32_t id, const void *data) {
  if (has_fault("fatal") && is_playing("kernels_b")) {
    struct {
      uint32_t result;
      const char *message;
    } notice = {UNKNOWN, "planted failure"};
    hand_all_back();
    // A buffer that is still unread when CUPTI fails must be left alone, as its names are freed.
    while (!read_to_end) usleep(1000);
    call_back(STATE, FATAL_ERROR, &notice);
    subscriber = NULL;
    on_record = NULL;
  }
  call_back(domain, id, data);
}

static void pass_on_record(const void *record, size_t bytes) {
  uint32_t kind = *(const uint32_t *)record;
  // Two flaws of the real one: a graph that it has traced may fail once it is finalised, and may go on making records.
  if (has_fault("graph") && has_traced && is_finalised) abort();
  if (!kinds_on[kind] && !(has_fault("graph") && has_traced && request)) return;
  has_traced = 1;
  if ((ids_are_stuck || has_fault("stuck")) && &launches_made) launches_made--;
  record_bytes[kind] = bytes;
  pthread_mutex_lock(&lock);
  struct buffer *buffer = buffer_for(bytes);
  if (!buffer->start || ((has_fault("dropped") || has_fault("uncounted")) && is_playing("kernels_a"))) {
    dropped++;
  } else {
    uint64_t *words = memcpy(buffer->start + buffer->filled, record, bytes);
    if (kind == KERNEL && clock_in_use) {
      uint64_t duration = words[3] - words[2];
      words[2] = clock_in_use();
      words[3] = words[2] + duration;
    }
    buffer->filled += bytes;
    buffer->records++;
  }
  pthread_mutex_unlock(&lock);
}

// The driver admits one copy of CUPTI. Like CUDA 13's, this one never lets go.
static int attach(void) {
  if (on_callback) return on_callback == pass_on_callback;
  on_callback = pass_on_callback;
  on_record = pass_on_record;
  return 1;
}

// Waits until a client has turned kernels' records on, and has gone on to flush them.
void await_tracing(void) {
  for (size_t before = flushes_while_tracing; flushes_while_tracing == before;) usleep(1000);
}

int cuptiGetVersion(uint32_t *version) {
  *version = getenv("API_VERSION") ? atoi(getenv("API_VERSION")) : tape_fact("version", 0);
  return SUCCESS;
}

int cuptiGetTimestamp(uint64_t *now) {
  *now = (clock_in_use ?: wall_clock)();
  return SUCCESS;
}

int cuptiActivityRegisterTimestampCallback(Clock *clock) {
  if (!clock) return INVALID_PARAMETER;
  clock_in_use = clock;
  return SUCCESS;
}

int cuptiGetResultString(uint32_t result, const char **name) { return INVALID_PARAMETER; }

int cuptiSubscribe(void **handle, Callback *callback, void *data) {
  if (!attach() || subscriber || has_fault("taken")) return MULTIPLE_SUBSCRIBERS;
  subscriber_data = data;
  subscriber = callback;
  *handle = &subscriber_data;
  return SUCCESS;
}

int cuptiEnableDomain(uint32_t on, void *handle, uint32_t domain) {
  if (handle != &subscriber_data || domain >= DOMAINS) return INVALID_PARAMETER;
  for (int id = 0; id < IDS; id++) callbacks_on[domain][id] = on;
  return SUCCESS;
}

static void unsubscribe(void) {
  subscriber = NULL;
  for (int index = 0; index < DOMAINS * IDS; index++) callbacks_on[index / IDS][index % IDS] = 0;
}

int cuptiUnsubscribe(void *handle) {
  if (!subscriber || handle != &subscriber_data) return INVALID_PARAMETER;
  unsubscribe();
  return SUCCESS;
}

int cuptiFinalize(void) {
  unsubscribe();
  for (int kind = 0; kind < KINDS; kind++) kinds_on[kind] = 0;
  for (struct buffer *buffer = buffers; buffer; buffer = buffer->next) *buffer = (struct buffer){.next = buffer->next};
  request = NULL;
  clock_in_use = NULL;
  buffers_are_zeroed = 0;
  is_finalised = 1;
  return SUCCESS;
}

int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) {
  if (handle != &subscriber_data || domain >= DOMAINS || id >= IDS) return INVALID_PARAMETER;
  // A third flaw: if a thread is in that call, all of its later calls get one id.
  if (!on && domain == DRIVER_API) ids_are_stuck = 1;
  callbacks_on[domain][id] = on;
  return SUCCESS;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
  return domain == DRIVER_API && (*name = tape_call_name(id)) ? SUCCESS : INVALID_PARAMETER;
}

int cuptiGetGraphNodeId(void *node, uint64_t *id) {
  return (*id = tape_fact("node", (uintptr_t)node)) ? SUCCESS : INVALID_PARAMETER;
}

int cuptiGetDeviceId(void *context, uint32_t *device) {
  *device = tape_fact("device", (uintptr_t)context);
  return SUCCESS;
}

int cuptiActivityRegisterCallbacks(Request *on_request, Complete *on_complete) {
  if (!attach()) return MULTIPLE_SUBSCRIBERS;
  request = on_request;
  complete = on_complete;
  return SUCCESS;
}

int cuptiActivitySetAttribute(uint32_t attribute, size_t *bytes, void *value) {
  if (attribute == ZEROED_BUFFERS) buffers_are_zeroed = *(uint8_t *)value;
  return SUCCESS;
}

int cuptiActivityConfigureUnifiedMemoryCounter(void *counters, uint32_t count) { return SUCCESS; }

static int enable(uint32_t kind, int on) {
  if (kind >= KINDS || (on && !request)) return INVALID_PARAMETER;
  if (kind == DECOMPRESSION && has_fault("no_decompression")) return UNKNOWN;
  // A fourth flaw: a thread that is in a launch as the last kind of copy goes off has no kernel recorded from then on.
  static int is_silent;
  int had_copies = kinds_on[COPY] || kinds_on[PEER_COPY];
  kinds_on[kind] = on && !(kind == KERNEL && is_silent);
  is_silent |= has_fault("mid_launch") && had_copies && !kinds_on[COPY] && !kinds_on[PEER_COPY];
  return SUCCESS;
}

int cuptiActivityEnable(uint32_t kind) { return enable(kind, 1); }
int cuptiActivityDisable(uint32_t kind) { return enable(kind, 0); }

int cuptiActivityFlushAll(uint32_t flags) {
  while (has_fault("hang")) pause();
  // A buffer with an unfinished record is withheld from all but a forced flush.
  if (flags == FORCED || !has_fault("withheld")) hand_all_back();
  flushes_while_tracing += kinds_on[KERNEL];
  return SUCCESS;
}

int cuptiActivityGetNextRecord(uint8_t *start, size_t valid, uint8_t **record) {
  uint8_t *next = *record ? *record + record_bytes[*(uint32_t *)*record] : start;
  read_to_end = next >= start + valid;
  if (read_to_end) return MAX_LIMIT_REACHED;
  *record = next;
  return SUCCESS;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
  if (has_fault("uncounted")) return UNKNOWN;
  *count = atomic_exchange(&dropped, 0);
  return SUCCESS;
}
