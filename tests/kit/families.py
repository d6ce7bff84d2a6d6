from declsched.generators.shapes import floating_diamonds, loops_in_a_row

__all__ = ["floating_diamonds", "loops_in_a_row"]
