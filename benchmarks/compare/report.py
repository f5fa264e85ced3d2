"""Turns samples into medians and verdicts, and shows them as text, Markdown and a chart."""

import math
from dataclasses import dataclass, field
from html import escape
from statistics import median

GORO, GO = "goro", "Go"
MET, MISSED, FAILED = "met", "MISSED", "FAILED"


@dataclass
class Row:
    """One workload at one number of Ps. The dictionaries are keyed by a side's label."""
    name: str
    procs: int
    target: float | None
    samples: dict = field(default_factory=dict)
    failures: dict = field(default_factory=dict)

    def add(self, label, sample):
        self.samples.setdefault(label, []).append(sample)

    def median(self, label, figure="value"):
        values = [getattr(sample, figure) for sample in self.samples.get(label, [])]
        return None if label in self.failures or not values or None in values else median(values)

    def unit(self):
        return self.samples[GORO][0].unit if GORO in self.samples else ""

    def ratio(self, label=GORO):
        """Go's figure divided by that side's."""
        theirs, ours = self.median(GO), self.median(label)
        return theirs / ours if theirs and ours and not self.errors() else None

    def errors(self):
        """What makes the row worthless. A rival's failure does not, and its sizes differ."""
        errors = [text for label, text in self.failures.items() if label in (GORO, GO)]
        sums = {label: sorted({sample.checksum for sample in self.samples.get(label, [])})
                for label in (GORO, GO)}
        if len({*sums[GORO], *sums[GO]}) > 1:
            errors.append(f"the checksums differ: {sums}")
        return errors

    def verdict(self):
        if self.errors():
            return FAILED
        if self.target is None or self.ratio() is None:
            return ""
        return MET if self.ratio() >= self.target else MISSED

    def burns_more_cpu(self):
        ours, theirs = self.median(GORO, "cpu"), self.median(GO, "cpu")
        return self.unit() == "ns/op" and None not in (ours, theirs) and ours > theirs


def number(value):
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def columns(labels):
    """Returns (title, width, the cell of a row) for each column. A negative width aligns left."""
    def figure(label):
        return (label, 11, lambda row: "failed" if label in row.failures else number(row.median(label)))

    def cpu(label):
        return (f"{label} CPU s", 10, lambda row: number(row.median(label, "cpu")))

    result = [("workload", -20, lambda row: row.name), ("Ps", 2, lambda row: str(row.procs)),
              ("unit", -16, Row.unit), figure(GORO)]
    if GO in labels:
        result += [figure(GO), ("Go / goro", 9, lambda row: number(row.ratio())),
                   ("target", 6, lambda row: f"{row.target:g}" if row.target else "-"),
                   ("", -6, Row.verdict)]
    result += [cpu(label) for label in labels if label in (GORO, GO)]
    return result + [figure(label) for label in labels if label not in (GORO, GO)]


class TextTable:
    def __init__(self, labels):
        self.labels = labels
        self.columns = columns(labels)

    def heading(self):
        return self._join(title for title, _, _ in self.columns)

    def line(self, row):
        return self._join(cell(row) for _, _, cell in self.columns)

    def _join(self, cells):
        widths = (width for _, width, _ in self.columns)
        return " ".join(c.rjust(w) if w > 0 else c.ljust(-w) for c, w in zip(cells, widths)).rstrip()


def summary(rows):
    def place(row):
        return f"{row.name} at {row.procs} P"

    lines = ["", "Figures are medians, and lower is better."]
    if judged := [row for row in rows if row.verdict() in (MET, MISSED)]:
        lines.append(f"Targets met: {sum(row.verdict() == MET for row in judged)} of {len(judged)}.")
    for title, chosen in (("Missed", [row for row in rows if row.verdict() == MISSED]),
                          ("More CPU time than Go", [row for row in rows if row.burns_more_cpu()])):
        if chosen:
            lines.append(f"{title}: {', '.join(map(place, chosen))}.")
    for row in rows:
        for problem in dict.fromkeys([*row.errors(), *row.failures.values()]):
            lines.append(f"Failed: {place(row)}: {problem}")
    return "\n".join(lines)


def markdown(rows, labels):
    def table(chosen, shown):
        lines = [[title for title, _, _ in shown],
                 ["---:" if width > 0 else "---" for _, width, _ in shown]]
        lines += [[cell(row) for _, _, cell in shown] for row in chosen]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    rivals = [label for label in labels if label not in (GORO, GO)]
    text = table(rows, columns([label for label in labels if label not in rivals]))
    if contested := [row for row in rows if any(r in row.samples for r in rivals)]:
        shown = [c for c in columns(labels) if c[0] in ("workload", "Ps", "unit", *labels)]
        text += "\n" + table(contested, shown)
    return text


# The chart has room for a sample, losses included. A run that has none of these shows all its rows.
CHARTED = ("chan_pingpong", "chan_spsc_128", "chan_mpmc_1024", "chan_ring", "select_0",
           "select_timeout", "go_spawn", "go_skynet", "context_timeout", "sync_mutex",
           "parallel_pipeline", "net_echo_100", "http_wrk_cpu", "memory_parked")


def chart(rows):
    """An SVG bar chart of Go's figure divided by goro's, and by Boost.Fiber's."""
    rows = [row for row in rows if row.ratio()]
    rows = [row for name in CHARTED for row in rows if row.name == name] or rows
    groups, colours = {}, {}
    palette = ["#0b62a4", "#5fb0e5", "#b8860b", "#e6c875", "#2e7d32", "#8bc98f"]
    for label in (GORO, "Boost.Fiber"):
        for row in rows:
            if ratio := row.ratio(label):
                series = f"{label}, {row.procs} P"
                colours.setdefault(series, palette[len(colours) % len(palette)])
                groups.setdefault(row.name, []).append((colours[series], ratio))

    width, left, top, bar, gap = 760, 150, 78, 11, 9
    scale = (width - left - 50) / math.ceil(max(r for bars in groups.values() for _, r in bars))
    height = top + sum(len(bars) * bar + gap for bars in groups.values()) + 8

    def text(x, y, words, style=""):
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    def box(x, y, length, colour):
        return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{bar - 1}" fill="{colour}"/>'

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222">',
             '<rect width="100%" height="100%" fill="#fff"/>',
             text(12, 22, "Go's cost divided by each runtime's: longer is better",
                  'font-size="15" font-weight="bold"'),
             f'<path d="M{left + scale:.1f} {top - 6}V{height - 8}" stroke="#c33"/>',
             text(left + scale, top - 10, "Go", 'text-anchor="middle" fill="#c33"')]
    for index, (series, colour) in enumerate(colours.items()):
        parts += [box(12 + index * 124, 35, bar - 1, colour), text(27 + index * 124, 44, series)]
    y = top
    for name, bars in groups.items():
        parts.append(text(left - 8, y + len(bars) * bar / 2 + 4, name, 'text-anchor="end"'))
        for colour, ratio in bars:
            parts += [box(left, y, ratio * scale, colour),
                      text(left + max(ratio, 1) * scale + 4, y + bar - 2, f"{number(ratio)}x",
                           'font-size="10"')]
            y += bar
        y += gap
    return "\n".join([*parts, "</svg>\n"])
