"""The page's addresses, and who may call them."""

import mimetypes
from collections.abc import Callable
from typing import Any

import polars as pl
from flask import Flask, Response, abort, request
from pydantic import ValidationError
from pydantic_core import to_json
from werkzeug.exceptions import RequestEntityTooLarge

from vecinos.explore import classification, datasets, exports, questions, steps
from vecinos.explore.questions import Answer, Question, Unanswerable
from vecinos.explore.wording import as_problem
from vecinos.runtime.errors import InputError
from vecinos.runtime.notes import collecting

LANGUAGES = ("en", "es")
MOST_BYTES = 20_000_000  # of a request, and so of a file that the page opens

_ANSWERS: dict[str, Callable[[Question], Answer]] = {
    "vote": classification.vote,
    "regions": classification.regions,
    "scores": classification.scores,
    "selection": steps.selection,
    "clustering": steps.clustering,
    "python": exports.python,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(table: Answer | None, language: str) -> Flask:
    """`table` has the columns that the page starts from. Flask serves the folder `static`."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text
    app = Flask(__name__)
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MOST_BYTES)
    start = {
        "language": language,
        "table": table,
        "sets": datasets.built_in(),
        "choices": questions.CHOICES,
        "limits": questions.LIMITS | {"bytes": MOST_BYTES},
    }

    @app.before_request
    def refuse_other_sites() -> None:
        """Any site may link to the page, but none may call on it."""
        own = request.host_url.rstrip("/")
        is_own = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        is_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if request.origin not in (None, own) or not (is_own or is_link):
            abort(403)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/start")
    def starting_point() -> Response:
        return _json(start)

    @app.post(f"/api/<any({','.join(_ANSWERS)}):name>")
    def answer(name: str) -> Response:
        with collecting(warnings_too=True) as notes:
            found = _ANSWERS[name](Question.model_validate_json(request.data))
        worded = [as_problem(note, "warning") for note in found.get("notes", notes)]
        return _json(found | {"notes": worded})

    @app.post("/api/download/<any(points,table,totals):name>.<any(csv,xlsx):suffix>")
    def download(name: str, suffix: str) -> Response:
        content = exports.file(Question.model_validate_json(request.data), name, suffix)
        return Response(content, mimetype="application/octet-stream")

    @app.post("/api/columns")
    def columns() -> Response:
        return _json(datasets.uploaded(request.data, request.args["name"]))

    for kind in InputError, ValidationError, RequestEntityTooLarge:
        app.register_error_handler(kind, _refusal)
    return app


def _refusal(error: Exception) -> tuple[Response, int]:
    """The page words each `problem` in its own language. A `detail` is in the library's."""
    if isinstance(error, Unanswerable):
        return _json({"problem": error.problem, **error.values}), 422
    if isinstance(error, RequestEntityTooLarge):
        return _json({"problem": "large_file", "most": MOST_BYTES // 10**6}), 413
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        error = InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    return _json(as_problem(str(error), "refused")), 422


def _json(content: Answer) -> Response:
    def plain(value: Any) -> Any:
        return value.to_dicts() if isinstance(value, pl.DataFrame) else value.tolist()

    body = to_json(content, inf_nan_mode="strings", fallback=plain)
    return Response(body, mimetype="application/json")
