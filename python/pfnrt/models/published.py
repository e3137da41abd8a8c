"""Downloads published checkpoints, and converts each once into the user's cache."""

import hashlib
import logging
import subprocess
import sys
from collections.abc import Callable
from functools import lru_cache
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from filelock import FileLock

from pfnrt import _runtime
from pfnrt.support.extras import require_extra
from pfnrt.support.progress import progress_bar

log = logging.getLogger("pfnrt")

FILE_NAME = "prior_diff_real_checkpoint_n_0_epoch_42.cpkt"
URL = f"https://github.com/PriorLabs/TabPFN/raw/refs/tags/v1.0.0/tabpfn/models_diff/{FILE_NAME}"
BLOB_ID = "54637234840a3dcddac71634f7acb64c5aeb1ea4"
TABICL_REPOSITORY = "jingang/TabICL"
TABICL_REVISION = "4dcd344ece2c00be9e831fdd35bed57b5ad83e19"
TABICL_FILES = {
    "tabicl-v2": "tabicl-classifier-v2-20260212.ckpt",
    "tabicl-v2-regression": "tabicl-regressor-v2-20260212.ckpt",
}
TABICL_SHA256 = {
    TABICL_FILES["tabicl-v2"]: "bdc7dbd5e4ff21f8f0456fcf90c6b7cdf72dbea960f2d05b19bec19f9b3d4ed0",
    TABICL_FILES["tabicl-v2-regression"]: (
        "0db9cb538f114e79026bf08f45f41ad8dd7ad2de2aaca9a5ca8cd3bd9748ae7a"
    ),
}


def blob_id(path: Path) -> str:
    header = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: header).hexdigest()


def _fetch(partial: Path) -> None:
    """Continues from what `partial` already holds, if the server can."""
    with partial.open("ab") as file, progress_bar() as bar:
        start = max(file.tell() - 1, 0)  # a server would refuse a range with nothing in it
        with urlopen(Request(URL, headers={"Range": f"bytes={start}-"}), timeout=60) as response:
            file.truncate(start if response.status == HTTPStatus.PARTIAL_CONTENT else 0)
            task = bar.add_task("Downloading TabPFN v1", total=response.length)
            while chunk := response.read(1 << 18):
                bar.advance(task, file.write(chunk))
            if response.length:
                raise ConnectionError(f"the connection closed {response.length:,} bytes early")


def _download(checkpoint: Path) -> None:
    partial = checkpoint.with_suffix(".partial")
    log.warning("Downloading TabPFN v1, about 100 MB")
    try:
        _fetch(partial)
    except (OSError, HTTPException) as error:
        raise ConnectionError(
            f"Could not download {URL}: {error}. Try again to resume, save the file as "
            f"{checkpoint} yourself, or use the bundled model, 'compact'"
        ) from error
    partial.replace(checkpoint)


def _checked_tabpfn(checkpoint: Path) -> Path:
    require_extra("export", "The first use of 'tabpfn-v1'")
    if not checkpoint.exists():
        _download(checkpoint)
    if (found := blob_id(checkpoint)) != BLOB_ID:
        checkpoint.replace(checkpoint.with_suffix(".rejected"))
        raise ValueError(
            f"{checkpoint} is not the published checkpoint: its git blob id is {found}, not "
            f"{BLOB_ID}. It may be an error page. It is now set aside; try again"
        )
    return checkpoint


def _sha256(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tabicl_file(name: str, may_download: bool = True) -> Path:
    """In the hub's own cache, where the `tabicl` package may have put it already."""
    require_extra("tabicl", "The first use of TabICL's weights")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    expected = TABICL_SHA256.get(name)  # another `checkpoint_version` has only the revision
    latest = try_to_load_from_cache(TABICL_REPOSITORY, name)
    if isinstance(latest, str) and _sha256(latest) == expected:
        return Path(latest)
    try:
        path = hf_hub_download(
            TABICL_REPOSITORY, name, revision=TABICL_REVISION, local_files_only=not may_download
        )
    except Exception as error:  # each HTTP library has its own
        if not may_download:
            raise ValueError(
                f"{name} is not on this machine, and downloads are not allowed"
            ) from None
        raise ConnectionError(
            f"Could not download {name} from {TABICL_REPOSITORY} on the Hugging Face hub. Try "
            f"again, or give the path of a copy as the model. {error}"
        ) from error
    if expected and (found := _sha256(path)) != expected:
        raise ValueError(
            f"{name} is not the published checkpoint: its SHA-256 is {found}, not {expected}. "
            f"Delete {Path(path).resolve()} and try again"
        )
    return Path(path)


def _convert_once(folder: Path, obtain_checkpoint: Callable[[], Path], *options: str) -> Path:
    """In another process, so that this one never imports torch. The weights are written last."""
    if (folder / "weights.bin").exists():
        return folder
    with FileLock(f"{folder}.lock"):  # parallel fits all arrive here at once
        if not (folder / "weights.bin").exists():
            checkpoint = obtain_checkpoint().absolute()
            if not options:  # with these, the export itself says if it needs torch
                require_extra("export", "Converting a checkpoint")
            command = [sys.executable, "-m", "pfnrt", "export", str(checkpoint), "-o", str(folder)]
            log.warning("Converting %s for its first use. This can take a minute", checkpoint.name)
            with progress_bar() as bar:
                bar.add_task("Converting", total=None)
                result = subprocess.run([*command, *options], capture_output=True, text=True)
            if result.returncode != 0:
                raise ValueError(f"The export failed. {result.stderr.strip()}")
    return folder


def ensure_tabpfn(cache: Path) -> Path:
    return _convert_once(cache / "tabpfn-v1", lambda: _checked_tabpfn(cache / FILE_NAME))


def ensure_tabicl(cache: Path, file_name: str, may_download: bool = True) -> Path:
    names = {file: model for model, file in TABICL_FILES.items()}
    folder = cache / names.get(file_name, Path(file_name).name)
    return _convert_once(folder, lambda: _tabicl_file(file_name, may_download))


def copy_tabicl(file_name: str, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    _runtime.replace_file(destination, _tabicl_file(file_name).read_bytes())  # type: ignore[arg-type]


@lru_cache
def _known_blob_id(checkpoint: Path, _changed: int, _size: int) -> str:
    return blob_id(checkpoint)


def ensure_converted(cache: Path, checkpoint: Path, regression: bool = False) -> Path:
    """The folder is named for the file's content. TabPFN-3.5's gives one for each task."""
    file = checkpoint.stat()
    name = _known_blob_id(checkpoint.absolute(), file.st_ctime_ns, file.st_size)
    with checkpoint.open("rb") as stream:  # both formats start with the settings, uncompressed
        if checkpoint.suffix != ".safetensors" and b"tabpfn_v3_5" not in stream.read(1 << 20):
            return _convert_once(cache / name, lambda: checkpoint)
    folder, task = (f"{name}-regression", ["--regression"]) if regression else (name, [])
    return _convert_once(cache / folder, lambda: checkpoint, "--no-graphs", *task)
