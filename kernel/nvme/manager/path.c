// SPDX-License-Identifier: GPL-2.0
/* A drive sends alike to all its clients, so it sends only what each of their paths carries. */
#include "manager/manager.h"

/* Take in a client behind @peer, whose own part of the path is @leg. */
int drive_narrow_path(struct drive *drive, struct ntb_map_peer *peer, const struct wire_path *leg,
		      struct smartio_error *error)
{
	struct pci_dev *pdev = drive->share->pdev;
	struct wire_path path = *leg;

	lockdep_assert_held(&manager_lock);
	if (!wire_path_is_valid(leg))
		return -EPROTO;
	ntb_map_path_add_ntb(&path, peer, false);
	ntb_map_path_add_device(&path, pdev);
	if (pdev->is_virtfn && pcie_get_mps(pci_physfn(pdev)) > 128 << path.payload)
		return smartio_fail(error, -EOPNOTSUPP, PAYLOAD_TOO_LARGE, pci_name(pdev),
				    pcie_get_mps(pci_physfn(pdev)), 128 << path.payload);

	drive->has_path = true;
	drive->path.payload = min(drive->path.payload, path.payload);
	drive->path.largest_payload = max(drive->path.largest_payload, path.largest_payload);
	drive->path.atomics &= path.atomics;
	drive->path.features &= path.features;
	return 0;
}

/* Whether it is set up for that. This @may_change only while it has no request under way. */
bool drive_follows_path(struct drive *drive, bool may_change)
{
	struct pci_dev *pdev = drive->share->pdev;
	u16 decided, value, off, control, control2;

	scoped_guard(mutex, &manager_lock) {
		if (!drive->has_path)
			return true;
		decided = ntb_map_path_control(&drive->path, &value);
		off = ntb_map_path_control2(&drive->path);
	}
	if (pdev->is_virtfn)
		decided &= ~PCI_EXP_DEVCTL_PAYLOAD;

	if (may_change) {
		pcie_capability_clear_and_set_word(pdev, PCI_EXP_DEVCTL, decided, value & decided);
		pcie_capability_clear_word(pdev, PCI_EXP_DEVCTL2, off);
		return true;
	}
	pcie_capability_read_word(pdev, PCI_EXP_DEVCTL, &control);
	pcie_capability_read_word(pdev, PCI_EXP_DEVCTL2, &control2);
	return !((control ^ value) & decided) && !(control2 & off);
}
