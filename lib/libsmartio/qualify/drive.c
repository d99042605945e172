// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Whether a lender's root complex forwards a device's DMA to the NTB. The drive goes to a driver
 * that makes no disk, so nothing here can mount or assemble what is on it. A lease gives it back
 * even if this process is killed.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "qualify/qualify.h"
#include "smartio_lease.h"

#define TRIAL_DRIVER	"smartio_nvme_trial"

/* A loan is a whole IOMMU group, whose other functions would get their usual drivers. */
static bool is_alone(const struct smartio_list *devices, const struct smartio_device *device)
{
	sio_for_each_device(other, devices)
		if (other != device &&
		    smartio_device_get_group(other) == smartio_device_get_group(device) &&
		    !strcmp(smartio_device_get_node(other), smartio_device_get_node(device)))
			return false;
	return true;
}

/* Why the trial would change the drive or disturb others, or NULL. */
static const char *objection(const struct smartio_list *devices,
			     const struct smartio_device *device)
{
	if (smartio_device_get_class(device) != CLASS_NVME)
		return "it is not an NVMe drive; name one";
	if (smartio_device_get_shared(device))
		return "it is shared, and a failure would stop it for all; lend it instead";
	if (smartio_device_get_erase(device))
		return "its lender would erase it afterwards; offer one without --erase";
	if (smartio_device_get_state(device) != SMARTIO_DEVICE_AVAILABLE ||
	    smartio_device_get_reserved(device))
		return "it is borrowed or reserved; offer one that is free";
	if (!is_alone(devices, device))
		return "other functions would be borrowed with it; offer one that is alone in its IOMMU group";
	return NULL;
}

/* The first that will do, or else the first drive, or else NULL. */
static const struct smartio_device *choose(const struct smartio_list *devices, const char *node)
{
	const struct smartio_device *other = NULL;

	sio_for_each_device(device, devices) {
		if (strcmp(smartio_device_get_node(device), node) != 0 ||
		    smartio_device_get_class(device) != CLASS_NVME)
			continue;
		if (!objection(devices, device))
			return device;
		other = other ? other : device;
	}
	return other;
}

static void judge(struct check_run *run, const char *subject, const char *local)
{
	uint64_t rate = sio_pci_number(local, "read_rate");

	if (!sio_pci_number(local, "dma_works")) {
		sio_failed(run, "the drive's DMA does not get from its host's root complex to the NTB; put both under one CPU, or under one switch and lend with --direct-path, or lend from another host");
		return;
	}
	sio_ok(run, "its host's root complex forwards the drive's reads and writes to the NTB");

	sio_about(run, "device-interrupts", subject);
	if (sio_pci_number(local, "interrupts"))
		sio_ok(run, "the drive interrupts this host");
	else
		sio_failed(run, "the drive's interrupts do not get here; borrow with --interrupts relayed");

	sio_about(run, "device-rate", subject);
	if (rate)
		sio_rate(run, rate, "the drive delivers");
	else
		sio_unknown(run, "its first namespace cannot be read, or has metadata; offer another drive");
}

static int borrow(struct smartio_lease *lease, const struct smartio_device *device)
{
	struct smartio_borrow_options *options = smartio_borrow_options_new();
	char name[SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE];
	int err;

	snprintf(name, sizeof(name), "%s/%s", smartio_device_get_node(device),
		 smartio_device_get_address(device));
	err = options ? smartio_lease_add(lease, name, 1) : -ENOMEM;
	if (!err) {
		smartio_borrow_options_set_driver(options, TRIAL_DRIVER);
		smartio_borrow_options_set_reconnect_timeout(options, 0);
		err = smartio_lease_acquire(lease, options, 0);
	}
	smartio_borrow_options_free(options);
	return err;
}

static void try_drive(struct check_run *run, const struct smartio_list *devices,
		      const struct smartio_device *device)
{
	struct smartio_lease *lease;
	char subject[ID_SIZE];
	int err;

	sio_format_id(subject, smartio_device_get_vendor_id(device),
		      smartio_device_get_device_id(device));
	sio_about(run, "device-dma", subject);
	if (objection(devices, device)) {
		sio_unknown(run, "not tried: %s", objection(devices, device));
		return;
	}

	lease = smartio_lease_new(run->ctx);
	err = lease ? borrow(lease, device) : -ENOMEM;
	if (err) {
		sio_refused(run, err, "borrow the drive with --driver none, and see what that says");
	} else {
		judge(run, subject, smartio_lease_get(lease, SMARTIO_LEASE_LOCAL_ADDRESS, 0));
		err = smartio_lease_release(lease);
		sio_about(run, "device-return", subject);
		if (err)
			sio_refused(run, err, "see smartio-lend list on its lender");
	}
	smartio_lease_free(lease);
}

/* @address may be NULL. */
int sio_qualify_drive(struct check_run *run, const char *node, const char *address)
{
	const struct smartio_device *device;
	struct smartio_list *devices = NULL;
	int err = smartio_list_devices(run->ctx, &devices);

	if (err && (err != -ENOPKG || address))
		return err;
	device = address ? sio_find_device(devices, node, address) : choose(devices, node);

	sio_about(run, "device-dma", HOST);
	if (device)
		try_drive(run, devices, device);
	else if (err)
		sio_unknown(run, "not tried: this host cannot borrow; run modprobe smartio_borrower");
	else
		sio_unknown(run, "not tried: the peer offers no NVMe drive; offer one there with smartio-lend");
	smartio_list_free(devices);
	return 0;
}
