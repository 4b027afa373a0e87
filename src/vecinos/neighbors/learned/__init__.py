"""Neighbours under a distance that is learnt, with their answer adjusted column by column.

`terms` turns cells into functions of one column each. On those, `additive` fits the model that
adjusts, and `nca` the distance. `training` puts the two together in a `model`, which `explaining`
accounts for and `record` saves. `estimators` has the interface. docs/learned.md has the method.
"""
