#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Cross-compile everything for Debian's arm64 kernel, and see it refuse in an emulated machine.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
NODES=()

cd "$SELFTESTS/.." || exit
unset MAKEFLAGS MAKELEVEL
CROSS=aarch64-linux-gnu-
ROOT=$SCRATCH/root
MAKE=(make -s "-j$(nproc)")

harness()
{
	(cd "$SELFTESTS/cluster" && python3 -c "from harness import debian, kernels; print($1)")
}

apt_arm64()
{
	"$1" -q -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$SCRATCH/apt" \
		-oDir::Etc::SourceList="$SCRATCH/apt/sources" -oDir::Etc::SourceParts=/dev/null \
		-oDir::State::Lists="$SCRATCH/apt/lists" -oDir::State::status=/dev/null \
		-oDir::State::extended_states="$SCRATCH/apt/states" -oDebug::NoLocking=1 \
		-oAcquire::Languages=none "${@:2}"
}

# The release of the cluster's stock kernel, without its flavour.
abi()
{
	harness 'kernels.ensure("stock").release.removesuffix("-amd64")'
}

fetch()
{
	local deb abi

	abi=$(abi)
	mkdir -p "$SCRATCH"/apt/{lists,archives}/partial "$ROOT"
	printf 'deb %s %s main\n' "$(harness 'debian.mirror("bookworm")')" bookworm \
		"$(harness 'debian.mirror("bookworm-security")')" bookworm-security >"$SCRATCH/apt/sources"
	apt_arm64 apt-get update
	# shellcheck disable=SC2046
	apt_arm64 apt-get install -y --download-only --no-install-recommends libc6-dev busybox-static \
		$(scripts/install-deps --list build | grep '^lib.*-dev$')
	(cd "$SCRATCH/apt/archives" && apt_arm64 apt-get download "linux-"{headers,image}"-$abi-arm64")
	for deb in "$SCRATCH"/apt/archives/*.deb; do
		dpkg-deb -x "$deb" "$ROOT"
	done

	# Some links are absolute. The headers' own tools would be arm64 programs.
	# shellcheck disable=SC2016
	find "$ROOT/usr/lib" -type l -lname '/*' -printf '%l\0%p\0' |
		xargs -0 -n 2 sh -c 'ln -sfn "$0$1" "$2"' "$ROOT"
	ln -s "$(dirname "$(cluster path kdir)")/linux-headers-$abi-common" "$ROOT/usr/src"
	ln -s "$(readlink -f "$(cluster path kdir)/scripts/..")" "$ROOT/usr/lib/linux-kbuild-$abi"
	sed -i "s|/usr/src/|$ROOT&|" "$ROOT/usr/src/linux-headers-$abi-arm64/Makefile"
	rm -f "$ROOT/usr/src/linux-headers-$abi-arm64/vmlinux"
}

is_arm64()
{
	local file

	for file; do
		assert_match "$(readelf -h "$file")" 'Machine: +AArch64'
	done
}

modules()
{
	local kdir
	local -a flags=(ARCH=arm64 "CROSS_COMPILE=$CROSS" "CC=${CROSS}gcc")

	kdir=$(echo "$ROOT"/usr/src/linux-headers-*-arm64)
	mkdir "$SCRATCH/ntb"
	cp "$(cluster path source)/drivers/ntb/core.c" "$SCRATCH/ntb/ntb.c"
	echo 'obj-m := ntb.o' >"$SCRATCH/ntb/Kbuild"
	"${MAKE[@]}" "${flags[@]}" -C "$kdir" M="$SCRATCH/ntb" modules
	"${MAKE[@]}" "${flags[@]}" modules W=1 KCFLAGS=-Werror KDIR="$kdir" BUILD="$SCRATCH/modules" \
		KBUILD_EXTRA_SYMBOLS="$SCRATCH/ntb/Module.symvers"
	is_arm64 "$SCRATCH"/modules/kernel/{ntb_map,lender,borrower,nvme,nvme/admin}/*.ko
}

tools()
{
	PKG_CONFIG_SYSROOT_DIR=$ROOT \
		PKG_CONFIG_LIBDIR=$ROOT/usr/lib/aarch64-linux-gnu/pkgconfig:$ROOT/usr/share/pkgconfig \
		"${MAKE[@]}" tools BUILD="$SCRATCH/tools" CC="${CROSS}gcc --sysroot=$ROOT" AR="${CROSS}ar" \
		CFLAGS='-O2 -Werror' LDFLAGS="-Wl,-rpath-link,$ROOT/lib/aarch64-linux-gnu:$ROOT/usr/lib/aarch64-linux-gnu"
	is_arm64 "$SCRATCH"/tools/bin/* "$SCRATCH/tools/lib/libsmartio.so.1"
}

refusal()
{
	local initramfs=$SCRATCH/initramfs

	mkdir -p "$initramfs"/{dev,proc,sys}
	cp -a "$SCRATCH"/tools/{bin,lib} "$initramfs"
	cp -L "$ROOT"/{,usr/}lib/aarch64-linux-gnu/*.so.* "$initramfs/lib"
	cp "$ROOT/bin/busybox" "$initramfs/bin"
	cp "$SCRATCH/ntb/ntb.ko" "$SCRATCH"/modules/kernel/{ntb_map,lender,borrower,nvme/admin}/*.ko \
		"$initramfs"
	cat >"$initramfs/init" <<-'END'
	#!/bin/busybox sh
	export PATH=/bin
	busybox mount -t proc proc /proc
	busybox mount -t sysfs sys /sys
	for module in ntb ntb_map smartio_nvme_admin smartio_lender smartio_borrower; do
		busybox insmod $module.ko
	done
	smartio-lend 00:01.0; echo "lend: $?"
	smartio-borrow check; echo "check: $?"
	busybox poweroff -f
	END
	chmod +x "$initramfs/init"
	(cd "$initramfs" && find . | busybox cpio -o -H newc) >"$initramfs.cpio"

	timeout 300 qemu-system-aarch64 -M virt -cpu cortex-a57 -m 1G -nodefaults -nographic -no-reboot \
		-serial stdio -device edu,addr=1 -kernel "$ROOT"/boot/vmlinuz-* -initrd "$initramfs.cpio" \
		-append 'console=ttyAMA0 quiet panic=-1' </dev/null | tr -d '\r' | tee "$SCRATCH/console"
	grep -q '^smartio-lend: 0000:00:01.0: .*implemented for x86-64 only' "$SCRATCH/console"
	grep -qx 'lend: 1' "$SCRATCH/console"
	grep -q 'failed .*architecture' "$SCRATCH/console"
	grep -qx 'check: 1' "$SCRATCH/console"
}

check "Debian's arm64 kernel and libraries are fetched" fetch
check "the modules compile and link without a warning" modules
check "so do the library and the tools" tools
check "the modules load; lend and check say what is not implemented" refusal
finish
