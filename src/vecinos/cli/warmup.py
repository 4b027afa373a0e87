"""`vecinos warmup`"""

import vecinos
from vecinos.cli.commands import WarmupArgs
from vecinos.cli.console import shows_progress
from vecinos.workflow.evaluation.summary import Summary


def warmup(args: WarmupArgs) -> Summary:
    folder = vecinos.warmup(verbose=shows_progress())
    return Summary({"cache": str(folder)}, [f"The compiled code is in {folder}"])
