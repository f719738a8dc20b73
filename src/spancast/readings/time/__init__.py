"""Stage 3 of the reader: the instant at which each row starts, and the step between rows."""
