# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of an installation share, on top of base.sh.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "${BASH_SOURCE[0]}")/base.sh"
# shellcheck source=selftests/lib/power.sh
. "$SELFTESTS/lib/power.sh"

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

# make_chroot [--root KIND]: a Debian root at $ROOT, with a bundle of the checkout in /srv.
# shellcheck disable=SC2120
make_chroot()
{
	ROOT=$SCRATCH/root
	# shellcheck disable=SC2016
	at_exit 'as_root rm -rf --one-file-system "$ROOT"'
	mkdir -m 755 "$ROOT" &&
		as_root tar -C "$ROOT" --numeric-owner -xf "$(cluster path root "$@")" || exit
	checkout_bundle | inside 'cat >/srv/bundle' || exit
}

require_debian_root()
{
	require_emulated
	on "$LENDER" test -d /run/systemd/system || skip_all "needs a cluster with --root"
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
