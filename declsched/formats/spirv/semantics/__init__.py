"""What SPIR-V's instructions mean, by the SPIR-V and Vulkan specifications.

The reader fails closed. Each word of a module is given a meaning, or is listed in `ignored.py`, or goes into a
description that has to be equal in both versions:

- `declarations.py` describes each type, constant and variable with all that it refers to, and without ids;
- `instructions.py` gives the model's own operation only if that leaves no operand and no decoration out. Anything else
  is an opaque operation that holds the description of the whole instruction;
- `interface.py` has what a function and its module ask of their environment.

What cannot be described raises UnknownMeaning, and nothing is then proved of a function that needs it.
"""
