// SPDX-License-Identifier: BSD-2-Clause
/* HotSpot. Java's own frames are named only if it writes a perf map. */
#include "runtimes/runtime.h"

#define PARK	ANY_OF("Parker::park")
#define ACQUIRE ANY_OF("*AbstractQueuedSynchronizer.acquire(*")

/* Where java.util.concurrent parks a thread that has no work. The JIT may have inlined any of them. */
#define IDLING                                                                                \
	ANY_OF("*$ConditionObject.await*", "*$ConditionNode.block*",                          \
	       "* java.util.concurrent.ThreadPoolExecutor.getTask*", "*BlockingQueue.take(*", \
	       "*BlockingQueue.poll(*", "*$DelayedWorkQueue.*", "*SynchronousQueue*",         \
	       "*LinkedTransferQueue*", "*ForkJoinPool.awaitWork*", "*FutureTask.awaitDone*", \
	       "*CompletableFuture$Signaller.block*")

static const struct activity unseen = {
	.name = "java",
	.what = "parked Java threads, which may wait for a lock or for work",
	.remedy = "jstack shows what each is parked on.",
	.note = "a JVM's threads are parked, which may be idling or a java.util.concurrent lock. jstack tells which",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ IDLE, .calls = CALL_WAIT | CALL_WAIT_BITSET, .frames = ANY_OF("*ConditionObject.await*", "*ConditionNode.block*"),
	  .unless = ACQUIRE, .traits = SLEEP_ON_CONDITION },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*PlatformEvent::park*"),
	  .and_frames = ANY_OF("ObjectMonitor::EnterI", "ObjectMonitor::ReenterI", "ObjectMonitor::enter*",
			       "ObjectMonitor::reenter_internal"),
	  .traits = SLEEP_ON_OWN_WORD | SLEEP_RETRIES },
	{ LOCK(WAIT_USER_LOCK), .frames = PARK,
	  .and_frames = ANY_OF("* java.util.concurrent.locks.Reentrant*", "* java.util.concurrent.locks.StampedLock*"),
	  .traits = SLEEP_ON_OWN_WORD },
	{ IDLE, .frames = PARK, .and_frames = ANY_OF("*CountDownLatch.await*") },
	/* With ACQUIRE on the stack, the thread waits for the queue's lock instead of for work. */
	{ IDLE, .frames = PARK, .and_frames = IDLING, .unless = ACQUIRE },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = PARK, .activity = &unseen },
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF("@libjvm.so"), .has_unnamed_caller = true,
	  .activity = &unseen },

	/* OpenJ9 */
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF("@libj9thr*"), .activity = &unseen },
	{},
};

const struct runtime hotspot_runtime = {
	.plumbing = ANY_OF("os::Platform*", "PlatformEvent::*", "PlatformMonitor::*", "Parker::*",
		"ObjectMonitor::*", "ObjectSynchronizer::*", "SharedRuntime::complete_monitor_*",
		"SharedRuntime::monitor_*", "InterpreterRuntime::monitor*", "Runtime1::monitor*",
		"Unsafe_Park", "Unsafe_Unpark", "_complete_monitor_locking_Java", "Mutex::lock*",
		"Mutex::unlock", "Monitor::wait*", "monitorenter*", "monitorexit*",
		"* jdk.internal.misc.Unsafe.*", "* java.util.concurrent.*"),
	.rules = rules,
};
/* clang-format on */
