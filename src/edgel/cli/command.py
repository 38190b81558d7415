"""How a command is declared: a function under Click's decorators, with options that come in groups."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from inspect import signature
from threading import Lock
from typing import Any

import click

from edgel.cli.console import library_remarks

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_running = Lock()


def command(name: str | None = None, **settings: Any) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command. ``settings`` are Click's; without arguments it shows its help."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(**values: Any) -> None:
            with ExitStack() as stack:
                # A command may run others, as the demo does.
                if _running.acquire(blocking=False):
                    from edgel.cli.kernels.first_run import compiling_ahead

                    stack.callback(_running.release)
                    stack.enter_context(library_remarks())
                    stack.enter_context(compiling_ahead(values.get("threads")))
                function(**values)

        settings.setdefault("no_args_is_help", True)
        return click.command(name, **settings)(run)

    return decorate


def together(*options: Decorator) -> Decorator:
    """Several options, or groups of them, as one decorator."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def group(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Options that reach the command as one argument, ``name``: what ``build`` makes of their values."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def gathered(**values: Any) -> Any:
            own = {key: values.pop(key) for key in signature(build).parameters if key in values}
            return function(**values, **{name: build(**own)})

        return together(*options)(gathered)

    return decorate
