"""The kinds of model, and the files that store them."""
