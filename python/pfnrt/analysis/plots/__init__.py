"""Figures, without pyplot or its global state. Users' names are drawn as plain text."""

from pfnrt.analysis.plots.style import BLUE, GREY, save, styled

__all__ = ["BLUE", "GREY", "save", "styled"]
