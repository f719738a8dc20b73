"""Makes the weights of the load network. `python -m training --help` says how."""
