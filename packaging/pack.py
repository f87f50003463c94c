"""Packs a built toolcrib as a release archive and as a wheel. packaging/dist runs it."""

import argparse
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
from pathlib import Path

from packaging.version import Version

ROOT = Path(__file__).resolve().parent.parent
LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"]
# Each under the name that its shell looks for.
COMPLETIONS = {"bash": "toolcrib.bash", "elvish": "toolcrib.elv", "fish": "toolcrib.fish", "zsh": "_toolcrib"}


def run(*command: str | Path) -> str:
    """Gives what `command` prints. If it fails, so does this script."""
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        sys.exit(f"`{' '.join(map(str, command))}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def copy(source: Path, folder: Path, name: str = "", mode: int = 0o644) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, folder / (name or source.name)).chmod(mode)


def checksums(folder: Path) -> str:
    """Lists every file under `folder`, as `sha256sum --check` reads it."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.relative_to(folder)}\n" for file in files)


def metadata(version: Version) -> str:
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]
    package = tomllib.loads((ROOT / "host/toolcrib/Cargo.toml").read_text("utf-8"))["package"]
    fields = [
        "Metadata-Version: 2.4",
        "Name: toolcrib",
        f"Version: {version}",
        f"Summary: {package['description']}",
        f"License-Expression: {workspace['license']}",
        *(f"License-File: {name}" for name in LICENCES),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", (ROOT / "README.md").read_text("utf-8")])


def make_wheel(binary: Path, version: Version, stage: Path, out: Path) -> str:
    """Gives the wheel's platform tag, which auditwheel works out from the symbols that the binary needs."""
    tree, name = stage / "wheel", f"toolcrib-{version}"
    info = tree / f"{name}.dist-info"
    copy(binary, tree / f"{name}.data/scripts", "toolcrib", 0o755)
    for licence in LICENCES:
        copy(ROOT / licence, info / "licenses")
    write(info / "METADATA", metadata(version))
    tag = f"py3-none-linux_{os.uname().machine}"
    write(info / "WHEEL", f"Wheel-Version: 1.0\nGenerator: toolcrib\nRoot-Is-Purelib: false\nTag: {tag}\n")
    run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", out)

    wheel = out / f"{name}-{tag}.whl"
    platform: str = json.loads(run(sys.executable, "-m", "auditwheel", "show", "--json", wheel))["overall_tag"]
    if not platform.startswith(("manylinux_", "musllinux_")):
        sys.exit(f"{binary} needs libraries that not every Linux has, so it fits no tag but {platform}")
    run(sys.executable, "-m", "wheel", "tags", "--remove", "--platform-tag", platform, wheel)
    return platform


def make_archive(binary: Path, name: str, stage: Path, out: Path) -> None:
    tree = stage / name
    copy(binary, tree, "toolcrib", 0o755)
    for file in ["README.md", "CHANGELOG.md", *LICENCES]:
        copy(ROOT / file, tree)
    # The README links to them.
    for page in (ROOT / "docs").iterdir():
        copy(page, tree / "docs")
    for shell, file in COMPLETIONS.items():
        write(tree / "completions" / file, run(binary, "completions", shell))
    write(tree / "SHA256SUMS", checksums(tree))

    date = int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())

    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime = 0, 0, "", "", date
        return entry

    with gzip.GzipFile(out / f"{name}.tar.gz", "wb", mtime=date) as gz, tarfile.open(mode="w", fileobj=gz) as tar:
        tar.add(tree, name, filter=anonymous)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a toolcrib that runs on this machine")
    parser.add_argument("folder", type=Path, help="where the files go, in place of those of an earlier run")
    arguments = parser.parse_args()
    binary: Path = arguments.binary.resolve()
    folder: Path = arguments.folder
    if sys.platform != "linux":
        sys.exit("releases are made only for Linux")

    os.umask(0o022)
    version = json.loads(run(binary, "version", "--json"))["version"]
    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(temporary)
        out = stage / "out"
        out.mkdir()
        platform = make_wheel(binary, Version(version), stage, out)
        libc, _, _, machine = platform.split("_", 3)
        triple = f"{machine}-unknown-linux-{'gnu' if libc == 'manylinux' else 'musl'}"
        make_archive(binary, f"toolcrib-{version}-{triple}", stage, out)
        write(out / "SHA256SUMS", checksums(out))

        for old in [*folder.glob("toolcrib-*.whl"), *folder.glob("toolcrib-*.tar.gz")]:
            old.unlink()
        for file in sorted(out.iterdir()):
            copy(file, folder)
            print(folder / file.name)


if __name__ == "__main__":
    main()
