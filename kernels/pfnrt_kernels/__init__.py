"""Triton kernels. They know nothing of tables or files."""
