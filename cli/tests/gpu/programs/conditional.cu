// Graphs with conditional nodes, launched from several lines. With an argument, recording starts after instantiation.
#include "program.h"

static cudaStream_t stream;
__device__ int turn;

__global__ void body(cudaGraphConditionalHandle handle, int turns) {
  turn = (turn + 1) % turns;
  cudaGraphSetConditional(handle, turn != 0);
}

// A body of one kernel that runs `turns` times, after an ordinary kernel if `announced`.
static cudaGraphExec_t make(cudaGraphConditionalNodeType type, int turns, bool announced) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaGraphNode_t first, node;
  cudaKernelNodeParams launch = {(void *)nothing, dim3(1), dim3(1)};
  cudaGraphNodeParams conditional = {cudaGraphNodeTypeConditional};
  CHECK(cudaGraphCreate(&graph, 0));
  if (announced) CHECK(cudaGraphAddKernelNode(&first, graph, nullptr, 0, &launch));
  CHECK(cudaGraphConditionalHandleCreate(&conditional.conditional.handle, graph, turns > 0, cudaGraphCondAssignDefault));
  conditional.conditional.type = type;
  conditional.conditional.size = 1;
  CHECK(cudaGraphAddNode(&node, graph, announced ? &first : nullptr, nullptr, announced, &conditional));
  cudaGraph_t inner = conditional.conditional.phGraph_out[0];
  CHECK(cudaStreamBeginCaptureToGraph(stream, inner, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
  body<<<1, 1, 0, stream>>>(conditional.conditional.handle, turns);
  CHECK(cudaStreamEndCapture(stream, nullptr));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  return runnable;
}

static void replay(cudaGraphExec_t runnable, int times) {
  while (times--) CHECK(cudaGraphLaunch(runnable, stream));
}

int main(int count, char **) {
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaGraphExec_t loop = make(cudaGraphCondTypeWhile, 10, false), announced = make(cudaGraphCondTypeWhile, 10, true);
  cudaGraphExec_t taken = make(cudaGraphCondTypeIf, 1, false), not_taken = make(cudaGraphCondTypeIf, 0, false);
  if (count > 1) CHECK(cudaProfilerStart());
  // The host runs ahead of these.
  spin<<<1, 1, 0, stream>>>(20); // expect kernel 1
  replay(announced, 2);          // expect kernel 22
  replay(announced, 3);          // expect kernel 33
  CHECK(cudaStreamSynchronize(stream));
  replay(loop, 5); // expect kernel 50
  CHECK(cudaStreamSynchronize(stream));
  replay(taken, 5); // expect kernel 5
  CHECK(cudaDeviceSynchronize());
  replay(not_taken, 4);
  return finish();
}
