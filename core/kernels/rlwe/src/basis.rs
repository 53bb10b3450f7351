//! The auxiliary primes: narrow ones of our own choosing, and what it costs to compute in them.

use ciphermill_ring::{Prime, Result, Transform};

use crate::ring::Ring;

/// The largest narrow primes that the parameters leave free, found as plans ask for them.
pub(crate) struct Auxiliary {
    primes: Vec<Prime>,
    unseen: Box<dyn Iterator<Item = Prime>>,
    /// How many of them plans have taken.
    used: usize,
}

impl Auxiliary {
    pub fn new(ring: &Ring) -> Self {
        let taken = ring.key_primes.clone();
        let free = Prime::below(Prime::NARROW_BITS, ring.len).filter(move |p| !taken.contains(p));
        Self { primes: Vec::new(), unseen: Box::new(free), used: 0 }
    }

    /// How many primes it takes, after the first `skip`, for a product of more than 2^`bits`.
    pub fn count_for(&mut self, skip: usize, mut bits: f64) -> usize {
        let mut end = skip;
        while bits >= 0.0 {
            if end == self.primes.len() {
                self.primes.push(self.unseen.next().expect("there are millions of such primes"));
            }
            bits -= Prime::bits(&self.primes[end..=end]);
            end += 1;
        }
        end - skip
    }

    /// The first `count` primes, for a plan that will compute in them.
    pub fn take(&mut self, count: usize) -> &[Prime] {
        self.used = self.used.max(count);
        &self.primes[..count]
    }

    pub fn into_transforms(self, ring: &Ring) -> Result<Vec<Transform>> {
        let transform = |&p: &Prime| Transform::new(ring.path, p, ring.len, p.root(2 * ring.len));
        self.primes[..self.used].iter().map(transform).collect()
    }
}

/// The cost of a transform for each of its points, in multiply-adds of a base conversion. Plans
/// choose between methods by such estimates, so that every host makes the same choice.
pub(crate) fn transform_cost(ring: &Ring) -> usize {
    5 * ring.len.ilog2() as usize / 4
}
