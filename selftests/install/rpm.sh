#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The RPM packages, in a chroot of Debian 13. Its rpm knows of no installed package, so
# dependencies go unchecked.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"

NODES=()

# As an RPM distribution's kernel is: with NTB modules, and libraries in lib64.
like_rhel()
{
	inside 'cd /lib/modules/*/build && echo CONFIG_NTB=m >>.config && cat >>Module.symvers' \
		<"$(cluster path symvers)"
	inside 'echo /usr/lib64 >/etc/ld.so.conf.d/lib64.conf && git clone -q /srv/bundle /srv/clone &&
		printf "#!/bin/sh\nexec /usr/bin/rpm \"\$@\" --nodeps\n" >/usr/local/bin/rpm &&
		chmod +x /usr/local/bin/rpm'
	# Scriptlets get a mount namespace of their own, which a chroot cannot give.
	inside 'mkdir -p /etc/rpm && echo "%__transaction_unshare %{nil}" >/etc/rpm/macros.chroot'
}

modules()
{
	inside 'find /lib/modules/ -path "*/updates/*.ko*" -printf "%f\n"' | sed 's/\.ko.*//' | sort | xargs
}

is_whole()
{
	assert_eq "$(modules)" "ntb_map smartio_borrower smartio_lender smartio_nvme smartio_nvme_admin"
	assert_match "$(inside smartio-lend --version)" "^smartio-lend [0-9]"
	inside systemctl is-enabled smartio.service
}

as_written()
{
	local commands

	like_rhel
	commands=$(sed -n '/^    make rpm$/,/^$/p' "$REPO/Documentation/admin/install.rst")
	inside "set -e; cd /srv/clone; export RPMBUILD_FLAGS=--nodeps; $commands"
	is_whole
	assert_match "$(inside '/usr/bin/rpm -qR smartio')" "libnl-genl-3.so"
}

the_rest()
{
	inside 'cd /srv/clone/build/rpm && rpm -U smartio-{devel,libvirt,slurm}-*.rpm'
	inside 'cc -o /srv/example /usr/share/doc/smartio-devel*/borrow-drive.c \
		$(PKG_CONFIG_PATH=/usr/lib64/pkgconfig pkg-config --cflags --libs libsmartio)'
	inside 'echo "<domain><uuid>1</uuid></domain>" | /etc/libvirt/hooks/qemu.d/smartio a prepare begin -'
	inside 'printf "[lend a]\naddress = 01:00.0\n" >/etc/smartio/smartio.conf &&
		dracut -q /srv/initramfs $(ls /lib/modules)'
	assert_match "$(inside lsinitrd -f etc/smartio/smartio.conf /srv/initramfs)" '\[lend a]'
}

upgrade()
{
	inside 'cd /srv/clone && sed -i "s/^Release: *1/Release: 2/" scripts/smartio.spec &&
		RPMBUILD_FLAGS=--nodeps make rpm && rpm -U build/rpm/*.rpm'
	is_whole
	inside 'grep -x "address = 01:00.0" /etc/smartio/smartio.conf'
}

erase()
{
	inside 'rpm -e smartio smartio-{dkms,devel,libvirt,slurm,debuginfo}'
	assert_eq "$(modules)" ""
	assert_eq "$(inside 'find /etc /usr /var/lib/dkms -path "*smartio*" ! -type d')" \
		/etc/smartio/smartio.conf.rpmsave
}

make_chroot --root fleet
check "the manual's commands build and install the packages, and DKMS the modules" as_written
check "the headers, libvirt's hook and dracut's module work from there" the_rest
check "an upgrade keeps the configuration, and has the modules" upgrade
check "erasing them leaves only the edited configuration" erase
finish
