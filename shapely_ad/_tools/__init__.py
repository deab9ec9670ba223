"""The command line and the language server. Nothing else in the library imports them."""
