"""From what a rule finds to what mypy prints."""
