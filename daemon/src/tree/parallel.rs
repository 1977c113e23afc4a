//! Spreads file work over the cores. Each call has its own threads, so none queues behind another.

use std::{
    iter, panic,
    sync::{LazyLock, Mutex},
    thread,
};

use crate::lock;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(8)));

/// Maps in order, on several threads if each would get at least `worthwhile` items.
pub fn map_parallel<T: Sync, U: Send>(
    items: &[T],
    worthwhile: usize,
    map: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    if items.len() < 2 * worthwhile {
        return items.iter().map(map).collect();
    }
    // A new thread starts late, so small batches go to whichever is free.
    let batches = Mutex::new(items.chunks(worthwhile.div_ceil(10)).enumerate());
    let work = || -> Vec<(usize, Vec<U>)> {
        iter::from_fn(|| lock(&batches).next())
            .map(|(index, batch)| (index, batch.iter().map(&map).collect()))
            .collect()
    };
    let mut done = thread::scope(|scope| {
        let threads = CORES.min(items.len() / worthwhile);
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut done = work();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().flat_map(|(_, batch)| batch).collect()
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
