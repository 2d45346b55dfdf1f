"""Numeric primitives: array, string, sparse and vector operations, and their JIT compilation."""
