"""The forecaster's verbs, and the engine that issues, calibrates and learns for any site."""
