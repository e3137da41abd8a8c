"""Pickles of format version 1 name this module."""

from pfnrt.estimators.layout import Layout

__all__ = ["Layout"]
