// SPDX-License-Identifier: BSD-2-Clause
use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

struct Basket<Item>(Item);

impl<Item: AsMut<[u8]>> Basket<Item> {
    #[inline(never)]
    fn fill(&mut self, mut file: &File) -> bool {
        file.read(self.0.as_mut()).is_ok()
    }
}

#[inline(never)]
fn visit(file: &File) {
    while Basket([0; 1]).fill(file) {}
}

fn main() {
    let file = Arc::new(File::open(std::env::current_exe().unwrap()).unwrap());
    for _ in 0..2 {
        let shared = Arc::clone(&file);
        std::thread::spawn(move || visit(&shared));
    }
    std::thread::sleep(Duration::from_secs(2));
}
