"""One converter for each kind of checkpoint. Each gives None for a checkpoint of another kind."""

from pfnrt_export.converters import tabicl, tabpfn_v1

CONVERTERS = (tabpfn_v1.convert, tabicl.convert)
