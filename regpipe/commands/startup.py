"""Shortcuts for a process that registers one pair and exits. The library itself takes none.

Imports cost ten times as much as the registration.
"""

import atexit
import gc
import sys
import types
from typing import Any

import click


def _skip_open3d_plots() -> None:
    """Open3D imports a whole web framework for three plotting functions."""
    plots = types.ModuleType("open3d.visualization.draw_plotly")
    vars(plots).update(dict.fromkeys(["get_plotly_fig", "draw_plotly", "draw_plotly_server"]))
    sys.modules.setdefault(plots.__name__, plots)


def _announce_compiling() -> None:
    from numba.core import event

    class Once(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                click.echo("Compiling for this processor. Only the first run does this.", err=True)

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Once())


def start_quickly() -> None:
    # Imports make many objects and next to no garbage.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    _skip_open3d_plots()
    _announce_compiling()
