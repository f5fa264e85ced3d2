"""Goroutines in gdb, for a live process or a core file. Load it with `source`.

    info goroutines [REGEX]
    goroutine N COMMAND
    gcore [FILE]

It changes nothing in the process, and needs no debug information for goro.
"""

import bisect
import contextlib
import itertools
import json
import os
import re
import struct

import gdb
import gdb.unwinder

# Where jump_fcontext saves the registers that calls preserve.
SAVED_REGISTERS = {
    "i386:x86-64": dict(zip(("r12", "r13", "r14", "r15", "rbx", "rbp"), range(0x10, 0x40, 8))),
    "aarch64": {f"x{19 + i}": 0x40 + 8 * i for i in range(12)},
}


def read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(address, code="Q"):
    return struct.unpack(code, read(address, struct.calcsize(code)))[0]


def string(address):
    text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return text.string("utf-8", "replace")


def printable(text):
    return re.sub(r'[\x00-\x1f\x7f-\x9f"\\]', lambda match: f"\\x{ord(match[0]):02x}", text)


def read_layout():
    """What the runtime's debugger.cpp publishes."""
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("There is no process or core file.")
    try:
        address = number(int(gdb.parse_and_eval("(unsigned long) &goro_debug_layout")))
    except gdb.error:
        raise gdb.GdbError("This program does not use goro, or has been stripped.") from None
    if address == 0:
        raise gdb.GdbError("goro has not started yet.")
    return json.loads(string(address))


class Goroutine:
    def __init__(self, layout, record, thread):
        def field(name, code="Q"):
            return struct.unpack_from(code, record, layout["Goroutine." + name])[0]

        self.layout = layout
        self.thread = thread  # The one that it is on, or None.
        self.id = field("id")
        self.name = field("name", f"{field('name_size', 'B')}s").decode("utf-8", "replace")
        self.context = field("context")
        self.stack = field("stack")
        self.location = field("created_at")
        self.state = layout["reasons"][field("wait_reason", "B")]
        if self.state == "runnable" and thread:
            self.state = "running"
        elif self.stack == 0:
            self.state, self.context = "runnable, not started", 0

    def creator(self):
        """A std::source_location points to its file, its function and its line."""
        if self.location == 0:
            return "?"
        file, _, line = struct.unpack("QQI", read(self.location, 20))
        return f"{printable(string(file))}:{line}"

    def used_stack(self):
        """The address and the bytes of the part of its stack that may be in use."""
        bottom = number(self.stack + self.layout["Stack.bottom"])
        top = bottom + (1 << number(self.stack + self.layout["Stack.size_log2"], "B"))
        start = self.context or bottom
        return start, read(start, top - start)

    def registers(self, architecture):
        saved = SAVED_REGISTERS[architecture.name()]
        values = {name: number(self.context + offset) for name, offset in saved.items()}
        values["pc"] = number(self.context + self.layout["saved.pc"])
        values["sp"] = self.context + self.layout["saved.sp"]
        return values


def linked(first, link):
    address = number(first)
    while address:
        yield address
        address = number(address + link)


def goroutines():
    layout = read_layout()
    threads = {thread.ptid[1]: thread for thread in gdb.selected_inferior().threads()}
    thread_of = {
        number(m + layout["Machine.current"]): threads.get(number(m + layout["Machine.tid"], "i"))
        for m in linked(layout["machines"], layout["Machine.next_made"])
    }
    size = layout["Goroutine"]
    for slab in linked(layout["slabs"], layout["GoroutineSlab.next_mapped"]):
        first = slab + layout["GoroutineSlab"]
        records = read(first, size * number(slab + layout["GoroutineSlab.made"], "I"))
        for at in range(0, len(records), size):
            if layout["reasons"][records[at + layout["Goroutine.wait_reason"]]] != "dead":
                yield Goroutine(layout, records[at : at + size], thread_of.get(first + at))


class Splice(gdb.unwinder.Unwinder):
    """Makes a parked goroutine's frames the callers of the selected thread's newest frame.

    Setting registers would not work on a core file. It is also a frame filter, which hides the
    thread's own frame.
    """

    class FrameId:
        def __init__(self, sp, pc):
            self.sp, self.pc = sp, pc

    def __init__(self):
        super().__init__("goro")
        self.enabled = False
        self.priority = 1000
        self.registers = {}
        self.newest = None

    def __call__(self, frame):
        sp, pc = frame.read_register("sp"), frame.read_register("pc")
        if (int(sp), int(pc)) != self.newest:
            return None
        below = gdb.Value(self.registers["sp"] - 8).cast(sp.type)
        info = frame.create_unwind_info(self.FrameId(below, pc))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(frame.read_register(name).type))
        return info

    def is_borrowed(self, frame):
        return int(frame.read_register("sp")) == self.newest[0]

    def filter(self, frames):
        return itertools.dropwhile(lambda frame: self.is_borrowed(frame.inferior_frame()), frames)

    @contextlib.contextmanager
    def onto(self, goroutine):
        frame = gdb.newest_frame()
        self.newest = tuple(int(frame.read_register(name)) for name in ("sp", "pc"))
        self.registers = goroutine.registers(frame.architecture())
        self.enabled = True
        gdb.invalidate_cached_frames()
        try:
            frame = gdb.newest_frame()
            while self.is_borrowed(frame):
                frame = frame.older()
            frame.select()
            yield
        finally:
            self.enabled = False
            gdb.invalidate_cached_frames()


splice = Splice()
gdb.unwinder.register_unwinder(None, splice, replace=True)
gdb.frame_filters[splice.name] = splice


class InfoGoroutines(gdb.Command):
    """List the goroutines: id, state, name, thread and creator.
    Usage: info goroutines [REGEX]
    With REGEX, list only the lines that match it. A * marks the selected thread's goroutine."""

    def __init__(self):
        super().__init__("info goroutines", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument, from_tty):
        try:
            pattern = re.compile(argument)
        except re.error as error:
            raise gdb.GdbError(f"Bad regular expression: {error}.") from None
        creators = {}
        for goroutine in sorted(goroutines(), key=lambda goroutine: goroutine.id):
            if goroutine.location not in creators:
                creators[goroutine.location] = goroutine.creator()
            mark = "*" if goroutine.thread == gdb.selected_thread() else " "
            name = f' "{printable(goroutine.name)}"' if goroutine.name else ""
            thread = f" on thread {goroutine.thread.num}" if goroutine.thread else ""
            line = (
                f"{mark} {goroutine.id}{name} [{goroutine.state}]{thread}"
                f" created at {creators[goroutine.location]}"
            )
            if pattern.search(line):
                gdb.write(line + "\n")


class InGoroutine(gdb.Command):
    """Run a command on a goroutine's stack.
    Usage: goroutine N COMMAND
    Such as `goroutine 7 bt`, `goroutine 7 bt full` or `goroutine 7 frame apply level 3 p x`."""

    def __init__(self):
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument, from_tty):
        words = re.fullmatch(r"\s*(\d+)\s+(\S.*)", argument)
        if not words:
            raise gdb.GdbError("Usage: goroutine N COMMAND")
        wanted, command = int(words[1]), words[2]
        goroutine = next((each for each in goroutines() if each.id == wanted), None)
        if goroutine is None:
            raise gdb.GdbError(f"There is no goroutine {wanted}.")
        if not goroutine.context and not goroutine.thread:
            raise gdb.GdbError(f"Goroutine {wanted} has no stack to show: it is {goroutine.state}.")
        thread, level = gdb.selected_thread(), gdb.selected_frame().level()
        try:
            if goroutine.context:
                with splice.onto(goroutine):
                    gdb.execute(command, from_tty)
            else:
                goroutine.thread.switch()
                gdb.execute(command, from_tty)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None
        finally:
            thread.switch()
            gdb.execute(f"select-frame level {level}")


def core_segments(core):
    """The address, file offset and size of each piece of memory in an ELF64 core file."""
    table, size, count = struct.unpack_from("32xQ14xHH", core.read(64))
    core.seek(table)
    headers = [struct.unpack_from("I4xQQ8xQ", core.read(size)) for _ in range(count)]
    return sorted((address, offset, size) for kind, offset, address, size in headers if kind == 1)


class SaveCore(gdb.Command):
    """Save a core file, with the goroutines' stacks in it.
    Usage: gcore [FILE]
    generate-core-file alone gives up on a mapping at its first guard page."""

    def __init__(self):
        super().__init__("gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument, from_tty):
        path = os.path.expanduser(argument.strip()) or f"core.{gdb.selected_inferior().pid}"
        try:
            gdb.execute(f"generate-core-file {path}", from_tty)
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None
        with open(path, "r+b") as core, contextlib.suppress(gdb.GdbError):  # goro may be absent.
            segments = core_segments(core)
            for start, data in (each.used_stack() for each in goroutines() if each.stack):
                address, offset, size = segments[bisect.bisect(segments, (start + 1,)) - 1]
                if start + len(data) <= address + size:
                    core.seek(offset + start - address)
                    core.write(data)


InfoGoroutines()
InGoroutine()
SaveCore()
