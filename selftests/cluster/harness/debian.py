# SPDX-License-Identifier: GPL-2.0
"""Fetch Debian packages without installing them or touching apt's state.

Debian replaces point releases, so versions are looked up rather than pinned.
The answer is remembered, so that a warm cache needs no network.
"""

import functools
import re
import shutil
import tempfile
from pathlib import Path

from . import cache, progress
from .archs import X86, Arch
from .errors import Failure

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
BOOKWORM, TRIXIE, FORKY = "bookworm", "trixie", "forky"


def mirror(suite: str) -> str:
    """Return the URI from which this machine's apt takes a Debian suite."""
    # Only downloaded lists tell Debian's archives from others' of that name.
    for narrow in ("Origin: Debian", "--no-release-info"):
        uris = progress.output([
            "apt-get", "indextargets", "--format", "$(REPO_URI)",
            f"Release: {suite}", "Component: main", narrow]).split()
        if uris:
            return uris[0]
    raise Failure(f"apt has no source for Debian's {suite}; add one")


def _sources(suite: str, arch: Arch) -> list[tuple[str, str, str]]:
    main = mirror("bookworm")
    if suite == FORKY:
        return [("deb", main, FORKY)]
    if suite == TRIXIE:
        return [("deb", main, TRIXIE), ("deb", main, "trixie-backports")]
    security = ("deb", mirror("bookworm-security"), "bookworm-security")
    if arch != X86:
        return [security, ("deb", main, "bookworm")]
    return [security, ("deb", main, "bookworm-backports"),
            ("deb-src", main, "trixie")]


@functools.cache
def _apt_options(suite: str, arch: Arch) -> list[str]:
    """Bring a private apt state up to date and return how to select it."""
    state = cache.root() / arch.qualify(f"apt-{suite}")
    options = [f"-oDir::Etc::SourceList={state}/sources.list",
               "-oDir::Etc::SourceParts=/dev/null",
               f"-oDir::State::Lists={state}/lists",
               f"-oDir::Cache={state}", "-oDir::State::status=/dev/null",
               f"-oDir::State::extended_states={state}/states",
               f"-oAPT::Architecture={arch.debian}",
               f"-oAPT::Architectures={arch.debian}", "-oDebug::NoLocking=1",
               "-oAcquire::Languages=none", "-oAcquire::Retries=3"]
    trust = f"[arch={arch.debian} signed-by={KEYRING}]"
    with cache.locked(state):
        progress.say("reading Debian's package lists")
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text("".join(
            f"{kind} {trust} {uri} {name} main\n"
            for kind, uri, name in _sources(suite, arch)))
        progress.run(["apt-get", *options, "--error-on=any", "update"])
    return options


def field(package: str, name: str, source: bool = False,
          suite: str = BOOKWORM) -> str:
    """Return a control field of the newest version of a package."""
    memo = cache.root() / "versions" / f"{package}.{name}"
    with cache.locked(memo):
        if not memo.exists():
            verb = ["showsrc", "--only-source"] if source else ["show"]
            records = progress.output(["apt-cache", *_apt_options(suite, X86),
                                       *verb, package]).strip().split("\n\n")
            newest = max(records, key=_version_order)
            memo.write_text(_value(newest, name))
        return memo.read_text()


def _value(record: str, name: str) -> str:
    found = re.search(rf"^{name}: (.*)$", record, re.MULTILINE)
    if not found:
        raise Failure(f"apt's package record has no {name} field:\n{record}")
    return found[1]


def _version_order(record: str) -> list[int]:
    return [int(n) for n in re.findall(r"\d+", _value(record, "Version"))]


def forget_versions() -> None:
    shutil.rmtree(cache.root() / "versions", ignore_errors=True)


def label(version: str) -> str:
    """Make a version fit for a folder name that make and meson accept."""
    return re.sub(r"[^\w.-]", "_", version.rpartition(":")[2])


def _fetch(words: list[str], folder: Path, suite: str = BOOKWORM,
           arch: Arch = X86) -> None:
    try:
        progress.run(["apt-get", *_apt_options(suite, arch), *words],
                     cwd=folder)
    except Failure as error:
        raise Failure(f"{error}\nIf Debian has replaced this version, run "
                      "'cluster build --update'.") from None


def unpack(packages: list[str], into: Path, suite: str = BOOKWORM,
           arch: Arch = X86) -> None:
    """Download binary packages (NAME or NAME=VERSION) and unpack them."""
    with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
        _fetch(["download", *packages], Path(folder), suite, arch)
        for deb in Path(folder).glob("*.deb"):
            progress.run(["dpkg-deb", "-x", deb, into])


def download_closure(packages: list[str], into: Path, arch: Arch) -> None:
    """Download binary packages and all that they depend on."""
    (into / "partial").mkdir()
    _fetch([f"-oDir::Cache::Archives={into}", "install", "--yes",
            "--download-only", "--no-install-recommends", *packages], into,
           arch=arch)


def unpack_source(package: str, version: str, into: Path) -> None:
    """Download a source package and unpack it, with Debian's patches."""
    with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
        _fetch(["source", "--download-only", "--only-source",
                f"{package}={version}"], Path(folder))
        progress.run(["dpkg-source", "--no-copy", "-x",
                      *Path(folder).glob("*.dsc"), into])


def run_with_own_libraries(root: Path, program: Path) -> None:
    """For a program of a newer Debian, unpacked in root with those."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    program.rename(f"{program}.elf")
    program.write_text(
        f"#!/bin/sh\nexec '{libraries}/ld-linux-x86-64.so.2' --argv0 \"$0\" "
        f"--library-path '{libraries}' '{program}.elf' \"$@\"\n")
    program.chmod(0o755)
