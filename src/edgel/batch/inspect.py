"""What ``inspect`` does with a frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgel.batch.find import record, time_stamp
from edgel.batch.inputs import Reader
from edgel.batch.jobs import Inputs, Outputs, Result
from edgel.batch.outputs import save_picture
from edgel.draw.defects import defects_picture
from edgel.shape.inspection.report import Report
from edgel.shape.model import Model
from edgel.shape.sources import as_source
from edgel.threads import thread_count


@dataclass(frozen=True)
class InspectTask:
    """Find a part with the options of ``Model.find``, inspect each match, and draw an ``overlay``."""

    reader: Reader
    model: Model
    options: Mapping[str, Any]
    tolerance: str | None

    def __call__(self, inputs: Inputs, outputs: Outputs, threads: int | None) -> Result:
        image = self.reader.frame_of(inputs)
        source = as_source(image, thread_count(threads))
        matches = self.model.find(source, threads=threads, **self.options)
        reports = [self.model.inspect(source, match, self.tolerance) for match in matches]
        if path := outputs.get("overlay"):
            save_picture(path, defects_picture(image, matches, reports))
        parts = [record(match) | _verdict(report) for match, report in zip(matches, reports, strict=True)]
        return {"doubt": self.reader.doubt(image), "row": time_stamp(image) | {"parts": parts}}


def _verdict(report: Report) -> Result:
    defects = [{"kind": each.kind, "size": each.size, "box": list(each.box)} for each in report.defects]
    return {"good": report.good, "unit": report.unit, "tolerance": report.tolerance, "defects": defects}
