"""LLVM's Machine IR, as llc prints it in a .mir file."""
