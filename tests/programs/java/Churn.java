// SPDX-License-Identifier: BSD-2-Clause
import java.nio.charset.StandardCharsets;

/**
 * Churn: for ever loads copies of a class under new names, has two threads of that name contend in each until it is
 * compiled, and unloads it. So the same memory holds one method after another.
 */
public class Churn extends ClassLoader {
	public static class Job00000 implements Runnable {
		public void run() {
			for (int i = 0; i < 20000; i++)
				step(i);
		}

		public static synchronized void step(int i) {
			if (i % 5000 == 4999)
				java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
		}
	}

	static Class<?> copy(String name) throws Exception {
		String text = new String(getSystemResourceAsStream("Churn$Job00000.class").readAllBytes(), StandardCharsets.ISO_8859_1);
		byte[] bytes = text.replace("Job00000", name).getBytes(StandardCharsets.ISO_8859_1);

		return new Churn().defineClass(null, bytes, 0, bytes.length);
	}

	static void contend(String name, Runnable job) throws InterruptedException {
		Thread[] threads = { new Thread(job, name), new Thread(job, name) };

		for (Thread thread : threads)
			thread.start();
		for (Thread thread : threads)
			thread.join();
	}

	public static void main(String[] arguments) throws Exception {
		for (int i = 1;; i++) {
			String name = String.format("Job%05d", i % 100000);

			contend(name, (Runnable)copy(name).getConstructor().newInstance());
			System.gc();
		}
	}
}
