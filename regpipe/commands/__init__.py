"""The command line: parse, call the library, print.

Commands import the library inside their functions, so that `--help` answers at once.
"""

from typing import Any

import click

from regpipe.commands.align import align
from regpipe.commands.benchmark import benchmark
from regpipe.commands.calibrate import calibrate
from regpipe.commands.compare import compare
from regpipe.commands.describe import describe
from regpipe.commands.evaluate import evaluate
from regpipe.commands.index import index
from regpipe.commands.process import cleaning_up_on_sigterm, one_line_errors, surviving_stdout
from regpipe.commands.register import register
from regpipe.commands.shapes import classify, normals, segment
from regpipe.commands.train import train_descriptor
from regpipe.commands.train_shapes import train_classifier, train_normals, train_segmenter
from regpipe.commands.transform import transform


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors(), cleaning_up_on_sigterm(), surviving_stdout():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="regpipe")
def main() -> None:
    """Align 3D scans, at any scale, with nothing to tune.

    \b
    Example:
      regpipe register scan_a.ply scan_b.ply -o aligned.ply
    """


main.add_command(register)
main.add_command(align)
main.add_command(compare)
main.add_command(index)
main.add_command(train_descriptor)
main.add_command(calibrate)
main.add_command(transform)
main.add_command(benchmark)
main.add_command(describe)
main.add_command(classify)
main.add_command(segment)
main.add_command(normals)
main.add_command(evaluate)
main.add_command(train_classifier)
main.add_command(train_segmenter)
main.add_command(train_normals)
