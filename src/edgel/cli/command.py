"""How a command is declared: a function under Click's decorators, with options that come in groups."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

import click

from edgel.cli.console import library_remarks
from edgel.cli.kernels import prepare_kernels

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def command(name: str | None = None, **settings: Any) -> Callable[[Callable[..., None]], click.Command]:
    """Make a function a command. ``settings`` are Click's; without arguments it shows its help."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(**values: Any) -> None:
            with library_remarks():
                prepare_kernels()
                function(**values)

        return click.command(name, **{"no_args_is_help": True} | settings)(run)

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
