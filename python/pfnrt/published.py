"""Downloads the paper's checkpoint, and exports it once into the user's cache."""

import hashlib
import http.client
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from pfnrt.extras import require_extra

FILE_NAME = "prior_diff_real_checkpoint_n_0_epoch_42.cpkt"
URL = f"https://github.com/PriorLabs/TabPFN/raw/refs/tags/v1.0.0/tabpfn/models_diff/{FILE_NAME}"
BLOB_ID = "54637234840a3dcddac71634f7acb64c5aeb1ea4"


def blob_id(path: Path) -> str:
    header = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: header).hexdigest()


def _fetch(partial: Path) -> None:
    """Continues from what `partial` already holds, if the server can."""
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(URL, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch
        raise
    if response.status != http.HTTPStatus.PARTIAL_CONTENT:
        have = 0
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with (
        response,
        partial.open("ab" if have else "wb") as file,
        Progress(*columns, console=Console(stderr=True)) as bar,
    ):
        total = response.length and have + response.length
        task = bar.add_task("Downloading TabPFN v1", total=total, completed=have)
        while chunk := response.read(1 << 18):
            bar.advance(task, file.write(chunk))
        if response.length:
            raise ConnectionError(f"the connection closed {response.length:,} bytes early")


def _download(checkpoint: Path) -> None:
    partial = checkpoint.with_suffix(".partial")
    try:
        _fetch(partial)
    except (OSError, http.client.HTTPException) as error:
        raise ConnectionError(
            f"Could not download {URL}: {error}. Try again to resume, save the file as "
            f"{checkpoint} yourself, or use the bundled model, 'compact'"
        ) from error
    partial.replace(checkpoint)


def export_once(checkpoint: Path, folder: Path) -> Path:
    """In another process, so that this one never imports torch."""
    if not (folder / "weights.bin").exists():
        require_extra("export", "Converting a checkpoint")
        command = [sys.executable, "-m", "pfnrt", "export", str(checkpoint), "-o", str(folder)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise ValueError(f"The export failed. {result.stderr.strip()}")
    return folder


def ensure_exported(cache: Path) -> Path:
    folder, checkpoint = cache / "tabpfn-v1", cache / FILE_NAME
    if (folder / "weights.bin").exists():
        return folder
    require_extra("export", "The first use of 'tabpfn-v1'")
    with FileLock(cache / "tabpfn-v1.lock"):  # parallel fits all arrive here at once
        if (folder / "weights.bin").exists():
            return folder
        if not checkpoint.exists():
            _download(checkpoint)
        if (found := blob_id(checkpoint)) != BLOB_ID:
            checkpoint.replace(checkpoint.with_suffix(".rejected"))
            raise ValueError(
                f"{checkpoint} is not the published checkpoint: its git blob id is {found}, not "
                f"{BLOB_ID}. It may be an error page. It is now set aside; try again"
            )
        return export_once(checkpoint, folder)
