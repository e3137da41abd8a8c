"""Checkpoints in the layout of the `tabicl` package, which is the oracle for them."""

from pathlib import Path

import torch

from pfnrt_export.checkpoints import read_checkpoint
from pfnrt_export.folder import write_folder

FIXTURES = Path(__file__).parents[1] / "fixtures" / "tabicl"
TRAINED_CLASSIFIER, TRAINED_REGRESSOR = FIXTURES / "classifier.ckpt", FIXTURES / "regressor.ckpt"
# No two sizes are alike, so that a mix-up shows.
SMALL = {
    "embed_dim": 24,
    "col_num_blocks": 2,
    "col_nhead": 2,
    "col_num_inds": 5,
    "row_num_blocks": 2,
    "row_nhead": 3,
    "row_num_cls": 3,
    "icl_num_blocks": 2,
    "icl_nhead": 4,
    "num_quantiles": 19,
}


def _gain(name):
    """Small updates keep the rows apart, and their answers then differ."""
    return 0.4 if name.endswith(("out_proj.weight", "linear2.weight", "mlp.2.weight")) else 1.2


def random_network(**config):
    """With no arguments, of the published size. A fresh one's zeros and ones would hide errors."""
    from tabicl._model.tabicl import TabICL

    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network = TabICL(**config)
        for name, tensor in network.named_parameters():
            if name.endswith(("ind_vectors", "cls_tokens")):
                tensor.normal_(std=0.3)
            elif tensor.ndim == 2:
                tensor.normal_(std=_gain(name) / tensor.shape[1] ** 0.5)
            elif tensor.ndim == 1 and not name.endswith("freqs"):
                tensor += 0.1 * torch.randn_like(tensor)
    return network.eval()


def write_checkpoint(path, **config):
    torch.save({"config": config, "state_dict": random_network(**config).state_dict()}, path)
    return path


def convert(checkpoint, folder):
    """In this process, which is quicker than a first use."""
    write_folder(read_checkpoint(checkpoint), folder)
    return folder
