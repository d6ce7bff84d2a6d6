"""Inputs beyond these sizes are refused. docs/limits.md states the same numbers."""

MAX_FILE_BYTES = 256 * 2**20
MAX_REPORT_BYTES = 2048 * 2**20  # for --known
MAX_NODES = 2_000_000
MAX_BLOCKS = 500_000
MAX_NESTING = 1023  # loops or constructs; SPIR-V's own limit
MAX_JSON_NESTING = 100
MAX_DIGITS = 300  # of a cost, weight or frequency, and of its exponent
MAX_TEXT_NESTING = 10_000  # brackets and continuations in Thorin and Mim
MAX_CYCLES = 1_000  # in a machine: a latency, how long a unit is held, and an op's micro-ops
MAX_UNITS = 64  # of one kind, a machine's width, and the registers of one value
MAX_DRAWN_BLOCKS = 1_000  # in an SVG or HTML picture
