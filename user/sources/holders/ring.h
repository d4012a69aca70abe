/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading the holder events of bpf/holders/ring.h: all CPUs' ring buffers as one, in the order of
 * time.
 *
 * A hook can be preempted between reserving a slot and committing it. The reader passes over such
 * a slot, and delivers its event once it is there, late.
 */
#pragma once

#include "hooks/tables.h"

/* @event is NULL where events were lost. */
typedef void holder_event_handler(void *context, const struct holder_event *event);

struct ring_reader {
	struct holder_ring *rings;
	struct holder_event *events;
	struct ring_pause *pause;
	size_t nr_rings, ring_size;
	holder_event_handler *handle;
	void *context;
	vec(struct skipped_slot {
		struct holder_ring *ring;
		uint64_t position;
	}) skipped;
};

void ring_reader_init(struct ring_reader *reader, const struct hooks *hooks,
		      holder_event_handler *handle, void *context);
void ring_reader_free(struct ring_reader *reader);

/* Delivers the events up to the time @until. Returns how many it had to throw away. */
uint64_t rings_drain(struct ring_reader *reader, uint64_t until);

/* The events that the hooks had no room for. */
uint64_t rings_dropped(const struct hooks *hooks);
