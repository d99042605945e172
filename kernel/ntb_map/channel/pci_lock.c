// SPDX-License-Identifier: GPL-2.0
/*
 * On most architectures the PCI core holds pci_lock around every config access. A shadow's
 * access thus spins for its lender under that lock, and must meanwhile serve this node's own
 * borrowers, whose accesses need it too.
 *
 * So pci_lock comes before every lock that serving takes. Whoever waits for it then holds
 * nothing that the spinning CPU needs, and that CPU reaches config space without taking it again.
 *
 * It is not exported, but the PCI core takes it for an access to any bus.
 */
#include <linux/percpu.h>

#include "channel/channel.h"

struct holder {
	bool holds;
	void (*job)(void *arg);
	void *arg;
};

static DEFINE_PER_CPU(struct holder, holders);

/* For a caller that the PCI core has called to access config space. */
void ntb_map_within_pci_lock(void (*job)(void *arg), void *arg)
{
	guard(irqsave)();
	__this_cpu_write(holders.holds, true);
	job(arg);
	__this_cpu_write(holders.holds, false);
}

static int run_job(struct pci_bus *bus, unsigned int devfn, int offset, int size, u32 value)
{
	ntb_map_within_pci_lock(__this_cpu_read(holders.job), __this_cpu_read(holders.arg));
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops job_ops = { .write = run_job };
static struct pci_bus job_bus = { .ops = &job_ops };

/* Run @job with interrupts off and, if config accesses take it, with pci_lock. Calls may nest. */
void ntb_map_with_pci_lock(void (*job)(void *arg), void *arg)
{
	guard(irqsave)();
	if (IS_ENABLED(CONFIG_PCI_LOCKLESS_CONFIG) || __this_cpu_read(holders.holds)) {
		job(arg);
		return;
	}
	__this_cpu_write(holders.job, job);
	__this_cpu_write(holders.arg, arg);
	pci_bus_write_config_dword(&job_bus, 0, 0, 0);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_with_pci_lock, SMARTIO_NS);

struct access {
	struct pci_dev *pdev;
	unsigned int offset;
	unsigned int size;
	u32 value;
};

static void read_job(void *arg)
{
	struct access *access = arg;
	struct pci_bus *bus = access->pdev->bus;

	if (pci_dev_is_disconnected(access->pdev) ||
	    bus->ops->read(bus, access->pdev->devfn, access->offset, access->size, &access->value))
		access->value = U32_MAX;
}

static void write_job(void *arg)
{
	struct access *access = arg;
	struct pci_bus *bus = access->pdev->bus;

	if (!pci_dev_is_disconnected(access->pdev))
		bus->ops->write(bus, access->pdev->devfn, access->offset, access->size,
				access->value);
}

/* These two work both within a job and outside one. @offset is aligned to @size. */
u32 ntb_map_config_read(struct pci_dev *pdev, unsigned int offset, unsigned int size)
{
	struct access access = { pdev, offset, size };

	ntb_map_with_pci_lock(read_job, &access);
	return access.value & GENMASK(size * BITS_PER_BYTE - 1, 0);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_config_read, SMARTIO_NS);

void ntb_map_config_write(struct pci_dev *pdev, unsigned int offset, unsigned int size, u32 value)
{
	struct access access = { pdev, offset, size, value & GENMASK(size * BITS_PER_BYTE - 1, 0) };

	ntb_map_with_pci_lock(write_job, &access);
}
EXPORT_SYMBOL_NS_GPL(ntb_map_config_write, SMARTIO_NS);
