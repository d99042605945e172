#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The Debian packages, smartio-build-ntb and 'make install-modules' in a chroot,
# where builds are quick and no module can be loaded.  It needs the mirror.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"
NODES=()

NTB="ntb ntb_hw_amd ntb_hw_idt ntb_hw_intel ntb_hw_switchtec switchtec"
OURS="ntb_map smartio_borrower smartio_lender smartio_nvme smartio_nvme_admin"

apt_install()
{
	inside "apt-get -qq install --no-install-recommends $*"
}

# has_modules RELEASE [MODULE...]: DKMS has installed these for it, and no others.
has_modules()
{
	assert_eq "$(inside "find /lib/modules/$1/ -path '*/updates/*.ko*' -printf '%f\n'" |
		sed 's/\.ko.*//' | sort | xargs)" "$(xargs -n 1 <<<"${*:2}" | sort | xargs)"
}

has_all_modules()
{
	has_modules "$1" "$NTB" "$OURS"
	assert_match "$(inside modprobe -S "$1" --show-depends smartio_lender)" '/ntb\.ko.*/ntb_map\.ko'
}

clean_packages()
{
	local before

	before=$(git -C "$REPO" status --porcelain --ignored -- . ':!build' ':!*__pycache__*')
	make_packages
	assert_eq "$(git -C "$REPO" status --porcelain --ignored -- . ':!build' ':!*__pycache__*')" \
		"$before"
	lintian --fail-on error,warning "$SCRATCH"/deb/*.changes
	assert_match "$(dpkg-deb -I "$SCRATCH"/deb/libsmartio1_*.deb symbols)" ' smartio_lend@'
	assert_match "$(dpkg-deb -c "$SCRATCH"/deb/smartio-slurm_*.deb)" \
		'bin/smartio-slurm.*smartio-slurm/slurm.conf'
	assert_eq "$(dpkg-deb -c "$SCRATCH"/deb/smartio_*.deb | grep slurm || :)" ""
}

install_first()
{
	local said

	packages_archive | inside tar -xC /srv
	said=$(inside 'dpkg -i /srv/*.deb' 2>&1) || fail "$said"
	assert_match "$said" "no NTB modules; run 'smartio-build-ntb"
	has_modules "$KERNEL"
	inside systemctl is-enabled smartio.service
}

refusals()
{
	local archive

	assert_error 2 "unknown option '--fast'" inside smartio-build-ntb --fast
	assert_error 2 "takes no release" inside smartio-build-ntb --remove "$KERNEL"
	assert_error 1 "Linux 6.99 is not installed" inside smartio-build-ntb 6.99
	assert_error 1 "only root" inside setpriv --reuid nobody smartio-build-ntb

	archive=$(inside 'ls /usr/src/linux-source-*.tar.xz')
	inside truncate -s 1M "$archive"
	assert_error 1 "cannot unpack .*; reinstall linux-source-.*could not build smartio-ntb" \
		inside smartio-build-ntb
	inside 'dpkg -P $(basename '"$archive"' .tar.xz)'
	assert_error 1 "cannot install linux-source-.*apt-get update" \
		inside 'echo "Dir::State::Lists /run;" >>$APT_CONFIG; smartio-build-ntb'
	has_modules "$KERNEL"
}

one_command()
{
	inside apt-get -qq update
	inside smartio-build-ntb
	has_all_modules "$KERNEL"
	assert_eq "$(inside "modinfo -k $KERNEL -F signer $NTB $OURS" | uniq -c | xargs)" \
		"$(wc -w <<<"$NTB $OURS") DKMS module signing key"
	assert_eq "$(inside smartio-build-ntb 2>&1)" \
		"smartio-build-ntb: Linux $KERNEL has the NTB modules and smartio's"
}

# Debian 12's default kernel stays installed on most hosts, and gets updates.
old_kernel()
{
	local old

	apt_install linux-image-amd64 linux-headers-amd64
	old=$(inside 'cd /lib/modules && echo 6.1.*')
	has_modules "$old"
	assert_error 1 "older than 6.12; install" inside smartio-build-ntb "$old"
	inside "dpkg -P linux-{image,headers}-{$old,amd64}"
}

# add_kernel RELEASE: Debian offers headers for its latest kernel only, so these
# stand in for another's, and DKMS is called as that one's package would call it.
add_kernel()
{
	inside "mkdir /lib/modules/$1 && cp -a /lib/modules/$KERNEL/{build,modules.*} /lib/modules/$1 &&
		/etc/kernel/header_postinst.d/dkms $1"
}

remove_kernel()
{
	inside /etc/kernel/prerm.d/dkms "$1"
	has_modules "$1"
	inside rm -r "/lib/modules/$1"
}

later_kernel()
{
	add_kernel 6.12.999-amd64
	has_all_modules 6.12.999-amd64
	remove_kernel 6.12.999-amd64
	has_all_modules "$KERNEL"
}

later_series()
{
	assert_error 0 "linux-source-6.99.tar.xz is missing; run 'smartio-build-ntb 6.99.0-amd64'" \
		add_kernel 6.99.0-amd64
	has_modules 6.99.0-amd64
	remove_kernel 6.99.0-amd64
}

# Here the NTB modules come first.
upgrade()
{
	inside 'echo "[node]" >>/etc/smartio/smartio.conf && dpkg -i /srv/*.deb'
	has_all_modules "$KERNEL"
	assert_eq "$(inside tail -n 1 /etc/smartio/smartio.conf)" '[node]'
}

# Slurm's own parser reads the included file. It needs no daemon for that.
with_slurm()
{
	inside 'dpkg -P smartio-slurm && apt-get -qq install --install-recommends /srv/smartio-slurm_*.deb'
	inside 'printf "%s\n" ClusterName=pool SlurmctldHost=localhost \
		"Include /usr/share/smartio-slurm/slurm.conf" >/srv/slurm.conf'
	assert_eq "$(inside 'SLURM_CONF=/srv/slurm.conf scontrol show hostnames node1' 2>&1)" node1
	assert_eq "$(inside 'sed -n "s/^.*\(Prolog\|Epilog\)=//p" /usr/share/smartio-slurm/slurm.conf |
		xargs ls')" "$(printf '/usr/bin/smartio-slurm\n%.0s' 1 2 3)"
}

leftovers()
{
	inside 'find /etc /usr /var/lib/{dkms,smartio*} -path "*smartio*" 2>/dev/null; dkms status'
}

purge()
{
	inside cp /var/lib/dkms/smartio-ntb/kernel-*/module/Module.symvers /srv
	inside 'git clone -q /srv/bundle /srv/clone'
	assert_error 2 "belong to the package smartio-dkms" inside make -C /srv/clone install-modules
	inside dpkg -P smartio smartio-{dkms,libvirt,slurm} libsmartio-dev libsmartio1
	has_modules "$KERNEL"
	assert_eq "$(leftovers)" ""
}

# Debian has no such kernel, so these headers are made to look like one's.
kernel_with_ntb()
{
	inside "cd /lib/modules/$KERNEL/build &&
		printf 'CONFIG_%s=m\n' NTB NTB_{INTEL,AMD,SWITCHTEC} >>.config &&
		cat /srv/Module.symvers >>Module.symvers"
	inside make -s -C /srv/clone install install-modules
	has_modules "$KERNEL" "$OURS"
	assert_match "$(inside smartio-build-ntb 2>&1)" "has NTB modules of its own"
	has_modules "$KERNEL" "$OURS"
}

kernel_without_switchtec()
{
	local archive=/usr/src/linux-source-6.12.tar.xz

	inside "sed -i /NTB_SWITCHTEC=/d /lib/modules/$KERNEL/build/.config && mv $archive /srv &&
		ln -s /bin/false /usr/local/bin/apt-get"
	assert_error 0 "stays without ntb_hw_switchtec switchtec" inside smartio-build-ntb
	inside "mv /srv/${archive##*/} $archive && rm /usr/local/bin/apt-get && smartio-build-ntb"
	has_modules "$KERNEL" "$OURS" ntb_hw_switchtec switchtec
	inside smartio-build-ntb --remove
}

initramfs_from_clone()
{
	inside 'printf "[lend a]\naddress = 01:00.0\n" >/etc/smartio/smartio.conf &&
		systemctl enable smartio && update-initramfs -u &&
		unmkinitramfs /boot/initrd.img-* /srv/initramfs'
	assert_match "$(inside chroot /srv/initramfs /usr/local/bin/smartio-config verify)" '\[lend a\]'
	assert_match "$(inside cat /srv/initramfs/scripts/init-top/ORDER)" 'top/smartio.*top/udev'
	inside 'test -s /srv/initramfs/usr/lib/udev/rules.d/*smartio*'
}

initramfs_despite_an_error()
{
	assert_error 0 "correct /etc/smartio/smartio.conf" inside \
		'echo "too = node1" >>/etc/smartio/smartio.conf && update-initramfs -u'
	inside 'unmkinitramfs /boot/initrd.img-* /srv/second &&
		grep -x "address = 01:00.0" /srv/second/etc/smartio/smartio.conf'
}

uninstall()
{
	inside 'systemctl disable smartio && rm /etc/smartio/smartio.conf &&
		make -s -C /srv/clone uninstall uninstall-modules'
	has_modules "$KERNEL"
	assert_eq "$(leftovers)" ""
}

make_chroot
KERNEL=$(inside ls /lib/modules)

check "make deb leaves the checkout clean, and lintian content" clean_packages
check "the packages install without the NTB modules, and name the remedy" install_first
check "smartio-build-ntb says why it cannot build" refusals
check "smartio-build-ntb fetches the source, and builds and signs every module" one_command
check "a kernel older than 6.12 installs, and gets no modules" old_kernel
check "a later kernel gets every module with no command" later_kernel
check "a kernel whose source is missing installs, and the remedy is named" later_series
check "an upgrade links against the NTB modules, and keeps the configuration" upgrade
check "apt installs smartio-slurm with Slurm's client, which takes its lines" with_slurm
check "purging leaves nothing" purge
check "a clone's modules build on a kernel with CONFIG_NTB, without smartio-ntb" kernel_with_ntb
check "one that lacks only Switchtec's driver gets that" kernel_without_switchtec
check "the initramfs takes the tool from /usr/local" initramfs_from_clone
check "it has the file even if a line of that is wrong" initramfs_despite_an_error
check "uninstalling leaves nothing" uninstall
finish
