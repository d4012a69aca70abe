// SPDX-License-Identifier: BSD-2-Clause
import java.lang.reflect.Method;
import java.security.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * Stages cold|hot: prints a line, and then sets up the scenes that each line of its input names. In a scene, the thread
 * "o:SCENE" holds a lock for ever, and threads "w:SCENE" wait for it. Once they do, it prints their stacks and "done".
 */
public class Stages {
	static final List<String> KINDS = List.of("monitor", "twin", "method", "static", "reentrant", "read", "write",
						  "stamped-read", "stamped-write");
	static final List<Thread> waiters = new ArrayList<>();
	static volatile boolean isHeld;

	static class Ledger {
	}

	static final Semaphore gate = new Semaphore(0);
	static Thread atGate;

	static class Settings {
		static {
			hold();
		}
	}

	static native void callBack(Runnable body);

	static native void protect();

	static volatile boolean isProtecting;
	static Thread protector;

	static void hold() {
		isHeld = true;
		for (;;)
			Locks.pause(1_000_000);
	}

	static Thread start(String name, Runnable body) {
		return Locks.start(name, Executors.callable(body));
	}

	static boolean waitsForLock(Thread thread) {
		return thread.getState() == Thread.State.BLOCKED ||
		       (thread.getState() == Thread.State.WAITING && LockSupport.getBlocker(thread) != null);
	}

	static Thread await(Thread thread) {
		while (!waitsForLock(thread))
			Locks.pause(1);
		waiters.add(thread);
		return thread;
	}

	static void own(String scene, Runnable body) {
		isHeld = false;
		start("o:" + scene, body);
		while (!isHeld)
			Locks.pause(1);
	}

	static void queue(String scene, Runnable owner, Runnable waiter) {
		own(scene, owner);
		await(start("w:" + scene, waiter));
	}

	/** For a lock of a library, which calls back into @body. */
	static void share(String scene, Runnable body) {
		queue(scene, body, body);
	}

	static void enter(Object monitor, Runnable body) {
		synchronized (monitor) {
			body.run();
		}
	}

	static void deadlock() {
		Object ledger = new Ledger();
		Lock lock = new ReentrantLock();
		Phaser both = new Phaser(2);
		Thread first = start("w:settlement-of-the-day-\u00e9", () -> enter(ledger, () -> {
			both.arriveAndAwaitAdvance();
			lock.lock();
		}));
		Thread second = start("w:reconciliation-\u4e2d\ud83d\udd12", () -> {
			lock.lock();
			both.arriveAndAwaitAdvance();
			enter(ledger, () -> {});
		});

		while (!((ReentrantLock)lock).hasQueuedThreads() || second.getState() != Thread.State.BLOCKED)
			Locks.pause(1);
		await(first);
		await(second);
	}

	/** The thread that notifies keeps the monitor. */
	static void notified() {
		Thread waiter = start("w:notified", () -> Locks.awaitBell(0));

		while (waiter.getState() != Thread.State.WAITING)
			Locks.pause(1);
		Locks.pause(100);
		own("notified", () -> Locks.ring(Stages::hold));
		await(waiter);
	}

	/** Likewise at a condition. */
	static void signalled() {
		Lock lock = new ReentrantLock();
		Condition condition = lock.newCondition();
		Thread waiter = start("w:signalled", () -> Locks.lock(lock, condition::awaitUninterruptibly));

		while (LockSupport.getBlocker(waiter) != condition || waiter.getState() != Thread.State.WAITING)
			Locks.pause(1);
		Locks.pause(100);
		own("signalled", () -> Locks.lock(lock, () -> {
			condition.signal();
			hold();
		}));
		await(waiter);
	}

	static final Object[] youngMonitors = new Object[2];
	static final Lock[] youngLocks = new Lock[2];

	/** Each time, it first has the collector move the four locks, and then adds a waiter for each. */
	static void moving() {
		if (youngLocks[0] != null) {
			System.gc();
		}
		for (int i = 0; i < 2; i++) {
			if (youngLocks[i] == null) {
				Object monitor = youngMonitors[i] = new ArrayDeque<Object>();
				Lock lock = youngLocks[i] = new ReentrantLock(true);

				own("moving", () -> enter(monitor, () -> Locks.lock(lock, Stages::hold)));
			}
			Object monitor = youngMonitors[i];

			await(start("w:moving-" + i, () -> enter(monitor, () -> {})));
			await(start("w:moving-" + (2 + i), youngLocks[i]::lock));
		}
	}

	static void crowd(int nr) {
		Object monitor = new Ledger();
		Lock lock = new ReentrantLock();
		List<Thread> all = new ArrayList<>();

		own("crowd", () -> enter(monitor, () -> Locks.lock(lock, Stages::hold)));
		for (int i = 0; i < nr; i++)
			all.add(start("w:crowd", i % 2 == 0 ? lock::lock : () -> enter(monitor, () -> {})));
		for (Thread thread : all)
			waiters.remove(await(thread));
	}

	static void virtual() throws Exception {
		Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
		Lock lock = new ReentrantLock();

		own("virtual", () -> Locks.lock(lock, Stages::hold));
		waiters.remove(await((Thread)start.invoke(null, (Runnable)lock::lock)));
	}

	static void stageLibraries() {
		Object key = new Object() {
			@Override
			public int hashCode() {
				hold();
				return 0;
			}
		};
		var table = new Hashtable<Object, Object>();
		var set = Collections.synchronizedSet(new HashSet<Object>());
		var map = new ConcurrentHashMap<Object, Object>(Map.of(1, 1));
		var random = new SecureRandom(new SecureRandomSpi() {
			protected void engineSetSeed(byte[] seed) {}
			protected void engineNextBytes(byte[] bytes) { hold(); }
			protected byte[] engineGenerateSeed(int size) { return null; }
		}, null) {};
		var loader = new ClassLoader() {
			@Override
			protected Class<?> findClass(String name) {
				hold();
				return null;
			}
		};
		var handler = new java.util.logging.StreamHandler(System.err, new java.util.logging.Formatter() {
			public String format(java.util.logging.LogRecord record) {
				hold();
				return "";
			}
		});

		share("hashtable", () -> table.get(key));
		share("set", () -> set.add(key));
		share("bin", () -> map.compute(1, (any, old) -> key.hashCode()));
		share("random", () -> random.nextBytes(new byte[1]));
		share("loader", () -> new FutureTask<>(() -> loader.loadClass("Gone")).run());
		share("logger", () -> handler.publish(new java.util.logging.LogRecord(java.util.logging.Level.INFO, "")));
		own("initializer", () -> new Settings());
		start("w:initializer", () -> new Settings());
	}

	static void stage(String scene) throws Exception {
		Object ledger = new Ledger();

		switch (scene.replaceAll("[0-9]", "")) {
		case "kinds":
			for (String kind : KINDS)
				queue(kind, () -> Locks.take(kind, true, Stages::hold), () -> Locks.serve(kind, null));
			break;
		case "native":
			System.loadLibrary("stages");
			queue(scene, () -> enter(ledger, Stages::hold), () -> callBack(() -> enter(ledger, () -> {})));
			break;
		case "protect":
			System.loadLibrary("stages");
			protect();
			isProtecting = true;
			protector = start("protector", () -> {
				while (isProtecting)
					protect();
			});
			break;
		case "calm":
			isProtecting = false;
			protector.join();
			break;
		case "collections":
			for (int i = 0; i < 20; i++)
				System.gc();
			break;
		case "gate":
			own(scene, () -> enter(gate, () -> {
				isHeld = true;
				gate.acquireUninterruptibly();
			}));
			atGate = await(start("w:gate", () -> enter(gate, () -> {})));
			break;
		case "open":
			gate.release();
			atGate.join();
			break;
		case "idlers": Locks.startIdlers(); break;
		case "deadlock": deadlock(); break;
		case "notified": notified(); break;
		case "signalled": signalled(); break;
		case "moving": moving(); break;
		case "libraries": stageLibraries(); break;
		case "virtual": virtual(); break;
		case "crowd": crowd(Integer.parseInt(scene.substring("crowd".length()))); break;
		default: throw new IllegalArgumentException(scene);
		}
	}

	public static void main(String[] arguments) throws Exception {
		var out = new java.io.PrintStream(System.out, true, "UTF-8");
		var lines = new Scanner(System.in);

		if (arguments[0].equals("hot"))
			Locks.warmUp(KINDS);
		out.println("done");
		while (lines.hasNextLine()) {
			for (String scene : lines.nextLine().split(" "))
				stage(scene);
			for (Thread thread : waiters) {
				out.print(thread.getName());
				for (StackTraceElement frame : thread.getStackTrace())
					out.print(" " + frame.getClassName() + "." + frame.getMethodName() + ":" + Math.max(0, frame.getLineNumber()));
				out.println();
			}
			waiters.clear();
			out.println("done");
		}
	}
}
