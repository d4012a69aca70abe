// SPDX-License-Identifier: BSD-2-Clause
#include <atomic>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

static std::atomic<bool> stop;

namespace shop
{
template <typename Item> struct Basket {
	__attribute__((noipa)) void fill(int file) const
	{
		Item item;

		while (!stop && read(file, &item, 1) >= 0)
			;
	}
};

__attribute__((noipa)) static void visit(int file)
{
	Basket<char>().fill(file);
}
} // namespace shop

int main()
{
	int file = memfd_create("chain", 0);
	std::thread first(shop::visit, file), second(shop::visit, file);

	sleep(2);
	stop = true;
	first.join();
	second.join();
}
