// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The way between a device and an NTB. Both use IOVAs, so their requests must
 * climb to the IOMMU, which is what ACS ensures, and the root complex must then
 * send them down again, even if the two are behind one switch.
 */
#include <endian.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch/arch.h"
#include "check/check.h"

/* What Linux asks of a port before it gives the devices below groups of their own. */
#define ACS_ISOLATION	(PCI_ACS_SV | PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_UF)
#define FIRST_ZEN	0x17

enum acs { ACS_ON, ACS_OFF, ACS_ABSENT, ACS_UNREADABLE };

/* Gives the controls that are off in @missing. A feature without a control is always on. */
static enum acs acs_of(const char *port, unsigned int *missing)
{
	int fd = sio_open_attribute(port, "config");
	enum acs acs = ACS_ABSENT;
	uint16_t words[2];	/* What it has, and what is on. */

	/* Without privilege, the file ends after the header. */
	if (pread(fd, words, sizeof(words), PCI_CFG_SPACE_SIZE - sizeof(words)) <= 0) {
		acs = ACS_UNREADABLE;
	} else if (sio_find_capability(fd, PCI_EXT_CAP_ID_ACS, words, sizeof(words))) {
		*missing = le16toh(words[0] & ~words[1]) & ACS_ISOLATION;
		acs = *missing ? ACS_OFF : ACS_ON;
	}
	if (fd >= 0)
		close(fd);
	return acs;
}

/*
 * The registers show what was turned off since boot. For a port that has none,
 * the groups show whether it needs any, and what Linux's quirks know of it.
 */
void sio_check_acs(struct check_run *run, const char *address)
{
	char port[SMARTIO_ADDRESS_SIZE];
	unsigned int missing, ports = 0;
	bool readable = true;

	sio_about(run, "acs", address);
	sio_copy(port, sizeof(port), address);
	for (; sio_pci_parent(port, port); ports++) {
		enum acs acs = acs_of(port, &missing);

		if (acs == ACS_OFF) {
			sio_warning(run,
				    "port %s has ACS turned off, so requests can reach its neighbours past the IOMMU; run setpci -s %s ECAP_ACS+6.w=%x:%x, and %s",
				    port, port, missing, missing, sio_arch.enable_acs);
			return;
		}
		if (acs != ACS_ON && sio_pci_same_group(address, port)) {
			sio_warning(run,
				    "port %s does not isolate it, so requests can reach its neighbours past the IOMMU; move it to a slot with ACS, or trust its users",
				    port);
			return;
		}
		readable &= acs != ACS_UNREADABLE;
	}

	if (!ports)
		sio_ok(run, "not needed: it is part of the root complex");
	else if (!sio_exists(PCI_DEVICES "/%s/iommu_group", address))
		sio_unknown(run, "without an IOMMU, nothing isolates it; turn that on first");
	else if (!readable)
		sio_unknown(run, "only root can read the ports above it; " AS_ROOT);
	else
		sio_ok(run, "the ports above it send its requests to the IOMMU");
}

/* ntb_map mends this itself, unless the firmware has kept the handling of errors. */
void sio_check_severity(struct check_run *run, const char *address)
{
	const uint32_t lost_reads = PCI_ERR_UNC_COMP_TIME | PCI_ERR_UNC_UNSUP;
	char at[SMARTIO_ADDRESS_SIZE];
	uint32_t fatal = 0;

	sio_copy(at, sizeof(at), address);
	do {
		int fd = sio_open_attribute(at, "config");
		uint32_t errors[3];	/* Seen, masked and fatal. */

		if (fd < 0)
			return;
		if (sio_find_capability(fd, PCI_EXT_CAP_ID_ERR, errors, sizeof(errors)))
			fatal = le32toh(~errors[1] & errors[2]) & lost_reads;
		close(fd);
	} while (!fatal && sio_pci_parent(at, at));

	sio_about(run, "pcie-errors", address);
	if (fatal)
		sio_warning(run,
			    "%s takes an unanswered read for fatal, so a pulled cable can reset the NTB or stop the host; have the firmware leave PCIe errors to Linux, or make completion time-outs and unsupported requests non-fatal there",
			    at);
}

static bool is_zen(void)
{
	char info[256], *family;

	sio_read(info, sizeof(info), "/proc/cpuinfo");
	family = strstr(info, "cpu family");
	family = family ? strchr(family, ':') : NULL;
	return family && strstr(info, "AuthenticAMD") && strtoul(family + 1, NULL, 10) >= FIRST_ZEN;
}

/*
 * The root complexes that Linux 6.12 trusts with peer-to-peer DMA, which it
 * tells by the first function on the root bus. Older Xeons manage it only within
 * one host bridge.
 */
static bool is_trusted(struct check_run *run, const char *root, bool one_bridge)
{
	static const struct {
		uint16_t first_id, last_id;
		bool across_bridges;
	} xeons[] = {
		{ 0x3c00, 0x3c01, false }, { 0x2f00, 0x2f01, false }, { 0x2030, 0x2033, true },
		{ 0x2020, 0x2020, true }, { 0x09a2, 0x09a2, true },
	};
	unsigned long id = 0;
	glob_t functions;

	if (!sio_find(run, &functions, "%s/*:??:??.?", root))
		return false;
	if (functions.gl_pathc && sio_pci_number(basename(*functions.gl_pathv), "vendor") == 0x8086)
		id = sio_pci_number(basename(*functions.gl_pathv), "device");
	globfree(&functions);

	for (size_t i = 0; i < ARRAY_SIZE(xeons); i++)
		if (id >= xeons[i].first_id && id <= xeons[i].last_id)
			return one_bridge || xeons[i].across_bridges;
	return is_zen();
}

void sio_check_path(struct check_run *run, const struct check_ntb *ntb, const char *address)
{
	char root[PATH_MAX], ntb_root[PATH_MAX];
	bool one_bridge;

	sio_about(run, "peer-to-peer", address);
	if (!sio_pci_root(address, root) || !sio_pci_root(ntb->address, ntb_root)) {
		sio_unknown(run, "it or %s has just gone; check again", ntb->address);
		return;
	}
	one_bridge = !strcmp(root, ntb_root);

	if (is_trusted(run, root, one_bridge) && is_trusted(run, ntb_root, one_bridge))
		sio_ok(run, "the way to %s is through a root complex that Linux trusts with it",
		       ntb->address);
	else if (one_bridge)
		sio_unknown(run,
			    "the way to %s is through %s, which Linux does not know to allow it; offer an NVMe drive under it, and run smartio-borrow qualify on the peer",
			    ntb->address, basename(root));
	else
		sio_warning(run,
			    "the way to %s leads from %s to %s, which Linux does not know to allow it; move it to a slot under %s",
			    ntb->address, basename(root), basename(ntb_root), basename(ntb_root));
}
