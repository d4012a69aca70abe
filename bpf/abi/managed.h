/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Managed processes: those that run their code in a virtual machine with an interpreter, a cache of
 * compiled code, and objects that a collector moves. user/runtimes/ finds out where such a process
 * keeps what, and the readers here follow that description. They compile for BPF and the host.
 * scripts.h has the readers for a plain interpreter.
 *
 * All that they read is untrusted, and may change meanwhile. Memory that cannot be read gives 0.
 */
#pragma once

#include "bpf/abi/user_stacks.h"

#define NR_MANAGED_LAYOUTS  256
#define MAX_CODE_HEAPS	    4
#define MAX_MANAGED_THREADS 100000

/* A member of a structure. Its size is 0 if this virtual machine lacks it. */
struct managed_field {
	__u16 offset, size;
};

/* A heap is divided into segments. The map has a byte for each, which leads back to its block's first. */
struct code_heap {
	__u64 start, end, segment_map;
};

struct managed_code {
	struct code_heap heaps[MAX_CODE_HEAPS];
	__u64 start; /* of the lowest heap */
	struct address_range interpreter;
	__u64 entry_return; /* where a method returns to native code that has called it */
	__u64 unloads; /* the address of a counter that rises before a class's memory is reused */
	__u16 segment_shift, block_header_size;

	/* A blob is a piece of code after its header. One that is a method has a header of this size: */
	__u32 method_header_size;
	struct managed_field header_size, frame_words, frame_complete, compile_id;
	struct managed_field saved_pc; /* where a deoptimized frame keeps its real return address */
	struct managed_field code_start, deopt_handlers[2]; /* for read_blob_address() */

	/* In an interpreted frame, in words from its frame pointer: */
	__s16 caller_sp_slot, method_slot, bytecode_slot;
	/* A method has a body: a header of this size, and then the bytecodes. */
	__u16 body_header_size;
	struct managed_field method_body, body_constants, body_name, body_size, constants_class;
};

struct managed_objects {
	/* A reference in an object, and an object's class, may be stored shifted and from a base. */
	__u64 reference_base, class_base;
	__u8 reference_shift, class_shift;
	__u8 class_first_bit; /* within @object_class */
	bool has_color_shift; /* see remove_color() */
	__u64 address_mask;   /* the bits that all references to one object have in common */
	bool has_handles;     /* native structures point to a slot that has the reference */
	bool header_has_monitor;
	struct managed_field object_class, class_name;
	struct managed_field name_hash, name_length, name_text;
	struct managed_field class_base_class; /* its ancestor just below the root */

	/* An object of this class stands for another class. */
	__u64 mirror_class;
	struct managed_field mirrored_class;

	/* The base class of the locks that are no monitors, and that store their owner. */
	__u64 owned_class;
	struct managed_field owned_by;

	struct managed_field monitor_object, monitor_owner;
};

struct managed_threads {
	__s64 slot;   /* from the thread pointer to a pointer to the thread's structure */
	__u64 vtable; /* the first word of that structure */
	__u64 list;   /* the address of a pointer to the first thread, or to an array's header */
	struct managed_field next, list_length, list_items;

	struct managed_field os_thread, tid, stack_end, stack_size;
	struct managed_field entering_monitor, waiting_monitor;
	struct managed_field owner_id; /* what a monitor stores as its owner, if not the address */
	struct managed_field locked_top,
		locked_first; /* objects that it has locked with no monitor */
	struct managed_field object, running_object; /* they differ in a virtual thread */

	/* In the thread's object: */
	struct managed_field blocker, native_thread, status_holder, status;
	__u64 holder_class;
	__u32 statuses_of_waiters[2]; /* in these, a thread at @waiting_monitor is not idle */
};

struct interpreter_layout {
	__u32 file; /* that has the interpreter's code. It is 0 in the layout of any other process */

	/* A thread's structure is at its thread pointer plus @slot, or in a table that this points to. */
	__s16 slot, table_index;
	bool has_table;
	struct managed_field thread_handle;

	/* If there are records, each lies in the native frame of an entry, and has that one's top frame. */
	struct managed_field top_record, previous_record, top_frame;

	struct managed_field previous, code, instruction;
	struct managed_field
		is_entry; /* without it, an entry has a frame of its own in its native one */
	struct managed_field owner; /* from @entry_owner on, the frame is such a one */
	__u16 entry_owner;
	__u16 frame_header_size; /* its variables follow, and then its operands */
	struct managed_field copy_index,
		code_copies; /* threads may have own copies of the bytecodes */

	__u16 code_header_size; /* its bytecodes follow */
	struct managed_field first_line, code_name, code_file, nr_variables, nr_operands;

	__u16 object_header_size;
	struct managed_field object_class, string_hash;
	__u64 class_of_classes;
	struct address_range own_state; /* a futex in it is not a lock object's */
	bool has_parking_lot;
};

struct managed_layout {
	struct managed_code code;
	struct managed_objects objects;
	struct managed_threads threads;
	struct interpreter_layout interpreter;
};

/* Returns the @size bytes at @address, which are at most 8. */
typedef __u64 memory_reader(void *context, __u64 address, __u32 size);

struct managed_view {
	const struct managed_layout *layout;
	memory_reader *read;
	void *context;
};

static __always_inline __u64 read_word(struct managed_view view, __u64 address)
{
	return view.read(view.context, address, sizeof(__u64));
}

static __always_inline __u64 read_field(struct managed_view view, __u64 base,
					struct managed_field field)
{
	return base ? view.read(view.context, base + field.offset, field.size) : 0;
}

/*
 * Tells a class from a later one at the same address, by its name. That has only a 16-bit hash, so its
 * end counts too, where generated classes differ. The tag is 0 while the name is not in a present page,
 * as in a file of shared classes, which are never unloaded.
 */
static __always_inline __u32 class_tag(struct managed_view view, __u64 class)
{
	const struct managed_objects *objects = &view.layout->objects;
	__u64 name = read_field(view, class, objects->class_name);
	__u64 length = read_field(view, name, objects->name_length);
	__u32 size = length < sizeof(__u64) ? length : sizeof(__u64);
	__u64 hash = hash_mix(name, read_field(view, name, objects->name_hash)), end;

	if (!length)
		return 0;
	end = view.read(view.context, name + objects->name_text.offset + length - size, size);
	return end ? hash_mix(hash, end) >> 32 | 1 : 0;
}

/*
 * A managed frame has a form in the top bits of its word. The file is the process's anonymous code.
 * What is named by an address takes a second word, with a tag that says which use of it is meant.
 */
#define FRAME_FORM_SHIFT 61

enum frame_form {
	FORM_NATIVE,
	FORM_COMPILED,	  /* the low bits of the compile id, and an offset in the code heaps */
	FORM_INTERPRETED, /* the address of the method's body */
	FORM_SCRIPT,  /* the address of a code object. The file of its tag is the interpreter's */
	FORM_MONITOR, /* no frame: the class of the object that the thread waits for */
	FORM_BLOCKER, /* likewise, if that is not for its monitor */
	FORM_TAG,     /* a tag, and the index of a bytecode */
	FORM_ENTRY,   /* no frame: see scripts.h */
};

#define CODE_OFFSET_BITS  31
#define COMPILE_ID_MASK	  ((1U << (FRAME_OFFSET_BITS - CODE_OFFSET_BITS)) - 1)
#define BYTECODE_BITS	  16
#define NO_BYTECODE	  ((1U << BYTECODE_BITS) - 1)
#define CLASS_IS_MIRRORED 1 /* added to a class's address: the object is its mirror */

static inline enum frame_form frame_form(__u64 word)
{
	return word >> FRAME_FORM_SHIFT;
}

static inline __u32 form_words(enum frame_form form)
{
	return form > FORM_COMPILED && form < FORM_TAG ? 2 : 1;
}

static inline __u64 managed_word(enum frame_form form, __u32 file, __u64 value)
{
	return (__u64)form << FRAME_FORM_SHIFT | (__u64)file << FRAME_FILE_SHIFT |
	       (value & USER_ADDRESS_MASK);
}

static inline __u32 frame_file(__u64 word)
{
	return (word >> FRAME_FILE_SHIFT) % NR_USER_FILES;
}

static inline __u64 tag_word(__u32 file, __u32 tag, __u32 bytecode)
{
	return managed_word(FORM_TAG, file, (__u64)tag << BYTECODE_BITS | bytecode);
}

/* The hooks store the id of each new stack that has managed frames in managed_stacks[]. */
#define NR_MANAGED_STACKS 1024

/* An object that bpf/futexes/moves.h has seen move, by object_key() of its new address. */
#define NR_MOVED_OBJECTS 2048
#define REUSE_SHIFT	 48

struct moved_object {
	__u64 first;	/* if another object was there before, it has a number above REUSE_SHIFT */
	__u64 checksum; /* of that and the key, so the entry needs no lock */
};
