// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A "frozen" property on the machine, which stops the CPUs and nothing else,
 * as in a hung host.  QMP's "stop" would also halt timers, disks and NICs.
 */
#include "qemu/osdep.h"
#include "qemu/module.h"
#include "qemu/timer.h"
#include "hw/qdev-core.h"
#include "system/cpus.h"
#include "system/system.h"

static void set_frozen(Object *machine, bool frozen, Error **errp)
{
	if (frozen) {
		pause_all_vcpus();
		/* That stopped the clock on which devices run their timers. */
		qemu_clock_enable(QEMU_CLOCK_VIRTUAL, true);
	} else {
		resume_all_vcpus();
	}
}

static void add_property(Notifier *notifier, void *data)
{
	object_property_add_bool(qdev_get_machine(), "frozen", NULL, set_frozen);
}

static void freezer_init(void)
{
	static Notifier machine_done = { .notify = add_property };

	qemu_add_machine_init_done_notifier(&machine_done);
}

type_init(freezer_init)
