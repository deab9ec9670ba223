"""Running mypy with the plugin, for the command line and the language server."""
