"""Shape rules that users write: what they are given, what they may call, and calling one."""
