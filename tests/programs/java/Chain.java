// SPDX-License-Identifier: BSD-2-Clause
import java.io.FileInputStream;
import java.io.IOException;

/** Two threads read through one descriptor. */
public class Chain {
	static void fill(FileInputStream file) throws IOException {
		file.read();
	}

	static void visit(FileInputStream file) {
		try {
			for (;;)
				fill(file);
		} catch (IOException error) {
			throw new RuntimeException(error);
		}
	}

	public static void main(String[] arguments) throws Exception {
		FileInputStream file = new FileInputStream("/proc/self/exe");

		for (int i = 0; i < 2; i++)
			new Thread(() -> visit(file)).start();
	}
}
