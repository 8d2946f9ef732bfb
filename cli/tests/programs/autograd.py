"""Scenarios for a real PyTorch on the CPU, whose layers launch OpenCL kernels: autograd.py PLUGIN SCENARIO"""

import contextvars
import ctypes
import gc
import os
import sys
import threading
import time
import weakref

launch = ctypes.CDLL(sys.argv[1]).launch
launch.restype = None
if sys.argv[2] == "opencl_first":
    launch(0)

import torch
import torch.multiprocessing.reductions
import torch.utils.checkpoint

launch(0)


class Kernel(torch.autograd.Function):
    """One launch forward, and `launches` backward."""

    @staticmethod
    def forward(context, x, launches):
        context.launches = launches
        launch(1)  # @forward_launch
        return x * 2

    @staticmethod
    def backward(context, gradient):
        if context.launches < 0:
            raise ValueError("no gradient")
        launch(context.launches)  # @backward_launch
        return gradient * 2, None


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(4))

    def forward(self):
        x = Kernel.apply(self.weight, 2)  # @first
        x = x.sin()  # @built_in
        x.grad_fn.register_prehook(lambda _: launch(5))
        return Kernel.apply(x, 3).sum()  # @second


def train(model):
    for _ in range(4):
        loss = model()  # @model
        loss.backward()  # @backward
        launch(1)  # @after
    print(model.weight.grad)


def steps():
    train(Model())  # @train


opencl_first = steps


def freed():
    """A node that warpath kept would keep the nodes below it, and through them the weight."""
    gc.disable()
    model = Model()
    loss = model()
    root = Kernel.apply(loss, 1)
    watched = [weakref.ref(it) for it in (model, model.weight, root.grad_fn)]
    storage = torch.multiprocessing.reductions.StorageWeakRef(model.weight.untyped_storage())
    root.backward(retain_graph=True)
    print([it() is None for it in watched], storage.expired())
    del model, loss, root
    print([it() is None for it in watched], storage.expired())


def failing():
    try:
        Kernel.apply(torch.ones(1, requires_grad=True), -1).backward()
    except ValueError as error:
        print(error)
    launch(1)  # @after_failure
    steps()


def checkpointed():
    def segment(x):
        return Kernel.apply(x, 3)  # @segment

    x = torch.ones(1, requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(segment, x, use_reentrant=True)  # @checkpoint
    y.backward()  # @checkpoint_backward


class Nested(torch.autograd.Function):
    """Its gradient starts `depth` passes, each inside the last, and then calls `innermost`."""

    @staticmethod
    def forward(context, x, depth, innermost):
        context.depth, context.innermost = depth, innermost
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        if context.depth == 0:
            context.innermost()
        else:
            with torch.enable_grad():
                x = torch.ones(1, requires_grad=True)
                Nested.apply(x, context.depth - 1, context.innermost).backward()
        return gradient, None, None


def on_engine_thread():
    """The engine hands a pass to a thread of its own, as it does for a GPU, once 60 passes are nested."""
    x = torch.ones(1, requires_grad=True)
    inner = Kernel.apply(x, 3)  # @inner
    inner.grad_fn.register_prehook(lambda _: print(threading.current_thread() is threading.main_thread()))
    # In 2.13 a pass holds a copy of the caller's context variables, which the engine's thread may free after
    # backward() has returned. PyTorch aborts if Python is exiting by then, so wait until the last copy is gone.
    variable = contextvars.ContextVar("witness")
    token = variable.set(set())
    witness = weakref.ref(variable.get())
    Nested.apply(x, 61, inner.backward).backward()  # @nested_backward
    variable.reset(token)
    while witness() is not None:
        time.sleep(0.001)


def two_threads():
    """Both are in backward() at once, each with a graph that the main thread made."""
    together, lock = threading.Barrier(2), threading.Lock()

    def meet(_):
        together.wait()

    def in_turn(launches):
        with lock:
            launch(launches)

    def graph(launches):
        y = torch.ones(1, requires_grad=True).sin()  # @shared_forward
        for hook in meet, lambda _: in_turn(launches), meet:
            y.grad_fn.register_prehook(hook)
        return y

    one, other = graph(2), graph(3)
    thread = threading.Thread(target=lambda: one.backward())  # @one_thread
    thread.start()
    other.backward()  # @other_thread
    thread.join()


def forked():
    model = Model()
    model()
    if os.fork() == 0:
        train(model)  # @train
    else:
        assert os.wait()[1] == 0


globals()[sys.argv[2]]()  # @main
