"""Every selector by its short name. Importing a method's module registers it."""

import pkgutil
from importlib import import_module

from vecinos.selection import condensing, editing
from vecinos.selection.base import METHODS as METHODS

for _family in editing, condensing:
    for _module in pkgutil.iter_modules(_family.__path__, f"{_family.__name__}."):
        import_module(_module.name)
