// SPDX-License-Identifier: BSD-2-Clause
#include <atomic>
#include <thread>
#include <unistd.h>

#include "memfd.h"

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
	int file = open_memfd("chain");
	std::thread first(shop::visit, file), second(shop::visit, file);

	sleep(2);
	stop = true;
	first.join();
	second.join();
}
