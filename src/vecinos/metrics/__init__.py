"""One float64 definition of each distance.

A metric is a subclass of `Metric` that declares its name, its inputs and its saved state. Most
derive from `DenseMetric`, and declare a lower bound too, by which indexes pass over far rows. A new
one takes a file of its own, and an import in `registry`.
"""
