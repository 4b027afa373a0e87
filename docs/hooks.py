"""MkDocs hooks that make the site's other pages from the README, the docstrings and examples/.

The pages link to one another as files of the repository, so that they also read well without a
site. Here those links are led to the pages made from those files.
"""

import ast
import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PACKAGES = ["vecinos", "vecinos.report", "vecinos.distributed"]
TOP_PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
PARAMETER_GROUP = re.compile(r"^(\w+(?:, \w+)+)((?: : .*)?(?:\n    .*)+)", re.MULTILINE)


class Docstrings(griffe.Extension):
    """Give each parameter its own entry, or a group would all show the first one's default."""

    def on_instance(self, *, obj, **_):
        if not obj.docstring:
            return
        text = obj.docstring.value
        if obj.is_class and obj.path.startswith("vecinos.selection."):
            text = inspect.getdoc(griffe.dynamic_import(obj.path))  # with the shared sections
        obj.docstring.value = PARAMETER_GROUP.sub(
            lambda group: "\n".join(name + group[2] for name in group[1].split(", ")), text
        )


def on_files(files, config):
    pages = {f"reference/{package}.md": reference(package) for package in PACKAGES}
    pages["examples.md"] = "# Examples\n\n"
    for path in sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("examples/*.ipynb")]):
        summary, page = script(path) if path.suffix == ".py" else notebook(path)
        pages["examples.md"] += f"- [{path.name}](examples/{path.stem}.md): {summary}\n"
        pages[f"examples/{path.stem}.md"] = f"{page}\n\n[Download {path.name}]({path.name})"
        files.append(File(f"examples/{path.name}", ROOT, config.site_dir, False))
    for name in TOP_PAGES:
        pages[name] = read(ROOT / name).replace("](docs/", "](")
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown, page, **_):
    markdown = re.sub(r"\]\((?:\.\./)?(examples/\w+)\.(?:py|ipynb)\)", r"](\1.md)", markdown)
    return re.sub(r"\]\(\.\./([A-Z]+\.md)", r"](\1", markdown)


def reference(package):
    module = import_module(package)
    entries = [f"::: {package}.{name}" for name in sorted(module.__all__, key=str.lower)]
    return "\n\n".join([f"# {package}", module.__doc__.partition("\n\n")[0], *entries])


def script(path):
    """Its summary, and its page."""
    source = read(path)
    summary = ast.get_docstring(ast.parse(source)).partition("\n")[0]
    return summary, f"# {path.name}\n\n{fenced(source)}"


def notebook(path):
    """Its title, and its page: the cells without their output."""
    cells = [
        (fenced if cell["cell_type"] == "code" else str)("".join(cell["source"]))
        for cell in json.loads(read(path))["cells"]
    ]
    return cells[0].partition("\n")[0].lstrip("# "), "\n\n".join(cells)


def fenced(code):
    return f"```python\n{code}\n```"


def read(path):
    return path.read_text(encoding="utf-8")
