// SPDX-License-Identifier: LGPL-2.1-or-later
/* Borrow the first free NVMe drive, say where it is, and give it back. */
#include <smartio.h>
#include <stdio.h>

#define CLASS_NVME 0x010802

static int try_drive(struct smartio_ctx *ctx, const struct smartio_device *drive)
{
	char name[SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE];
	struct smartio_loan *loan;
	int err;

	snprintf(name, sizeof(name), "%s/%s", smartio_device_get_node(drive),
		 smartio_device_get_address(drive));
	err = smartio_borrow(ctx, name, NULL, &loan);
	if (err)
		return err;
	printf("%s is here as %s\n", name, smartio_loan_get_local_address(loan));
	smartio_loan_free(loan);
	return smartio_return(ctx, name, 0);
}

static const struct smartio_device *find_drive(const struct smartio_list *list)
{
	for (size_t i = 0; i < smartio_list_get_count(list); i++) {
		const struct smartio_device *device = smartio_list_get_device(list, i);

		if (smartio_device_get_class(device) == CLASS_NVME &&
		    smartio_device_get_state(device) == SMARTIO_DEVICE_AVAILABLE)
			return device;
	}
	return NULL;
}

int main(void)
{
	struct smartio_ctx *ctx = smartio_ctx_new();
	const struct smartio_device *drive = NULL;
	struct smartio_list *list = NULL;
	int err;

	if (!ctx)
		return 1;
	err = smartio_list_devices(ctx, &list);
	if (!err)
		drive = find_drive(list);
	if (drive)
		err = try_drive(ctx, drive);
	if (err || !drive)
		fprintf(stderr, "%s\n", err ? smartio_ctx_get_error(ctx) : "no drive is free");
	smartio_list_free(list);
	smartio_ctx_free(ctx);
	return err || !drive;
}
