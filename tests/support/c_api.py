"""The library that ships in the package, through ctypes."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_void_p

import numpy as np

import pfnrt


@contextmanager
def opened_in_c(path):
    """The library, and the file's handle."""
    c, handle = ctypes.CDLL(pfnrt.get_library()), c_void_p()
    c.pfnrt_last_error.restype = c_char_p
    assert c.pfnrt_load(bytes(path), None, byref(handle)) == 0, c.pfnrt_last_error()
    try:
        yield c, handle
    finally:
        c.pfnrt_classifier_free(handle)


def answer_in_c(path, rows, levels=None):
    """`rows` hold text or None. With `levels`, a regression's mean and quantiles."""
    texts = [None if cell is None else cell.encode() for row in rows for cell in row]
    table = ((c_char_p * len(texts))(*texts), c_size_t(len(rows)), c_size_t(len(rows[0])))
    with opened_in_c(path) as (c, handle):
        if levels is None:
            out = np.zeros((len(rows), c.pfnrt_class_count(handle)), np.float32)
            status = c.pfnrt_predict_text(handle, *table, out.ctypes, c_size_t(out.size))
        else:
            out, levels = np.zeros((len(rows), 1 + len(levels))), np.array(levels, float)
            asked = (levels.ctypes, c_size_t(levels.size))
            status = c.pfnrt_regress_text(handle, *table, *asked, out.ctypes, c_size_t(out.size))
        assert status == 0, c.pfnrt_last_error()
    return out
