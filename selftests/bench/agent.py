# SPDX-License-Identifier: GPL-2.0
"""The benchmark's process on each host, on top of node_agent.py.

Each line of input is a JSON list of a function's name and its arguments.
Whatever is timed is timed here, so that the transport does not count.
"""

import concurrent.futures
import contextlib
import ctypes
import glob
import importlib
import json
import mmap
import os
import re
import select
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

base = importlib.import_module("node_agent")

LOAD = Path(__file__).with_name("load")
PCI = Path("/sys/bus/pci/devices")
EVENTS = Path("/sys/kernel/tracing/events")
LOAN_STATE = "smartio_borrower/smartio_loan_state"
OUR_MODULES = r"\[(ntb_map|smartio_\w+)\]"
NETLINK_KOBJECT_UEVENT = 15
PATIENCE = 30


def shell(line: str) -> str:
    done = subprocess.run(line, shell=True, text=True, capture_output=True,
                          stdin=subprocess.DEVNULL)
    if done.returncode:
        raise RuntimeError(f"{line}: {(done.stderr or done.stdout).strip()}")
    return done.stdout.strip()


def read(path: str) -> str:
    return Path(path).read_text().strip()


def write(path: str, value: object) -> None:
    Path(path).write_text(str(value))


def timed(function: str, *arguments: Any) -> float:
    """Milliseconds."""
    start = time.monotonic()
    globals()[function](*arguments)
    return (time.monotonic() - start) * 1000


def staged(function: str, *arguments: Any) -> dict[str, float]:
    """Milliseconds until the last loan has reached each state, and "done".

    "asked" is when the first of them changed.
    """
    has_event(LOAN_STATE)
    trace = EVENTS.parent / "instances/smartio-bench"
    trace.mkdir()
    try:
        (trace / "trace_clock").write_text("mono")
        (trace / "events" / LOAN_STATE / "enable").write_text("1")
        start = time.monotonic()
        done = timed(function, *arguments)
        changes = [(state, (float(at) - start) * 1000) for at, state
                   in re.findall(r"([\d.]+): smartio_loan_state: .*=(\w+)",
                                 (trace / "trace").read_text())]
    finally:
        trace.rmdir()
    return {"asked": changes[0][1], **dict(changes), "done": done}


def each(function: str, items: list[str], *arguments: Any) -> None:
    for item in items:
        globals()[function](item, *arguments)


def await_modprobes() -> None:
    for name in Path("/proc").glob("[0-9]*/comm"):
        # It may end at any moment.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if name.read_text() == "modprobe\\n":
                process = os.pidfd_open(int(name.parent.name))
                select.select([process], [], [], PATIENCE)
                os.close(process)


# Loans

def lend(address: str) -> None:
    base.call("lend", address, None)


def stop(address: str) -> None:
    base.call("stop", address, 0)


def at_once(verb: str, addresses: list[str]) -> None:
    """Lend or stop them all, so that their resets overlap."""
    def one(address: str) -> int:
        context = base.api("ctx_new", gives=ctypes.c_void_p)
        status: int = base.api(verb, context, address, None)
        base.api("ctx_free", context)
        return status

    with concurrent.futures.ThreadPoolExecutor(len(addresses)) as pool:
        if any(list(pool.map(one, addresses))):
            raise RuntimeError(f"cannot {verb} every function")


def borrow(device: str, driver: str | None = None) -> str:
    return str(base.borrow(device, driver))


def give_back(device: str) -> None:
    base.call("return", device, 0)


def give_all_back(devices: list[str]) -> None:
    names = (ctypes.c_char_p * (len(devices) + 1))(*map(str.encode, devices))
    base.call("return_all", names, 0)


def list_devices(times: int) -> None:
    found = ctypes.c_void_p()
    for _ in range(times):
        base.call("list_devices", ctypes.byref(found))
        base.api("list_free", found)


def link(peer: str) -> dict[str, int]:
    """What the link to that node has cost this one so far."""
    found, counts = ctypes.c_void_p(), {}
    base.call("list_links", ctypes.byref(found))
    for index in range(base.api("list_get_count", found)):
        row = base.api("list_get_link", found, ctypes.c_size_t(index),
                       gives=ctypes.c_void_p)
        if base.api("link_get_node", row, gives=ctypes.c_char_p) != peer:
            continue
        for key in "messages_sent", "messages_received", "heartbeats_sent":
            counts[key] = base.api(f"link_get_{key}", row,
                                   gives=ctypes.c_uint64)
        counts["interrupts"] = interrupts(
            base.api("link_get_ntb", row, gives=ctypes.c_char_p))
    base.api("list_free", found)
    return counts


# Devices

def unbind(address: str) -> None:
    if (PCI / address / "driver").exists():
        (PCI / address / "driver/unbind").write_text(address)


def rebind(address: str, driver: str = "") -> None:
    unbind(address)
    (PCI / address / "driver_override").write_text(driver + "\n")
    (PCI.parent / "drivers_probe").write_text(address)


def _readable_disk(folder: str) -> str | None:
    for name in sorted(os.listdir("/sys/block")):
        with contextlib.suppress(OSError):
            if folder not in os.readlink(f"/sys/block/{name}"):
                continue
            path = "/dev/" + re.sub(r"(?<=\d)c\d+", "", name)
            with open(path, "rb", buffering=0) as file:
                if file.read(512):
                    return path
    return None


def disk(parent: str) -> str:
    """Wait for a disk below the device of that name to answer a read."""
    deadline = time.monotonic() + PATIENCE
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM,
                       NETLINK_KOBJECT_UEVENT) as uevents:
        uevents.bind((0, 1))
        while not (path := _readable_disk(f"/{parent}/")):
            if time.monotonic() > deadline:
                raise RuntimeError(f"no disk has appeared on {parent}")
            # Polling would take the CPU from the probe.
            while (select.select([uevents], [], [], 0.1)[0]
                   and b"SUBSYSTEM=block" not in uevents.recv(8192)):
                pass
    return path


def rebind_disk(address: str) -> str:
    unbind(address)
    (PCI.parent / "drivers/nvme/bind").write_text(address)
    return disk(address)


def borrow_disk(device: str) -> str:
    return disk(borrow(device))


def load(path: str, options: str, cpus: int = 1) -> list[list[int]]:
    """Run load.c on each of the first CPUs, and return what each printed."""
    allowed, jobs = os.sched_getaffinity(0), []
    for cpu in sorted(allowed)[:cpus]:
        os.sched_setaffinity(0, {cpu})
        jobs.append(subprocess.Popen([LOAD, *options.split(), path], text=True,
                                     stdout=subprocess.PIPE))
    os.sched_setaffinity(0, allowed)
    outputs = [job.communicate()[0] for job in jobs]
    if any(job.returncode for job in jobs):
        raise RuntimeError(f"I/O on {path} has failed")
    return [[int(word) for word in output.split()] for output in outputs]


spinners: list["subprocess.Popen[bytes]"] = []


def keep_busy(busy: bool) -> None:
    """In user mode, so that an interrupt finds no idle kernel to wake."""
    if busy:
        spinners.append(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
    else:
        spinners[-1].kill()
        spinners.pop().wait()


def read_register(address: str, times: int) -> None:
    """An NVMe controller's version."""
    with open(PCI / address / "resource0", "r+b") as file, \
            mmap.mmap(file.fileno(), mmap.PAGESIZE) as bar, \
            memoryview(bar).cast("I") as registers:
        for _ in range(times):
            registers[2]


def interface_up(address: str, cidr: str) -> str:
    name = Path(glob.glob(f"{PCI}/{address}/net/*")[0]
                if (PCI / address / "net").exists() else
                glob.glob(f"{PCI}/{address}/virtio*/net/*")[0]).name
    shell(f"ip address replace {cidr} dev {name} && "
          f"ip link set {name} up")
    deadline = time.monotonic() + PATIENCE
    while read(f"/sys/class/net/{name}/operstate") not in ("up", "unknown"):
        if time.monotonic() > deadline:
            raise RuntimeError(f"{name} has no carrier")
        time.sleep(0.05)
    return name


def connect(options: str) -> str:
    """Return the name of the new NVMe over Fabrics controller."""
    with open("/dev/nvme-fabrics", "r+b", buffering=0) as fabrics:
        fabrics.write(options.encode())
        instance = re.findall(r"\d+", fabrics.read(256).decode())[0]
    return f"nvme{instance}"


# Counters

def interrupts(address: str) -> int:
    """Those that this host has taken for a function."""
    irqs = glob.glob(f"{PCI}/{address}/msi_irqs/*") or [
        read(f"{PCI}/{address}/irq")]
    total = 0
    for irq in irqs:
        with contextlib.suppress(FileNotFoundError):
            counts = read(f"/sys/kernel/irq/{Path(irq).name}/per_cpu_count")
            total += sum(map(int, counts.split(",")))
    return total


def has_event(event: str) -> bool:
    if not EVENTS.exists():
        shell(f"mount -t tracefs tracefs {EVENTS.parent}")
    return (EVENTS / event / "hist").exists()


def _trigger(event: str, text: str) -> None:
    # Opening it for writing would remove other people's triggers.
    fd = os.open(EVENTS / event / "trigger", os.O_WRONLY)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)


def histogram_start(event: str, key: str) -> None:
    if not has_event(event):
        raise RuntimeError(f"this kernel has no histograms of {event}")
    _trigger(event, f"hist:keys={key}")


def histogram_stop(event: str, key: str) -> dict[str, int]:
    text = (EVENTS / event / "hist").read_text()
    _trigger(event, f"!hist:keys={key}")
    if "Dropped: 0" not in text:
        raise RuntimeError(f"the histogram of {event} has overflowed")
    return {value: int(hits) for value, hits in re.findall(
        r"^{ \w+: *(.*?) *} hitcount: *(\d+)", text, re.MULTILINE)}


def our_threads() -> int:
    """Tasks that are inside the modules."""
    count = 0
    for path in glob.glob("/proc/[0-9]*/stack"):
        with contextlib.suppress(OSError):
            count += bool(re.search(OUR_MODULES, read(path)))
    return count


def memory() -> dict[str, int]:
    """KiB."""
    return {name: int(size) for name, size in re.findall(
        r"(\w+): *(\d+)", read("/proc/meminfo"))}


def text_symbols() -> str:
    return shell("grep -i ' [tw] ' /proc/kallsyms | grep -v ' __pfx_'")


# A reader that notes its longest wait

reader: dict[str, Any] = {}


def _read_until_stopped(path: str) -> float:
    longest, block = 0.0, mmap.mmap(-1, 4096)
    with open(os.open(path, os.O_DIRECT), "rb", buffering=0) as file:
        while "stop" not in reader:
            start = time.monotonic()
            os.preadv(file.fileno(), [block], 0)
            longest = max(longest, time.monotonic() - start)
            time.sleep(0.01)
    return longest * 1000


def reader_start(path: str) -> None:
    reader.clear()
    reader["longest"] = concurrent.futures.ThreadPoolExecutor().submit(
        _read_until_stopped, path)


def reader_stop() -> float:
    """In milliseconds, once the read that is under way has ended."""
    reader["stop"] = True
    return float(reader["longest"].result())


# A guest, as lib/guest.sh makes it

guest: dict[str, Any] = {}


def guest_start(command: str, files: str) -> None:
    # The kernel unpacks one archive after another.
    shell(f"cd {LOAD.parent} && mkdir -p bin && cp load bin && "
          "echo bin/load | busybox cpio -o -H newc >>/tmp/initramfs")
    for name in "shell.in", "shell.out", "monitor.in":
        os.mkfifo(f"{files}.{name}")
        guest[name] = open(f"{files}.{name}", "r+b", buffering=0)
    Path(f"{files}.monitor.out").touch()
    guest["log"] = f"{files}.log"
    guest["qemu"] = subprocess.Popen(
        f"exec {command} </dev/null >{files}.log 2>&1", shell=True)
    _guest_output(rb"guest is ready\n")


def _guest_output(pattern: bytes) -> str:
    text = b""
    while not re.search(pattern, text):
        if not select.select([guest["shell.out"]], [], [], 3 * PATIENCE)[0]:
            raise RuntimeError(f"the guest is silent after {text!r}; QEMU "
                               f"says: {read(guest['log'])}")
        text += guest["shell.out"].read(4096)
    return text.decode()


def guest_monitor(line: str) -> None:
    guest["monitor.in"].write(f"{line}\n".encode())


def guest_shell(line: str) -> str:
    guest["shell.in"].write(f"bench {line}\n".encode())
    _, *output, end = _guest_output(rb"end bench \d+\n").splitlines()
    if end != "end bench 0":
        raise RuntimeError(f"in the guest, {line}: {output}")
    return "\n".join(output)


def guest_end() -> None:
    if "qemu" in guest:
        guest["qemu"].kill()
        guest["qemu"].wait()


def serve() -> None:
    for line in sys.stdin:
        function, *arguments = json.loads(line)
        try:
            answer = [None, globals()[function](*arguments)]
        except (OSError, RuntimeError, LookupError) as error:
            answer = [f"{function}: {error}", None]
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve()
