// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/bpf_programs.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "bpf/abi/hash.h"

#define MAX_FUNCTIONS 256 /* the verifier's limit */

void bpf_programs_add_ends(struct symtab *table)
{
	for (__u32 id = 0; !bpf_prog_get_next_id(id, &id);) {
		__u64 starts[MAX_FUNCTIONS] = {};
		__u32 lengths[MAX_FUNCTIONS] = {};
		struct bpf_prog_info info = {
			.nr_jited_ksyms = MAX_FUNCTIONS,
			.jited_ksyms = (uintptr_t)starts,
			.nr_jited_func_lens = MAX_FUNCTIONS,
			.jited_func_lens = (uintptr_t)lengths,
		};
		__u32 size = sizeof(info);
		int fd = bpf_prog_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (!bpf_obj_get_info_by_fd(fd, &info, &size))
			for (size_t i = 0; i < MAX_FUNCTIONS && starts[i]; i++)
				symtab_add_boundary(table, starts[i] + lengths[i]);
		close(fd);
	}
}

uint64_t bpf_programs_fingerprint(void)
{
	uint64_t hash = 0;

	/* The kernel does not reuse an id until they wrap around. */
	for (__u32 id = 0; !bpf_prog_get_next_id(id, &id);)
		hash = (hash + id) * HASH_MULTIPLIER;
	return hash;
}
