# SPDX-License-Identifier: GPL-2.0
"""The QEMU command line of a node."""

import itertools
from typing import Any

from . import archs, cache, devices, ntbs, state

MAX_NODES = 8
MAX_DEVICES = 14
MAX_NTBS = 8
FIRST_NTB_SLOT = 0x08
FIRST_PORT_SLOT = 0x10
AMD_SOUTH_BRIDGE_SLOT = 0x14
# Behind those, so that the devices' bus numbers do not depend on the NTBs.
NTB_PORTS_SLOT = 0x1e
ROMS = ["/usr/share/qemu", "/usr/lib/ipxe/qemu", str(cache.HERE / "cards")]
VTD_MODES = {"intel": ",x-scalable-mode=on,x-flts=on", "legacy": ""}
CARD_PORT = "capable-root-port,x-speed=16,x-width=16"

ARCH_KERNEL_ARGS = {
    # Emulated time is too uneven for the kernel's checks of its clocks.
    archs.X86: ["console=ttyS0", "no_timer_check", "tsc=reliable"],
    archs.ARM64: ["console=ttyAMA0"],
}
KERNEL_ARGS = [
    "loglevel=7", "log_buf_len=4M", "printk.devkmsg=on", "mitigations=off",
    # TCG does not see a peer's DMA overwrite code that it has translated,
    # but it does see the page being cleared beforehand.
    "init_on_alloc=1",
]


def ntb_path(peer: str, link: int) -> str:
    return state.numbered(f"/machine/peripheral/ntb-{peer}", link)


def arch_of(node: str, config: dict[str, Any]) -> archs.Arch:
    return archs.ALL[config["archs"][node]]


def _virt(node: str, config: dict[str, Any]) -> list[str]:
    iommu = "smmuv3" if config["iommus"][node] == "smmu" else "none"
    # It has all three page sizes, and nothing that is slow to emulate.
    return ["-cpu", "neoverse-n1", "-machine",
            f"virt,gic-version=3,its=on,iommu={iommu},highmem-mmio-size=4T"]


def _q35(node: str, config: dict[str, Any]) -> list[str]:
    words = [
        "-machine", "q35,kernel-irqchip=split,sata=off,smbus=off,i8042=off",
        # With ERMS the kernel copies by the byte, which TCG does literally.
        "-cpu", "max,la57=off,erms=off,fsrm=off,phys-bits=46",
        # Hot-plug as servers do it, by PCIe's own means.
        "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"]
    x2apic = "on" if config["x2apic"] else "off"
    if config["iommus"][node] in VTD_MODES:
        words += ["-device",
                  f"intel-iommu,intremap=on,aw-bits=48,eim={x2apic}"
                  + VTD_MODES[config["iommus"][node]]]
    elif config["iommus"][node] == "amd":
        words += ["-device", f"amd-iommu,intremap=on,xtsup={x2apic}",
                  "-device", "amd-south-bridge,multifunction=on,"
                  f"addr={AMD_SOUTH_BRIDGE_SLOT:#x}"]
    return words


def _board(node: str, config: dict[str, Any]) -> list[str]:
    machine = _q35 if arch_of(node, config) == archs.X86 else _virt
    words = [
        "-nodefaults", "-no-user-config", "-display", "none", "-accel", "tcg",
        *machine(node, config), "-machine", "memory-backend=ram", "-object",
        f"memory-backend-memfd,id=ram,share=on,size={config['memory']}",
        "-m", f"{config['memory']}B", "-smp", str(config["cpus"]),
        # DMA to a far BAR is bounced, and by default only a page at a time.
        "-global", "pci-device.x-max-bounce-buffer-size=64M"]
    for path in (config["firmware"], *ROMS):
        words += ["-L", path]
    return words


def kernel_args(node: str, config: dict[str, Any]) -> list[str]:
    args = [*ARCH_KERNEL_ARGS[arch_of(node, config)], *KERNEL_ARGS,
            f"node={node}"]
    if config["iommus"][node] in VTD_MODES:
        args.append("intel_iommu=on")
    if config["iommus"][node] == "smmu":
        # With a device tree, Linux finds the SMMU too late to turn ACS on.
        args.append("pci=config_acs=111x1@pci:0:0")
    if config["kernels"][node] == "debug":
        args += ["kasan_multi_shot", "nokaslr"]
    return [*args, *config["append"]]


def _system(node: str, config: dict[str, Any], folder: str) -> list[str]:
    if config["root"] != "host":
        return [
            "-kernel", f"{folder}{node}.grub",
            "-drive", "id=root,if=none,format=raw,cache=unsafe,"
            f"file={folder}{node}.root.img",
            "-device", "virtio-blk-pci,drive=root,bootindex=1,addr=0x06"]
    kernel = arch_of(node, config).qualify(config["kernels"][node])
    return [
        "-kernel", config["images"][kernel],
        "-initrd", f"{folder}initramfs-{kernel}",
        "-append", " ".join(kernel_args(node, config)),
        "-fsdev", "local,id=host,path=/,readonly=on,security_model=none,"
        "multidevs=remap",
        "-device", "virtio-9p-pci,fsdev=host,mount_tag=host,addr=0x06"]


def _host_access(node: str, folder: str, agent_fd: int) -> list[str]:
    return [
        "-qmp", f"unix:{folder}{node}.qmp,server=on,wait=off",
        "-chardev", f"file,id=console,path={folder}{node}.console,append=on",
        "-serial", "chardev:console",
        "-chardev", f"socket,id=agent,fd={agent_fd}",
        "-device", "virtio-serial-pci,max_ports=2,addr=0x07",
        "-device", "virtserialport,chardev=agent"]


def _ntb_port(node: str, config: dict[str, Any], index: int,
              behind_cable: bool) -> list[str]:
    """Make the bus ntb-portINDEX."""
    name = f"ntb-port{index}"
    common = f"chassis={100 + index},multifunction=on,hotplug=off"
    port = (f"xio3130-downstream,{common},bus=switch,addr={index}.0"
            if node in config["switch"] else
            f"containing-root-port,{common},addr={NTB_PORTS_SLOT:#x}.{index}")
    if not behind_cable:
        return ["-device", f"{port},id={name}"]
    return ["-device", f"{port},id={name}-cable",
            "-device", f"x3130-upstream,id={name}-switch,bus={name}-cable",
            "-device", f"xio3130-downstream,id={name},bus={name}-switch,"
            f"chassis={120 + index},hotplug=off"]


def _ntbs(node: str, config: dict[str, Any], folder: str) -> list[str]:
    words = []
    if node in config["switch"]:
        words += ["-device", "pcie-root-port,id=switch-port,chassis=99,"
                  f"addr={NTB_PORTS_SLOT:#x}",
                  "-device", "routing-upstream,id=switch,bus=switch-port"]
    ports = itertools.count()
    windows = (ntbs.SINGLE_WINDOW if config["single_window"]
               else f"window={config['window']}")
    for link, (number, peer) in itertools.product(
            state.links(), enumerate(state.nodes())):
        if peer == node:
            continue
        name = state.link_name(node, peer, link)
        flags = {"listen": node < peer, "exact": config["exact"],
                 "start-cut": state.file(name, "cut").exists()}
        place = f"addr={FIRST_NTB_SLOT + number:#x}"
        if (link or not ntbs.KINDS[config["ntb"]].integrated
                or node in config["switch"]):
            index = next(ports)
            words += _ntb_port(node, config, index,
                               config["ntb"] == "amd" and node > peer)
            place = f"bus=ntb-port{index}"
        words += ["-device", ",".join([
            f"{config['ntb']}-ntb", state.numbered(f"id=ntb-{peer}", link),
            place, windows, f"seed={config['seed']}",
            f"socket={folder}{name}.ntb",
            f"stats={folder}{state.numbered(f'{node}-{peer}', link)}.stats",
            *(f"{flag}=on" for flag, is_set in flags.items() if is_set)])]
    return words


def _root_port(name: str, index: int, iommu: str,
               model: str = "pcie-root-port") -> list[str]:
    slot = FIRST_PORT_SLOT + index
    function = int(iommu == "amd" and slot == AMD_SOUTH_BRIDGE_SLOT)
    return ["-device", f"{model},id={name},chassis={index + 1},"
            f"addr={slot:#x}.{function}"]


def _devices(node: str, config: dict[str, Any], folder: str) -> list[str]:
    words: list[str] = []
    index = nics = 0
    iommu = config["iommus"][node]
    for owner, kind in config["devices"]:
        if owner == node:
            words += _root_port(f"port{index}", index, iommu,
                                CARD_PORT if devices.is_card(kind)
                                else "pcie-root-port")
            words += devices.options(kind, int(node.removeprefix("node")),
                                     index, nics, folder)
            index += 1
        nics += devices.is_nic(kind)
    return words + _root_port("spare", index, iommu)


def command(node: str, folder_fd: int, agent_fd: int) -> list[str]:
    config, folder = state.config(), state.short_path(folder_fd, "")
    extra = [word for owner, args in config["qemu_args"] if owner == node
             for word in args.split()]
    return [config["qemus"][config["archs"][node]], "-name", node,
            *_board(node, config), *_system(node, config, folder),
            *_host_access(node, folder, agent_fd),
            *_ntbs(node, config, folder), *_devices(node, config, folder),
            *extra]
