"""`evaluate`: its folds and scores, and the result that shows them."""
