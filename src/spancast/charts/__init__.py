"""Charts of forecasts, scores and models, as plain dicts in plotly's schema."""
