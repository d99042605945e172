// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * One Identify Controller command to an NVMe drive that has no driver. Through
 * VFIO no disk appears, so nothing on this host gets to see the drive's data.
 */
#include <endian.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "serial.h"

#define VFIO_DRIVER		"vfio-pci"

#define NVME_CAP		0x00
#define NVME_CAP_HIGH		0x04
#define NVME_CC			0x14
#define NVME_CSTS		0x1c
#define NVME_AQA		0x24
#define NVME_ASQ		0x28
#define NVME_ACQ		0x30
#define NVME_SQ_DOORBELL	0x1000

#define CAP_TIMEOUT_MS(cap)	((((cap) >> 24) + 1) * 500)
#define CAP_HIGH_NVM		(1U << 5)
#define CC_ENABLE		(1U | 6U << 16 | 4U << 20)	/* With the usual entry sizes. */
#define CC_ADMIN_ONLY		(7U << 4)
#define CC_SHUT_DOWN		(1U << 14)
#define CSTS_READY		1U
#define CSTS_SHUTDOWN		(3U << 2)
#define CSTS_SHUTDOWN_DONE	(2U << 2)
#define AQA_TWO_ENTRIES		0x00010001
#define OPCODE_IDENTIFY		0x06
#define CNS_CONTROLLER		1
#define IDENTIFY_SERIAL		4
#define STATUS_PHASE		(1U << 16)
#define COMMAND_TIMEOUT_MS	5000

/* Where the drive sees struct pages. */
#define IOVA			0x100000
#define IOVA_OF(member)		(IOVA + offsetof(struct pages, member))

struct pages {
	uint32_t command[1024];
	uint32_t completion[1024];
	char identity[4096];
};

struct drive {
	int container, group, device;
	off_t registers;
	struct pages *pages;
};

static uint32_t get(const struct drive *drive, off_t reg)
{
	uint32_t value;

	if (pread(drive->device, &value, sizeof(value), drive->registers + reg) != sizeof(value))
		return UINT32_MAX;
	return le32toh(value);
}

static bool put(const struct drive *drive, off_t reg, uint32_t value)
{
	value = htole32(value);
	return pwrite(drive->device, &value, sizeof(value), drive->registers + reg) > 0;
}

static bool wait_for_status(const struct drive *drive, uint32_t mask, uint32_t wanted)
{
	for (uint32_t left = CAP_TIMEOUT_MS(get(drive, NVME_CAP)); left; left--) {
		uint32_t status = get(drive, NVME_CSTS);

		if (status == UINT32_MAX)
			return false;
		if ((status & mask) == wanted)
			return true;
		usleep(1000);
	}
	return false;
}

static bool run_identify(const struct drive *drive)
{
	struct pages *pages = drive->pages;
	uint32_t status = 0;

	pages->command[0] = htole32(OPCODE_IDENTIFY);
	pages->command[6] = htole32(IOVA_OF(identity));
	pages->command[10] = htole32(CNS_CONTROLLER);
	if (!put(drive, NVME_SQ_DOORBELL, 1))
		return false;
	for (int left = COMMAND_TIMEOUT_MS; left && !(status & STATUS_PHASE); left--) {
		usleep(1000);
		status = le32toh(__atomic_load_n(&pages->completion[3], __ATOMIC_ACQUIRE));
	}
	return status == STATUS_PHASE;
}

static bool identify(const struct drive *drive)
{
	uint32_t enable = CC_ENABLE;
	bool done;

	if (!(get(drive, NVME_CAP_HIGH) & CAP_HIGH_NVM))
		enable |= CC_ADMIN_ONLY;
	if (!put(drive, NVME_CC, 0) || !wait_for_status(drive, CSTS_READY, 0))
		return false;
	done = put(drive, NVME_AQA, AQA_TWO_ENTRIES) &&
	       put(drive, NVME_ASQ, IOVA_OF(command)) && put(drive, NVME_ASQ + 4, 0) &&
	       put(drive, NVME_ACQ, IOVA_OF(completion)) && put(drive, NVME_ACQ + 4, 0) &&
	       put(drive, NVME_CC, enable) && wait_for_status(drive, CSTS_READY, CSTS_READY) &&
	       run_identify(drive);

	/* Otherwise the drive may count an unsafe shutdown. */
	if (done && put(drive, NVME_CC, enable | CC_SHUT_DOWN))
		wait_for_status(drive, CSTS_SHUTDOWN, CSTS_SHUTDOWN_DONE);
	put(drive, NVME_CC, 0);
	return done;
}

static off_t region_offset(const struct drive *drive, uint32_t index)
{
	struct vfio_region_info region = { .argsz = sizeof(region), .index = index };

	return ioctl(drive->device, VFIO_DEVICE_GET_REGION_INFO, &region) ? -1 :
									    (off_t)region.offset;
}

static bool open_drive(struct drive *drive, const char *address)
{
	uint16_t command = htole16(PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER |
				   PCI_COMMAND_INTX_DISABLE);
	struct vfio_iommu_type1_dma_map map = {
		.argsz = sizeof(map),
		.flags = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
		.vaddr = (uintptr_t)drive->pages,
		.iova = IOVA,
		.size = sizeof(*drive->pages),
	};
	char group[16], path[32];
	off_t config;

	sio_link_name(group, sizeof(group), PCI_DEVICES "/%s/iommu_group", address);
	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	drive->container = open("/dev/vfio/vfio", O_RDWR | O_CLOEXEC);
	drive->group = open(path, O_RDWR | O_CLOEXEC);
	if (drive->container < 0 || drive->group < 0 ||
	    ioctl(drive->group, VFIO_GROUP_SET_CONTAINER, &drive->container) ||
	    ioctl(drive->container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU) ||
	    ioctl(drive->container, VFIO_IOMMU_MAP_DMA, &map))
		return false;

	drive->device = ioctl(drive->group, VFIO_GROUP_GET_DEVICE_FD, address);
	if (drive->device < 0)
		return false;
	drive->registers = region_offset(drive, VFIO_PCI_BAR0_REGION_INDEX);
	config = region_offset(drive, VFIO_PCI_CONFIG_REGION_INDEX);
	return drive->registers >= 0 && config >= 0 &&
	       pwrite(drive->device, &command, sizeof(command), config + PCI_COMMAND) > 0;
}

static bool ask(const char *address, char serial[NVME_SERIAL_LENGTH])
{
	struct drive drive = { .container = -1, .group = -1, .device = -1 };
	bool done;

	drive.pages = mmap(NULL, sizeof(*drive.pages), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (drive.pages == MAP_FAILED)
		return false;
	done = open_drive(&drive, address) && identify(&drive);
	memcpy(serial, drive.pages->identity + IDENTIFY_SERIAL, NVME_SERIAL_LENGTH);
	if (drive.device >= 0)
		close(drive.device);
	if (drive.group >= 0)
		close(drive.group);
	if (drive.container >= 0)
		close(drive.container);
	munmap(drive.pages, sizeof(*drive.pages));
	return done;
}

/*
 * Gives the padded serial number, and leaves the drive as it would have been.
 * Fails without an IOMMU that VFIO accepts, and while a sibling has a driver.
 */
bool sio_identify_nvme(const char *address, char serial[NVME_SERIAL_LENGTH])
{
	char override[DRIVER_SIZE], driver[DRIVER_SIZE];
	bool was_loaded = sio_exists(PCI_DRIVERS "/nvme");
	struct smartio_ctx quiet = {};
	sigset_t all, old;
	bool done;

	if (!sio_exists(PCI_DEVICES "/%s/iommu_group", address) ||
	    sio_read(override, sizeof(override), PCI_DEVICES "/%s/driver_override", address))
		return false;
	if (!strcmp(override, "(null)"))
		*override = '\0';

	/* A drive that is left with VFIO would look as if a guest had it. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	sio_copy(driver, sizeof(driver), VFIO_DRIVER);
	done = !sio_write(VFIO_DRIVER, PCI_DEVICES "/%s/driver_override", address) &&
	       !sio_driver_load(&quiet, driver) && !sio_driver_bind(&quiet, address, driver) &&
	       ask(address, serial);
	sio_write(address, PCI_DRIVERS "/" VFIO_DRIVER "/unbind");
	sio_write(override, PCI_DEVICES "/%s/driver_override", address);

	/* A driver that was loaded meanwhile has passed the drive by. */
	if (!was_loaded && !*override)
		sio_write(address, PCI_BUS "/drivers_probe");
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return done;
}
