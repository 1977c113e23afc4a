//! Spreads file work over threads. Each call has its own, so none queues behind another.

use std::{
    sync::{Arc, LazyLock, Mutex},
    thread,
};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::lock;

const MOST_THREADS: usize = 8;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(MOST_THREADS)));

/// Threads that wait for the next call, because starting one takes as long as a hundred `stat`s.
/// Each is a pool of one: in a larger pool, a thread that waits for a nested call would take up
/// another's job while it holds its own job's locks.
static IDLE: Mutex<Vec<Arc<ThreadPool>>> = Mutex::new(Vec::new());

/// Maps in order, on several cores if each would get at least `worthwhile` items.
pub fn map_parallel<T: Sync, U: Send>(
    items: &[T],
    worthwhile: usize,
    map: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    if items.len() < 2 * worthwhile {
        return items.iter().map(map).collect();
    }
    // Other threads start late, so small batches go to whichever is free.
    map_on_threads(items, CORES.min(items.len() / worthwhile), worthwhile.div_ceil(10), map)
}

/// Maps in order. Each of the threads takes `batch` items at a time.
pub(super) fn map_on_threads<T: Sync, U: Send>(
    items: &[T],
    threads: usize,
    batch: usize,
    map: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let mut results: Vec<Option<U>> = items.iter().map(|_| None).collect();
    let batches = Mutex::new(items.chunks(batch).zip(results.chunks_mut(batch)));
    let next_batch = || lock(&batches).next();
    run_on_threads(threads, &|| {
        while let Some((items, results)) = next_batch() {
            for (item, result) in items.iter().zip(results) {
                *result = Some(map(item));
            }
        }
    });
    results.into_iter().flatten().collect()
}

/// Starts work that must not panic. If the system gives no thread, it is done at once.
pub(super) fn in_background(work: impl FnOnce() + Send + 'static) {
    let Some(helper) = take_helper() else { return work() };
    helper.clone().spawn(move || {
        work();
        give_back(helper);
    });
}

/// This thread is one of them, and the only one if the system gives no more.
fn run_on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    let helper = if threads > 1 { take_helper() } else { None };
    let Some(helper) = helper else { return work() };
    helper.in_place_scope(|scope| {
        scope.spawn(|_| work());
        run_on_threads(threads - 1, work);
    });
    give_back(helper);
}

fn take_helper() -> Option<Arc<ThreadPool>> {
    let idle = lock(&IDLE).pop();
    idle.or_else(|| ThreadPoolBuilder::new().num_threads(1).build().ok().map(Arc::new))
}

fn give_back(helper: Arc<ThreadPool>) {
    let mut idle = lock(&IDLE);
    if idle.len() < MOST_THREADS {
        idle.push(helper);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_kept() {
        let slow = |number: &usize| {
            thread::sleep(std::time::Duration::from_micros(50));
            *number
        };
        for (length, worthwhile) in [(0, 4), (7, 4), (8, 4), (501, 4), (501, 40)] {
            let numbers = Vec::from_iter(0..length);
            assert_eq!(map_parallel(&numbers, worthwhile, slow), numbers);
        }
    }
}
