"""A table that a saved fit is examined on."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pfnrt.cli import fitting as fits
from pfnrt.cli.options import Running
from pfnrt.files.reading import numbers_of, sizes_of, texts_of
from pfnrt.files.tables import TableFile
from pfnrt.predictor.decisions import find_class
from pfnrt.predictor.predictor import Predictor, open_as_saved
from pfnrt.support.extras import require_extra

Floats = NDArray[np.float64]

PLOT_FORMATS = (".svg", ".png", ".pdf")


def check_plot(plot: Path | None, *inputs: Path) -> None:
    fits.check_files(plot, *inputs)
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot takes a name that ends in {', '.join(PLOT_FORMATS)}; not {plot}")
    if plot:
        require_extra("report", "--plot")


def open_fit(path: Path, running: Running) -> Predictor:
    if not fits.is_fitted_file(path):
        raise ValueError(f"{path} is not a .pfn file: name the fit first, and then the table")
    return open_as_saved(path, **running.parameters)


def read_texts(table: TableFile, column: str) -> NDArray[np.object_]:
    return texts_of(table.read([table.position(column)]).column(0))


def read_sizes(table: TableFile, role: str, column: str | None) -> Floats | None:
    if column is None:
        return None
    return sizes_of(table, role, table.read([table.position(column)]), 0)


def read_targets(table: TableFile, predictor: Predictor, target: str) -> Floats:
    """Each row's class code or number: NaN where it has none."""
    if predictor.is_regression:
        return numbers_of(table, table.read([table.position(target)]), 0)
    texts = read_texts(table, target)
    distinct, places = np.unique(texts, return_inverse=True)
    found = [find_class(predictor.labels, text) for text in distinct.tolist()]
    codes = np.array(found, float)[places]
    if len(strays := np.flatnonzero(np.isnan(codes) & (texts != ""))):
        warnings.warn(
            f"Labels that are not classes are ignored, such as {str(texts[strays[0]])!r} in row "
            f"{strays[0] + 1}; there are {len(strays):,}",
            stacklevel=2,
        )
    return codes
