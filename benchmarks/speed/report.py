"""Markdown tables, and a chart."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.speed.rivals import FLOOR, Seconds


def table(corner: str, rows: Mapping[str, Mapping[str, float]]) -> str:
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(_figure(row.get(each)) for each in columns)] for name, row in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.{(value < 10) + (value < 100)}f}"


def multiples(seconds: Seconds) -> Seconds:
    """Of the floor, by operation and contender."""
    return {
        operation: {name: each / times[FLOOR] for name, each in times.items() if name != FLOOR}
        for operation, times in seconds.items()
    }


def rivals_table(database: str, seconds: Seconds) -> str:
    rows = {
        operation: {f"{FLOOR} (µs)": 1e6 * seconds[operation][FLOOR], **row}
        for operation, row in multiples(seconds).items()
    }
    return table(database, rows)


def draw(results: Mapping[str, Seconds], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.2 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), 3, squeeze=False, sharex=True)
    for row, (database, seconds) in zip(grid, results.items(), strict=True):
        for axes, (operation, ratios) in zip(row, multiples(seconds).items(), strict=True):
            names = sorted(ratios, key=ratios.__getitem__)
            colours = ["#1565c0" if name == "omstore" else "#b0bec5" for name in names]
            bars = axes.barh(names, [ratios[name] for name in names], color=colours)
            axes.bar_label(bars, fmt="%.1f", padding=3)
            axes.axvline(1, color="black", linewidth=0.8)
            axes.set(title=f"{operation}, {database}", xscale="log", xlim=(0.5, 500))
            axes.set_ylim(5.5, -0.6)
    figure.supxlabel("Time as a multiple of the raw floor. Shorter is better.")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
