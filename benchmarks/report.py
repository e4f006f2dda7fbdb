"""A run's rows, with the worst ratio first."""

import json
import os
import platform

from benchmarks.timing import TIMES_THE_USUAL, Bench, Figures, Row

_FIGURES = ("nodgate, ms", "Floor, ms", "Ratio")
_HEADINGS = ("Path", "Small", *_FIGURES, f"{TIMES_THE_USUAL} times the usual", *_FIGURES, "The floor")


def as_markdown(bench: Bench) -> str:
    table = [_HEADINGS, ["---"] * len(_HEADINGS), *map(_cells, _worst_first(bench))]
    caption = "Medians. Seed {seed}, Python {python}, {cores} cores, load average {load}.".format(**_setting(bench))
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in table), "", caption])


def as_json(bench: Bench) -> str:
    rows = [
        row._asdict() | {"figures": [each._asdict() | {"ratio": each.ratio} for each in row.figures]}
        for row in _worst_first(bench)
    ]
    return json.dumps(_setting(bench) | {"rows": rows}, indent=2)


def _setting(bench: Bench) -> dict[str, object]:
    machine = {"python": platform.python_version(), "cores": os.cpu_count(), "load": round(os.getloadavg()[0], 1)}
    return {"seed": bench.seed} | machine


def _worst_first(bench: Bench) -> list[Row]:
    return sorted(bench.rows, key=lambda row: max(each.ratio for each in row.figures), reverse=True)


def _cells(row: Row) -> list[str]:
    small, large = [*map(_figure_cells, row.figures), [""] * 4][:2]
    return [row.name, *small, *large, row.floor_is]


def _figure_cells(figures: Figures) -> list[str]:
    times = (f"{ms:.2f}" if ms < 10 else f"{ms:.0f}" for ms in (figures.nodgate_ms, figures.floor_ms))
    return [figures.input, *times, f"{figures.ratio:.2f}"]
