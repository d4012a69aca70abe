// SPDX-License-Identifier: BSD-2-Clause
/*
 * libelf.a and libdw.a of elfutils 0.192, as in Debian 13, call these wrappers of <search.h> but do
 * not contain them. They are linked last, from an archive, so other versions use their own.
 */
#include <search.h>
#include <stddef.h>

/* A lock may follow. Older versions have none, so lockstat does not rely on it. */
struct search_tree {
	void *root;
};

typedef int compare_keys(const void *, const void *);

void eu_search_tree_init(struct search_tree *tree);
void eu_search_tree_fini(struct search_tree *tree, void (*free_key)(void *));
void eu_tdestroy(struct search_tree *tree, void (*free_key)(void *));
void *eu_tsearch(const void *key, struct search_tree *tree, compare_keys *compare);
void *eu_tfind(const void *key, struct search_tree *tree, compare_keys *compare);
void *eu_tdelete(const void *key, struct search_tree *tree, compare_keys *compare);

void eu_search_tree_init(struct search_tree *tree)
{
	tree->root = NULL;
}

void eu_search_tree_fini(struct search_tree *tree, void (*free_key)(void *))
{
	eu_tdestroy(tree, free_key);
	tree->root = NULL;
}

void eu_tdestroy(struct search_tree *tree, void (*free_key)(void *))
{
	tdestroy(tree->root, free_key);
}

void *eu_tsearch(const void *key, struct search_tree *tree, compare_keys *compare)
{
	return tsearch(key, &tree->root, compare);
}

void *eu_tfind(const void *key, struct search_tree *tree, compare_keys *compare)
{
	return tfind(key, &tree->root, compare);
}

void *eu_tdelete(const void *key, struct search_tree *tree, compare_keys *compare)
{
	return tdelete(key, &tree->root, compare);
}
