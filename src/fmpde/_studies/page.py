"""A study as one HTML page that needs no other file."""

import base64
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from fmpde._figures.bars import error_bars
from fmpde._figures.curves import loss_figure
from fmpde._figures.fields import Comparison, comparison_figure
from fmpde._studies.trial import Record

if TYPE_CHECKING:
    from fmpde._studies.study import Study

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222;
       max-width: 76em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25em .7em; border-bottom: 1px solid #ddd; vertical-align: top }
td:not(:last-child) { white-space: nowrap }
td:last-child { color: #555; font-size: 13px }
.claims td:nth-child(2) { white-space: normal }
img { max-width: 100%; display: block }
summary { cursor: pointer }
.holds { color: #176b2c } .fails { color: #b3261e } .within { color: #8a6100 } .not { color: #666 }
"""
_METHOD = (
    "Errors are relative L2, as mean ± standard deviation over seeds. A difference is within noise "
    "if it is no larger than the two deviations added in quadrature."
)
_MARKS = (
    " Notes that begin with “ours” name a choice that the paper leaves open: such a row need not "
    "match its figure. The paper is arXiv 2607.28762."
)


def cells(row: Mapping[str, Any]) -> dict[str, str]:
    """A row as people read it."""

    def shown(value: Any, form: str = ".3g") -> str:
        return "" if value is None else format(value, form)

    def spread(mean: float | None, std: float | None) -> str:
        return shown(mean) + f" ± {shown(std, '.2g')}" * (std is not None)

    weights = shown(row["parameters"], ",")
    differs = row["paper_parameters"] not in (None, row["parameters"])
    return {
        "table": row["table"],
        "benchmark": row["benchmark"],
        "model": row["model"],
        "error": spread(row["error"], row["std"]) or ("failed" if row["failed"] else "not run"),
        "paper": spread(row["paper_error"], row["paper_std"]),
        "last step": shown(row["last_step_error"]) * bool(row["paper_last_step_error"]),
        "paper's last": shown(row["paper_last_step_error"]),
        "seeds": str(row["seeds"] or ""),
        "weights": weights
        and weights + f" (paper: {shown(row['paper_parameters'], ',')})" * differs,
        "seconds": shown(row["seconds"], ".0f"),
        "notes": row["notes"],
    }


def page(study: "Study") -> str:
    title = escape(study._title)
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}</style>"
    )
    return "\n".join([head, f"<h1>{title}</h1>", *_body(study), "</html>\n"])


def _body(study: "Study") -> Iterator[str]:
    yield f"<p>{_METHOD}{_MARKS * bool(study.rows[0]['table'])}</p>"
    if study.claims:
        yield '<h2>Claims</h2><table class="claims">'
        yield _line(["", "claim", "verdict", "checks"], "th")
        for claim in study.claims:
            verdict = f'<b class="{claim["verdict"].split()[0]}">{claim["verdict"]}</b>'
            yield _line(
                [
                    str(claim["claim"]),
                    escape(claim["text"]),
                    verdict,
                    "<br>".join(map(escape, claim["details"])),
                ]
            )
        yield "</table>"
    yield from (f"<p>{escape(difference['text'])}</p>" for difference in study.differences)
    for name, group in itertools.groupby(study.rows, key=lambda row: row["table"]):
        untitled = "Runs beyond the tables" if name else "Results"
        yield f"<h2>Table {name}</h2>" if name.isdigit() else f"<h2>{untitled}</h2>"
        yield from _table(list(group))
    benchmarks: dict[tuple[str, str], dict[str, Record]] = {}
    for trial in (trial for entry in study._entries for trial in entry.trials):
        if len((record := study._records.get(trial.key, {})).get("curve", ())):
            benchmarks.setdefault((trial.benchmark, trial.job), {}).setdefault(trial.model, record)
    if benchmarks:
        yield "<h2>Fields and loss curves</h2>"
        yield "<p>Each model's first seed. The fields are those of the best and worst model.</p>"
    for (name, job), records in sorted(benchmarks.items()):
        yield "<details open>" if len(benchmarks) <= 6 else "<details>"
        yield f"<summary>{escape(name)} ({escape(job)})</summary>"
        yield from _pictures(records)
        yield "</details>"


def _line(contents: Sequence[str], tag: str = "td") -> str:
    return f"<tr>{''.join(f'<{tag}>{content}</{tag}>' for content in contents)}</tr>"


def _table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    shown = [cells(row) for row in rows]
    names = [
        name
        for name in shown[0]
        if name == "notes" or (name != "table" and any(row[name] for row in shown))
    ]
    if done := [row for row in rows if row["error"]]:
        bars = {
            (row["benchmark"], row["model"]): (row["error"], row["std"], row["paper_error"])
            for row in done
        }
        yield _image(error_bars(bars), "errors by model")
    yield "<table>" + _line(list(map(escape, names)), "th")
    yield from (_line([escape(row[name]) for name in names]) for row in shown)
    yield "</table>"


def _pictures(records: Mapping[str, Record]) -> Iterator[str]:
    drawn = sorted(
        (m for m in records if records[m]["picture"]),
        key=lambda m: records[m]["report"]["relative_l2"] or 0,
    )
    rows = []
    for model in dict.fromkeys(drawn[:1] + drawn[-1:]):
        picture = records[model]["picture"]
        coordinates = {name: np.array(values) for name, values in picture["coordinates"].items()}
        fields = (
            None if picture[key] is None else np.array(picture[key], float)
            for key in ("prediction", "reference")
        )
        rows.append(Comparison(f"{model}: {picture['title']}", coordinates, *fields))  # type: ignore[arg-type]
    if rows:
        yield _image(comparison_figure(rows), "prediction, reference and error")
    yield _image(
        loss_figure({model: np.array(record["curve"]) for model, record in records.items()}),
        "loss curves",
    )


def _image(figure: Figure, description: str) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=80)
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{encoded}">'
