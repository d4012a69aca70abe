// SPDX-License-Identifier: BSD-2-Clause
#include "blame/shares.h"

#include "blame/locker.h"

#define FEW_SHARES 8

static int compare_chains(const struct step *a, const struct step *b)
{
	for (; a && b && a != b; a = a->next, b = b->next) {
		if (a->holder != b->holder)
			return compare_lockers(a->holder, b->holder);
		if (a->lock != b->lock)
			return order_of(a->lock, b->lock);
		if (a->stack != b->stack)
			return order_of(a->stack, b->stack);
		if (a->type != b->type)
			return order_of(a->type, b->type);
		if (a->state != b->state)
			return order_of(a->state, b->state);
		if (a->observed != b->observed)
			return order_of(a->observed, b->observed);
	}
	return order_of(!!a, !!b);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->holder != b->holder)
		return compare_lockers(a->holder, b->holder);
	if (a->site != b->site)
		return order_of(a->site, b->site);
	if (a->site_kind != b->site_kind)
		return order_of(a->site_kind, b->site_kind);
	if (a->state != b->state)
		return order_of(a->state, b->state);
	if (a->queued_writer != b->queued_writer)
		return compare_lockers(a->queued_writer, b->queued_writer);
	if (a->stack != b->stack)
		return order_of(a->stack, b->stack);
	if (a->observed != b->observed)
		return order_of(a->observed, b->observed);
	if (a->estimated != b->estimated)
		return order_of(a->estimated, b->estimated);
	return compare_chains(a->chain, b->chain);
}

void shares_merge(struct shares *shares)
{
	size_t nr = 1;

	if (shares->nr < 2)
		return;
	/* Most waits have two or three shares, for which qsort() is slow. */
	for (size_t i = 1; i < shares->nr && shares->nr <= FEW_SHARES; i++) {
		const struct share share = shares->items[i];
		size_t j = i;

		for (; j && compare_shares(&shares->items[j - 1], &share) > 0; j--)
			shares->items[j] = shares->items[j - 1];
		shares->items[j] = share;
	}
	if (shares->nr > FEW_SHARES)
		vec_sort(shares, compare_shares);
	for (size_t i = 1; i < shares->nr; i++) {
		if (compare_shares(&shares->items[nr - 1], &shares->items[i]))
			shares->items[nr++] = shares->items[i];
		else
			shares->items[nr - 1].time += shares->items[i].time;
	}
	shares->nr = nr;
}

const struct share *shares_main(const struct shares *shares)
{
	const struct share *main = shares->items, *largest = main;
	uint64_t most = 0, sum = 0;

	vec_for_each(share, shares) {
		if (share->holder != largest->holder)
			sum = 0;
		if (!sum || share->time > largest->time)
			largest = share;
		sum += share->time;
		if (sum > most) {
			most = sum;
			main = largest;
		}
	}
	return main;
}

uint64_t shares_time(const struct shares *shares)
{
	uint64_t time = 0;

	vec_for_each(share, shares)
		time += share->time;
	return time;
}

void shares_scale(struct shares *shares, uint64_t time)
{
	uint64_t left = shares_time(shares);

	vec_for_each(share, shares) {
		uint64_t scaled = scale(share->time, time, left);

		left -= share->time;
		time -= scaled;
		share->time = scaled;
	}
}
