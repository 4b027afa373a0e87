"""MkDocs hooks that make the site's other pages from the README, the docstrings and examples/.

The pages link to one another as files of the repository, so that they also read well without a
site. Here those links are led to the pages made from those files.
"""

import ast
import inspect
import io
import json
import re
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import griffe
from joblib import Memory
from matplotlib import pyplot
from matplotlib.animation import Animation
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PACKAGES = ["vecinos", "vecinos.report", "vecinos.distributed"]
TOP_PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
PARAMETER_GROUP = re.compile(r"^(\w+(?:, \w+)+)((?: : .*)?(?:\n    .*)+)", re.MULTILINE)


class Docstrings(griffe.Extension):
    """Give each parameter its own entry, or a group would all show the first one's default."""

    def on_instance(self, *, obj, **_):
        for decorator in obj.decorators if obj.is_class else ():
            if decorator.callable_path.endswith(".parameters"):  # so that it gets a signature
                decorator.value = griffe.ExprName("dataclasses.dataclass")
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
        summary, page, pictures = script(path) if path.suffix == ".py" else notebook(path)
        pages["examples.md"] += f"## [{path.name}](examples/{path.stem}.md)\n\n{summary}\n\n"
        pages["examples.md"] += "".join(f"![](examples/{name})\n\n" for name in [*pictures][:1])
        pages |= {f"examples/{name}": picture for name, picture in pictures.items()}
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
    """Its summary, its page and its pictures."""
    source = read(path)
    summary = ast.get_docstring(ast.parse(source)).partition("\n")[0]
    return summary, f"# {path.name}\n\n{fenced(source)}", {}


def notebook(path):
    """Its title, its page and its pictures. It runs again only if it or the plots have changed."""
    cells = [
        (cell["cell_type"], "".join(cell["source"])) for cell in json.loads(read(path))["cells"]
    ]
    plots = [read(file) for file in sorted(ROOT.glob("src/vecinos/report/*.py"))]
    page, pictures = Memory(ROOT / "build/gallery", verbose=0).cache(run)(path.stem, cells, plots)
    return page.partition("\n")[0].lstrip("# "), page, pictures


def run(stem, cells, _plots):
    """A page of the cells, each with what it prints and draws, and its pictures by file name."""
    pyplot.switch_backend("agg")
    parts, pictures, names = [], {}, {}
    for kind, source in cells:
        parts.append(fenced(source) if kind == "code" else source)
        if kind != "code":
            continue
        with redirect_stdout(io.StringIO()) as printed:
            value = last_value(source, names)
            if not isinstance(value, Animation | None):
                print(value)
        if printed.getvalue():
            parts.append(fenced(printed.getvalue().rstrip(), "text"))
        drawn = [("png", pyplot.figure(number).savefig) for number in pyplot.get_fignums()]
        if isinstance(value, Animation):
            drawn.append(("gif", partial(value.save, writer="pillow")))
        for suffix, save in drawn:
            with TemporaryDirectory() as folder:
                save(file := Path(folder, f"{stem}-{len(pictures) + 1}.{suffix}"))
                pictures[file.name] = file.read_bytes()
            parts.append(f"![{file.stem}]({file.name})")
        pyplot.close("all")
    return "\n\n".join(parts), pictures


def last_value(source, names):
    """Run a cell. As in Jupyter, an expression at its end gives it a value."""
    module = ast.parse(source)
    last = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, "<cell>", "exec"), names)
    return last and eval(compile(ast.Expression(last), "<cell>", "eval"), names)


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```"


def read(path):
    return path.read_text(encoding="utf-8")
