"""The modules of shape rules that a project lists: the only code of its own that is run."""
