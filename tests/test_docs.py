"""The examples in the docstrings and in the docs run, and print what they show."""

import doctest
import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest
from threadpoolctl import threadpool_limits

import vecinos
import vecinos.distributed
from vecinos.cli.demo import PENGUINS

ROOT = Path(__file__).resolve().parents[1]
SOURCE = Path(vecinos.__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Scripts on other pages need a cluster, a download or the reader's own files.
SELF_CONTAINED = {"README.md", "clustering.md", "graphs.md", "model-files.md", "plots.md"}


def read(path):
    return path.read_text(encoding="utf-8")


MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in sorted(SOURCE.glob("vecinos/**/*.py"))
    if ">>> " in read(path)
]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if PYTHON_BLOCK.search(read(page))
]


@pytest.fixture(scope="module", autouse=True)
def _one_openmp_thread():
    """t-SNE's idle threads spin, which takes many times as long on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(module), verbose=False)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_in_the_docs(page, tmp_path, monkeypatch):
    """The blocks of a page continue one another."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(PENGUINS, tmp_path)
    matplotlib.use("agg")
    names, runner = {}, doctest.DocTestRunner(verbose=False)
    for block in PYTHON_BLOCK.findall(read(page)):
        if block.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            runner.run(session, clear_globs=False)
            names = session.globs
        else:
            script = compile(block, page, "exec")
            if page.name in SELF_CONTAINED:
                exec(script, names)
    assert not runner.failures


def test_the_reference_has_every_public_name_and_parameter():
    words = set(re.findall(r"\w+", read(ROOT / "docs" / "api.md")))
    for package in vecinos, vecinos.distributed:
        for name in package.__all__:
            is_made_by_users = name not in ("Evaluation", "InputError")
            parameters = (
                inspect.signature(getattr(package, name)).parameters if is_made_by_users else ()
            )
            assert {name, *parameters} <= words
