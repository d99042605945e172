// SPDX-License-Identifier: GPL-2.0
/*
 * smartio-libvirt: borrow the devices that a libvirt domain names, and return them at its end.
 *
 * libvirt reports the end of a domain that never started, too, and another may have its devices.
 * So each loan has a record, named by its local PCI domain, of whom it was taken for and when.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/output.h"
#include "libvirt/domain.h"

#define STATE_FOLDER	"/run/smartio-libvirt"
#define RECORD_SIZE	128

/* A symbolic link, which is made in one step. */
struct record {
	char path[sizeof(STATE_FOLDER) + SMARTIO_ADDRESS_SIZE];
	char text[RECORD_SIZE];
};

static struct record record_of(const struct domain *domain, const struct smartio_device *device)
{
	const char *local = smartio_device_get_local_address(device);
	struct record record;

	snprintf(record.path, sizeof(record.path), STATE_FOLDER "/%.*s", (int)strcspn(local, ":"),
		 local);
	snprintf(record.text, sizeof(record.text), "%s %" PRIu64, domain->uuid,
		 smartio_device_get_since(device));
	return record;
}

static bool is_for(const struct domain *domain, const struct smartio_device *device)
{
	char text[RECORD_SIZE] = "";
	struct record record;

	if (!device || !smartio_device_get_local_address(device))
		return false;
	record = record_of(domain, device);
	return readlink(record.path, text, sizeof(text) - 1) > 0 && !strcmp(text, record.text);
}

static int write_record(const struct domain *domain, const struct smartio_device *device)
{
	struct record record = record_of(domain, device);

	mkdir(STATE_FOLDER, 0755);
	unlink(record.path);
	if (symlink(record.text, record.path))
		return cli_error(EXIT_FAILURE, "cannot write %s: %s", record.path, strerror(errno));
	return EXIT_SUCCESS;
}

static int return_all(const struct cli_call *call, const struct domain *domain)
{
	const struct smartio_device *device;
	struct smartio_list *devices;
	int status = EXIT_SUCCESS, err = smartio_list_devices(call->ctx, &devices);

	if (err)
		return cli_result(call, err == -ENOPKG ? 0 : err);
	for (size_t i = 0; (device = smartio_list_get_device(devices, i)); i++) {
		if (!is_for(domain, device))
			continue;
		unlink(record_of(domain, device).path);
		status |= cli_result(call, smartio_return(call->ctx,
							  smartio_device_get_local_address(device),
							  SMARTIO_FORCE));
	}
	smartio_list_free(devices);
	return status;
}

/* Replaces @devices by a new list, and gives the named one's entry if it has one. */
static int look_up(struct smartio_ctx *ctx, const char *name, struct smartio_list **devices,
		   const struct smartio_device **found)
{
	char node[SMARTIO_NODE_SIZE], address[SMARTIO_ADDRESS_SIZE];
	int err = smartio_resolve_remote(ctx, name, node, address);

	smartio_list_free(*devices);
	*devices = NULL;
	*found = NULL;
	if (!err)
		err = smartio_list_devices(ctx, devices);
	for (size_t i = 0; !err && (*found = smartio_list_get_device(*devices, i)); i++)
		if (!strcmp(smartio_device_get_node(*found), node) &&
		    !strcmp(smartio_device_get_address(*found), address))
			break;
	return err;
}

static int borrow_for_vfio(const struct cli_call *call, const char *name, const char *timeout)
{
	struct smartio_borrow_options *options = need(smartio_borrow_options_new());
	uint32_t seconds;
	int err = *timeout ? smartio_parse_timeout(call->ctx, timeout, &seconds) : 0;

	if (!err && *timeout)
		smartio_borrow_options_set_reconnect_timeout(options, seconds);
	smartio_borrow_options_set_driver(options, "vfio-pci");
	if (!err)
		err = smartio_borrow(call->ctx, name, options, NULL);
	smartio_borrow_options_free(options);
	return cli_result(call, err);
}

/* It may have come already, with another function of its group. */
static int borrow_one(const struct cli_call *call, const struct domain *domain, const char *name,
		      const char *timeout)
{
	const struct smartio_device *device;
	struct smartio_list *devices = NULL;
	int status = cli_result(call, look_up(call->ctx, name, &devices, &device));

	if (!status && !is_for(domain, device)) {
		status = borrow_for_vfio(call, name, timeout);
		if (status)
			goto out;
		status = cli_result(call, look_up(call->ctx, name, &devices, &device));
		if (!status && (!device || !smartio_device_get_local_address(device)))
			status = cli_error(EXIT_FAILURE, "%s: the loan ended at once; see dmesg", name);
		if (!status)
			status = write_record(domain, device);
		if (status)
			smartio_return(call->ctx, name, SMARTIO_FORCE);
	}
	if (!status)
		status = domain_check_hostdev(domain, name, smartio_device_get_local_address(device));
out:
	smartio_list_free(devices);
	return status;
}

static int run_borrow(const struct cli_call *call)
{
	struct domain domain;
	int status = domain_read(&domain);

	if (!status)
		status = domain_check_spelling(&domain);
	for (int i = 0; !status && i < domain_count_devices(&domain); i++) {
		char *name = domain_device_text(&domain, i, NULL);
		char *timeout = domain_device_text(&domain, i, "@reconnect-timeout");

		status = borrow_one(call, &domain, name, timeout);
		if (status)
			return_all(call, &domain);
		xmlFree(timeout);
		xmlFree(name);
	}
	domain_clear(&domain);
	return status;
}

static int run_return(const struct cli_call *call)
{
	struct domain domain;
	int status = domain_read(&domain);

	if (!status)
		status = return_all(call, &domain);
	domain_clear(&domain);
	return status;
}

#define ABOUT_INPUT	"Standard input has the domain's XML. libvirt's hook runs this.\n"

static const struct cli_verb verbs[] = {
	{
		.name = "borrow",
		.summary = "Borrow all the devices that a domain names, for vfio-pci, or none.",
		.details = ABOUT_INPUT,
		.run = run_borrow,
	}, {
		.name = "return",
		.summary = "Return what has been borrowed for a domain.",
		.details = ABOUT_INPUT,
		.run = run_return,
	},
};

int main(int argc, char **argv)
{
	static const struct cli_tool tool = {
		.name = "smartio-libvirt",
		.purpose = "Give libvirt's domains the devices of other hosts.",
		.verbs = verbs,
		.verb_count = ARRAY_SIZE(verbs),
	};

	return cli_main(&tool, argc, argv);
}
