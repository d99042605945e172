# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of an installation share, on top of base.sh.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "${BASH_SOURCE[0]}")/base.sh"

REPO=${SELFTESTS%/*}
unset MAKEFLAGS MAKELEVEL

# Build this checkout's packages into $SCRATCH/deb.
make_packages()
{
	make -s -C "$REPO" deb BUILD="$SCRATCH" >"$SCRATCH/deb.log" 2>&1 ||
		{ tail -n 30 "$SCRATCH/deb.log"; return 1; }
}

# Print a tar file of the packages.
packages_archive()
{
	(cd "$SCRATCH/deb" && tar -c --exclude='*-dbgsym_*' -- *.deb)
}

# Print a git bundle of the checkout's files as they are now, committed or not.
checkout_bundle()
{
	local -a git=(git --git-dir="$SCRATCH/git" --work-tree="$REPO" -C "$REPO")

	git init -q --bare -b main "$SCRATCH/git"
	"${git[@]}" add -A
	"${git[@]}" -c user.name=selftests -c user.email= commit -qm 'The files under test'
	"${git[@]}" bundle create -q - HEAD main
}

as_root()
{
	if ((EUID)); then sudo "$@"; else "$@"; fi
}

inside()
{
	as_root "$SELFTESTS/cluster/debian/enter" "$ROOT" "$*"
}

# A Debian root at $ROOT, with a bundle of the checkout in /srv.
make_chroot()
{
	ROOT=$SCRATCH/root
	# shellcheck disable=SC2016
	at_exit 'as_root rm -rf --one-file-system "$ROOT"'
	mkdir -m 755 "$ROOT" &&
		as_root tar -C "$ROOT" --numeric-owner -xf "$(cluster path root)" || exit
	checkout_bundle | inside 'cat >/srv/bundle' || exit
}

require_debian_root()
{
	require_emulated
	on "$LENDER" test -d /run/systemd/system || skip_all "needs a cluster with --root"
}

is_off()
{
	[[ $(cluster exec "$1" : 2>&1) == *'is not running'* ]]
}

# shut_down NODE: in good order, which GRUB needs since it replays no journal.
shut_down()
{
	on "$1" systemctl poweroff || (($? == 255))
	wait_for 120 is_off "$1"
}

restart()
{
	shut_down "$1"
	cluster reboot "$1"
}

no_unit_has_failed()
{
	assert_eq "$(on "$1" systemctl --failed --no-legend)" ""
}

# link_is_up NODE: for wait_for.
link_is_up()
{
	[[ $(on "$1" smartio-borrow links --json | jq -r '.[].state') == up ]]
}
