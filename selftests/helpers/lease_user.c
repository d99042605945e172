// SPDX-License-Identifier: GPL-2.0
/* A program's use of a lease on one drive, for pool.sh. It ends without releasing it. */
#include <errno.h>
#include <smartio_lease.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static struct smartio_ctx *ctx;

static void expect(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "not so: %s (%s)\n", what, smartio_ctx_get_error(ctx));
	exit(EXIT_FAILURE);
}

#define EXPECT(condition) expect(condition, #condition)

int main(int argc, char **argv)
{
	struct smartio_borrow_options *persistent = smartio_borrow_options_new();
	struct smartio_lease *lease, *rival;
	pid_t child;

	ctx = smartio_ctx_new();
	lease = smartio_lease_new(ctx);
	rival = smartio_lease_new(ctx);
	EXPECT(argc == 2 && persistent && lease && rival);
	smartio_borrow_options_set_persistent(persistent, true);

	EXPECT(smartio_lease_acquire(lease, NULL, 0) == -EINVAL);
	EXPECT(smartio_lease_add(lease, "nvme", 0) == -EINVAL);
	EXPECT(!smartio_lease_add(lease, argv[1], 1) && !smartio_lease_add(rival, argv[1], 1));
	EXPECT(smartio_lease_acquire(lease, persistent, 0) == -EINVAL);
	EXPECT(!smartio_lease_acquire(lease, NULL, SMARTIO_WAIT_FOREVER));
	EXPECT(smartio_lease_acquire(lease, NULL, 0) == -EALREADY);

	child = fork();
	if (!child) {
		smartio_lease_free(lease);
		_exit(EXIT_SUCCESS);
	}
	EXPECT(child > 0 && waitpid(child, NULL, 0) == child);
	EXPECT(smartio_lease_acquire(rival, NULL, 1000) == -EBUSY);
	EXPECT(!access(smartio_lease_get(lease, SMARTIO_LEASE_DISK, 0), R_OK));
	EXPECT(!smartio_lease_get(lease, SMARTIO_LEASE_DISK, 1));

	EXPECT(!smartio_lease_release(lease));
	EXPECT(!smartio_lease_get(lease, SMARTIO_LEASE_DEVICE, 0));
	EXPECT(!smartio_lease_acquire(rival, NULL, 0));
	puts(smartio_lease_get(rival, SMARTIO_LEASE_DEVICE, 0));
	return EXIT_SUCCESS;
}
