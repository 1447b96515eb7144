"""Debian's kernels, unpacked into the cache and never installed."""

import lzma
import re
import subprocess
import tempfile
from pathlib import Path

from prerequisites import CACHE, Unavailable, program

METAPACKAGES = {
    "6.1": "linux-image-cloud-amd64",
    "6.12": "linux-image-6.12-cloud-amd64",
}
KERNELS = CACHE / "kernels"
MODULES = ("fuse.ko", "overlay.ko")


def current_package(series: str) -> str | None:
    """Other releases of Debian have the same metapackage for another series, which would test the wrong kernel."""
    command = [str(program("apt-cache", "apt")), "depends", METAPACKAGES[series]]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.search(rf" (linux-image-{re.escape(series)}\.\d\S*)$", listing, re.MULTILINE)
    return found[1] if found else None


def fetch(package: str) -> None:
    try:
        KERNELS.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=KERNELS, prefix=".")
    except OSError as error:
        raise Unavailable(f"cannot write to {KERNELS}: {error.strerror}; set KRAIT_CACHE") from error
    with scratch as directory:
        download = subprocess.run(
            ["apt-get", "download", package], cwd=directory, capture_output=True, text=True, check=False
        )
        if download.returncode:
            raise Unavailable(f"cannot download {package}; try `apt-get update`: {download.stderr.strip()}")
        (archive,) = Path(directory).glob("*.deb")
        subprocess.run(["dpkg", "-x", archive, directory], check=True)
        (KERNELS / package).mkdir(exist_ok=True)
        # Renaming keeps an interrupted download out of the cache. The modules come last, and show that all is there.
        for pattern in ("boot/*", *(f"**/{module}*" for module in MODULES)):
            for path in list(Path(directory).glob(pattern)):
                path.rename(KERNELS / package / path.name)


def modules(directory: Path) -> dict[str, bytes]:
    """Returns the content of each kernel module that was kept beside a kernel's image."""
    return {
        module: lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        for module in MODULES
        for path in directory.glob(f"{module}*")
    }


def image(series: str) -> Path:
    package = current_package(series)
    if package and len(modules(KERNELS / package)) < len(MODULES):
        fetch(package)
    # Without apt's lists, a cached kernel of the series will do.
    images = list(KERNELS.glob(f"{package or f'linux-image-{series}.*'}/vmlinuz-*"))
    if not images:
        raise Unavailable(f"apt knows no {METAPACKAGES[series]} with Linux {series}, as Debian 12 has")
    return max(images, key=lambda path: path.stat().st_mtime)
