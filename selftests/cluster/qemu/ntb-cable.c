// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The connection between the two QEMU processes at the ends of a link.
 *
 * Over a Unix socket each end hands the other two descriptors: a block of
 * shared state, and its guest's RAM.  After that a byte on the socket means
 * "look at the shared state", and end-of-file means that the peer lost power.
 * No memory has a name in the file system, so a crash leaves nothing behind.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "qemu/memfd.h"
#include "qemu/sockets.h"
#include "exec/memory.h"
#include "ntb-cable.h"

#define REDIAL_MS	50

enum { GREETING_SHARED, GREETING_RAM, GREETING_FDS };

struct greeting {
	char byte;
	struct iovec iov;
	struct msghdr header;
	char control[CMSG_SPACE(GREETING_FDS * sizeof(int))]
		QEMU_ALIGNED(sizeof(size_t));
};

static void greeting_init(struct greeting *greeting)
{
	*greeting = (struct greeting) {
		.iov = { &greeting->byte, 1 },
		.header = {
			.msg_iov = &greeting->iov,
			.msg_iovlen = 1,
			.msg_control = greeting->control,
			.msg_controllen = sizeof(greeting->control),
		},
	};
}

static void *reserve(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void map_over(void *where, size_t size, int fd)
{
	if (lseek(fd, 0, SEEK_END) != size ||
	    mmap(where, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 fd, 0) == MAP_FAILED) {
		error_report("ntb: both ends need the same model and RAM size");
		exit(EXIT_FAILURE);
	}
}

static void redial_later(struct ntb_cable *cable)
{
	if (!cable->listens)
		timer_mod(cable->redial,
			  qemu_clock_get_ms(QEMU_CLOCK_REALTIME) + REDIAL_MS);
}

static void hang_up(struct ntb_cable *cable)
{
	qemu_set_fd_handler(cable->fd, NULL, NULL, NULL);
	close(cable->fd);
	cable->fd = -1;
	redial_later(cable);
	if (cable->attached) {
		cable->attached = false;
		cable->ops->detached(cable);
	}
}

void ntb_cable_kick(struct ntb_cable *cable)
{
	/* A full socket is readable anyway, and a broken one reads as such. */
	send(cable->fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Take the pending kicks, and notice if the peer has gone. */
void ntb_cable_receive(struct ntb_cable *cable)
{
	char kicks[64];
	ssize_t got = recv(cable->fd, kicks, sizeof(kicks), MSG_DONTWAIT);

	if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
		hang_up(cable);
}

static void on_readable(void *opaque)
{
	struct ntb_cable *cable = opaque;

	cable->ops->kicked(cable);
}

static void on_greeting(void *opaque)
{
	struct ntb_cable *cable = opaque;
	struct greeting greeting;
	struct cmsghdr *rights;
	int fds[GREETING_FDS];
	ssize_t got;

	greeting_init(&greeting);
	got = recvmsg(cable->fd, &greeting.header, MSG_DONTWAIT);
	if (got < 0 && errno == EAGAIN)
		return;
	rights = CMSG_FIRSTHDR(&greeting.header);
	if (got != 1 || !rights || rights->cmsg_len != CMSG_LEN(sizeof(fds))) {
		hang_up(cable);
		return;
	}

	memcpy(fds, CMSG_DATA(rights), sizeof(fds));
	map_over(cable->far, cable->shared_size, fds[GREETING_SHARED]);
	map_over(cable->far_ram, memory_region_size(cable->ram),
		 fds[GREETING_RAM]);
	close(fds[GREETING_SHARED]);
	close(fds[GREETING_RAM]);

	qemu_set_fd_handler(cable->fd, on_readable, NULL, cable);
	cable->attached = true;
	cable->ops->attached(cable);
}

static void greet(struct ntb_cable *cable, int fd)
{
	struct greeting greeting;
	struct cmsghdr *rights;
	int fds[GREETING_FDS];

	fds[GREETING_RAM] = memory_region_get_fd(cable->ram);
	fds[GREETING_SHARED] = qemu_memfd_create("ntb", cable->shared_size,
						 false, 0, 0, &error_fatal);
	map_over(cable->near, cable->shared_size, fds[GREETING_SHARED]);

	greeting_init(&greeting);
	rights = CMSG_FIRSTHDR(&greeting.header);
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(fds));
	memcpy(CMSG_DATA(rights), fds, sizeof(fds));

	cable->fd = fd;
	qemu_set_fd_handler(fd, on_greeting, NULL, cable);
	if (sendmsg(fd, &greeting.header, MSG_NOSIGNAL) != 1)
		hang_up(cable);
	close(fds[GREETING_SHARED]);
}

static void on_call(void *opaque)
{
	struct ntb_cable *cable = opaque;
	int fd = qemu_accept(cable->listen_fd, NULL, NULL);

	if (fd < 0)
		return;
	/* A restarted peer can call before we have read its predecessor's end. */
	if (cable->fd >= 0)
		hang_up(cable);
	greet(cable, fd);
}

static void dial(void *opaque)
{
	struct ntb_cable *cable = opaque;
	int fd = unix_connect(cable->path, NULL);

	if (fd < 0)
		redial_later(cable);
	else
		greet(cable, fd);
}

bool ntb_cable_init(struct ntb_cable *cable, const struct ntb_cable_ops *ops,
		    size_t shared_size, MemoryRegion *ram, Error **errp)
{
	if (!cable->path) {
		error_setg(errp, "the 'socket' property is required");
		return false;
	}
	if (!ram || memory_region_get_fd(ram) < 0) {
		error_setg(errp, "RAM must be a shared memory-backend-memfd");
		return false;
	}

	cable->ops = ops;
	cable->ram = ram;
	cable->fd = -1;
	cable->shared_size = shared_size;
	cable->near = reserve(shared_size);
	cable->far = reserve(shared_size);
	cable->far_ram = reserve(memory_region_size(ram));
	if (cable->near == MAP_FAILED || cable->far == MAP_FAILED ||
	    cable->far_ram == MAP_FAILED) {
		error_setg_errno(errp, errno, "no room to map the peer");
		return false;
	}

	if (cable->listens) {
		cable->listen_fd = unix_listen(cable->path, errp);
		if (cable->listen_fd < 0)
			return false;
		qemu_set_fd_handler(cable->listen_fd, on_call, NULL, cable);
	} else {
		cable->redial = timer_new_ms(QEMU_CLOCK_REALTIME, dial, cable);
		redial_later(cable);
	}
	return true;
}
