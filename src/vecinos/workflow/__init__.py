"""From a table to an answer: what the commands do, as calls.

Nothing here prints. Decisions go to `runtime.notes`, and messages name arguments, not flags.
"""
