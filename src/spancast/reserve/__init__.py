"""The reserve for net load, which is forecast as a portfolio of one group."""
