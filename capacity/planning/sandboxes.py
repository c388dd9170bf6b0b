"""What a sandboxed runtime costs each pod."""

from msgspec import Struct

from capacity.accounting.resources import CPU, MEMORY, Units


class Sandbox(Struct, frozen=True):
    """The RuntimeClass that the pods would use."""

    name: str = ""
    overhead: Units = {}
    node_selector: dict[str, str] = {}


# For a cluster that has not installed them yet: the defaults of the kata-deploy chart, and
# of OpenShift's sandboxed containers for `kata`. Millicores and MiB.
_USUAL = {
    "kata": (250, 350),
    "kata-qemu": (250, 320),
    "kata-clh": (250, 130),
    "kata-fc": (250, 130),
    "kata-qemu-snp": (1000, 2048),
    "kata-qemu-tdx": (1000, 2048),
}
PRESETS = {name: Sandbox(name, {CPU: cpu, MEMORY: mib * 2**20}) for name, (cpu, mib) in _USUAL.items()}
