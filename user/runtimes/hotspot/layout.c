// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/layout.h"

#include <sys/param.h>

#include "bpf/abi/managed_locks.h"
#include "runtimes/hotspot/classes.h"
#include "runtimes/hotspot/counters.h"

#define WELL_KNOWN(name)                                                          \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" #name "_klass_knum)]", \
		"SystemDictionary::_well_known_klasses[SystemDictionary::" #name "_klass_knum]"

#define MAX_WELL_KNOWN 256

/* What the tables leave out. In words from an interpreted frame's frame pointer: */
#define CALLER_SP_SLOT (-1)
#define METHOD_SLOT    (-3)
#ifdef __aarch64__
#define BYTECODE_SLOT (-9)
#else
#define BYTECODE_SLOT (-8)
#endif

#define COMPACT_CLASS_BIT 42
#define ZGC_ADDRESS_BITS  42 /* before it had generations, its colors were above these */
#define CLASS_IS_LINKED	  2

/* A thread that waits for a class to be initialized stays runnable. */
#define STATUS_RUNNABLE 0x5
#define STATUS_BLOCKED	0x401

/* From this version on, an array's bytes need not be aligned to a word. */
#define PACKS_ARRAYS 23

/* How far from the thread pointer the C library keeps the values of pthread_setspecific(). */
#define MAX_SLOT_DISTANCE 4096

void *jvm_open(struct process_memory *memory, const struct program *library, uint64_t bias)
{
	struct jvm *jvm = xcalloc(1, sizeof(*jvm));

	jvm->memory = memory;
	if (!vm_tables_read(&jvm->tables, memory, library, bias)) {
		jvm_close(jvm);
		return NULL;
	}
	return jvm;
}

void jvm_close(void *vm)
{
	struct jvm *jvm = vm;

	vm_tables_free(&jvm->tables);
	map_free(&jvm->fields);
	free(jvm);
}

static struct managed_field part_of(struct managed_field whole, unsigned int offset,
				    unsigned int size)
{
	return (struct managed_field){ .offset = whole.offset + offset,
				       .size = whole.size ? size : 0 };
}

static struct managed_field member_of(struct managed_field whole, struct managed_field member)
{
	return part_of(whole, member.offset, member.size);
}

static bool find_heaps(struct jvm *jvm)
{
	struct managed_code *code = &jvm->layout.code;
	struct vm_tables *tables = &jvm->tables;
	const struct managed_field memory = vm_field(tables, "CodeHeap::_memory");
	const struct managed_field map = vm_field(tables, "CodeHeap::_segmap");
	const struct managed_field low = vm_field(tables, "VirtualSpace::_low_boundary");
	const struct managed_field high = vm_field(tables, "VirtualSpace::_high_boundary");
	uint64_t heaps = vm_value(tables, "CodeCache::_heaps");
	uint64_t items = jvm_read(jvm, heaps, vm_field(tables, "GrowableArray<int>::_data"));
	uint64_t nr =
		jvm_read(jvm, heaps,
			 vm_field(tables, "GrowableArrayBase::_len", "GenericGrowableArray::_len"));

	code->start = vm_value(tables, "CodeCache::_low_bound");
	code->block_header_size = vm_size_of(tables, "HeapBlock");
	for (uint32_t i = 0; i < MIN(nr, MAX_CODE_HEAPS); i++) {
		uint64_t heap = memory_word(jvm->memory, items + i * sizeof(uint64_t));

		code->heaps[i] =
			(struct code_heap){ .start = jvm_read(jvm, heap, member_of(memory, low)),
					    .end = jvm_read(jvm, heap, member_of(memory, high)),
					    .segment_map =
						    jvm_read(jvm, heap, member_of(map, low)) };
		code->segment_shift =
			jvm_read(jvm, heap, vm_field(tables, "CodeHeap::_log2_segment_size")) % 32;
		if (code->heaps[i].end - code->start > 1ULL << CODE_OFFSET_BITS)
			return false;
	}
	return nr && nr <= MAX_CODE_HEAPS;
}

static bool find_interpreter(struct jvm *jvm)
{
	struct managed_code *code = &jvm->layout.code;
	struct vm_tables *tables = &jvm->tables;
	uint64_t queue = vm_value(tables, "AbstractInterpreter::_code");

	code->interpreter.start = jvm_read(jvm, queue, vm_field(tables, "StubQueue::_stub_buffer"));
	code->interpreter.end = code->interpreter.start +
				jvm_read(jvm, queue, vm_field(tables, "StubQueue::_buffer_limit"));
	code->entry_return = vm_value(tables, "StubRoutines::_call_stub_return_address");
	code->caller_sp_slot = CALLER_SP_SLOT;
	code->method_slot = METHOD_SLOT;
	code->bytecode_slot = BYTECODE_SLOT;
	return code->interpreter.start && code->entry_return;
}

static void find_blobs(struct vm_tables *tables, struct managed_code *code)
{
	code->method_header_size = vm_size_of(tables, "nmethod");
	code->header_size = vm_field(tables, "CodeBlob::_header_size");
	code->frame_words = vm_field(tables, "CodeBlob::_frame_size");
	code->frame_complete = vm_field(tables, "CodeBlob::_frame_complete_offset");
	code->code_start = vm_field(tables, "CodeBlob::_code_begin", "CodeBlob::_code_offset");
	code->compile_id = vm_field(tables, "nmethod::_compile_id");
	code->saved_pc = vm_field(tables, "nmethod::_orig_pc_offset");
	code->deopt_handlers[0] = vm_field(tables, "CompiledMethod::_deopt_handler_begin",
					   "nmethod::_deopt_handler_offset");
	code->deopt_handlers[1] = vm_field(tables, "CompiledMethod::_deopt_mh_handler_begin",
					   "nmethod::_deopt_mh_handler_offset");
}

/* Only a collection unloads classes, so the number of those will do if there is no counter. */
static uint64_t find_unloads(struct vm_tables *tables)
{
	return vm_find_counter(tables, "java.cls.unloadedClasses") ?:
		       vm_value(tables, "Universe::_collectedHeap") +
			       vm_field(tables, "CollectedHeap::_total_collections").offset;
}

static void find_methods(struct vm_tables *tables, struct jvm_methods *methods)
{
	methods->is_used = vm_field(tables, "HeapBlock::Header::_used");
	methods->method = vm_field(tables, "CompiledMethod::_method", "nmethod::_method");
	methods->immutable = vm_optional_field(tables, "nmethod::_immutable_data");
	methods->mutable = vm_optional_field(tables, "CodeBlob::_mutable_data");
	methods->places = vm_field(tables, "nmethod::_scopes_pcs_offset");
	methods->scopes = vm_field(tables, "CompiledMethod::_scopes_data_begin",
				   "nmethod::_scopes_data_offset");
	methods->places_end = methods->scopes;
	if (!methods->immutable.size)
		methods->places_end = vm_field(tables, "nmethod::_dependencies_offset");
	methods->metadata = vm_field(tables, methods->mutable.size ? "CodeBlob::_relocation_size" :
								     "nmethod::_metadata_offset");
	methods->place_pc = vm_field(tables, "PcDesc::_pc_offset");
	methods->place_scope = vm_field(tables, "PcDesc::_scope_decode_offset");
	methods->place_size = vm_size_of(tables, "PcDesc");
}

static void find_bodies(struct vm_tables *tables, struct managed_code *code)
{
	code->body_header_size = vm_size_of(tables, "ConstMethod");
	code->method_body = vm_field(tables, "Method::_constMethod");
	code->body_constants = vm_field(tables, "ConstMethod::_constants");
	code->body_name = vm_field(tables, "ConstMethod::_name_index");
	code->body_size = vm_field(tables, "ConstMethod::_code_size");
	code->constants_class = vm_field(tables, "ConstantPool::_pool_holder");
}

static void find_classes(struct vm_tables *tables, struct jvm_classes *classes)
{
	classes->constants_size = vm_size_of(tables, "ConstantPool");
	classes->constants = vm_field(tables, "InstanceKlass::_constants");
	classes->body_flags = vm_field(tables, "ConstMethod::_flags", "ConstMethod::_flags._flags");
	classes->source_in_class =
		vm_optional_field(tables, "InstanceKlass::_source_file_name_index");
	classes->source_in_constants =
		vm_optional_field(tables, "ConstantPool::_source_file_name_index");
	classes->field_array = vm_optional_field(tables, "InstanceKlass::_fields");
	classes->field_stream = vm_optional_field(tables, "InstanceKlass::_fieldinfo_stream");
	classes->nr_fields = vm_optional_field(tables, "InstanceKlass::_java_fields_count");
	classes->state = part_of(vm_field(tables, "InstanceKlass::_init_state"), 0, 1);
	classes->array_bytes = vm_field(tables, "Array<u1>::_data");
}

static void find_references(struct vm_tables *tables, struct managed_objects *objects)
{
	bool is_zgc = vm_flag(tables, "UseZGC", false);

	objects->has_color_shift =
		is_zgc && vm_flag(tables, "ZGenerational", true) &&
		vm_optional_field(tables, "ZGlobalsForVMStructs::_ZPointerLoadShift").size;
	objects->address_mask = UINT64_MAX;
	if (is_zgc && !objects->has_color_shift)
		objects->address_mask = (1ULL << ZGC_ADDRESS_BITS) - 1;
	objects->has_handles = vm_optional_field(tables, "OopHandle::_obj").size;
	if (!vm_flag(tables, "UseCompressedOops", false))
		return;
	objects->reference_base =
		vm_value(tables, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
			 "Universe::_narrow_oop._base");
	objects->reference_shift =
		vm_value(tables, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
			 "Universe::_narrow_oop._shift") %
		32;
}

static void find_headers(struct vm_tables *tables, struct managed_objects *objects)
{
	objects->header_has_monitor = !vm_flag(tables, "UseObjectMonitorTable", false);
	objects->object_class = vm_field(tables, "oopDesc::_metadata._klass");
	if (!vm_flag(tables, "UseCompressedClassPointers", true))
		return;
	objects->object_class.size = sizeof(uint32_t);
	objects->class_base = vm_value(tables, "CompressedKlassPointers::_base",
				       "CompressedKlassPointers::_narrow_klass._base",
				       "Universe::_narrow_klass._base");
	objects->class_shift = vm_value(tables, "CompressedKlassPointers::_shift",
					"CompressedKlassPointers::_narrow_klass._shift",
					"Universe::_narrow_klass._shift") %
			       32;
	if (vm_flag(tables, "UseCompactObjectHeaders", false)) {
		objects->object_class = (struct managed_field){ .size = sizeof(uint64_t) };
		objects->class_first_bit = COMPACT_CLASS_BIT;
	}
}

static void find_objects(struct vm_tables *tables, struct managed_objects *objects)
{
	find_references(tables, objects);
	find_headers(tables, objects);
	objects->class_name = vm_field(tables, "Klass::_name");
	objects->name_length = vm_field(tables, "Symbol::_length");
	objects->name_text = vm_field(tables, "Symbol::_body");
	objects->name_hash = vm_optional_field(tables, "Symbol::_identity_hash");
	if (!objects->name_hash.size)
		objects->name_hash = part_of(vm_field(tables, "Symbol::_hash_and_refcount"),
					     sizeof(uint16_t), sizeof(uint16_t));
	objects->class_base_class = part_of(vm_field(tables, "Klass::_primary_supers[0]"),
					    sizeof(uint64_t), sizeof(uint64_t));
	objects->mirror_class = vm_value(tables, WELL_KNOWN(Class));
	objects->mirrored_class =
		(struct managed_field){ .offset =
						vm_value(tables, "java_lang_Class::_klass_offset"),
					.size = sizeof(uint64_t) };
	objects->monitor_object = vm_field(tables, "ObjectMonitor::_object");
	objects->monitor_owner = vm_field(tables, "ObjectMonitor::_owner");
}

static void find_threads(struct vm_tables *tables, struct managed_threads *threads)
{
	const struct managed_field locked = vm_optional_field(tables, "JavaThread::_lock_stack");

	threads->list =
		vm_address(tables, "Threads::_thread_list", "ThreadsSMRSupport::_java_thread_list");
	threads->next = vm_optional_field(tables, "JavaThread::_next");
	threads->list_length = vm_optional_field(tables, "ThreadsList::_length");
	threads->list_items = vm_optional_field(tables, "ThreadsList::_threads");
	threads->os_thread = vm_field(tables, "JavaThread::_osthread", "Thread::_osthread");
	threads->tid = part_of(vm_field(tables, "OSThread::_thread_id"), 0, sizeof(uint32_t));
	threads->stack_end = vm_field(tables, "JavaThread::_stack_base", "Thread::_stack_base");
	threads->stack_size = vm_field(tables, "JavaThread::_stack_size", "Thread::_stack_size");
	threads->entering_monitor = vm_field(tables, "JavaThread::_current_pending_monitor",
					     "Thread::_current_pending_monitor");
	threads->waiting_monitor = vm_field(tables, "JavaThread::_current_waiting_monitor",
					    "Thread::_current_waiting_monitor");
	threads->owner_id = vm_optional_field(tables, "JavaThread::_monitor_owner_id");
	threads->locked_top = member_of(locked, vm_optional_field(tables, "LockStack::_top"));
	threads->locked_first = member_of(locked, vm_optional_field(tables, "LockStack::_base[0]"));
	threads->object = vm_field(tables, "JavaThread::_threadObj");
	threads->running_object =
		vm_field(tables, "JavaThread::_vthread", "JavaThread::_threadObj");
	threads->statuses_of_waiters[0] = STATUS_RUNNABLE;
	threads->statuses_of_waiters[1] = STATUS_BLOCKED;
}

/* The tables name only a few of the classes that the JVM keeps in one array, from Object on. */
static uint64_t find_well_known(struct jvm *jvm, const char *wanted)
{
	uint64_t first = vm_address(&jvm->tables, WELL_KNOWN(Object));
	char name[MANAGED_NAME_SIZE];

	for (int i = 0; i < MAX_WELL_KNOWN; i++) {
		uint64_t class = memory_word(jvm->memory, first + i * sizeof(uint64_t));

		if (class && jvm_class_name(jvm, class, name) && !strcmp(name, wanted))
			return class;
	}
	return 0;
}

/* The field's size is 0 if @class has none of that name. */
static struct managed_field java_field(struct jvm *jvm, uint64_t class, const char *name,
				       unsigned int size)
{
	uint16_t offset = class ? jvm_field_offset(jvm, class, name) : 0;

	return (struct managed_field){ .offset = offset, .size = offset ? size : 0 };
}

static bool find_java_fields(struct jvm *jvm)
{
	struct managed_threads *threads = &jvm->layout.threads;
	struct managed_objects *objects = &jvm->layout.objects;
	uint64_t thread = vm_value(&jvm->tables, WELL_KNOWN(Thread)), has_status = thread;
	uint64_t string = vm_value(&jvm->tables, WELL_KNOWN(String));
	unsigned int reference = vm_flag(&jvm->tables, "UseCompressedOops", false) ? 4 : 8;

	objects->owned_class =
		find_well_known(jvm, "java.util.concurrent.locks.AbstractOwnableSynchronizer");
	objects->owned_by =
		java_field(jvm, objects->owned_class, "exclusiveOwnerThread", reference);
	threads->blocker = java_field(jvm, thread, "parkBlocker", reference);
	threads->native_thread = java_field(jvm, thread, "eetop", sizeof(uint64_t));
	threads->status_holder = java_field(jvm, thread, "holder", reference);
	if (threads->status_holder.size) {
		has_status = find_well_known(jvm, "java.lang.Thread$FieldHolder");
		threads->holder_class = has_status;
		jvm->virtual_thread_class = find_well_known(jvm, "java.lang.VirtualThread");
	}
	threads->status = java_field(jvm, has_status, "threadStatus", sizeof(uint32_t));
	jvm->thread_name = java_field(jvm, thread, "name", reference);
	jvm->string_bytes = java_field(jvm, string, "value", reference);
	jvm->string_coder = java_field(jvm, string, "coder", sizeof(uint8_t));
	jvm->array_length =
		part_of(objects->object_class, objects->object_class.size, sizeof(uint32_t));
	jvm->array_start = jvm->array_length.offset + jvm->array_length.size;
	if (jvm->version < PACKS_ARRAYS)
		jvm->array_start = roundup(jvm->array_start, sizeof(uint64_t));
	return objects->owned_by.size && threads->blocker.size && threads->native_thread.size &&
	       threads->status.size && objects->mirrored_class.offset;
}

/* The JVM's own threads are of subclasses, but its oldest is a plain JavaThread. */
static uint64_t find_oldest_thread(struct jvm *jvm)
{
	uint64_t oldest = managed_thread_at(jvm_view(jvm), 0, 0), next;

	for (uint32_t i = 1; jvm->layout.threads.next.size && i < MAX_MANAGED_THREADS &&
			     (next = managed_thread_at(jvm_view(jvm), i, oldest));
	     i++)
		oldest = next;
	return oldest;
}

static bool has_stack(const struct jvm *jvm, uint64_t thread, uint64_t sp)
{
	const struct managed_threads *threads = &jvm->layout.threads;

	return jvm_read(jvm, thread, threads->stack_end) - sp <
	       jvm_read(jvm, thread, threads->stack_size);
}

/* This checks the layout. It also fails while a concurrent collector is moving the object. */
static bool object_leads_back(const struct jvm *jvm, uint64_t thread)
{
	const struct managed_threads *threads = &jvm->layout.threads;
	uint64_t object = read_root(jvm_view(jvm), thread, threads->object);

	return jvm_read(jvm, object, threads->native_thread) == thread;
}

/* The JVM gives each thread's address to pthread_setspecific(), which keeps it at the same place in all. */
static bool find_thread_slot(struct jvm *jvm, const struct managed_sample *sample)
{
	struct managed_threads *threads = &jvm->layout.threads;

	threads->vtable = memory_word(jvm->memory, find_oldest_thread(jvm));
	for (int i = 0; threads->vtable && i < 2 * MAX_SLOT_DISTANCE / (int)sizeof(uint64_t); i++) {
		uint64_t thread;

		threads->slot = (i % 2 ? -1 - i / 2 : i / 2) * (int64_t)sizeof(uint64_t);
		thread = managed_thread_of(jvm_view(jvm), sample->thread_pointer);
		/* Any further copy of the address may be on this one thread's stack. */
		if (thread && has_stack(jvm, thread, sample->sp))
			return object_leads_back(jvm, thread);
	}
	return false;
}

const struct managed_layout *jvm_find_layout(void *vm, const struct managed_sample *sample)
{
	struct jvm *jvm = vm;
	struct vm_tables *tables = &jvm->tables;
	struct managed_layout *layout = &jvm->layout;
	uint64_t nr_failures = jvm->memory->nr_failures;

	*layout = (struct managed_layout){};
	jvm->version = vm_value(tables, "Abstract_VM_Version::_vm_major_version");
	find_blobs(tables, &layout->code);
	find_bodies(tables, &layout->code);
	find_methods(tables, &jvm->methods);
	find_classes(tables, &jvm->classes);
	find_objects(tables, &layout->objects);
	find_threads(tables, &layout->threads);
	if (!find_heaps(jvm) || !find_interpreter(jvm) || tables->lacks_entry ||
	    jvm->memory->nr_failures != nr_failures || !find_java_fields(jvm) ||
	    !find_thread_slot(jvm, sample))
		return NULL;
	layout->code.unloads = find_unloads(tables);
	vm_tables_free(tables);
	return layout;
}

bool jvm_has_virtual_threads(void *vm)
{
	const struct jvm *jvm = vm;

	return jvm->virtual_thread_class &&
	       jvm_read(jvm, jvm->virtual_thread_class, jvm->classes.state) > CLASS_IS_LINKED;
}
