// SPDX-License-Identifier: LGPL-2.1-or-later
/* From a [lend] section to this host's function. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "host/pci.h"

#define SHADOW_IOMMU	"smartio"

/* The functions that a section may mean. */
struct survey {
	struct identity *functions;
	size_t count;
};

/* Fills in all but the serial number, and tells whether a section may mean this function. */
static bool consider(const struct smartio_config *config, const char *address,
		     struct identity *identity)
{
	char iommu[NAME_MAX];

	/* A borrowed device may be of the same model as one that is lent. */
	sio_link_name(iommu, sizeof(iommu), PCI_DEVICES "/%s/iommu", address);
	if (!strcmp(iommu, SHADOW_IOMMU))
		return false;

	*identity = (struct identity){};
	sio_copy(identity->address, sizeof(identity->address), address);
	sio_local_id(address, identity->id);
	for_each_section(section, config, KIND_LEND)
		if (sio_may_fit(section, identity))
			return true;
	return false;
}

bool sio_is_candidate(const struct smartio_config *config, const char *address)
{
	struct identity identity;

	return consider(config, address, &identity);
}

/* Asking can mean a reset, so a function that is plainly another is not asked. */
static void add_serial(const struct smartio_config *config, const struct smartio_list *offers,
		       struct identity *identity)
{
	const struct smartio_offer *offer = sio_find_offer(offers, identity->address);

	if (offer) {
		sio_identify_offer(offer, identity);
		return;
	}
	for_each_section(section, config, KIND_LEND) {
		const char *id = section->values[KEY_ID];

		if (sio_may_fit(section, identity) && (!id || !strcmp(id, identity->id))) {
			sio_serial(identity->address, config->only_look, identity->serial);
			return;
		}
	}
}

static int take_survey(struct smartio_ctx *ctx, const struct smartio_config *config,
		       struct survey *survey)
{
	struct smartio_list *offers = NULL;
	glob_t all;
	int err = smartio_list_offers(ctx, &offers);

	if (err && err != -ENOPKG)
		return err;
	if (!sio_glob(&all, PCI_DEVICES "/*")) {
		survey->functions = calloc(all.gl_pathc + 1, sizeof(*survey->functions));
		for (size_t i = 0; survey->functions && i < all.gl_pathc; i++)
			if (consider(config, basename(all.gl_pathv[i]),
				     &survey->functions[survey->count]))
				add_serial(config, offers, &survey->functions[survey->count++]);
		globfree(&all);
	}
	smartio_list_free(offers);
	return survey->functions ? 0 : sio_no_memory(ctx);
}

/* Whether two functions would be in one loan. @a may be empty. */
bool sio_go_together(const char *a, const char *b)
{
	return !strcmp(a, b) || sio_pci_same_group(a, b);
}

static int report_absence(struct smartio_config_section *section, const struct identity *mute,
			  const char *others)
{
	const char *serial = section->values[KEY_SERIAL];

	if (section->values[KEY_ADDRESS])
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "no device is at %s; plug it in, or see lspci -D",
				  section->values[KEY_ADDRESS]);
	if (*others && !mute)
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "no device has the ID %s and the serial number %s, only %s; correct serial, or plug it in",
				  section->values[KEY_ID], serial, others);
	return sio_report(section, SMARTIO_CONFIG_WAITING,
			  "no device has the ID %s%s%s%s%s; plug it in, or see lspci -Dn",
			  section->values[KEY_ID], serial ? " and the serial number " : "",
			  serial ? serial : "", mute ? ", and none could be read from " : "",
			  mute ? mute->address : "");
}

static int choose(struct smartio_ctx *ctx, struct smartio_config_section *section,
		  const struct survey *survey, const struct identity **found)
{
	const struct identity *mute = NULL;
	char others[MESSAGE_SIZE] = "";

	for (size_t i = 0; i < survey->count; i++) {
		const struct identity *function = &survey->functions[i];
		int err;

		if (!sio_may_fit(section, function))
			continue;
		err = sio_check_pins(ctx, section, function);
		if (err && section->values[KEY_ADDRESS])
			return err;
		if (err == -ENODATA)
			mute = function;
		if (err == -ENXIO)
			sio_list_word(others, function->serial);
		if (!err && !*found)
			*found = function;
		else if (!err && !sio_go_together((*found)->address, function->address))
			return sio_fail(ctx, -ENOTUNIQ, "both %s and %s fit; add %s",
					(*found)->address, function->address,
					section->values[KEY_SERIAL] ? "address" :
								      "serial or address");
	}
	return *found ? 0 : report_absence(section, mute, others);
}

static int find(struct smartio_ctx *ctx, struct smartio_config_section *section,
		const struct survey *survey)
{
	const struct identity *found = NULL;
	int err = choose(ctx, section, survey, &found);

	/* A refusal of the pins ends with its cause. One of the device itself stands. */
	if (!*section->device.address && found)
		section->state = SMARTIO_CONFIG_WAITING;
	section->device = (struct identity){};
	if (err || !found)
		return err;
	for_each_section(other, section->config, KIND_LEND) {
		if (other == section)
			break;
		if (sio_go_together(other->device.address, found->address))
			return sio_fail(ctx, -ENOTUNIQ,
					"%s goes with %s, which the section on line %u lends; remove one section",
					found->address, other->device.address, other->line);
	}
	section->device = *found;
	return 0;
}

/*
 * Gives each [lend] section its device, or leaves it waiting or refused. Goes on
 * after a refusal, and returns the first.
 */
int sio_find_devices(struct smartio_ctx *ctx, struct smartio_config *config)
{
	struct smartio_ctx attempt = {};
	struct survey survey = {};
	int ret = take_survey(ctx, config, &survey);

	if (ret)
		return ret;
	for_each_section(section, config, KIND_LEND) {
		int err = sio_refuse(&attempt, section, find(&attempt, section, &survey));

		if (err && !ret)
			ret = sio_fail(ctx, err, "%s", attempt.error);
	}
	free(survey.functions);
	return ret;
}
