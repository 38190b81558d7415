"""Run a study and write its figure and report."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from matplotlib.figure import Figure

from edgel.atomic import PathLike, atomic_path
from edgel.depth.image import DepthImage
from edgel.errors import EdgelError
from edgel.signature import SOFTWARE
from edgel.studies import STUDIES
from edgel.studies.report import Findings

# In inches. A study with more than one row of plots makes its figure taller.
_FIGURE_SIZE = (13, 4.2)


def run_study(name: str, folder: PathLike, frames: Sequence[DepthImage] = ()) -> Findings:
    """Write ``NAME.png`` and ``NAME.md`` to a folder.

    Args:
        name: A key of :data:`edgel.studies.STUDIES`.
        frames: Used by ``histograms`` in place of generated rooms. The other studies need known answers.
    """
    if name not in STUDIES:
        raise EdgelError(f"there is no study {name!r}: choose from {', '.join(STUDIES)}")
    study = import_module(f"edgel.studies.{name}")
    measured = study.measure(frames) if name == "histograms" else study.measure()
    findings = tuple(study.findings(measured))
    report = Findings(
        name, STUDIES[name], study.METHOD, findings, Path(folder, f"{name}.md"), Path(folder, f"{name}.png")
    )
    figure = Figure(_FIGURE_SIZE, layout="constrained")
    figure.suptitle(report.title)
    study.draw(measured, figure)
    with atomic_path(report.figure) as scratch:
        figure.savefig(scratch, metadata={"Software": SOFTWARE})
    with atomic_path(report.path) as scratch:
        scratch.write_text(report.markdown(), encoding="utf-8")
    return report
