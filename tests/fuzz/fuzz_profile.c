// SPDX-License-Identifier: BSD-2-Clause
/* Fuzzes the saved-profile reader. The seed corpus keeps the fuzzer on that kind of file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_and_use(bytes, size);
	return 0;
}
