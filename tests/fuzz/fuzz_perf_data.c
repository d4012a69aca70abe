// SPDX-License-Identifier: BSD-2-Clause
/* The reader of perf.data files. Its samples keep the fuzzer to that kind of file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_and_use(bytes, size);
	return 0;
}
