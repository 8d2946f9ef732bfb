"""usage: frames.py PROBE SCENARIO. Checks paths against the interpreter's own view of its stack."""

# ruff: noqa: S102
import asyncio
import ctypes
import gc
import os
import re
import signal
import sys
import sysconfig
import threading
import time

probe = ctypes.CDLL(sys.argv[1])
probe.probe_here.restype = probe.probe_python_here.restype = ctypes.c_char_p
probe.probe_stop_sampling.restype = ctypes.c_char_p
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def look():
    """The caller's path, whose Python frames must be those of a traceback."""
    frame = sys._getframe()
    *paths, line = probe.probe_here(), probe.probe_python_here(), frame.f_lineno
    expected = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        expected.insert(0, f"{name}@{os.path.basename(code.co_filename)}:{line}")
        frame = frame.f_back
        line = frame and frame.f_lineno
    merged, alone = (path.decode().split(" > ") for path in paths)
    assert [step for step in merged if "@" in step] == alone, (merged, alone)
    if not hasattr(look.__code__, "co_qualname"):
        alone = [re.sub(r"^[^@]*\.", "", step) for step in alone]
    assert alone == expected, (alone, expected)
    assert not re.search("EvalFrameDefault|Truncated", str(merged)), merged
    return merged


def names(path):
    """This file's functions in a path, and the C function that the tests call through."""
    return [
        step.split("@")[0].split("!")[-1]
        for step in path
        if "@frames.py" in step or "!bsearch" in step
    ]


def through_c(function):
    results = []

    def compare(_key, _item):
        results.append(function())
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).bsearch(
        None, b"x", ctypes.c_size_t(1), ctypes.c_size_t(1), callback
    )
    return results[0]


class Model:
    class Layer:
        def __init__(self):
            self.path = look()

    def forward(self):
        return through_c(Model.helper)

    @staticmethod
    def helper():
        return through_c(look)


def order():
    crossing = ["through_c", "bsearch", "through_c.<locals>.compare"]
    expected = [
        "<module>",
        "order",
        "Model.forward",
        *crossing,
        "Model.helper",
        *crossing,
        "look",
    ]
    # Enough rounds for the interpreter to specialise every call.
    for _ in range(30):
        assert names(Model().forward()) == expected
        assert names(Model.Layer().path) == [
            "<module>",
            "order",
            "Model.Layer.__init__",
            "look",
        ]


def numbers():
    try:
        yield look()
    except KeyError:
        yield look()


def delegate():
    yield from numbers()


async def task():
    await asyncio.sleep(0)
    return look()


def generators():
    generator = delegate()
    assert names(next(generator)) == [
        "<module>",
        "generators",
        "delegate",
        "numbers",
        "look",
    ]
    assert names(generator.throw(KeyError())) == [
        "<module>",
        "generators",
        "delegate",
        "numbers",
        "look",
    ]
    assert names(asyncio.run(task())) == ["<module>", "generators", "task", "look"]


def work(results):
    for _ in range(20):
        results.append(names(look()))


def threads():
    results = []
    workers = [threading.Thread(target=work, args=[results]) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert results == [["work", "look"]] * 80, results


def collect_code():
    """Without a GIL, only the collector frees code."""
    if IS_FREE_THREADED:
        gc.collect()


def in_threads(count, function):
    """Runs `function(index)` in threads that all exist at once, and gives the results."""
    assert not IS_FREE_THREADED or not sys._is_gil_enabled()
    results, barrier = {}, threading.Barrier(count)

    def run(index):
        barrier.wait()
        results[index] = function(index)

    workers = [threading.Thread(target=run, args=[index]) for index in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return [results[index] for index in range(count)]


def made(name, line, body="return look()"):
    """A new function, all on that line of a file of the same name."""
    scope = {"look": look, "probe": probe}
    exec(compile("\n" * (line - 1) + f"def {name}(): {body}", name, "exec"), scope)
    return scope.pop(name)


def endless():
    while True:
        yield look()


def crowd():
    """More threads than a code object first has room for run it, and take turns at a generator."""
    generator, lock = endless(), threading.Lock()

    def run(_):
        paths = set()
        for _ in range(3):
            paths.add(tuple(names(Model.Layer().path)[-2:]))
            with lock:
                paths.add(tuple(names(next(generator))[-2:]))
        return paths

    expected = {("Model.Layer.__init__", "look"), ("endless", "look")}
    assert in_threads(40, run) == [expected] * 40


def churn():
    """Each thread runs code that another made, and that any of them may free."""
    waiting = [(made("first", 1), "first@first:1") for _ in range(4)]

    def run(index):
        addresses = []
        for number in range(1, 61):
            name = f"f{index}_{number}"
            waiting.append((made(name, number), f"{name}@{name}:{number}"))
            function, expected = waiting.pop(0)
            assert expected in function()
            addresses.append(id(function.__code__))
            if number % 5 == 0:
                collect_code()
        return addresses

    addresses = [address for some in in_threads(4, run) for address in some]
    assert len(addresses) == 240
    # Once it has a second thread, 3.13t frees no more code.
    never_frees = IS_FREE_THREADED and sys.version_info < (3, 14)
    assert never_frees or len(set(addresses)) < 240, "the test needs addresses to be reused"


def sampled():
    """One of several threads in the same code is sampled, first computing and then asleep."""
    is_done = threading.Event()

    def computes():
        return 7**30_000 + len(is_done.__dict__)

    def sleeps():
        time.sleep(0.01)

    def check(step):
        counts = {}
        while sum(counts.values()) < 40:
            probe.probe_start_sampling()
            while probe.probe_answers() < 40:
                step()
            for line in probe.probe_stop_sampling().decode().splitlines():
                count, path = line.split("\t")
                innermost = str([frame for frame in path.split(" > ") if "@" in frame][-1:])
                # Here, between steps, the thread can wait for the GIL for as long as another is held up.
                if ".check@" not in innermost:
                    counts[innermost] = counts.get(innermost, 0) + int(count)
        expected = f"{step.__qualname__}@frames.py:{step.__code__.co_firstlineno + 1}"
        assert max(counts, key=counts.get) == str([expected]), counts

    def run(index):
        if index == 0:
            try:
                check(computes), check(sleeps)
            finally:
                is_done.set()
        while not is_done.is_set():
            computes(), sleeps(), made("unused", 1, "pass")()
        return index

    signal.alarm(120)
    assert in_threads(3, run) == [0, 1, 2]


def reuse():
    """Code dies and its address is reused, while paths through other code stay memoised."""
    addresses, misses = set(), []
    for number in range(100):
        scope = {"look": look}
        exec(
            compile(
                "\n" * number + f"def f{number}(): return look()",
                f"made{number}",
                "exec",
            ),
            scope,
        )
        function = scope.pop(f"f{number}")
        addresses.add(id(function.__code__))
        assert f"f{number}@made{number}:{number + 1}" in function()
        del function
        collect_code()
        before = probe.probe_misses()
        look()
        misses.append(probe.probe_misses() - before)
    assert len(addresses) < 50, "the test needs addresses to be reused"
    # A few come from specialised calls, and from dead code that shares a live object's stamp.
    assert misses.count(0) > 80, misses


def lines():
    """Steps between lines that are long, backwards and tiny, and names that are not ASCII."""
    for name in ["café", "λ", "𠀀"]:
        body = "".join(
            "\n" * gap + "  max(look(),\n\n look(),\n look())\n"
            for gap in [0, 1, 130, 5000]
        )
        scope = {"look": look}
        exec(
            compile(f"def {name}():\n for _ in 1, 2:\n{body}", f"{name}.py", "exec"),
            scope,
        )
        scope[name]()


def descend(depth):
    return descend(depth - 1) if depth else probe.probe_here().decode().split(" > ")


def deep():
    sys.setrecursionlimit(10_000)
    assert names(descend(300)) == ["<module>", "deep"] + ["descend"] * 301
    path = descend(3000)
    assert path[0] == "Truncated" and path.count("Truncated") == 1, path[:3]
    assert set(names(path)) == {"descend"} and 300 < len(names(path)) <= 2048, len(
        names(path)
    )


class LastWords:
    def __del__(self, here=probe.probe_here, write=os.write):
        write(1, b"native only" if b"@" not in here() else b"has Python frames")


def finalising():
    look()
    sys.modules[__name__].kept = LastWords()


globals()[sys.argv[2]]()
