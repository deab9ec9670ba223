"""The language server. mypy runs in other processes, so that no crash of its own ends this one."""
