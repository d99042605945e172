# SPDX-License-Identifier: GPL-2.0
"""The kinds of device that --device offers, as QEMU options.

In the templates, {id} is the device's QEMU ID, {port} its root port, {disk}
its drive and {net} its network back end. {serial} and {mac} are unique within
the cluster.
"""

DISK_BYTES = 1 << 30
_VIRTIO = "iommu_platform=on,disable-legacy=on"

# The device on the root port comes first; any others hang off it.
KINDS = {
    "nvme": ["nvme,drive={disk},serial={serial},max_ioqpairs=8,msix_qsize=9"],
    "nvme-cached": ["nvme-cached,drive={disk},serial={serial},"
                    "max_ioqpairs=8,msix_qsize=9"],
    "nvme-sriov": [
        "nvme,subsys={id}-subsys,serial={serial},sriov_max_vfs=2,"
        "sriov_vq_flexible=8,sriov_vi_flexible=8,max_ioqpairs=12,"
        "msix_qsize=13",
        "nvme-ns,bus={id},drive={disk},shared=on,detached=on"],
    "e1000e": ["e1000e,netdev={net},mac={mac}"],
    "igb": ["igb,netdev={net},mac={mac}"],
    "ahci": ["ich9-ahci", "ide-hd,bus={id}.0,drive={disk},serial={serial}"],
    "xhci": ["qemu-xhci",
             "usb-storage,bus={id}.0,drive={disk},serial={serial}"],
    "virtio-blk": ["virtio-blk-pci,drive={disk},serial={serial}," + _VIRTIO],
    "virtio-gpu": ["virtio-gpu-pci," + _VIRTIO],
    "bochs-display": ["bochs-display"],
    "edu": ["edu"],
    "h200": ["described-card,dump=h200.lspci"],
    "radeon": ["described-card,dump=radeon.lspci,addr=0.0,multifunction=on",
               "described-card,dump=radeon.lspci,function=1,bus={port},"
               "addr=0.1"],
    "arc": ["described-card,dump=arc.lspci"],
    "connectx": ["described-card,dump=connectx.lspci"],
}


def is_card(kind: str) -> bool:
    return KINDS[kind][0].startswith("described-card")


def has_disk(kind: str) -> bool:
    return any("{disk}" in template for template in KINDS[kind])


def is_nic(kind: str) -> bool:
    return "{net}" in KINDS[kind][0]


def options(kind: str, node: int, index: int, nic: int,
            folder: str) -> list[str]:
    """Return the options for a node's index-th device.

    nic is the number of NICs in the cluster before this device.
    """
    name = f"dev{index}"
    first, *others = (template.format(
        id=name, port=f"port{index}", disk=f"{name}-disk",
        net=f"{name}-net", serial=f"node{node}-{name}",
        mac=f"52:54:00:00:{node:02x}:{index:02x}")
        for template in KINDS[kind])

    words = []
    if has_disk(kind):
        # The host's page cache outlives a killed node, so flushes can go.
        layer = "volatile-cache" if kind == "nvme-cached" else "raw"
        words += ["-drive", f"id={name}-disk,if=none,format={layer},"
                  "cache=unsafe,discard=unmap,"
                  f"file={folder}node{node}.{name}.img"]
    if is_nic(kind):
        # A stream would block its sender, and with it the whole node.
        words += ["-netdev", f"dgram,id={name}-net,"
                  f"local.type=unix,local.path={folder}nic{nic}.net,"
                  f"remote.type=unix,remote.path={folder}nic{nic ^ 1}.net"]
    if "-subsys" in first:
        words += ["-device", f"nvme-subsys,id={name}-subsys,"
                  f"nqn=node{node}-{name}"]
    words += ["-device", f"{first},id={name},bus=port{index}"]
    for other in others:
        words += ["-device", other]
    return words
