"""A saved model at work: the locked update, and the files that each forecast leaves beside it."""
