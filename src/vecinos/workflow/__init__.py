"""From a table to an answer: what the commands do, as calls.

`TableModel.fit` and `evaluate` take one path::

    examples     the table's rows, and the part that each column plays
    settings     the user's arguments, with what they leave open decided (`distances`, `selectors`)
    training     a `Trainer`, which learns an `encoding` and an estimator from the rows it is given
    fitted       a `FittedModel`, which answers other tables (`predictions`) and is what is saved

`evaluate` then runs one job (`supervised`, `clusters`, `comparison`, or `folders` on Dask), which
returns an `Outcome`: a `summary` of `scores`, rows to write, and `figures` for a report.

`TableIndex` (`index`, `collection`) and `TableRecommender` (`recommender`, `ratings`) are what
search and recommendation build. `saved` has the state and the files of all three estimators.

`audit` (with its `findings`) and `fill` (`filling`) go from `examples` straight to an `Outcome`.

Nothing here prints. Decisions go to `runtime.notes`, and messages name arguments, not flags.
"""
