"""The rules of docs/architecture.md that import-linter cannot state."""

import ast
from collections import Counter, defaultdict
from pathlib import Path

import vecinos

ROOT = Path(vecinos.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
}
OF_LIBRARIES = {"_replace", "_asdict", "_fields", "_make", "_reduce"}


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_two_files_import_each_other():
    imports = {module: set(imports_of(tree)) & TREES.keys() for module, tree in TREES.items()}
    assert not [(a, b) for a, others in imports.items() for b in others if a in imports[b]]


def test_no_folder_has_over_22_files():
    assert max(Counter(module.rpartition(".")[0] for module in TREES).values()) <= 22


def test_no_package_touches_the_private_members_of_another():
    """What opens older files must, and a subclass may use what it inherits."""
    defined, used = defaultdict(set), []
    for module, tree in TREES.items():
        package = module.split(".")[1]
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined[node.name].add(package)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined[node.id].add(package)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                defined[node.attr].add(package)
            elif isinstance(node, ast.Attribute) and ".legacy." not in module:
                is_private = node.attr.startswith("_") and not node.attr.startswith("__")
                if is_private and ast.unparse(node.value) not in ("self", "cls", "super()"):
                    used.append((package, node.attr))
    foreign = {
        (package, name) for package, name in used if package not in defined.get(name, {package})
    }
    assert not {use for use in foreign if use[1] not in OF_LIBRARIES}
