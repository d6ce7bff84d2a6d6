"""What a task found, tied to the lines of the input, and the ways to print it."""
