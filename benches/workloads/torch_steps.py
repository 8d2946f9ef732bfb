"""PyTorch steps on request, by the protocol in turns.h. A unit is one step.

Usage: torch_steps.py REQUESTS REPLIES gpt|dense|generate|graph [PEER FOLDER]

gpt is bound by launches: it trains GPT-2 small with random weights, eagerly, on 128 tokens.
dense is bound by the GPU: it trains a few wide transformer layers on 8,192 tokens.
generate is bound by launches: a step has a small Llama add six tokens to a prompt.
graph replays a CUDA graph of 800 small kernels, ten times in a step.
PEER is a profiler that runs inside the process and saves to FOLDER at the end: proton, torch-profiler,
torch-profiler-shapes, or torch-profiler-gpu, which leaves out the CPU's operators.
LAUNCH_FROM names the two processors for the main thread and the backward pass, as in 3,7.
"""

import contextlib
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator

import torch  # type: ignore[import-not-found, unused-ignore]

Step = Callable[[], object]


def training(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> None:
        loss().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def gpt() -> Step:
    import transformers  # type: ignore[import-not-found, unused-ignore]

    config = transformers.GPT2Config()
    model = transformers.GPT2LMHeadModel(config).to(torch.bfloat16)
    tokens = torch.randint(config.vocab_size, (2, 64))
    return training(model, lambda: model(tokens, labels=tokens).loss)


def dense() -> Step:
    width = 2048
    layer = torch.nn.TransformerEncoderLayer
    layers = [layer(width, 16, 4 * width, 0.0, batch_first=True) for _ in range(4)]
    model = torch.nn.Sequential(*layers).to(torch.bfloat16)
    inputs, targets = torch.randn(2, 8, 1024, width, dtype=torch.bfloat16)
    return training(model, lambda: torch.nn.functional.mse_loss(model(inputs), targets))


def generate() -> Step:
    import transformers  # type: ignore[import-not-found, unused-ignore]

    config = transformers.LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=12, num_attention_heads=16
    )
    model = transformers.LlamaForCausalLM(config).to(torch.bfloat16).eval()
    prompt = torch.randint(3, config.vocab_size, (1, 32))
    return lambda: model.generate(prompt, min_new_tokens=6, max_new_tokens=6, do_sample=False, pad_token_id=0)


def graph() -> Step:
    width = 1024
    blocks = [(torch.nn.LayerNorm(width), torch.nn.Linear(width, width, bias=False)) for _ in range(200)]
    blocks = [(norm.to(torch.bfloat16), linear.to(torch.bfloat16)) for norm, linear in blocks]
    inputs, captured = torch.randn(16, width, dtype=torch.bfloat16), torch.cuda.CUDAGraph()

    @torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
    def forward() -> None:
        x = inputs
        for norm, linear in blocks:
            x = x + torch.nn.functional.gelu(linear(norm(x)))

    forward()
    with torch.cuda.graph(captured):
        forward()
    # The graph reads the weights, so the step keeps them alive through `forward`.
    return lambda: ([captured.replay() for _ in range(10)], forward)


def pin_launching_threads(main: int, backward: int) -> None:
    """A profiler's own threads have started by now, and stay free to run elsewhere."""
    leaf = torch.ones(1, device="cuda", requires_grad=True)
    leaf.register_hook(lambda _: os.sched_setaffinity(0, {backward}))
    leaf.sum().backward()
    os.sched_setaffinity(0, {main})


@contextlib.contextmanager
def profiled_by(peer: str = "", folder: str = "") -> Iterator[None]:
    if peer == "proton":
        import triton.profiler  # type: ignore[import-not-found, unused-ignore]

        triton.profiler.start(f"{folder}/profile", context="python")
        yield
        triton.profiler.finalize()
    elif peer:
        activities = [torch.profiler.ProfilerActivity.CUDA] if peer == "torch-profiler-gpu" else None
        shapes = peer == "torch-profiler-shapes"
        with torch.profiler.profile(activities=activities, record_shapes=shapes) as profile:
            yield
        profile.export_chrome_trace(f"{folder}/trace.json")
    else:
        yield


def usage() -> str:
    peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"peak_kb={peak_kb} cpu_ns={time.process_time_ns()}"


def main(requests_path: str, replies_path: str, task: str, *peer: str) -> None:
    torch.manual_seed(0)
    with torch.device("cuda"):
        step = {"gpt": gpt, "dense": dense, "generate": generate, "graph": graph}[task]()

    def timed_step() -> int:
        began = time.perf_counter_ns()
        step()
        torch.cuda.synchronize()
        return time.perf_counter_ns() - began

    # The first step loads libraries for seconds, which all contenders may do at once.
    timed_step()
    with (
        open(requests_path) as requests,
        open(replies_path, "w") as replies,
        profiled_by(*peer),
    ):
        if processors := os.environ.get("LAUNCH_FROM"):
            pin_launching_threads(*map(int, processors.split(",")))
        print(usage(), file=replies, flush=True)
        for request in requests:
            verb, _, count = request.partition(" ")
            if verb != "time":
                break
            step_ns = sum(timed_step() for _ in range(int(count))) / int(count)
            print(f"ns={step_ns}", usage(), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
