"""Seeded programs: for hunts, for benchmarks, and for other compilers' tests."""
