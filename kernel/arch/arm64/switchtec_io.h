/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Included ahead of Linux's own NTB drivers where we build them. ntb_hw_switchtec reads the
 * 64 bits at offset 4 of its registers at once, and on arm64 an unaligned access to a device
 * is an oops. So such a read is made in two halves.
 */
#include <linux/io-64-nonatomic-lo-hi.h>

#undef ioread64
static inline u64 ioread64_any_alignment(const void __iomem *address)
{
	return IS_ALIGNED((unsigned long)address, sizeof(u64)) ? readq(address) :
								 lo_hi_readq(address);
}

#define ioread64 ioread64_any_alignment
