"""`results.csv`."""

import csv
import io
from collections.abc import Sequence

from isalab._study.study import Study
from isalab._study.sweep import Row


def results_csv(study: Study, rows: Sequence[Row]) -> str:
    keys = list(dict.fromkeys(["core", "ext", *study.keys]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    figures: tuple[str, ...] = (
        "cycles",
        "instructions",
        "ipc",
        "speedup",
        "verified",
        "variant",
        "binary",
        "status",
        "reason",
    )
    figures += ("milliseconds", "flash_bytes", "ram_bytes")
    writer.writerow(["workload", *keys, *figures, "chosen_by_trial"])
    for row in rows:
        values = (getattr(row, name) for name in figures)
        cells = [f"{v:.6f}" if isinstance(v, float) else str(v).lower() if isinstance(v, bool) else v for v in values]
        labels = [row.point.choices[key].label for key in keys]
        writer.writerow([row.point.workload, *labels, *cells, ",".join(row.chosen_by_trial)])
    return text.getvalue()
