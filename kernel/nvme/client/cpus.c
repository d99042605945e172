// SPDX-License-Identifier: GPL-2.0
/* Having each queue interrupt the CPUs that submit to it, as those come and go. */
#include <linux/cpuhotplug.h>
#include <linux/interrupt.h>

#include "client/client.h"

static int hotplug_state;

void cpus_steer(struct client *client, unsigned int index)
{
	static cpumask_t cpus;
	unsigned int cpu;

	lockdep_assert_held(&clients_lock);
	cpumask_clear(&cpus);
	for_each_online_cpu(cpu)
		if (client->tag_set.map[HCTX_TYPE_DEFAULT].mq_map[cpu] == index)
			cpumask_set_cpu(cpu, &cpus);
	if (client->queues[index].irq && !cpumask_empty(&cpus))
		irq_set_affinity(client->queues[index].irq, &cpus);
}

static void steer_all(struct work_struct *work)
{
	struct client *client;
	unsigned int i;

	guard(mutex)(&clients_lock);
	list_for_each_entry(client, &clients, node)
		for (i = 0; client->scanning && i < client->queue_count; i++)
			cpus_steer(client, i);
}

static DECLARE_WORK(steer_work, steer_all);

/* The kernel moves an interrupt off a CPU that goes, but not back. Its lock nests inside ours. */
static int cpu_came(unsigned int cpu)
{
	queue_work(share_wq, &steer_work);
	return 0;
}

int cpus_watch(void)
{
	hotplug_state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "block/snvme:online",
						  cpu_came, NULL);
	return min(hotplug_state, 0);
}

void cpus_unwatch(void)
{
	cpuhp_remove_state_nocalls(hotplug_state);
}
