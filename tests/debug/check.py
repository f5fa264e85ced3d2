"""check.py SUBJECT [SUITE]: runs the scenarios of debug_subject, and checks them from outside."""

import collections
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest

SUBJECT = os.path.abspath(sys.argv.pop(1))
SANITIZED = re.search(rb"__[at]san_init", pathlib.Path(SUBJECT).read_bytes()) is not None
GDB_SCRIPT = pathlib.Path(__file__).resolve().parents[2] / "runtime/gdb/goro-gdb.py"
DEADLOCK = "fatal error: all goroutines are asleep - deadlock!\n"
WORKER = r'goroutine \d+ "worker" \[chan receive, .*\]:\n(    .*\n)*    .*Worker'


class SubjectTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def start(self, scenario, prefix=(), **variables):
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*prefix, SUBJECT, scenario],
            cwd=self.folder,
            env={**os.environ, "GOMAXPROCS": "2", **variables},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            errors="replace",
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status):
        """Closes its input, and returns what it wrote to stderr."""
        errors = process.communicate(timeout=120)[1]
        self.assertEqual(process.returncode, status, errors)
        return errors

    def quit(self, scenario, status, **options):
        process = self.start(scenario, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        process.send_signal(signal.SIGQUIT)
        process.wait(timeout=120)
        return self.finish(process, status)


class DeadlockTest(SubjectTest):
    def start_all(self, prefix, names):
        return {
            (name, procs): self.start(prefix + name, GOMAXPROCS=procs)
            for name in names.split()
            for procs in ("1", "8")
        }

    def test_is_reported(self):
        names = "main threads locked after_thread at_exit after_io after_asio"
        for key, process in self.start_all("stuck_", names).items():
            with self.subTest(key):
                errors = self.finish(process, 2)
                self.assertTrue(errors.startswith(DEADLOCK), errors)
                self.assertRegex(errors, r'"main"')

    def test_shows_who_waits_where(self):
        errors = self.finish(self.start("stuck_main"), 2)
        self.assertRegex(errors, r'"main" \[chan receive, .*\]:\n(    .*\n)*    .*WaitForever')
        self.assertRegex(errors, WORKER)

    def test_is_not_reported_while_anything_may_yet_happen(self):
        names = "sleep main unknown_thread known_thread syscall blocking at_exit signal"
        processes = self.start_all("lull_", names + " without_proc io asio")
        time.sleep(1.2)  # The lull of those that wait for their input.
        for key, process in processes.items():
            with self.subTest(key):
                self.assertEqual(self.finish(process, 0), "")


class FatalTest(SubjectTest):
    def fatal(self, scenario, message):
        errors = self.finish(self.start(scenario), 2)
        self.assertRegex(errors, "^fatal error: " + message)
        return errors

    def test_an_overflow_shows_the_overflowing_stack(self):
        errors = self.fatal("overflow", r'stack overflow\ngoroutine \d+ "culprit"')
        self.assertRegex(errors, r'"culprit" \[running\]:\n(    .*\n)*    .*Recurse')
        self.assertRegex(errors, WORKER)
        self.assertLess(len(errors), 5000)

    def test_an_exception_is_shown_where_it_was_thrown(self):
        errors = self.fatal("throw", 'uncaught .* "culprit": std::out_of_range: no such row\n')
        self.assertRegex(errors, r'"culprit" \[running\]:\n(    .*\n)*    .*Thrower')
        self.fatal("throw_int", 'uncaught .* "culprit": int\n')

    def test_the_dump_is_made_from_anywhere(self):
        for scenario in ("in_handler", "under_lock", "malloc_held"):
            with self.subTest(scenario):
                self.assertRegex(self.fatal(scenario, ""), WORKER)
        self.assertIn('"main" [running]', self.fatal("before_start", "early\n"))

    def test_only_the_first_of_several_is_reported(self):
        self.assertEqual(self.fatal("many_at_once", "many\n").count("fatal error"), 1)

    def test_returning_from_main_does_not_hide_it(self):
        self.finish(self.start("beside_exit"), 2)

    def test_buffered_output_is_not_lost(self):
        self.assertEqual(self.start("after_printing").stdout.read(), "buffered")

    def test_sigquit_dumps_even_in_a_background_job(self):
        for prefix in ((), ("sh", "-c", 'trap "" QUIT; exec "$@"', "sh")):
            errors = self.quit("ready", 2, prefix=prefix)
            self.assertRegex(errors, "^SIGQUIT: quit\n")
            self.assertRegex(errors, WORKER)
            self.assertRegex(errors, r'"reader" \[syscall\]:\n(    .*\n)*    .*ReadInput')

    def test_sigquit_is_left_to_a_program_that_handles_it(self):
        self.assertEqual(self.quit("own_quit", 7), "")


class TraceTest(SubjectTest):
    def load(self, name="trace.json"):
        return json.loads((self.folder / name).read_text("utf-8"))["traceEvents"]

    def trace(self, scenario, status=0, **variables):
        self.finish(self.start(scenario, GORO_DEBUG="trace=trace.json", **variables), status)
        return self.load()

    def test_shows_every_park_and_who_ended_it(self):
        events = self.trace("ping_pong", GOMAXPROCS="1")
        ping = [e for e in events if e["name"].endswith(' ping "\\\n\ufffd\u00e9')]
        pong = [e for e in events if e["name"].endswith(" pong")]
        parks = collections.Counter(e["args"].get("reason") for e in ping + pong)
        self.assertEqual(parks["chan send"] + parks["chan receive"], 20_000)
        wakers = {e["args"].get("woken by") for e in pong} - {None}
        self.assertEqual(wakers, {f"goroutine {ping[0]['args']['goroutine']}"})
        sources = {e["bind_id"] for e in events if e.get("flow_out")}
        self.assertLessEqual({e["bind_id"] for e in events if e.get("flow_in")}, sources)

    def test_shows_the_scheduler_on_a_track_for_each_p(self):
        events = self.trace("scheduler")
        self.assertLessEqual({"go", "steal", "hand-off", "preempt"}, {e["name"] for e in events})
        tracks = {e["args"]["name"] for e in events if e["name"] == "thread_name"}
        self.assertEqual(tracks, {"P0", "P1", "no P"})
        ends = collections.defaultdict(float)
        for event in (e for e in events if "until" in e["args"]):
            self.assertGreaterEqual(event["ts"] + 1e-4, ends[event["tid"]], "slices overlap")
            ends[event["tid"]] = event["ts"] + event["dur"]

    def test_is_whole_after_a_fatal_error(self):
        for scenario in ("overflow", "stuck_main", "malloc_held"):
            names = [e["name"] for e in self.trace(scenario, 2)]
            self.assertTrue(any(name.endswith(" worker") for name in names), scenario)

    def test_starts_and_stops_repeatedly(self):
        self.finish(self.start("start_and_stop"), 0)
        for name in ("first.json", "second.json"):
            self.assertEqual(sum(e["name"] == "go" for e in self.load(name)), 2)
        self.assertFalse((self.folder / "other.json").exists())

    def test_a_file_that_cannot_be_had_gets_one_line(self):
        owner = self.start("ready", GORO_DEBUG="trace=trace.json")
        owner.stdout.readline()
        for path, cause in (("no/such.json", "No such file"), ("trace.json", "another process")):
            errors = self.finish(self.start("ping_pong", GORO_DEBUG="trace=" + path), 0)
            self.assertRegex(errors, f'^goro: GORO_DEBUG: cannot trace to "{path}": {cause}.*\n$')


@unittest.skipUnless(shutil.which("gdb"), "gdb is not installed")
class GdbTest(SubjectTest):
    def gdb(self, *commands):
        arguments = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", GDB_SCRIPT]
        for command in commands:
            arguments += ["-ex", command]
        return subprocess.run(
            [*arguments, SUBJECT],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        ).stdout

    def check(self, *prepare, then=()):
        commands = ["info goroutines", "goroutine 99 bt"]
        for command in ("goroutine 1 bt full", "goroutine 2 bt", "bt"):
            commands += [r"echo ----\n", command]
        output = self.gdb("handle SIGSEGV nostop noprint", *prepare, *commands, *then)
        listing, worker, reader, own = output.split("----\n")
        self.assertRegex(listing, r'1 "worker" \[chan receive\] created at .*subject.cpp:\d+\n')
        self.assertRegex(listing, r'2 "reader" \[running\] on thread \d+ created at')
        self.assertIn("There is no goroutine 99.", listing)
        self.assertRegex(worker, r"(?s)WaitForever.*Worker.*(number=|ticket = )42")
        self.assertIn("ReadInput", reader)
        for stack in (worker, reader):
            self.assertRegex(stack, r"goro_goroutine_entry \(\).*\n$")
            self.assertNotIn("??", stack)
        self.assertRegex(own, r"\bmain \(")

    def test_on_a_live_process_and_on_its_core(self):
        os.mkfifo(self.folder / "input")
        run = "run trap <> input"
        if SANITIZED:  # A core would hold its terabytes of shadow memory.
            return self.check(run)
        self.check(run, then=["gcore core"])
        self.check("core-file core")


unittest.main()
