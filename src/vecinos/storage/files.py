"""`save` and `load`."""

from typing import Any

from vecinos.runtime.errors import InputError
from vecinos.runtime.files import StrPath
from vecinos.runtime.notes import warn
from vecinos.storage.archive import RefusalError, open_archive, write_archive
from vecinos.storage.fields import require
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
    save_with_description(model, path, None)


def load(path: StrPath) -> Any:
    """Read an estimator that `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model : estimator
        Fitted, and able to go on with `partial_fit` or `add`. Of a model that a command saved, this
        is the bare estimator, with a warning: `TableModel.load` opens the whole.

    Raises
    ------
    ValueError
        If the file is not a model file, is damaged, is too large or needs a newer release.
    """
    model, description = load_with_description(path)
    if description is not None and "schema" in description:
        whole = "TableModel" if hasattr(model, "predict") else "TableIndex"
        warn(
            f"This is the bare {type(model).__name__} of a command's model. It expects rows that "
            "are already encoded, and a table's own values may get wrong answers. "
            f"vecinos.{whole}.load opens the file with its encoding."
        )
    return model


def save_with_description(model: Any, path: StrPath, description: dict[str, Any] | None) -> None:
    """`save`, with plain values and arrays that say how a table becomes the model's input."""
    encoder = Encoder()
    content = {"model": write_model(model), "description": description}
    try:
        write_archive(path, encoder.encode(content, ""), encoder.arrays)
    except RefusalError as refusal:
        raise InputError(f"The model {refusal}.") from None


def load_with_description(path: StrPath) -> tuple[Any, dict[str, Any] | None]:
    """The model, and its description if it has one. The caller checks what that holds."""
    with open_archive(path) as archive:
        model = read_model(decode(archive.content["model"], archive.array))
        description = decode(archive.content["description"], archive.array)
        require(isinstance(description, dict | None), "the description is not an object")
    return model, description
