"""What a study hands back."""

from dataclasses import dataclass
from pathlib import Path

MIXTURES_PAPER = (
    "Assheton and Hunter, *On the Merits of the Gaussian Mixture as a Model for Oriented Edgel Distributions*"
)
RANGE_PAPER = (
    "Lejeune, Verly and Van Droogenbroeck, supplement to *Probabilistic Framework for the Characterization "
    "of Surfaces and Edges in Range Images*"
)


@dataclass(frozen=True)
class Finding:
    """One claim of a paper, what we measured, and whether the two agree."""

    claim: str
    measured: str
    agrees: bool

    @property
    def verdict(self) -> str:
        """``agrees`` or ``disagrees``."""
        return "agrees" if self.agrees else "disagrees"


@dataclass(frozen=True)
class Findings:
    """A finished study. ``path`` is its Markdown file, which lies beside its PNG ``figure``."""

    name: str
    title: str
    method: str
    findings: tuple[Finding, ...]
    path: Path
    figure: Path

    def markdown(self) -> str:
        """The text of the report."""
        rows = [f"| {finding.claim} | {finding.measured} | {finding.verdict} |" for finding in self.findings]
        table = "\n".join(["| The paper | Measured | Verdict |", "| --- | --- | --- |", *rows])
        return f"# {self.title}\n\n{self.method}\n\n{table}\n\n![{self.title}]({self.figure.name})\n"
