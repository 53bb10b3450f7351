//! Threads. One thread means the caller's own, with no hand-over.

use std::convert::Infallible;
use std::process;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::lock;

/// Pools by process id and size. A forked child inherits the list but none of the threads.
static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

/// A number of threads. Pools of one size share their threads.
#[derive(Clone)]
pub struct Pool(Option<Arc<ThreadPool>>);

impl Pool {
    /// Runs everything on the calling thread.
    pub const INLINE: Self = Self(None);

    pub fn new(threads: usize) -> Result<Self, String> {
        if threads <= 1 {
            return Ok(Self::INLINE);
        }
        let pid = process::id();
        let mut pools = lock(&POOLS);
        let known = pools.iter().find(|(id, p)| *id == pid && p.current_num_threads() == threads);
        if let Some((_, pool)) = known {
            return Ok(Self(Some(pool.clone())));
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|i| format!("ciphermill-{i}"))
            .build()
            .map(Arc::new)
            .map_err(|error| format!("cannot start {threads} threads: {error}"))?;
        pools.push((pid, pool.clone()));
        Ok(Self(Some(pool)))
    }

    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work` on one of the pool's threads, which makes the parallel loops in it cheaper.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Calls `work` on each item, in parallel, and stops early at an error.
    ///
    /// Free threads take the next item in order, so uneven items balance. Calls may nest.
    pub fn try_for_each<T: Send, E: Send>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(T) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let Some(pool) = &self.0 else {
            return items.into_iter().try_for_each(work);
        };
        let items = Mutex::new(items.into_iter());
        let next = || lock(&items).next();
        let drain = |_| std::iter::from_fn(next).try_for_each(&work);
        pool.install(|| (0..self.threads()).into_par_iter().with_max_len(1).try_for_each(drain))
    }

    pub fn for_each<T: Send>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send>,
        work: impl Fn(T) + Sync,
    ) {
        let Ok(()) = self.try_for_each::<_, Infallible>(items, |item| {
            work(item);
            Ok(())
        });
    }
}
