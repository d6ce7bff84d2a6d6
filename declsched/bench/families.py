from declsched.generators.families import NAMES, generate

__all__ = ["NAMES", "generate"]
