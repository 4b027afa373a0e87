"""`vecinos warmup`"""

from vecinos.cli.commands import Warmup
from vecinos.cli.console import Result, shows_progress
from vecinos.workflow.warmup import warmup


def run(args: Warmup) -> Result:
    folder = warmup(verbose=shows_progress())
    return Result({"cache": str(folder)}, [f"The compiled code is in {folder}"])
