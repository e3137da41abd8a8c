"""Pickles of format version 1 name this module."""

from pfnrt.estimators.encoder import TableEncoder

__all__ = ["TableEncoder"]
