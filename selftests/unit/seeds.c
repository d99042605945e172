// SPDX-License-Identifier: GPL-2.0
/* "FUZZER --seeds FOLDER" writes the corpus that the fuzzer starts from. */
#include <limits.h>

#include "unit.h"

#define SEEDS	128

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
	if (*argc != 3 || strcmp((*argv)[1], "--seeds") != 0)
		return 0;

	for (unsigned int i = 0; i < SEEDS; i++) {
		struct seed seed = {};
		char path[PATH_MAX];
		FILE *file;

		make_seed(&seed, i);
		snprintf(path, sizeof(path), "%s/%03u", (*argv)[2], i);
		file = fopen(path, "w");
		EXPECT(file);
		EXPECT(fwrite(seed.data, seed.size, 1, file) == 1);
		EXPECT(!fclose(file));
	}
	exit(0);
}
