"""Writing a study's summary, tables and figures."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jaxdmon.simulation.study import tables
from jaxdmon.simulation.study.folder import OUTPUTS
from jaxdmon.support.checks import require
from jaxdmon.support.files import write_csv, write_figure, write_whole


def _write(study: Any, files: dict[str, Callable[[Path], object]], is_all: bool) -> None:
    """The record lists our files, so that a figure of the user's with such a name stays."""
    ours = {Path(name).name for name in study.folder.record().get("files", [])}
    for name in files.keys() - ours - {*OUTPUTS}:
        taken = f"{study.path} already has {name} from elsewhere: move it, and run this again"
        require(not (study.path / name).exists(), taken)
    study.folder.update_record({"files": sorted({*ours, *files})})
    for name, write in files.items():
        write(study.path / name)
    if is_all:
        for name in ours - files.keys():
            (study.path / name).unlink(missing_ok=True)
        study.folder.update_record({"files": sorted(files)})


def write_outputs(study: Any, with_figures: bool) -> None:
    files: dict[str, Any] = {"summary.csv": partial(write_csv, rows=study.summary)}
    if study.differences:
        files["differences.csv"] = partial(write_csv, rows=study.differences)
    if not with_figures:
        return _write(study, files, False)
    import matplotlib

    from jaxdmon.simulation.study.pages import STYLE, pages
    from jaxdmon.support.fonts import make_legible

    made = tables.of_study(study)
    files["tables.md"] = partial(write_whole, content=tables.as_markdown(made))
    files["tables.tex"] = partial(write_whole, content=tables.as_latex(made))
    with matplotlib.rc_context(STYLE):
        for name, figure in pages(study):
            write = partial(write_figure, figure=make_legible(figure), dpi=150)
            files |= {f"{name}.png": write, f"{name}.pdf": write}
        _write(study, files, True)
