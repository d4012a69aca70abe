// SPDX-License-Identifier: BSD-2-Clause
/* Lists the locking functions of each file that is sampled. bpf/abi/spins.h has the scheme. */
#include "bpf/abi/managed.h"
#include "bpf/abi/spins.h"
#include "sources/source.h"

struct function_list {
	struct user_stacks *stacks;
	struct user_file *files;
	struct locking_function *functions;
	__u32 *nr, *sampled_files;
	uint32_t file; /* the one that is being searched */
};

static int declare(struct hooks *hooks, const struct capture_config *config)
{
	if (!hooks->settings.sample_user_spinning)
		return 0;
	hooks_add_table(hooks, "locking_functions", NR_LOCKING_FUNCTIONS,
			sizeof(struct locking_function));
	hooks_size_table(hooks, "sampled_threads", NR_SAMPLED_THREADS);
	hooks_add_variable(hooks, "nr_locking_functions", sizeof(__u32));
	hooks_add_variable(hooks, "sampled_files", NR_SAMPLED_FILES * sizeof(__u32));
	return 0;
}

static void *open_source(struct capture_context *context)
{
	struct hooks *hooks = context->hooks;
	struct function_list *list;

	if (!hooks->settings.sample_user_spinning)
		return NULL;
	list = xcalloc(1, sizeof(*list));
	*list = (struct function_list){ .stacks = context->naming.user_stacks,
					.files = hooks_table(hooks, "user_files"),
					.functions = hooks_table(hooks, "locking_functions"),
					.nr = hooks_table(hooks, "nr_locking_functions"),
					.sampled_files = hooks_table(hooks, "sampled_files") };
	return list;
}

/* Once the list is full, only their spin loops show the functions of further files. */
static void add_function(void *context, const struct function *function, uint64_t offset)
{
	const struct locking_code *code = runtimes_locking_code(function->name);
	struct function_list *list = context;

	if (code && *list->nr < NR_LOCKING_FUNCTIONS)
		list->functions[(*list->nr)++] = (struct locking_function){
			.start = (uint64_t)list->file << FRAME_FILE_SHIFT | offset,
			.size = function->size,
			.keeps_lock_in_argument = code->keeps_lock_in_argument,
		};
}

/* A file whose id has been freed, or given to another, is no longer marked as searched. */
static void drop_stale_functions(struct function_list *list)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < *list->nr; i++)
		if (list->files[frame_file(list->functions[i].start)].is_searched)
			list->functions[kept++] = list->functions[i];
	*list->nr = kept;
}

static void search(struct function_list *list, uint32_t id)
{
	struct elf_file *file = user_code_file(user_stacks_code(list->stacks), id);

	/* The next process that runs it may live long enough for it to be opened. */
	if (!file)
		return;
	drop_stale_functions(list);
	list->file = id;
	elf_file_list_functions(file, add_function, list);
	list->files[id].is_searched = true;
}

static uint64_t drain(void *source, uint64_t now)
{
	struct function_list *list = source;

	for (size_t i = 0; i < NR_SAMPLED_FILES; i++) {
		uint32_t id =
			__atomic_load_n(&list->sampled_files[i], __ATOMIC_RELAXED) % NR_USER_FILES;

		if (!id)
			continue;
		if (!list->files[id].is_searched)
			search(list, id);
		__atomic_store_n(&list->sampled_files[i], 0, __ATOMIC_RELAXED);
	}
	return UINT64_MAX;
}

const struct source_ops locking_functions_source = {
	.declare = declare,
	.open = open_source,
	.drain = drain,
	.close = free,
};
