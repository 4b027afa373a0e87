"""Tables as people save them: reading, choosing features, matching new data, writing.

`read_table` and `Table` are public. The rest of the library works on a `RawTable`::

    train = open_table("train.csv")
    target = train.find("class")                    # a name, or a position from 1
    schema = choose_features(train, target=target)
    X, y = schema.features(train), train.labels(target)

    new = open_table("new.csv", schema)
    write_table(new, "out.csv", {"prediction": model.predict(schema.features(new))})

A column is parsed when first asked for, so a fault in an unused column harms nobody. Decisions are
reported through `runtime.notes`.

The way through the modules: `formats` (bytes to a grid of cells) → `layout` (the header and the
records) → `raw_table`, with `values` (each column's type) → `features` and `schema`. `documents`
reads files of prose. `writing`, with `workbook_writing`, goes the other way.
"""

from vecinos.tables.features import choose_features as choose_features
from vecinos.tables.options import ReadOptions as ReadOptions
from vecinos.tables.raw_table import RawTable as RawTable
from vecinos.tables.schema import Schema as Schema
from vecinos.tables.table import Table as Table
from vecinos.tables.table import TableLike as TableLike
from vecinos.tables.table import open_table as open_table
from vecinos.tables.writing import check_destination as check_destination
from vecinos.tables.writing import write_table as write_table
