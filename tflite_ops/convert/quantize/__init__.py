"""Makes a float model smaller: int8 throughout, or float16 weights."""
