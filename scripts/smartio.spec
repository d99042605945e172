# SPDX-License-Identifier: GPL-2.0
#
# 'make rpm' builds this. It keeps to the macros that every rpm has.
%global unitdir /usr/lib/systemd/system
%global rulesdir /usr/lib/udev/rules.d

Name:           smartio
Version:        %{release_version}
Release:        1%{?dist}
Summary:        PCIe device lending over non-transparent bridges
License:        GPL-2.0-only AND LGPL-2.1-or-later
Source:         smartio-%{version}.tar
ExclusiveArch:  x86_64 aarch64
BuildRequires:  gcc make
BuildRequires:  pkgconfig(blkid) pkgconfig(devmapper) pkgconfig(inih) pkgconfig(json-c)
BuildRequires:  pkgconfig(libkmod) pkgconfig(libnl-genl-3.0) pkgconfig(libudev)
BuildRequires:  pkgconfig(libxml-2.0) pkgconfig(mount) pkgconfig(smartcols)
Requires:       kmod
Recommends:     smartio-dkms

%description
With smartio, one host lends a PCI device to another across a non-transparent
bridge (NTB). There it appears as if plugged in, and its ordinary driver binds.

%package dkms
Summary:        The source of smartio's kernel modules
BuildArch:      noarch
Requires:       smartio = %{version}-%{release}
Requires(post): dkms
Requires(preun): dkms

%description dkms
DKMS builds these modules for each kernel that has its headers and CONFIG_NTB.

%package devel
Summary:        The headers and the manual of libsmartio
Requires:       smartio%{?_isa} = %{version}-%{release}

%description devel
With libsmartio, programs lend and borrow PCI devices.

%package libvirt
Summary:        Borrow devices for libvirt's domains
Requires:       smartio%{?_isa} = %{version}-%{release}

%description libvirt
This hook borrows the devices that a domain names, and returns them at its end.

%package slurm
Summary:        Borrow devices for Slurm's jobs
Requires:       smartio%{?_isa} = %{version}-%{release}

%description slurm
This prolog and epilog give Slurm's jobs devices from any host of the cluster.

%prep
%setup -q

%build
%set_build_flags
make %{?_smp_mflags} tools

%install
%set_build_flags
make install install-modules DESTDIR=%{buildroot} PREFIX=%{_prefix} LIBDIR=%{_libdir} \
	UNITDIR=%{unitdir} UDEVDIR=%{rulesdir}
chmod +x %{buildroot}%{_libdir}/libsmartio.so.1
mkdir -p %{buildroot}/var/lib/smartio
# These are for Debian's kernels and initramfs.
rm -r %{buildroot}%{_datadir}/initramfs-tools %{buildroot}%{_datadir}/smartio/ntb \
	%{buildroot}/usr/sbin/smartio-build-ntb %{buildroot}%{_mandir}/man8/smartio-build-ntb.8

%post
ldconfig
[ "$1" != 1 ] || systemctl enable smartio.service || :

%preun
[ "$1" != 0 ] || systemctl disable smartio.service smartio-metrics.timer || :
[ "$1" != 0 ] || systemctl stop smartio.service smartio-metrics.timer || :

# Restarting the service ends no loan.
%postun
ldconfig
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	[ "$1" = 0 ] || systemctl try-restart smartio.service || :
fi

# After the old package's removal, which may be of the same version.
%posttrans dkms
dkms add -q smartio/%{version} || :
for headers in /lib/modules/*/build/include; do
	[ ! -e "$headers" ] || dkms install smartio/%{version} -k "$(echo "$headers" | cut -d/ -f4)" || :
done

%preun dkms
dkms remove smartio/%{version} --all || :

%preun slurm
[ "$1" != 0 ] || systemctl disable smartio-slurm.service || :
[ "$1" != 0 ] || systemctl stop smartio-slurm.service || :

%files
%license COPYING LICENSES/*
%doc README.rst CHANGELOG.rst Documentation/admin Documentation/internals
%dir /etc/smartio
%config(noreplace) /etc/smartio/smartio.conf
%dir /var/lib/smartio
%{_bindir}/smartio-borrow
%{_bindir}/smartio-config
%{_bindir}/smartio-fence
%{_bindir}/smartio-lend
/usr/sbin/fence_smartio
%{_libdir}/libsmartio.so.1
%{unitdir}/smartio.service
%{unitdir}/smartio-claim.service
%{unitdir}/smartio-metrics.*
%{rulesdir}/*
/usr/lib/dracut/modules.d/90smartio
%{_datadir}/smartio
%{_datadir}/bash-completion/completions/*
%{_mandir}/man5/*
%{_mandir}/man8/fence_smartio.8*
%{_mandir}/man8/smartio-borrow.8*
%{_mandir}/man8/smartio-config.8*
%{_mandir}/man8/smartio-fence.8*
%{_mandir}/man8/smartio-lend.8*

%files dkms
/usr/src/smartio-%{version}

%files devel
%doc Documentation/examples/*
%{_includedir}/*
%{_libdir}/libsmartio.so
%{_libdir}/pkgconfig/*
%{_mandir}/man3/*

%files libvirt
%{_bindir}/smartio-libvirt
/etc/libvirt/hooks/qemu.d/smartio
%{_mandir}/man8/smartio-libvirt.8*

%files slurm
%{_bindir}/smartio-slurm
%{unitdir}/smartio-slurm.service
%{_datadir}/smartio-slurm
%{_mandir}/man8/smartio-slurm.8*
