"""Weather: the table of its names and units, and the client that fetches it from Open-Meteo."""
