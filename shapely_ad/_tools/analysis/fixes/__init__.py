"""Quick fixes: the edits that an error's advice suggests, kept only if a check bears them out."""
