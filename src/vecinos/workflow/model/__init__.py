"""`TableModel`: from a table and some `options` to a fitted model.

The options become a `specification`, for which a task picks the `training_data` and the
`distances`. It learns an `encoding` and an estimator from any of the rows. They make a
`fitted_model`, which gives `predictions` for other tables and is what is saved.
"""
