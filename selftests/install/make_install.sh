#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# 'make install' and 'make uninstall', into scratch folders.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
NODES=()

cd "$SELFTESTS/.." || exit
unset MAKEFLAGS MAKELEVEL
STAGE="$SCRATCH/a stage"

staged()
{
	make -s "$@" DESTDIR="$STAGE" PREFIX=/usr
}

# has FOLDER FILE...: each of these sources is installed there.
has()
{
	local file

	for file in "${@:2}"; do
		file=${file##*/}
		file=${file%.in}
		test -s "$STAGE/$1/${file%.c}"
	done
}

everything_is_there()
{
	(umask 077 && staged install install-modules)
	has usr/bin utils/*/smartio-*.c
	has usr/sbin smartio-build-ntb
	has usr/lib libsmartio.so libsmartio.so.1
	has usr/include lib/libsmartio/include/*.h
	has usr/share/man/man3 lib/libsmartio/*.3
	has usr/share/man/man5 utils/man/*.5
	has usr/share/man/man8 utils/man/*.8
	has usr/share/bash-completion/completions utils/completion/*
	has usr/lib/systemd/system utils/systemd/*
	has usr/lib/udev/rules.d utils/udev/*
	has usr/share/smartio-slurm utils/slurm/*.in
	has etc/smartio smartio.conf
	test -x "$STAGE/usr/share/initramfs-tools/hooks/smartio"
	test -s "$STAGE"/usr/src/smartio-*/dkms.conf
	assert_eq "$(find "$STAGE" -mindepth 1 ! -perm -o=r)" ""
}

no_trace_of_the_build()
{
	local tool

	for tool in "$STAGE"/usr/bin/*; do
		readelf -d "$tool" >"$SCRATCH/dynamic"
		grep -q 'NEEDED.*libsmartio' "$SCRATCH/dynamic"
		not grep -E 'RPATH|RUNPATH' "$SCRATCH/dynamic"
	done
	not grep -rIE "@[A-Z]+@|$STAGE|$PWD" "$STAGE"
	grep -q '^ExecStart=/usr/bin/smartio-config ' "$STAGE/usr/lib/systemd/system/smartio.service"
}

configuration_stays()
{
	local file=$STAGE/etc/smartio/smartio.conf

	echo '[node]' >"$file"
	staged install
	assert_eq "$(<"$file")" '[node]'
	staged uninstall uninstall-modules
	assert_eq "$(find "$STAGE" ! -type d)" "$file"
	assert_eq "$(<"$file")" '[node]'
}

own_prefix()
{
	local prefix=$SCRATCH/prefix flags

	# With DESTDIR first, so that a mistake cannot reach this machine's folders.
	make -s install DESTDIR="$SCRATCH/trial" PREFIX="$prefix"
	assert_eq "$(find "$SCRATCH/trial" ! -type d ! -path "$SCRATCH/trial$prefix/*")" ""

	make -s install PREFIX="$prefix"
	assert_match "$(ldd "$prefix/bin/smartio-lend")" "=> $prefix/lib/libsmartio.so.1"
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
	assert_match "$("$prefix/bin/smartio-lend" --version)" " $(pkg-config --modversion libsmartio)$"
	assert_match "$("$prefix/sbin/smartio-build-ntb" --version)" "^smartio-build-ntb [0-9]"
	read -ra flags < <(pkg-config --cflags --libs libsmartio)
	assert_eq "${flags[*]}" "-I$prefix/include -L$prefix/lib -lsmartio"
	cc -o "$SCRATCH/example" Documentation/examples/borrow-drive.c "${flags[@]}"

	make -s uninstall PREFIX="$prefix"
	assert_eq "$(find "$prefix" ! -type d)" ""
}

all_main
check "every file is installed under DESTDIR, whatever the umask" everything_is_there
check "no installed file refers to the build or to DESTDIR" no_trace_of_the_build
check "an edited configuration outlasts install and uninstall" configuration_stays
check "a prefix of one's own works, and nothing lands outside it" own_prefix
finish
