// SPDX-License-Identifier: BSD-2-Clause
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.*;

/**
 * Locks cold|hot WAITERS KIND...: for each kind of lock, a "slow" thread holds one for 10 ms at a time, and "quick"
 * threads wait for it, beside idle pools. "hot" first runs the code often enough to have it compiled and inlined.
 * The kind "notified" is of threads that take a monitor back after Object.wait(). It runs a round for each line of its input, and then prints the nanoseconds that each kind's quick threads waited.
 * Locks abandon: prints a line, waits for one, and exits once four threads have waited a second for its monitor.
 */
public class Locks {
	static class Cart {
	}

	static class Stock {
		synchronized void reserve(Runnable body) {
			body.run(); // method
		}

		static synchronized void count(Runnable body) {
			body.run(); // static
		}
	}

	static final Cart cart = new Cart(), otherCart = new Cart();
	static final Stock stock = new Stock();
	static final ReentrantLock reentrant = new ReentrantLock();
	static final ReentrantReadWriteLock forReaders = new ReentrantReadWriteLock(), forWriters = new ReentrantReadWriteLock();
	static final StampedLock stampedForReaders = new StampedLock(), stampedForWriters = new StampedLock();

	static void enter(Cart which, Runnable body) {
		synchronized (which) { // monitor twin
			body.run();
		}
	}

	static void lock(Lock which, Runnable body) {
		which.lock(); // reentrant read write stamped-read stamped-write
		try {
			body.run();
		} finally {
			which.unlock();
		}
	}

	static void take(String kind, boolean isSlow, Runnable body) {
		switch (kind) {
		case "monitor": enter(cart, body); break;
		case "twin": enter(otherCart, body); break;
		case "notified": ring(body); break;
		case "method": stock.reserve(body); break;
		case "static": Stock.count(body); break;
		case "reentrant": lock(reentrant, body); break;
		case "read": lock(isSlow ? forReaders.writeLock() : forReaders.readLock(), body); break;
		case "write": lock(forWriters.writeLock(), body); break;
		case "stamped-read": lock(isSlow ? stampedForReaders.asWriteLock() : stampedForReaders.asReadLock(), body); break;
		case "stamped-write": lock(stampedForWriters.asWriteLock(), body); break;
		default: throw new IllegalArgumentException(kind);
		}
	}

	static void pause(long milliseconds) {
		try {
			Thread.sleep(milliseconds);
		} catch (InterruptedException error) {
			throw new RuntimeException(error);
		}
	}

	static void audit() {
		pause(10);
	}

	static final Object bell = new Object();
	static long rungAt;

	static void ring(Runnable body) {
		synchronized (bell) {
			rungAt = System.nanoTime();
			bell.notifyAll();
			body.run();
		}
	}

	/** Returns how long it has waited for the monitor. */
	static long awaitBell(long milliseconds) {
		long since = System.nanoTime();

		synchronized (bell) { // bell
			long entered = System.nanoTime();

			try {
				bell.wait(milliseconds); // notified
			} catch (InterruptedException error) {
				throw new RuntimeException(error);
			}
			return entered - since + (rungAt > entered ? System.nanoTime() - rungAt : 0);
		}
	}

	static void serve(String kind, AtomicLong waited) {
		long since = System.nanoTime();

		if (kind.equals("notified"))
			waited.addAndGet(awaitBell(100));
		else
			take(kind, false, () -> waited.addAndGet(System.nanoTime() - since));
	}

	static Thread start(String name, Callable<?> work) {
		Thread thread = new Thread(null, new FutureTask<>(work), name, 1 << 18);

		thread.setDaemon(true);
		thread.start();
		return thread;
	}

	static Thread repeat(String name, long end, Runnable step) {
		return start(name, () -> {
			do
				step.run();
			while (System.nanoTime() < end);
			// A thread takes locks of the JVM when it exits, and those waits are not timed.
			Thread.currentThread().setName("exiting");
			return null;
		});
	}

	static void idle(Callable<?> way) {
		start("idle", () -> {
			for (;;)
				way.call();
		});
	}

	static void startIdlers() throws Exception {
		ThreadFactory factory = work -> {
			Thread thread = new Thread(work, "idle");

			thread.setDaemon(true);
			return thread;
		};
		ExecutorService fixed = Executors.newFixedThreadPool(4, factory), cached = Executors.newCachedThreadPool(factory);
		Object monitor = new Object();
		Lock lock = new ReentrantLock();

		for (int i = 0; i < 4; i++)
			fixed.submit(() -> {}).get();
		Executors.newScheduledThreadPool(1, factory).scheduleWithFixedDelay(() -> {
			fixed.execute(() -> {});
			cached.execute(() -> {});
			ForkJoinPool.commonPool().execute(() -> {});
		}, 0, 50, TimeUnit.MILLISECONDS);
		idle(() -> new LinkedBlockingQueue<Object>().poll(50, TimeUnit.MILLISECONDS));
		idle(() -> new SynchronousQueue<Object>().take());
		idle(() -> new CountDownLatch(1).await(50, TimeUnit.MILLISECONDS));
		idle(() -> new CompletableFuture<Object>().get());
		idle(() -> new FutureTask<Object>(() -> null).get());
		idle(() -> {
			synchronized (monitor) {
				monitor.wait(50);
			}
			return null;
		});
		idle(() -> {
			lock.lock();
			lock.newCondition().await(50, TimeUnit.MILLISECONDS);
			lock.unlock();
			return null;
		});
	}

	static void warmUp(List<String> kinds) throws InterruptedException {
		long end = System.nanoTime() + 1_000_000_000;
		List<Thread> threads = new ArrayList<>();

		for (int i = 0; i < 3; i++)
			threads.add(repeat("warm", end, () -> {
				for (String kind : kinds)
					for (int j = 0; j < 1000 && !kind.equals("notified"); j++)
						serve(kind, new AtomicLong());
			}));
		for (Thread thread : threads)
			thread.join();
	}

	static void runRound(List<String> kinds, int nrWaiters) throws InterruptedException {
		long end = System.nanoTime() + 1_000_000_000;
		List<AtomicLong> times = new ArrayList<>();
		List<Thread> threads = new ArrayList<>();

		for (String kind : kinds) {
			AtomicLong waited = new AtomicLong();

			times.add(waited);
			threads.add(repeat("slow", end, () -> {
				take(kind, true, Locks::audit);
				pause(5);
			}));
			for (int i = 0; i < nrWaiters; i++)
				threads.add(repeat("quick", end, () -> {
					pause(kind.equals("notified") ? 0 : 5 + nrWaiters / 10);
					serve(kind, waited);
				}));
		}
		for (Thread thread : threads)
			thread.join();
		System.out.println(times);
	}

	static void abandon() throws Exception {
		System.out.println();
		System.in.read();
		enter(cart, () -> {
			for (int i = 0; i < 4; i++) {
				Thread thread = repeat("quick", 0, () -> enter(cart, () -> {}));

				while (thread.getState() != Thread.State.BLOCKED)
					pause(1);
			}
			pause(1000);
			Runtime.getRuntime().halt(0);
		});
	}

	public static void main(String[] arguments) throws Exception {
		if (arguments[0].equals("abandon"))
			abandon();
		List<String> kinds = Arrays.asList(arguments).subList(2, arguments.length);

		if (arguments[0].equals("hot"))
			warmUp(kinds);
		startIdlers();
		while (System.in.read() > 0)
			runRound(kinds, Integer.parseInt(arguments[1]));
	}
}
