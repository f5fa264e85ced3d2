"""Runs one benchmark program once, and reads its figures."""

import os
import re
import resource
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

WRK_FIGURES = ("http_wrk_cpu", "http_wrk_p99")
TIME_LIMIT = 120  # Seconds, after which a run counts as hung.


class Failure(Exception):
    """A run that gave no figure."""


@dataclass
class Sample:
    value: float
    unit: str
    checksum: str = ""
    cpu: float | None = None  # Seconds that the whole process used.


def output_of(command, **options):
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace",
                              timeout=TIME_LIMIT, check=False, **options)
    except subprocess.TimeoutExpired:
        raise Failure(f"{command[0]} did not end within {TIME_LIMIT} s") from None
    if done.returncode != 0:
        raise Failure(f"{command[0]} ended with status {done.returncode}: {done.stderr[:300].strip()}")
    return done.stdout


def environment(procs):
    return {**os.environ, "GOMAXPROCS": str(procs)}


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def process_cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def pinned_to(core):
    return lambda: os.sched_setaffinity(0, {core})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_listening(server, port):
    deadline = time.monotonic() + 10
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise Failure("the HTTP server did not start")


class Side:
    """One program that has goro_bench's command line."""

    def __init__(self, label, command):
        self.label = label
        self.command = command
        self.workloads = output_of([*command, "--list"]).split()

    def run(self, name, procs):
        before = children_cpu()
        output = output_of([*self.command, name], env=environment(procs))
        figures = re.fullmatch(rf"{re.escape(name)} (-?[\d.]+) (\S+) (-?\d+)\s*", output)
        if not figures:
            raise Failure(f"{self.command[0]} printed {output[:100]!r}")
        return Sample(float(figures[1]), figures[2], figures[3], children_cpu() - before)

    def run_wrk(self, seconds):
        """Returns a sample of each of WRK_FIGURES, with the server and wrk on a core each."""
        cores = sorted(os.sched_getaffinity(0))
        port = free_port()
        with subprocess.Popen([*self.command, "serve-http", f"127.0.0.1:{port}"],
                              env=environment(1), preexec_fn=pinned_to(cores[0])) as server:
            try:
                wait_until_listening(server, port)
                before = process_cpu(server.pid)
                output = output_of(["wrk", "-t1", "-c100", f"-d{seconds}s", "--latency",
                                    f"http://127.0.0.1:{port}/"], preexec_fn=pinned_to(cores[1]))
                cpu = process_cpu(server.pid) - before
            finally:
                server.kill()
        if errors := re.search(r"(Socket errors|Non-2xx).*", output):
            raise Failure(f"wrk: {errors[0]}")
        requests = int(re.search(r"(\d+) requests in", output)[1])
        if requests == 0:
            raise Failure("wrk: no request was answered")
        p99, unit = re.search(r"99%\s+([\d.]+)(us|ms|s)", output).groups()
        return [Sample(cpu * 1e6 / requests, "cpu-us/request"),
                Sample(float(p99) * {"us": 1, "ms": 1e3, "s": 1e6}[unit], "us-p99")]
