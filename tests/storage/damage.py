"""Altering a model file, as a fault or another program might."""

import json
import zipfile


def overwrite_fields(path, fields):
    with zipfile.ZipFile(path) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    document = json.loads(members["model.json"])
    document["model"]["fitted"] |= fields
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            packed.writestr(name, content)
