"""What this CPU is, and which arithmetic it has."""

import re
from pathlib import Path

_FIELDS = dict(re.findall(r"(.+?)\t+: (.+)", Path("/proc/cpuinfo").read_text()))
FEATURES = frozenset(_FIELDS["flags"].split())
HAS_BF16 = "avx512_bf16" in FEATURES
HAS_VNNI = bool(FEATURES & {"avx512_vnni", "avx_vnni"})
VENDOR = re.sub("^(Authentic|Genuine)", "", _FIELDS["vendor_id"]).lower()

_NOTABLE = ["avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_tile"]
_PRESENT = [name.upper().replace("_", "-") for name in _NOTABLE if name in FEATURES]
# CPUs of one kind share a set of figures.
KIND = "-".join([VENDOR, f"family{_FIELDS['cpu family']}", *_PRESENT[-1:]]).lower()


def describe() -> str:
    return (
        f"{_FIELDS['model name']} (family {_FIELDS['cpu family']}, model "
        f"{_FIELDS['model']}) with {', '.join(_PRESENT)}"
    )
