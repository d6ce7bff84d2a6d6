"""What SPIR-V's instructions mean, by the specification. What is not understood is never proved."""
