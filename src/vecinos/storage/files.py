"""`save` and `load`."""

from typing import Any

from vecinos.runtime.errors import InputError
from vecinos.runtime.files import (
    StrPath,
    inputs_of,
    refuse_overwriting,
    refuse_replacing_a_workbook,
)
from vecinos.storage.archive import RefusalError, open_archive, write_archive
from vecinos.storage.fields import require
from vecinos.storage.legacy.commands import table_estimator
from vecinos.storage.models import read_model, write_model
from vecinos.storage.values import Encoder, decode


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator to a file of JSON and arrays, which later releases can read.

    An existing file is replaced only once the new one is complete.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of `vecinos`.
    path : str or path-like

    Raises
    ------
    ValueError
        If the model is not fitted, or a parameter holds a callable or another library's estimator.

    Examples
    --------
    >>> import tempfile
    >>> from vecinos import KNeighborsClassifier, load, save
    >>> model = KNeighborsClassifier(1).fit([[0], [9]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.vecinos")
    ...     load(f"{folder}/model.vecinos").predict([[7]]).tolist()
    ['high']
    """
    refuse_overwriting(path, inputs_of(getattr(model, "notes_", ())))
    refuse_replacing_a_workbook(path)
    encoder, content = Encoder(), {"model": write_model(model), "description": None}
    try:
        write_archive(path, encoder.encode(content, ""), encoder.arrays)
    except RefusalError as refusal:
        raise InputError(f"The model {refusal}.") from None


def load(path: StrPath) -> Any:
    """Read an estimator that `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : estimator
        Fitted, and able to go on with `partial_fit` or `add`. A command's file gives its
        `TableModel`, `TableIndex` or `TableRecommender`.

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged, is too large or needs a newer release.
    """
    with open_archive(path) as archive:
        model = read_model(decode(archive.content["model"], archive.array))
        description = decode(archive.content["description"], archive.array)
        require(isinstance(description, dict | None), "the description is not an object")
        return model if description is None else table_estimator(model, description)
