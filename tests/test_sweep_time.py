"""Where clocks differ, a gain in cycles is no gain in time."""

import re

import pytest

from isalab._report import plots
from isalab._report.layout import Layout
from isalab._study.reading import read_results
from isalab._study.views import PlotView
from sweeping import XTEA, rows_of, sweep

WIDER_BUT_SLOWER = f'workloads = "{XTEA}"\naxes."pipeline.width, clock_mhz" = [[1, 400], [2, 250]]\n'


def test_tables_and_plots_show_the_gain_in_time(cli, tmp_path):
    text = WIDER_BUT_SLOWER + 'axes.memory.latency = [30, 60]\nbaseline."pipeline.width" = 1'
    outcome, rows = sweep(cli, tmp_path, text, formats="csv,md")
    gain = (int(rows[0]["cycles"]) / 400) / (int(rows[2]["cycles"]) / 250)
    assert float(rows[2]["time_speedup"]) == pytest.approx(gain, abs=1e-6)
    assert gain < 1 < float(rows[2]["speedup"])
    assert (f"{gain:.2f}" in outcome.out, "The clocks differ" in " ".join(outcome.out.split())) == (True, True)
    for name in ("summary", "speedup", "split"):
        table = (tmp_path / "out" / "tables" / f"{name}.md").read_text()
        assert (f"| {gain:.2f} |" in table, "the clocks differ, so time_speedup is" in table) == (True, True)
    view = PlotView("speedup", "bars", ["speedup"], ["workload"], ["pipeline.width"])
    figure, caption = plots.compose(Layout(read_results(tmp_path / "out" / "results.csv")), view)
    assert [bar.get_height() for bar in figure.axes[0].patches] == pytest.approx([1, gain], abs=1e-6)
    assert ("clocks differ" in caption, figure.axes[0].get_ylabel()) == (True, "time_speedup (times)")


def test_a_cores_own_clock_counts_and_a_declared_table_shows_it_too(cli, tmp_path):
    text = f'workloads = "{XTEA}"\naxes.core = ["xscale", "arm"]\n[[tables]]\nname = "t"\ncolumns = "core"'
    _, (slow, fast) = sweep(cli, tmp_path, text)
    (row,) = rows_of(tmp_path / "out" / "tables" / "t.csv")
    assert float(row["arm time_speedup"]) == pytest.approx(2.5 * float(row["arm"]), abs=1e-5)
    assert float(fast["time_speedup"]) == pytest.approx(float(slow["milliseconds"]) / float(fast["milliseconds"]), 1e-4)


def test_with_the_clock_of_the_baseline_there_is_one_speedup(cli, tmp_path):
    text = (
        f'workloads = "{XTEA}"\naxes.pipeline.width = [1, 2]\naxes.clock_mhz = [100, 333]\nbaseline.pipeline.width = 1'
    )
    outcome, rows = sweep(cli, tmp_path, text)
    assert [row["time_speedup"] for row in rows] == [row["speedup"] for row in rows]
    assert "time_speedup" not in outcome.out


def test_a_file_from_before_that_column_gets_it_from_the_times(cli, tmp_path):
    outcome, _ = sweep(cli, tmp_path, WIDER_BUT_SLOWER)
    lines = (tmp_path / "out" / "results.csv").read_text().splitlines()
    (tmp_path / "old.csv").write_text("\n".join(line.rsplit(",", 4)[0] for line in lines))
    assert cli("sweep", "--redraw", "old.csv", "--formats", "csv").out == outcome.out


@pytest.mark.parametrize(("clock", "unit", "scale"), [(0.01, "ms", 1e-3), (8, "µs", 1), (100_000, "ns", 1e3)])
def test_a_run_prints_its_time_in_a_unit_that_shows_it(cli, tmp_path, clock, unit, scale):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    printed = cli("run", "main.c", "--set", f"clock_mhz={clock}").out
    cycles, time = (re.search(pattern, printed)[1] for pattern in (r"cycles +(\d+)", rf"time +([\d.]+) {unit} at"))
    assert float(time) == pytest.approx(int(cycles) / clock * scale, rel=1e-3)


def test_a_table_gives_a_short_time_its_digits(cli, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    _, rows = sweep(cli, tmp_path, 'workloads = "main.c"\naxes.clock_mhz = [400, 800]', formats="md")
    assert f"| {rows[1]['milliseconds']} |" in (tmp_path / "out" / "tables" / "best.md").read_text()
