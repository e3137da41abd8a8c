"""The authors' package as an oracle, with checkpoints built from its own classes."""

import typing
import warnings

import sklearn.utils.validation
import torch

from pfnrt.models.published import FILE_NAME

torch.nn.modules.transformer.Optional = typing.Optional  # it imports this name from there
from tabpfn import TabPFNClassifier  # noqa: E402
from tabpfn.scripts import transformer_prediction_interface as interface  # noqa: E402
from tabpfn.transformer import TransformerModel  # noqa: E402


def _with_renamed_argument(validator):
    return lambda *args, force_all_finite: validator(*args, ensure_all_finite=force_all_finite)


interface.check_X_y = _with_renamed_argument(sklearn.utils.validation.check_X_y)
interface.check_array = _with_renamed_argument(sklearn.utils.validation.check_array)


def random_network(width, layers, heads):
    """Strongly randomised, because a fresh network gives flat probabilities."""
    torch.manual_seed(0)
    encoder, y_encoder = torch.nn.Linear(100, width), torch.nn.Linear(1, width)
    network = TransformerModel(encoder, 10, width, heads, 2 * width, layers, y_encoder=y_encoder)
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            if parameter.ndim == 2:
                gain = 0.15 if name == "encoder.weight" else 4 if "decoder.2" in name else 1
                parameter.normal_(0, gain / parameter.shape[1] ** 0.5)
            else:
                parameter.add_(0.1 * torch.randn_like(parameter))
        rows = (torch.randn(60, 1, 100) * 4, torch.randint(3, (60, 1)).float())
        network.decoder[2].bias.sub_(network(rows, single_eval_pos=30).mean((0, 1)))  # no favourite
    return network.eval()


def write_checkpoint(base, width, layers, heads, **changes):
    config = {
        "emsize": width,
        "nlayers": layers,
        "nhead": heads,
        "nhid_factor": 2,
        "num_features": 100,
        "max_num_classes": 10,
        "dropout": 0.0,
        "efficient_eval_masking": True,
        "normalize_by_used_features": True,
        "normalize_to_ranking": False,
        "differentiable_hps_as_style": False,
    }
    state = random_network(width, layers, heads).state_dict() | {"criterion.weight": torch.ones(10)}
    path = base / "models_diff" / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(({f"module.{k}": v for k, v in state.items()}, None, config | changes), path)
    return path


def classifier(base, **options):
    TabPFNClassifier.models_in_memory.clear()  # it caches by name, not by path
    return TabPFNClassifier(base_path=base, **options)


def predict_proba(fitted, X, **options):
    with warnings.catch_warnings():  # it resets the filters
        return fitted.predict_proba(X, **options)
