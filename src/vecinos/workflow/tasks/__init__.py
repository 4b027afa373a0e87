"""What `evaluate` tests, says and draws for each kind of model."""
