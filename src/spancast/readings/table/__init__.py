"""Stage 2 of the reader: text, sheets and frames are cut into named columns of cells."""
