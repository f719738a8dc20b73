"""Intake: check new readings, weather, plans and vendors' files, and add them to a history."""
