// SPDX-License-Identifier: BSD-2-Clause
/* Stubs that replace the rest of this folder in a build without SQLite. */
#include "base/error.h"
#include "store/store.h"

int store_check(void)
{
	return fail(
		-ENOTSUP,
		"this lockstat was built without SQLite, so it has no saved profiles. Install libsqlite3-dev and build it again");
}

int store_write(FILE *out, const struct profile *profile)
{
	return store_check();
}

struct profile *store_read(struct input *input, uint32_t max_frames)
{
	store_check();
	return NULL;
}
