"""One process for each system: how the benchmark talks to it, takes turns, and finds a peer's best settings."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

ROOT = Path(__file__).parents[1]
CACHE = ROOT / "benchmarks/cache"
THREADS = len(os.sched_getaffinity(0))
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": str(THREADS), "MKL_NUM_THREADS": str(THREADS)}
PEERS = str(ROOT / ".venv-peers/bin/python") if (ROOT / ".venv-peers").exists() else sys.executable
COMMAND = [sys.executable, "-m", "transformer"]


def say(message):
    print(message, file=sys.stderr, flush=True)


def proc(name, key):
    "A field of a file in /proc."
    fields = (line.partition(":") for line in Path("/proc", name).read_text().splitlines())
    return next((value.strip() for field, _, value in fields if field.strip() == key), "unknown")


def peak_memory(pid="self"):
    "The most resident bytes so far. `ru_maxrss` would count those of the parent at the fork."
    return 1024 * int(proc(f"{pid}/status", "VmHWM").split()[0])


def command(*arguments):
    "Run one of our commands, and return the most memory that it was seen to hold."
    memory = 0
    with TemporaryFile("w+") as log:
        child = subprocess.Popen([*COMMAND, *map(str, arguments)], env=ENVIRONMENT, stderr=log)
        while child.poll() is None:
            with suppress(ValueError):  # it has just ended
                memory = peak_memory(child.pid)
            time.sleep(0.2)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read())
    return memory


@cache
def peer_version(name):
    "None if the peer is not installed."
    code = f"from importlib.metadata import version; print(version({name!r}))"
    return subprocess.run([PEERS, "-c", code], capture_output=True, text=True).stdout.strip() or None


class Worker:
    "Runs `benchmarks.systems.MODULE.FUNCTION(**setup)`, which answers each JSON line that it is sent with one."

    def __init__(self, job, env=None, **setup):
        self.job, self.log = job, TemporaryFile("w+")  # noqa: SIM115
        module, function = job.split(".")
        python = sys.executable if module in ("ours", "nn_transformer", "products") else PEERS
        code = (
            f"from benchmarks.systems.{module} import {function} as f; import json, sys; f(**json.loads(sys.argv[1]))"
        )
        self.process = subprocess.Popen(
            [python, "-c", code, json.dumps(setup, default=str)],
            cwd=ROOT,
            env=ENVIRONMENT | (env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )

    def ask(self, **request):
        try:
            self.process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
            self.process.stdin.flush()
            return json.loads(next(line for line in self.process.stdout if line.startswith(_REPLY))[len(_REPLY) :])
        except (BrokenPipeError, StopIteration):
            status = self.process.wait()
            self.log.seek(0)
            sys.exit(f"{self.log.read()[-3000:]}\nbenchmark: {self.job} stopped with status {status}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.log.close()


_REPLY = b"benchmark reply: "  # libraries print to standard output too


def receive():
    "In a worker: wait for the next request."
    return json.loads(sys.stdin.readline() or os._exit(0))


def reply(device="cpu", **values):
    memory = peak_memory() if device == "cpu" else sys.modules["torch"].cuda.max_memory_reserved()
    print(f"\n{_REPLY.decode()}{json.dumps(values | {'memory': memory})}", flush=True)


def serve(translate, device):
    "In a worker: time `translate(lines, **options)`, on all the lines of a request or on one after another."
    while True:
        options = receive()
        lines = options.pop("lines")
        groups = [[line] for line in lines] if options.pop("singly") else [lines]
        began = time.perf_counter()
        translations = [text for group in groups for text in translate(group, **options)]
        reply(device, seconds=time.perf_counter() - began, translations=translations)


class Laps:
    "In a worker: holds a training loop still, except for one timed stretch for each request."

    def __init__(self, device):
        self.device, self.tokens = device, 0
        self._wait()

    def _wait(self):
        receive()
        self.began = time.perf_counter()

    def end(self, tokens):
        "End a stretch, after `tokens` target tokens since the start of training."
        if self.device != "cpu":
            sys.modules["torch"].cuda.synchronize()
        reply(self.device, seconds=time.perf_counter() - self.began, tokens=tokens - self.tokens)
        self.tokens = tokens
        self._wait()


def interleave(jobs, repeats):
    "Call each job `repeats` times, in turns that start with another job each time."
    names, answers = list(jobs), {name: [] for name in jobs}
    for turn in range(repeats):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            answers[name].append(jobs[name]())
    return answers


def fastest(key, candidates, speed):
    "The candidate with the highest `speed(candidate)`. The outcome is kept for this kind of processor."
    if len(candidates) == 1:
        return candidates[0]
    path, key = CACHE / "trials.json", f"{proc('cpuinfo', 'model name')}: {key}"
    trials = json.loads(path.read_text()) if path.exists() else {}
    if [candidate for candidate, _ in trials.get(key, [])] != candidates:
        trials[key] = [(candidate, speed(candidate)) for candidate in candidates]
        say(f"  trial of {key.partition(': ')[2]}: {', '.join(f'{c} {s:,.1f}' for c, s in trials[key])}")
        path.write_text(json.dumps(trials, indent=1))
    return max(trials[key], key=lambda trial: trial[1])[0]
