"""Instance selection: editing drops noise, condensing drops redundancy.

Each method is a file with its estimator and its rule. The rules work on a `TrainingSet`, name rows
by their positions in it, and reach distances only through `Pool` and `TrainingSet.pairwise`, so
they hold for every metric. None assumes symmetry or the triangle inequality. The one exception is
`condensing.euclidean_pass`, a short cut for small Euclidean jobs.
"""
