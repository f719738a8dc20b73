"""Stage 1 of the reader: paths, archives and workbooks are unpacked to bytes, within limits."""
