// SPDX-License-Identifier: BSD-2-Clause
/* HotSpot: which of its sleeps are waits for locks, and what to advise. The other files here read it. */
#include "runtimes/hotspot/conditions.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/hotspot/names.h"

#define JAVA	ANY_OF("@java")
#define LIBJVM	ANY_OF("@libjvm.so")
#define PARK	ANY_OF("jdk.internal.misc.Unsafe.park")
#define WAITING "jdk.internal.misc.Unsafe.park", "java.lang.Object.wait*"
#define LOCKS	"java.util.concurrent.locks."
#define READING ANY_OF("*$ReadLock.*", "*.StampedLock.acquireRead")

/* Where the threads of a pool wait for work. They wake each other, but that is no taking of turns. */
#define IDLE_WORKERS                                                                         \
	ANY_OF("*ThreadPoolExecutor.getTask", "java.util.concurrent.ForkJoinPool.awaitWork", \
	       "java.util.concurrent.ForkJoinPool.runWorker",                                \
	       "*QueuedThreadPool$Runner.idleJobPoll",                                       \
	       "*ReservedThreadExecutor$ReservedThread.reservedWait",                        \
	       "*ReservedThreadExecutor$ReservedThread.waitForTask")

#define RESOURCE_POOLS \
	ANY_OF("com.zaxxer.hikari.util.ConcurrentBag.borrow", "*GenericObjectPool.borrowObject")

#define LOGGERS                                                                          \
	"ch.qos.logback.*", "org.apache.logging.*", "org.apache.log4j.*", "org.slf4j.*", \
		"org.apache.commons.logging.*", "org.apache.juli.*", "org.jboss.logmanager.*"

static const struct activity unread = {
	.name = "java",
	.what = "parked Java threads, which may wait for a lock or for work",
	.remedy = "Their JVM could not be read. jstack shows what each is parked on.",
	.note = "a JVM could not be read, and its parked threads may be idle or wait for a java.util.concurrent lock. jstack tells which",
};

static const struct activity virtual_threads = {
	.name = "virtual-threads",
	.what = "the waits of Java's virtual threads, which leave their carrier threads",
	.remedy = "jcmd PID Thread.dump_to_file shows where each waits.",
	.is_unbounded = true,
	.note = "a JVM has virtual threads. Their waits are here only while they keep their carrier thread",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ SPINNING, .frames = ANY_OF("ObjectMonitor::TrySpin*", "ObjectMonitor::try_spin*", "ObjectMonitor::short_fixed_spin"), .is_taken_by_method = true },
	{ SPINNING, .frames = ANY_OF(LOCKS "Reentrant*", LOCKS "StampedLock.*") },
	{ RUNNING, .frames = LIBJVM },
	{ RUNNING, .frames = ANY_OF("java.util.concurrent.*") },

	/*
	 * A thread can meet a safepoint on its way into a lock's wait, or out of that. From JDK 13 on it
	 * then sleeps on a bare futex. Before, it parks on a mutex of the JVM's as it does on a monitor.
	 */
	{ PAUSE, .innermost = ANY_OF("syscall"), .frames = LIBJVM, .within = JAVA },
	{ PAUSE, .frames = ANY_OF("SafepointSynchronize::block"), .within = JAVA },

	{ LOCK(WAIT_USER_LOCK), .flags = ON_MONITOR, .frames = ANY_OF("InstanceKlass::initialize_impl"),
	  .name = "class initialization", .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_LOCK), .flags = ON_MONITOR, .traits = SLEEP_STORES_OWNER | SLEEP_RETRIES },
	{ LOCK(WAIT_USER_LOCK), .frames = PARK, .objects = ANY_OF(LOCKS "ReentrantLock$*"),
	  .class_name = "ReentrantLock", .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_READ), .frames = READING, .objects = ANY_OF(LOCKS "ReentrantReadWriteLock$*"),
	  .class_name = "ReentrantReadWriteLock", .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_WRITE), .frames = PARK, .objects = ANY_OF(LOCKS "ReentrantReadWriteLock$*"),
	  .class_name = "ReentrantReadWriteLock", .traits = SLEEP_STORES_OWNER },
	{ LOCK(WAIT_USER_READ), .frames = READING, .objects = ANY_OF(LOCKS "StampedLock"), .class_name = "StampedLock" },
	{ LOCK(WAIT_USER_WRITE), .frames = PARK, .objects = ANY_OF(LOCKS "StampedLock"), .class_name = "StampedLock" },
	/* Any other synchronizer that has an owner. */
	{ LOCK(WAIT_USER_LOCK), .flags = ON_OBJECT | HAS_OWNER, .frames = PARK, .traits = SLEEP_STORES_OWNER },

	/* The object was not read: the JVM was not known yet, or its collector had moved the object. */
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*PlatformEvent::park*"),
	  .and_frames = ANY_OF("ObjectMonitor::EnterI", "ObjectMonitor::ReenterI", "ObjectMonitor::enter*",
			       "ObjectMonitor::reenter_internal"),
	  .traits = SLEEP_ON_OWN_WORD | SLEEP_RETRIES, .may_be_partial = true },
	{ LOCK(WAIT_USER_READ), .frames = PARK, .and_frames = READING, .traits = SLEEP_ON_OWN_WORD, .may_be_partial = true },
	{ LOCK(WAIT_USER_WRITE), .frames = PARK, .and_frames = ANY_OF("*$WriteLock.*", "*.StampedLock.acquireWrite"),
	  .traits = SLEEP_ON_OWN_WORD, .may_be_partial = true },
	{ LOCK(WAIT_USER_LOCK), .frames = PARK, .and_frames = ANY_OF(LOCKS "ReentrantLock*"), .traits = SLEEP_ON_OWN_WORD, .may_be_partial = true },

	{ POOL, .frames = ANY_OF(WAITING), .within = RESOURCE_POOLS },
	{ IDLE, .frames = PARK, .within = IDLE_WORKERS, .unless_within = ANY_OF("java.util.concurrent.ForkJoinTask.doExec") },
	{ UNCLASSIFIED, .frames = PARK, .objects = ANY_OF("java.util.concurrent.Semaphore$*"), .activity = &activity_condition,
	  .traits = SLEEP_ON_CONDITION },
	{ IDLE, .frames = PARK, .objects = ANY_OF("*.CountDownLatch$Sync", "*.FutureTask", "*.CompletableFuture$Signaller") },
	{ IDLE, .frames = ANY_OF(WAITING), .traits = SLEEP_ON_CONDITION },
	{ IDLE, .frames = ANY_OF("java.lang.Thread.sleep*", "java.lang.ref.Reference.waitForReferencePendingList",
				 "JVM_Sleep*", "JVM_MonitorWait") },
	{ UNCLASSIFIED, .frames = LIBJVM, .and_frames = JAVA, .has_unnamed_caller = true, .activity = &unread },

	/* Any other sleep in the JVM, but for malloc's and stdio's locks. Only its own threads idle there. */
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = LIBJVM, .within = ANY_OF("@anonymous"), .activity = &unread },
	{ IDLE, .calls = CALL_WAIT_BITSET, .frames = LIBJVM, .unless_within = JAVA, .needs_caller = true },
	{ PAUSE, .frames = LIBJVM, .unless = ANY_OF("__lll_lock_wait_private"), .needs_caller = true },

	/* OpenJ9 */
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF("@libj9thr*"), .activity = &unread },
	{},
};

static const struct lock_advice advice[] = {
	{ .within = RESOURCE_POOLS, .type = WAIT_USER_RESOURCE,
	  .text = "Its size is HikariCP's maximumPoolSize, or Commons Pool's maxTotal." },
	{ .taken_by = ANY_OF(LOGGERS, "java.util.logging.*"),
	  .text = "Threads take turns at a logging appender, which writes with its lock held.",
	  .remedy = "Log less, or through an asynchronous appender that does not block." },
	{ .locks = ANY_OF("class initialization"),
	  .text = "Threads wait for a class's static initializer.",
	  .remedy = "Shorten it, or use the class once before the load comes." },
	{ .taken_by = ANY_OF("*ClassLoader*.loadClass*", "java.lang.Class.forName*"),
	  .text = "Threads take turns at loading a class. One that is not found is searched for each time.",
	  .remedy = "Look classes and service providers up once, and keep the result." },
	{ .taken_by = ANY_OF("java.util.concurrent.ConcurrentHashMap*"),
	  .text = "Keys share a bin of a ConcurrentHashMap, which stays locked while compute's or merge's function runs.",
	  .remedy = "Call get() first, keep that function short, or store a future and compute outside the map." },
	{ .taken_by = ANY_OF("java.util.Hashtable*", "java.util.Collections$Synchronized*", "java.util.Vector*"),
	  .text = "This collection has one lock for all its operations.",
	  .remedy = "Use a ConcurrentHashMap or another collection of java.util.concurrent." },
	{ .taken_by = ANY_OF("java.security.SecureRandom.*", "sun.security.provider.NativePRNG*",
			     "sun.security.provider.SecureRandom.*"),
	  .text = "Threads share a SecureRandom. UUID.randomUUID() has one, and all default ones share their source.",
	  .remedy = "Give each thread its own SecureRandom.getInstance(\"DRBG\"), or use ThreadLocalRandom where no secret is made." },
	{ .taken_by = ANY_OF("java.io.PrintStream.*"),
	  .text = "Threads take turns at a PrintStream, such as System.out, also while it is flushed.",
	  .remedy = "Print less, or hand the lines to one thread that writes them." },
	{ SPINS_BEFORE_SLEEPING, .within = ANY_OF("ObjectMonitor::*", LOCKS "*") },
	{},
};

static bool is_jvm(const struct program *file)
{
	return name_matches(file->name, "libjvm.so");
}

static const struct managed_ops managed = {
	.is_in = is_jvm,
	.language = "java",
	.open = jvm_open,
	.close = jvm_close,
	.find_layout = jvm_find_layout,
	.name_frames = jvm_name_frames,
	.name_class = jvm_name_class,
	.name_thread = jvm_name_thread,
	.lock_of_condition = jvm_lock_of_condition,
	.list_queued = jvm_list_queued,
	.has_threadless_waits = jvm_has_virtual_threads,
	.threadless = &virtual_threads,
};

const struct runtime hotspot_runtime = {
	.plumbing = ANY_OF("os::Platform*", "PlatformEvent::*", "PlatformMonitor::*", "Parker::*",
		"Mutex::lock*", "Mutex::unlock", "Monitor::wait*", "Monitor::lock*", "Monitor::ILock*",
		"java.util.concurrent.locks.*", "jdk.internal.misc.*", "java.lang.Object.wait*", "java.lang.Thread.sleep*",
		"java.lang.VirtualThread.park*", "java.lang.System$*.park*", "java.lang.invoke.*", "*$$Lambda.*",
		"java.util.concurrent.ForkJoinPool.*anagedBlock", "org.eclipse.jetty.util.thread.AutoLock*",
		"org.eclipse.jetty.util.thread.Locker*", "java.util.concurrent.Semaphore*", "java.util.concurrent.SynchronousQueue*",
		"java.util.concurrent.LinkedTransferQueue*", "com.zaxxer.hikari.*", "org.apache.commons.pool2.*", "org.apache.commons.dbcp2.*"),
	.machine = ANY_OF("@libjvm.so", "*JavaMain", "@libjava.so", "@libnio.so", "@libnet.so", "@libzip.so",
		"@libjimage.so"),
	.libraries = ANY_OF("java.*", "jdk.*", "sun.*", "com.sun.crypto.*", "com.sun.org.*", "com.sun.proxy.*",
		"com.sun.jmx.*", "com.sun.net.*", "javax.crypto.*", "javax.net.*", "javax.security.*", "javax.xml.*",
		"javax.management.*", "javax.naming.*", LOGGERS),
	.rules = rules,
	.advice = advice,
	.locking_code = (const struct locking_code[]){ { .functions = ANY_OF("_ZN13ObjectMonitor*Spin*", "_ZN13ObjectMonitor*_spin*", "SpinPause") }, {} },
	.managed = &managed,
};
/* clang-format on */
