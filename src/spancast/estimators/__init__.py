"""The networks and the reducts as scikit-learn estimators, for use on any table."""
