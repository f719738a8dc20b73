"""Stage 4 of the reader: cells become numbers, and the readings become mean power."""
