"""`TableIndex`: a `collection` of `documents` or `rows`, with `metadata` for `filters`."""
