"""Measures goro_bench beside its Go twin, and prints medians, ratios and targets."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import measure
import report

BENCHMARKS = Path(__file__).resolve().parent.parent
HOW_TO_GET_GO = ("Install Go 1.25 or later from https://go.dev/dl/ (Debian 12's is too old), and put "
                 "it on PATH or name it as in GO=/usr/local/go/bin/go.")


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def proc_counts(text):
    return [positive(count) for count in text.split(",")]


def program(text):
    if not shutil.which(text):
        raise argparse.ArgumentTypeError(f"{text} is not a program")
    return text


def output_file(text):
    if Path(text).is_dir() or not os.access(Path(text).parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return Path(text)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression: only the workloads it matches")
    add("--rounds", type=positive, default=3, metavar="N", help="runs of each program (3)")
    add("--procs", type=proc_counts, metavar="N,N", help="numbers of Ps (those that have targets)")
    add("--no-rivals", action="store_true", help="leave out Boost.Fiber and std::thread")
    add("--wrk-seconds", type=positive, default=5, metavar="N", help="the length of a wrk run (5)")
    add("--markdown", type=output_file, metavar="FILE", help="also write the tables there")
    add("--svg", type=output_file, metavar="FILE", help="also draw a chart of the ratios there")
    add("--check", action="store_true", help="fail if a target is missed")
    add("--goro", type=program, required=True, metavar="PROGRAM", help="goro_bench")
    add("--baseline", type=program, metavar="PROGRAM", help="the Go twin (built from benchmarks/go)")
    add("--rivals", type=program, metavar="PROGRAM", help="goro_rivals (beside goro_bench)")
    arguments = parser.parse_args()
    try:
        arguments.filter = re.compile(arguments.filter, re.IGNORECASE)
    except re.error as error:
        parser.error(f"the filter is not a regular expression: {error}")
    return arguments


def note(text):
    print(text, file=sys.stderr, flush=True)


def read_targets():
    """Returns {workload: {Ps: the least ratio, or None if it is not judged}}."""
    targets = {}
    for file in ("targets.tsv", "more_targets.tsv"):
        for line in (BENCHMARKS / file).read_text().splitlines():
            name, *cells = line.split("\t")
            if name == "workload":
                procs = [int(cell.removeprefix("p")) for cell in cells]
            elif cells and not name.startswith("#"):
                targets[name] = {p: None if c == "-" else float(c) for p, c in zip(procs, cells)}
    return targets


def build_baseline(folder):
    """Returns the path of the Go twin, or None if there is no Go that can build it."""
    go = os.environ.get("GO") or "go"
    if not shutil.which(go):
        note(f"There is no '{go}', so goro runs without its Go twin. {HOW_TO_GET_GO}")
        return None
    output = str(Path(folder, "baseline"))
    command = [os.path.abspath(shutil.which(go)), "build", "-buildvcs=false", "-o", output, "."]
    if subprocess.run(command, cwd=BENCHMARKS / "go", check=False).returncode != 0:
        note(f"'{go}' cannot build the Go twin, so goro runs without it. {HOW_TO_GET_GO}")
        return None
    return output


def find_sides(arguments, folder):
    sides = [measure.Side(report.GORO, [arguments.goro])]
    if baseline := arguments.baseline or build_baseline(folder):
        sides.append(measure.Side(report.GO, [baseline]))
    rivals = arguments.rivals or shutil.which(Path(arguments.goro).absolute().with_name("goro_rivals"))
    if rivals and not arguments.no_rivals:
        sides.append(measure.Side("Boost.Fiber", [rivals, "fiber"]))
        sides.append(measure.Side("std::thread", [rivals, "threads"]))
    return sides


def plan(arguments, goro):
    """Returns the jobs, each a list of the rows that one run of a program fills."""
    targets = read_targets()
    order = list(targets)

    def rows(name):
        wanted = targets.get(name, {1: None, 2: None})
        # Those that have targets at neither 1 nor 2 Ps choose their own number.
        procs = arguments.procs if arguments.procs and 1 in wanted else wanted
        return [report.Row(name, p, wanted.get(p)) for p in procs]

    names = sorted(goro.workloads, key=lambda name: (order + [name]).index(name))
    jobs = [[row] for name in names if arguments.filter.search(name) for row in rows(name)]
    if any(arguments.filter.search(name) for name in measure.WRK_FIGURES):
        if shutil.which("wrk") and len(os.sched_getaffinity(0)) >= 2:
            jobs.append([report.Row(name, 1, targets[name][1]) for name in measure.WRK_FIGURES])
        else:
            note("The comparison under wrk is left out: it needs wrk and two cores.")
    return jobs


def run_job(rows, sides, arguments, progress):
    name, procs = rows[0].name, rows[0].procs
    under_wrk = name in measure.WRK_FIGURES
    sides = [side for side in sides
             if (side.label in (report.GORO, report.GO) if under_wrk else name in side.workloads)]
    for turn in range(arguments.rounds):
        # The order alternates, so that neither side always runs after the other.
        for side in reversed(sides) if turn % 2 else sides:
            if side.label in rows[0].failures:
                continue
            progress(f"{name} at {procs} P, round {turn + 1} of {arguments.rounds}: {side.label}")
            try:
                samples = side.run_wrk(arguments.wrk_seconds) if under_wrk else [side.run(name, procs)]
                for row, sample in zip(rows, samples):
                    row.add(side.label, sample)
            except measure.Failure as failure:
                for row in rows:
                    row.failures[side.label] = str(failure)


def show_progress(text):
    """Rewrites the terminal's last line. Elsewhere the rows, printed as they end, are the progress."""
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def main():
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        sides = find_sides(arguments, folder)
        jobs = plan(arguments, sides[0])
        if not jobs:
            note(f"No workload matches. There are: {' '.join(sides[0].workloads)}")
            return 2
        table = report.TextTable([side.label for side in sides])
        print(table.heading(), flush=True)
        for number, job in enumerate(jobs, 1):
            run_job(job, sides, arguments,
                    lambda text: show_progress(f"[{number}/{len(jobs)}] {text}"))
            show_progress("")
            for row in job:
                print(table.line(row), flush=True)

    rows = [row for job in jobs for row in job]
    print(report.summary(rows))
    if arguments.markdown:
        arguments.markdown.write_text(report.markdown(rows, table.labels))
    if arguments.svg:
        if any(row.ratio() for row in rows):
            arguments.svg.write_text(report.chart(rows))
        else:
            note("There is no chart, since there are no ratios to Go.")
    missed = any(row.verdict() == report.MISSED for row in rows)
    return int(any(row.errors() for row in rows) or (arguments.check and missed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except measure.Failure as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
