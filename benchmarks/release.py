"""The last release as one more runner, so that a fall in speed shows by itself.

It is unpacked from git, and times a workload in a process of its own.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.datasets import CACHE

LAST_RELEASE = "c247f70"  # 0.2.0
ROOT = Path(__file__).parents[1]


def seconds(name):
    """Its best time, or None if git lacks it or it cannot run this workload."""
    folder = CACHE / LAST_RELEASE
    if not (folder / "src").is_dir():
        archive = subprocess.run(
            ["git", "archive", LAST_RELEASE, "src"], cwd=ROOT, capture_output=True
        )
        if archive.returncode:
            return None
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    command = [sys.executable, "-m", "benchmarks", "--alone", name]
    environment = os.environ | {"PYTHONPATH": str(folder / "src")}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return None if done.returncode else float(done.stdout)
