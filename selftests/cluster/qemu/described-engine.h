/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The registers that stand in for a described card's silicon, in its first BAR. Each has 64 bits,
 * and a reset clears them all.
 */
#ifndef DESCRIBED_ENGINE_H
#define DESCRIBED_ENGINE_H

#define ENGINE_OFFSET		0x3800

#define ENGINE_SOURCE		0x00	/* device addresses */
#define ENGINE_DESTINATION	0x08
#define ENGINE_COPY		0x10	/* takes a count of bytes, and is zero once they are copied */
#define ENGINE_INTERRUPT	0x18	/* takes ENGINE_KEY, and raises the first vector */
#define ENGINE_RESET		0x20	/* takes ENGINE_KEY, and resets the function */
#define ENGINE_SIZE		0x28

#define ENGINE_COPY_MAX		4096
#define ENGINE_KEY		0x656e67696e65ULL

#endif /* DESCRIBED_ENGINE_H */
