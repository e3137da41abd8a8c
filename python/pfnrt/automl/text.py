"""Sentence embeddings from all-MiniLM-L6-v2, through ONNX Runtime."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfnrt.support.extras import require_extra

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model.onnx")
WIDTH = 384
MOST_TOKENS = 128
MOST_CHARACTERS = 20 * MOST_TOKENS
TextModel = str | Path | None


def open_session(path: str | Path) -> Any:
    """With one thread, which leaves none that a forked trial would lack."""
    from pfnrt.engines.onnx_engine import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, name), str):
        return cached
    try:
        return hf_hub_download(REPOSITORY, name)
    except Exception as error:  # each HTTP library has its own
        raise OSError(
            f"A description needs {REPOSITORY}, which could not be downloaded: leave the "
            f"description out, or name a folder with a copy as the text model. {error}"
        ) from error


@lru_cache(maxsize=1)
def open_text_model(folder: TextModel) -> tuple[Any, Any]:
    require_extra("auto", "A description")
    from tokenizers import Tokenizer

    paths = [Path(_download(name)) if folder is None else Path(folder, name) for name in FILES]
    if not all(path.is_file() for path in paths):
        raise ValueError(
            f"The text model '{folder}' must hold {REPOSITORY}'s {' and '.join(FILES)}"
        )
    tokenizer: Any = Tokenizer.from_file(str(paths[0]))
    if hasattr(tokenizer, "compile"):  # from version 1, which transformers does not take
        encode = partial(tokenizer.compile().encode, padding=None, truncation=None)
    else:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        encode = tokenizer.encode
    return encode, open_session(paths[1])


def embed(text: str, folder: TextModel = None) -> NDArray[np.float32]:
    """The mean of the tokens' vectors, at unit length. Only the text's start is read."""
    encode, session = open_text_model(folder)
    start = text[:MOST_CHARACTERS].encode(errors="ignore").decode()  # without lone surrogates
    tokens = np.array(encode(start).ids)
    ids = np.append(tokens[:-1][: MOST_TOKENS - 1], tokens[-1])[None].astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float32)
