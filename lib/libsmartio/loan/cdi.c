// SPDX-License-Identifier: LGPL-2.1-or-later
/* A Container Device Interface spec for each function, for as long as this node has it. */
#include <ctype.h>
#include <fcntl.h>
#include <json.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/note.h"
#include "loan/cdi.h"

#define CDI_FOLDER	"/run/cdi"
#define SPEC_PATH	CDI_FOLDER "/smartio-%s.json"
/* Runtimes read only .json and .yaml. */
#define DRAFT_PATH	CDI_FOLDER "/smartio.draft"
#define VFIO_FOLDER	"/dev/vfio/"

static const char skeleton[] =
	"{ 'cdiVersion': '0.5.0', 'kind': '" CDI_KIND "', 'devices': [ { 'name': '', 'containerEdits': { 'env': [], 'deviceNodes': [] } } ] }";

static struct json_object *nodes_of(struct json_object *spec)
{
	struct json_object *nodes = NULL;

	if (spec)
		json_pointer_get(spec, "/devices/0/containerEdits/deviceNodes", &nodes);
	return json_object_is_type(nodes, json_type_array) ? nodes : NULL;
}

static bool set(struct json_object *object, const char *pointer, struct json_object *value)
{
	if (value && !json_pointer_set(&object, pointer, value))
		return true;
	json_object_put(value);
	return false;
}

/* A node that has gone meanwhile is left out. Returns false without memory. */
static bool add_node(struct json_object *nodes, const char *path)
{
	struct json_object *node;
	struct stat st;

	if (stat(path, &st))
		return true;
	node = json_object_new_object();
	return set(nodes, "/-", node) && set(node, "/path", json_object_new_string(path)) &&
	       set(node, "/type", json_object_new_string(S_ISBLK(st.st_mode) ? "b" : "c")) &&
	       set(node, "/major", json_object_new_int64(major(st.st_rdev))) &&
	       set(node, "/minor", json_object_new_int64(minor(st.st_rdev)));
}

/* A spec must change something, and a network adapter has no node. So each sets a variable. */
static bool add_variable(struct json_object *spec, const struct smartio_device *device,
			 const char *name)
{
	char text[CDI_NAME_SIZE + 2 * REMOTE_SIZE];
	int length = snprintf(text, sizeof(text), "SMARTIO_DEVICE_%s=", name);

	for (int i = 0; i < length - 1; i++)
		if (!isalnum((unsigned char)text[i]))
			text[i] = '_';
	sio_remote_name(device, text + length);
	return set(spec, "/devices/0/containerEdits/env/-", json_object_new_string(text));
}

/* NULL without memory. */
static struct json_object *describe(const struct smartio_device *device, const char *name)
{
	struct json_object *spec = json_tokener_parse(skeleton);
	struct names items[LEASE_ITEMS] = {};
	struct names *nodes = &items[SMARTIO_LEASE_DEVICE_NODE];
	struct smartio_ctx quiet = {};
	bool ok = spec && set(spec, "/devices/0/name", json_object_new_string(name)) &&
		  add_variable(spec, device, name) &&
		  !sio_device_items(&quiet, device, false, items);

	for (size_t i = 0; ok && i < nodes->count; i++) {
		ok = add_node(nodes_of(spec), nodes->names[i]);
		if (ok && !strncmp(nodes->names[i], VFIO_FOLDER, strlen(VFIO_FOLDER)))
			ok = sio_names_add(nodes, VFIO_FOLDER "vfio");
	}
	sio_items_clear(items);
	if (ok)
		return spec;
	json_object_put(spec);
	return NULL;
}

static bool has_node(struct json_object *nodes, struct json_object *node)
{
	for (size_t i = 0; nodes && i < json_object_array_length(nodes); i++)
		if (json_object_equal(json_object_array_get_idx(nodes, i), node))
			return true;
	return false;
}

/* Takes from running containers what the spec at @path has given them and @next does not. */
static void unplug(const char *path, struct json_object *next)
{
	struct json_object *spec = json_object_from_file(path), *nodes = nodes_of(spec);
	struct names containers = {};
	bool searched = false;

	for (size_t i = 0; nodes && i < json_object_array_length(nodes); i++) {
		struct json_object *node = json_object_array_get_idx(nodes, i);
		const char *name = json_object_get_string(json_object_object_get(node, "path"));
		const char *type = json_object_get_string(json_object_object_get(node, "type"));

		if (!name || !type || has_node(nodes_of(next), node) ||
		    !strcmp(name, VFIO_FOLDER "vfio"))
			continue;
		if (!searched)
			sio_find_containers(&containers);
		searched = true;
		sio_unplug_from_containers(&containers, name, *type == 'b' ? S_IFBLK : S_IFCHR,
			makedev(json_object_get_int(json_object_object_get(node, "major")),
				json_object_get_int(json_object_object_get(node, "minor"))));
	}
	sio_names_clear(&containers);
	json_object_put(spec);
}

static int write_spec(struct smartio_ctx *ctx, const struct smartio_device *device,
		      const char *name, const char *path)
{
	struct json_object *spec = describe(device, name);
	int err = 0;

	if (!spec)
		return sio_no_memory(ctx);
	unplug(path, spec);
	mkdir(CDI_FOLDER, 0755);
	if (json_object_to_file_ext(DRAFT_PATH, spec,
				    JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE) ||
	    chmod(DRAFT_PATH, 0644) || rename(DRAFT_PATH, path))
		err = sio_fail(ctx, -EIO, "cannot write %s, which containers need: %s", path,
			       strerror(errno));
	json_object_put(spec);
	return err;
}

/* A loan is still listed while its last devices are being removed. */
static bool is_here(const struct smartio_device *device)
{
	const char *local = smartio_device_get_local_address(device);

	if (!local || !sio_is_held(device))
		return false;
	if (!smartio_device_get_shared(device))
		return sio_exists(PCI_DEVICES "/%s", local);
	return smartio_device_get_control(device) &&
	       sio_exists("%s", smartio_device_get_control(device));
}

/* The nodes of a multipath drive, and of a shared one, do not lie below its function. */
static bool is_affected(const struct smartio_device *device, const char *sysfs_path)
{
	const char *local = smartio_device_get_local_address(device);

	if (!sysfs_path)
		return true;
	if (sio_is_disk(local))
		return strstr(sysfs_path, "/snvme");
	return strstr(sysfs_path, local) ||
	       (strstr(sysfs_path, "/nvme-subsystem/") &&
		smartio_device_get_class(device) == CLASS_NVME);
}

static void spec_of(const struct smartio_device *device, char name[CDI_NAME_SIZE],
		    char path[PATH_MAX])
{
	sio_cdi_name(device, name);
	snprintf(path, PATH_MAX, SPEC_PATH, name);
}

static void remove_if_stale(const struct smartio_list *devices, const char *spec)
{
	char name[CDI_NAME_SIZE], path[PATH_MAX];

	sio_for_each_device(device, devices) {
		spec_of(device, name, path);
		if (!strcmp(path, spec) && is_here(device))
			return;
	}
	unplug(spec, NULL);
	unlink(spec);
}

static int update(struct smartio_ctx *ctx, const char *sysfs_path)
{
	char name[CDI_NAME_SIZE], path[PATH_MAX];
	struct smartio_list *devices = NULL;
	int err = sio_list_pool(ctx, true, &devices);
	glob_t specs;

	if (err && err != -ENOPKG)
		return err;
	err = sio_glob(&specs, SPEC_PATH, "*") ? sio_no_memory(ctx) : 0;
	if (!err) {
		for (size_t i = 0; i < specs.gl_pathc; i++)
			remove_if_stale(devices, specs.gl_pathv[i]);
		globfree(&specs);
	}
	sio_for_each_device(device, devices) {
		if (err || !is_here(device))
			continue;
		spec_of(device, name, path);
		if (is_affected(device, sysfs_path) || access(path, F_OK))
			err = write_spec(ctx, device, name, path);
	}
	smartio_list_free(devices);
	return err;
}

int smartio_update_cdi(struct smartio_ctx *ctx, const char *sysfs_path)
{
	int lock, err = sio_check_privilege(ctx);

	if (err)
		return err;
	mkdir(RUN_FOLDER, 0755);
	lock = open(RUN_FOLDER "/cdi.lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)))
		err = sio_fail(ctx, -EIO, "cannot lock " RUN_FOLDER "/cdi.lock (%s); make /run writable",
			       strerror(errno));
	else
		err = update(ctx, sysfs_path);
	if (lock >= 0)
		close(lock);
	return err;
}

/*
 * After a loan has begun or ended, which a failure here does not change. The spec of the device
 * that is called @local is written anew.
 */
void sio_refresh_cdi(struct smartio_ctx *ctx, const char *local)
{
	struct smartio_ctx attempt = {};

	if (smartio_update_cdi(&attempt, local))
		sio_warn(ctx, "%s", attempt.error);
}
