"""A page on which to move points, and watch the methods at work.

The page, in `static/`, holds the points and their history, and computes no method. It sends them
with each question, so an error or a restart of the server loses none. `server` listens, and `app`
guards and routes. A request is checked in `questions`, and answered in `classification` or `steps`,
with `regions` for the picture. `datasets` has the points to start from, `exports` what is taken
away, and `wording` the library's messages that the page translates.
"""

from importlib.util import find_spec

if not all(map(find_spec, ["flask", "pydantic", "waitress"])):
    raise ImportError("vecinos.explore needs a web server: install the extra 'explore'")

from vecinos.explore.server import serve

__all__ = ["serve"]
