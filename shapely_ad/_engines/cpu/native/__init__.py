"""Writing vector code in LLVM's IR, compiling it, and running it on a team of threads."""
