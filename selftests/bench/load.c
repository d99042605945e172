// SPDX-License-Identifier: GPL-2.0
/*
 * Random direct I/O on the first 64 MiB of a disk. Unlike fio it starts in
 * milliseconds on an emulated CPU, runs in a bare guest, and adds next to nothing
 * to the cost of an I/O that would flatter a ratio.
 *
 * It prints the number of I/Os, their nanoseconds, and its buffer's physical address.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <linux/aio_abi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPAN		(64UL << 20)
#define HUGE_PAGE	(2UL << 20)
#define DEPTH_MAX	32
#define PAGEMAP_FRAME	((1ULL << 55) - 1)
#define USAGE		"usage: load [-w] [-s|-P] [-b BYTES] [-d DEPTH] [-p NS] -n COUNT|-t NS DISK"

/* What an AIO context points at. */
struct ring {
	unsigned int id, size, head, tail;
};

static uint64_t block = 4096, depth = 1;
static uint64_t period;		/* from one start to the next, at depth 1 */
static bool spin;		/* wait in user mode, so that the kernel never idles */
static bool polled;		/* with io_uring, which asks the driver for completions */
static struct io_uring uring;
static aio_context_t context;
static struct iocb requests[DEPTH_MAX];

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void add_polled(const struct iocb *request)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(&uring);

	io_uring_prep_rw(request->aio_lio_opcode == IOCB_CMD_PREAD ? IORING_OP_READ : IORING_OP_WRITE,
			 entry, (int)request->aio_fildes, NULL, block, request->aio_offset);
	entry->addr = request->aio_buf;
	entry->user_data = request->aio_data;
}

/* With one system call. */
static void submit(const struct io_event *events, uint64_t count)
{
	struct iocb *batch[DEPTH_MAX];

	for (uint64_t i = 0; i < count; i++) {
		batch[i] = &requests[events[i].data];
		batch[i]->aio_offset = (int64_t)(random() % (SPAN / block) * block);
		if (polled)
			add_polled(batch[i]);
	}
	if (count && (polled ? io_uring_submit(&uring) :
			       syscall(SYS_io_submit, context, count, batch)) != (long)count)
		errx(1, "an I/O was refused");
}

static long reap_polled(struct io_event *events)
{
	struct io_uring_cqe *entry;
	unsigned int head;
	long count = 0;

	if (io_uring_wait_cqe(&uring, &entry))
		errx(1, "cannot poll");
	io_uring_for_each_cqe(&uring, head, entry)
		events[count++] = (struct io_event) { .data = entry->user_data, .res = entry->res };
	io_uring_cq_advance(&uring, count);
	return count;
}

static long reap(struct io_event *events)
{
	const struct ring *ring = (void *)context; /* NOLINT(performance-no-int-to-ptr) */
	long count;

	while (spin && __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) == ring->head)
		;
	count = polled ? reap_polled(events) :
			 syscall(SYS_io_getevents, context, 1, depth, events, NULL);
	if (count < 0)
		err(1, "io_getevents");
	for (long i = 0; i < count; i++)
		if (events[i].res != (int64_t)block)
			errx(1, "an I/O ended with %lld", events[i].res);
	return count;
}

/* Stop submitting at @limit I/Os or after @duration, and return how many were done. */
static uint64_t run(uint64_t limit, uint64_t duration)
{
	uint64_t start = now(), started = 0, done = 0;
	struct io_event events[DEPTH_MAX];

	for (; started < depth && started < limit; started++)
		events[started].data = started;
	submit(events, started);

	while (done < started) {
		uint64_t count = reap(events);

		done += count;
		while (period && now() < start + done * period)
			;
		if (duration && now() > start + duration)
			continue;
		if (count > limit - started)
			count = limit - started;
		submit(events, count);
		started += count;
	}
	return done;
}

static uint64_t physical(const void *buffer)
{
	int fd = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry, page = getpagesize();
	off_t offset = (off_t)((uintptr_t)buffer / page * sizeof(entry));

	if (fd < 0 || pread(fd, &entry, sizeof(entry), offset) < 0)
		err(1, "pagemap");
	close(fd);
	return (entry & PAGEMAP_FRAME) * page;
}

/* A large one gets huge pages, so that one host's fragmentation does not count. */
static char *prepare(int fd, bool writing)
{
	size_t size = (block * depth + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
	char *buffer = aligned_alloc(HUGE_PAGE, size);

	if (!buffer || (polled ? io_uring_queue_init(depth, &uring, IORING_SETUP_IOPOLL) :
				 syscall(SYS_io_setup, depth, &context)))
		errx(1, "cannot set up");
	if (block * depth >= HUGE_PAGE / 2)
		madvise(buffer, size, MADV_HUGEPAGE);
	else
		madvise(buffer, size, MADV_NOHUGEPAGE);
	memset(buffer, 0x5a, block * depth);

	for (uint64_t i = 0; i < depth; i++)
		requests[i] = (struct iocb) {
			.aio_data = i,
			.aio_lio_opcode = writing ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD,
			.aio_fildes = fd,
			.aio_buf = (uintptr_t)(buffer + i * block),
			.aio_nbytes = block,
		};
	return buffer;
}

int main(int argc, char **argv)
{
	uint64_t limit = 0, duration = 0, start, done, elapsed;
	bool writing = false;
	int option, fd;
	char *buffer;

	while ((option = getopt(argc, argv, "wsPb:d:p:n:t:")) != -1) {
		uint64_t number = optarg ? strtoull(optarg, NULL, 0) : 0;

		if (option == '?')
			errx(2, USAGE);
		writing |= option == 'w';
		spin |= option == 's';
		polled |= option == 'P';
		block = option == 'b' ? number : block;
		depth = option == 'd' ? number : depth;
		period = option == 'p' ? number : period;
		limit = option == 'n' ? number : limit;
		duration = option == 't' ? number : duration;
	}
	if (optind != argc - 1 || !limit == !duration || !block || block > SPAN || !depth ||
	    depth > DEPTH_MAX || (spin && polled))
		errx(2, USAGE);

	/* O_EXCL refuses a disk that is mounted. */
	fd = open(argv[optind], O_DIRECT | (writing ? O_WRONLY | O_EXCL : O_RDONLY));
	if (fd < 0)
		err(1, "%s", argv[optind]);
	buffer = prepare(fd, writing);

	/* A timed run begins with a warm-up. */
	if (duration)
		run(UINT64_MAX, duration / 4);
	start = now();
	done = run(limit ?: UINT64_MAX, duration);
	elapsed = now() - start;
	printf("%ju %ju %ju\n", (uintmax_t)done, (uintmax_t)elapsed, (uintmax_t)physical(buffer));
	return 0;
}
