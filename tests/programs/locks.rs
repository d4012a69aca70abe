// SPDX-License-Identifier: BSD-2-Clause
//! locks-rs mutex|read|write|parking-mutex|parking-read [SECONDS WAITERS HOLD_US]: as locks.c,
//! with the locks and the idling of Rust.
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static TILL: Mutex<()> = Mutex::new(());
static PRICES: RwLock<()> = RwLock::new(());
static STOCK: parking_lot::Mutex<()> = parking_lot::const_mutex(());
static ORDERS: parking_lot::RwLock<()> = parking_lot::const_rwlock(());
static STOP: AtomicBool = AtomicBool::new(false);
static HOLD_US: AtomicU64 = AtomicU64::new(0);
static WAITED: AtomicU64 = AtomicU64::new(0);

fn argument(index: usize, default: u64) -> u64 {
    std::env::args().nth(index).map_or(default, |text| text.parse().unwrap())
}

fn hold_time() -> Duration {
    Duration::from_micros(HOLD_US.load(Relaxed))
}

fn hold<Guard>(_guard: Guard, since: Instant, is_slow: bool) {
    if is_slow {
        thread::sleep(hold_time());
    } else {
        WAITED.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    }
}

#[inline(never)]
fn take(kind: &str, is_slow: bool) {
    let since = Instant::now();
    match (kind, is_slow) {
        ("mutex", _) => hold(TILL.lock(), since, is_slow),
        ("read", false) => hold(PRICES.read(), since, is_slow),
        ("read" | "write", _) => hold(PRICES.write(), since, is_slow),
        ("parking-mutex", _) => hold(STOCK.lock(), since, is_slow),
        (_, false) => hold(ORDERS.read(), since, is_slow),
        _ => hold(ORDERS.write(), since, is_slow),
    }
}

fn idle(way: usize) {
    let (limit, (_sender, receiver)) = (Duration::from_millis(50), mpsc::channel::<()>());
    let (own, other) = (Mutex::new(()), parking_lot::Mutex::new(()));
    loop {
        match way {
            0 => drop(Condvar::new().wait_timeout(own.lock().unwrap(), limit)),
            1 => drop(receiver.recv_timeout(limit)),
            2 => thread::park_timeout(limit),
            3 => drop(parking_lot::Condvar::new().wait_for(&mut other.lock(), limit)),
            _ => drop(thread::spawn(move || thread::sleep(limit)).join()),
        }
    }
}

fn rename(name: &str) {
    std::fs::write("/proc/thread-self/comm", name).unwrap();
}

/// A waiter has its name only while it runs `run`: std takes a lock of its own when one starts or exits.
fn start(name: &'static str, run: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    thread::spawn(move || {
        rename(name);
        run();
        if name == "quick" {
            rename("exiting");
        }
    })
}

fn main() {
    HOLD_US.store(argument(4, 10_000), Relaxed);
    for i in 0..50 {
        start("idle", move || idle(i % 5));
    }
    let threads = Vec::from_iter((0..=argument(3, 3)).map(|i| {
        let name = if i == 0 { "slow" } else { "quick" };
        let kind = std::env::args().nth(1).unwrap();
        start(name, move || {
            while !STOP.load(Relaxed) {
                take(&kind, name == "slow");
                thread::sleep(hold_time() / 2);
            }
        })
    }));
    thread::sleep(Duration::from_secs(argument(2, 1)));
    STOP.store(true, Relaxed);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    println!("{}", WAITED.load(Relaxed));
}
