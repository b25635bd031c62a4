"""Runs clang-tidy on every source, skipping those that passed unchanged."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path.home() / ".cache" / "vitattn" / "tidy"
TIDY = "clang-tidy-22"


def list_headers(build: Path) -> dict[str, set[Path]]:
    """Returns, for each source, the project's files that the build read for it."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    headers: dict[str, set[Path]] = {}
    for record in listing.split("\n\n"):
        paths = [(build / line.strip()).resolve() for line in record.splitlines()[1:]]
        ours = {path for path in paths if path.is_relative_to(ROOT)}
        for source in (path for path in ours if path.suffix == ".cpp"):
            headers[str(source)] = {path for path in ours if path.suffix != ".pch"}
    return headers


def check(build: Path, entry: dict[str, str], inputs: set[Path], salt: bytes) -> bool:
    digest = hashlib.sha256(salt + entry["command"].replace(str(ROOT), "").encode())
    for path in sorted(inputs):
        digest.update(path.read_bytes().replace(bytes(ROOT), b""))
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    command = [TIDY, "--quiet", "-p", str(build), entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    PASSED.mkdir(parents=True, exist_ok=True)
    salt = subprocess.check_output([TIDY, "--version"])
    salt += (ROOT / ".clang-tidy").read_bytes()
    headers = list_headers(build)
    entries = {
        entry["file"]: entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(build)
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(
            pool.map(
                lambda name: check(build, entries[name], headers[name], salt), entries
            )
        )
    print(f"clang-tidy: {sum(passed)} of {len(passed)} sources are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
