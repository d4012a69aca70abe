/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * User stacks. The hooks unwind by rules, one for each address in a file, which user space derives
 * from the file's call frame information. Where a rule is missing, the hook copies the rest of the
 * stack. User space finishes unwinding from the copy, and adds the rules that it needed to the
 * table.
 */
#pragma once

#include "bpf/abi/hash.h"
#include "bpf/abi/maps.h"

#define MAX_USER_FRAMES 96

/* How a user stack ends. */
enum user_status {
	USER_NONE, /* this is no user stack */
	USER_COMPLETE,
	USER_LINK,	 /* its one frame is the id of a user stack that was taken earlier */
	USER_PENDING,	 /* user space has yet to unwind its copy */
	USER_NO_RULE,	 /* the code has no rule that can be followed, and no frame pointer */
	USER_NO_FILE,	 /* its file could not be read */
	USER_UNREADABLE, /* the stack was paged out, or led to no code */
	USER_TOO_DEEP,
	USER_NO_ROOM, /* for a copy, or for another file */
	NR_USER_STATUSES,
};

/*
 * A native frame is one word: a file's id, FRAME_IS_EXACT unless it is a return address, and an
 * offset. managed.h has the other forms.
 */
#define FRAME_OFFSET_BITS 48
#define FRAME_IS_EXACT	  (1ULL << FRAME_OFFSET_BITS)
#define FRAME_FILE_SHIFT  (FRAME_OFFSET_BITS + 1)

/* Also strips arm64's pointer authentication code from a return address. */
#define USER_ADDRESS_MASK (FRAME_IS_EXACT - 1)

/* Part of an address space. */
struct user_mapping {
	__u64 start, end;
	__u64 offset; /* of @start in the file. In anonymous memory, offsets are addresses */
	__u32 file;   /* 0 if it is not executable */
	__u32 is_anonymous;
};

struct saved_register {
	__u64 value;
	__u64 slot; /* if not 0, where @value has yet to be read from */
};

struct user_regs {
	__u64 pc, sp;		      /* @sp is 0 if it is unknown */
	__u64 lr;		      /* on x86 %rdi, where vfork() keeps its return address */
	struct saved_register fp, bx; /* x86's dynamic linker has its frame's base in %rbx */
	__u64 is_exact;		      /* @pc is where the task was stopped, not a return address */
};

/* A return address can lie just past its function, or its mapping. */
static inline __u64 user_code_address(const struct user_regs *regs)
{
	return regs->pc - !regs->is_exact;
}

static inline __u64 user_frame(const struct user_mapping *mapping, const struct user_regs *regs)
{
	return (__u64)mapping->file << FRAME_FILE_SHIFT | (regs->is_exact ? FRAME_IS_EXACT : 0) |
	       ((regs->pc - mapping->start + mapping->offset) & USER_ADDRESS_MASK);
}

enum unwind_kind {
	UNWIND_FROM_SP = 1, /* the CFA (canonical frame address) is a register plus an offset */
	UNWIND_FROM_FP,
	UNWIND_FROM_BX,
	UNWIND_REALIGNED,     /* the CFA is stored at an offset from the frame pointer */
	UNWIND_FRAME_POINTER, /* there is no rule, but there may be a chain of frame records */
	UNWIND_SIGNAL,	      /* the interrupted registers lie at offsets from the stack pointer */
	UNWIND_OUTERMOST,
	UNWIND_UNSUPPORTED,
	UNWIND_NO_FILE,
};

struct unwind_rule {
	__u32 kind;
	__s32 cfa_offset;
	/* Where these are saved, relative to the CFA; 0 if still in their registers. */
	__s32 ra_offset;
	__s16 fp_offset, bx_offset;
};

/* An open-addressed table that only user space writes. */
#define NR_UNWIND_RULES 65536
#define RULE_PROBES	8

struct rule_entry {
	__u64 frame; /* 0 while the slot is free; written last */
	struct unwind_rule rule;
};

static inline __u32 rule_index(__u64 frame, __u32 probe)
{
	return ((frame * HASH_MULTIPLIER >> 32) + probe) % NR_UNWIND_RULES;
}

/*
 * The files that have been seen, by hash. A process's anonymous code counts as one file. Slot 0 is
 * unused.
 *
 * With intervals, user space frees the slot of an unused file in two steps, as it does a stack's
 * id. It first unlists the file, so that no hook finds it any more.
 */
#define FILE_UNLISTED	 2 /* in place of the hash, which is odd */
#define NR_USER_FILES	 4096
#define FILE_PROBES	 16
#define USER_PATH_LENGTH 512

#define LAYOUT_UNKNOWN 0 /* the hooks copy the stack, so that user space examines the process */
#define LAYOUT_NONE    0xffffffff

struct user_file {
	__u64 hash;	     /* 0 while the slot is free */
	__u64 is_in_use;     /* set by each unwinding, and cleared by user space now and then */
	__u64 inode;	     /* 0 for anonymous code */
	__s32 pid, own_pid;  /* of anonymous code: in lockstat's namespace, and in its own */
	__u64 dentry, mount; /* how far the hook has got with the path */
	__u32 uid;
	__u32 size;
	__u32 layout; /* of anonymous code, set by user space: 1 + the index of its managed_layout */
	bool has_runtime; /* set by user space: it wants a copy from each process that runs this file */
	bool is_searched; /* set by user space: its locking functions are listed; see spins.h */
	char names[USER_PATH_LENGTH]; /* the path's components, last first, each with a NUL */
};

static inline __u32 file_slot(__u64 hash, __u32 probe, __u32 nr_files)
{
	return 1 + (__u32)((hash >> 32) + probe) % nr_files;
}

#define MAX_INTERPRETER_ENTRIES 16

/* The native frames in which an interpreter was entered, innermost first; see scripts.h. */
struct interpreter_entries {
	__u32 nr, nr_passed;
	__u32 addresses[MAX_INTERPRETER_ENTRIES]; /* the low half of an address within each */
};

/* Whether the frame that unwinding has just left for @sp is the next of those. */
static __always_inline bool pass_entry(struct interpreter_entries *entries, __u64 sp)
{
	if (entries->nr_passed >= entries->nr || !sp ||
	    (__s32)((__u32)sp - entries->addresses[entries->nr_passed % MAX_INTERPRETER_ENTRIES]) <=
		    0)
		return false;
	entries->nr_passed++;
	return true;
}

#define NR_STACK_COPIES	  240
#define SLEEPER_COPY	  NR_STACK_COPIES /* one more, which only the iterator fills */
#define STACK_COPY_SIZE	  16384
#define MAX_COPY_MAPPINGS 32

enum copy_state {
	COPY_FREE,
	COPY_FILLING,
	COPY_READY,
};

struct user_copy {
	__u32 state;
	__u32 stack; /* the id of the entry that has the frames so far */
	__s32 pid;
	__u32 size, nr_mappings;
	__u32 nr_unloads; /* count_unloads() as the copy was taken; 0 if the layout was not known */
	__u64 base;	  /* the address of @words */
	__u64 thread_pointer, switches;
	struct {
		__u64 hash;
		__s32 pid, own_pid;
		__u32 uid;
	} process; /* as in the user_file of its anonymous code */
	struct user_regs regs;
	struct interpreter_entries entries;
	/* The mappings that @words point into, as the process may be gone when they are needed. */
	struct user_mapping mappings[MAX_COPY_MAPPINGS];
	__u64 words[STACK_COPY_SIZE / sizeof(__u64)];
};

/* Returns false if the word cannot be read. */
typedef bool stack_reader(void *context, __u64 address, __u64 *word);

/* The register that @rule's CFA is relative to, or NULL for the stack pointer. */
static __always_inline struct saved_register *base_register(struct user_regs *regs,
							    const struct unwind_rule *rule)
{
	if (rule->kind == UNWIND_FROM_SP || rule->kind >= UNWIND_SIGNAL)
		return 0;
	return rule->kind == UNWIND_FROM_BX ? &regs->bx : &regs->fp;
}

/* Moves @regs to the caller's frame. Returns USER_NONE, or how the stack ends. */
static __always_inline enum user_status unwind_frame(struct user_regs *regs,
						     const struct unwind_rule *rule,
						     stack_reader *read, void *context)
{
	struct saved_register *from = base_register(regs, rule);
	bool is_guess = rule->kind == UNWIND_FRAME_POINTER;
	__u64 base = regs->sp, cfa, pc = regs->lr;

	if (rule->kind >= UNWIND_OUTERMOST) {
		if (rule->kind == UNWIND_OUTERMOST)
			return USER_COMPLETE;
		return rule->kind == UNWIND_NO_FILE ? USER_NO_FILE : USER_NO_RULE;
	}
	if (from) {
		if (from->slot && !read(context, from->slot, &from->value))
			return USER_UNREADABLE;
		from->slot = 0;
		base = from->value;
	}
	cfa = base + rule->cfa_offset;
	if (rule->kind == UNWIND_REALIGNED) {
		regs->fp.slot = base;
		if (!read(context, cfa, &cfa))
			return USER_UNREADABLE;
	}
	if (!base || cfa < regs->sp || cfa % sizeof(__u64) || (!rule->ra_offset && !pc))
		return USER_NO_RULE;
	if (rule->ra_offset && !read(context, cfa + rule->ra_offset, &pc))
		return is_guess ? USER_NO_RULE : USER_UNREADABLE;
	if (rule->fp_offset)
		regs->fp.slot = cfa + rule->fp_offset;
	if (rule->bx_offset)
		regs->bx.slot = cfa + rule->bx_offset;
	if (rule->kind == UNWIND_SIGNAL && !read(context, cfa, &cfa))
		return USER_UNREADABLE;
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
	/* A frame record can lie anywhere in its frame. */
	cfa = is_guess ? 0 : cfa;
#endif
	regs->pc = pc & USER_ADDRESS_MASK;
	regs->sp = cfa;
	regs->lr = 0;
	regs->is_exact = rule->kind == UNWIND_SIGNAL;
	return USER_NONE;
}

#define FRAME_POINTER_RULE                                   \
	((struct unwind_rule){ .kind = UNWIND_FRAME_POINTER, \
			       .cfa_offset = 16,             \
			       .ra_offset = -8,              \
			       .fp_offset = -16 })

/* A frame in a managed process, on its way through the steps of managed_frames.h. */
struct managed_frame {
	struct unwind_rule rule;
	__u32 form, compile_id;
	__u64 pc_slot; /* where the real return address is, if it has been replaced */
	__u64 pc;      /* in the compiled code, or in the bytecodes */
	__u64 method, caller_sp;
	__u64 words[2];
};

/* A walk over the frames that an interpreter keeps; see scripts.h. */
struct script_walk {
	__u64 frame; /* the next one, or 0 */
	__u64 record;
	__u32 file; /* the process's anonymous code */
	__u32 nr_words;
	__u64 words[3]; /* of the last step */
};

/* The hooks that take user stacks. Each has an unwinder on each CPU. */
enum user_hook {
	USER_HOOK_BEGIN,
	USER_HOOK_END,
	USER_HOOK_SAMPLE,
	USER_HOOK_LEAVE, /* exit and exec */
	USER_HOOK_SWITCH,
	USER_HOOK_RESUME,
	USER_HOOK_LONG_WAIT, /* the same hook, for a sleep that is examined at any level */
	USER_HOOK_SLEEPER,
	USER_HOOK_RELEASE, /* plus an enum stack_writer */
	NR_USER_HOOKS = USER_HOOK_RELEASE + 3,
};

/*
 * A memo of an unwinding: which words of the stack it read. The same registers and the same values
 * in those words give the same frames, so checking them replaces looking up mappings and rules.
 * All CPUs share the memos without a lock. @checksum covers @hash too, so a torn memo never matches.
 */
#define NR_STACK_MEMOS 1024
#define MAX_MEMO_WORDS 114

/* Added to the offset of a word that points into the stack. Its value moves with the stack pointer. */
#define MEMO_WORD_MOVES 0x8000

struct stack_memo {
	__u64 checksum;
	__u64 hash; /* of the frames */
	__u32 tag;  /* a part of the key, to skip other memos without reading the stack */
	__u16 last_offset;
	__u8 nr_words;
	bool used_first_fp;
	bool is_private; /* it has anonymous code, whose file differs for each process */
	__u16 offsets[MAX_MEMO_WORDS]; /* in words from the stack pointer */
} __line_aligned;

#define NR_DATA_RANGES 4
#define WINDOW_SIZE    512

struct user_unwinder {
	struct stack_memo memo; /* of the stack that is being unwound */
	__u64 key, hash;
	__u64 script_hash; /* of an interpreter's frames, which @hash and the memo leave out */
	__u64 first_fp, first_sp;
	bool fits_memo;

	__u64 task, lowest_code;
	struct user_regs regs;
	struct user_mapping mapping;
	struct user_mapping previous; /* that of an earlier frame */
	struct unwind_rule rule;
	struct managed_frame managed;
	struct managed_wait wait;
	struct script_walk script;
	struct interpreter_entries entries;
	struct address_range data[NR_DATA_RANGES]; /* mappings that are known to have no code */
	__u32 copy, nr_data;
	__u32 status, nr_frames;
	bool was_guess; /* the present frame was found by a frame pointer */
	bool has_faulted, has_managed_frames;
	__u64 frames[MAX_FRAMES + 1];

	/* A part of the stack, and the address beyond which no word will be needed, if known. */
	__u64 window_start, window_size, reach;
	char window[WINDOW_SIZE];
} __line_aligned;

/*
 * A user stack that a hook has taken ahead of time, for when the task's memory is out of reach.
 * User space does not know that its id is in use, so with intervals the id is valid only for this
 * many ns.
 */
#define KEPT_STACK_LIFETIME 800000000

struct kept_stack {
	__u64 time, tid_and_id;
};

#define NR_KEPT_STACKS 4096

/* What user space asks of the iterator that copies a sleeping task's stack. */
#define ANY_SLEEP ((__u64)-1)

struct sleeper_request {
	__u64 switches; /* from its task_record, to check that it has not run; or ANY_SLEEP */
	__u32 owner_id; /* if not 0, the thread to describe as the owner */

	bool waits_in_kernel; /* the answer: it sleeps for I/O or a lock of the kernel's */

	/* With user locks, the answer also has these. The signature is 0 outside a futex call. */
	struct futex_call call;
	struct lock_facts facts;
	struct task_name owner, owners_process;
};

/* What user space asks of the iterator that reads a process's memory. */
struct memory_request {
	__u64 space; /* the hash of its anonymous code, to check that it is the same process */
	__u64 address;
	__u32 size;
	__u32 thread_id; /* if not 0, nothing is read, and the answer is about that thread */
	__s32 pid;
	__s32 error; /* the answer: EBUSY if its mmap_lock is held, and ESRCH if it is gone */
	struct user_regs regs; /* with which the thread last entered the kernel */
	char bytes[4096];
};
