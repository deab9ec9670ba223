"""Running a `scan`: as machine code from its first step to its last, where the body allows."""
