"""Stage 4 of the reader: the column of readings is chosen, and becomes mean power."""
