"""`TableModel`: from a table and some arguments to a fitted model.

`settings` decides what the arguments leave open, and gives the `training_data` and a `trainer`.
That learns an `encoding` and an estimator from any of the rows. They make a `fitted_model`, which
gives `predictions` for other tables and is what is saved.
"""
