"""The command that draws a model."""

from pathlib import Path

from edgel.cli import options
from edgel.cli.command import command
from edgel.cli.console import say
from edgel.cli.learn import describe


@command()
@options.model
@options.output("The picture. By default the model's name plus .png.")
@options.overwrite
def show(model: Path, output: Path | None, overwrite: bool) -> None:
    """Draw what a model has learned, over its example."""
    from edgel.batch.outputs import Output, check_outputs
    from edgel.draw.model import model_plot
    from edgel.draw.plots import save_figure
    from edgel.shape.model import load_model

    # Not part.png for part.edgel: that is likely to be the example.
    output = output or Path(f"{model}.png")
    check_outputs([Output(output, "drawing")], [model], overwrite)
    loaded = load_model(model)
    save_figure(output, model_plot(loaded))
    say(f"{output}: {describe(loaded)}")
