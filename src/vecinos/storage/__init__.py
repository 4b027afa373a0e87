"""Model files and pickles. docs/model-files.md has the format, which every later release must read.

An `Estimator` writes what it has learnt as a *record*: a dict of plain values and arrays, under
names that belong to the format and not to the class. A pickle holds the record as it is. For a
model file, `values` turns it into JSON and arrays, and `archive` writes those.
"""
