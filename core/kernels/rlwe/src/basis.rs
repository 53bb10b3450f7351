//! The auxiliary primes: narrow ones of our own choosing, and what it costs to compute in them.

use std::sync::Arc;

use ciphermill_ring::{Prime, Result, Transform};

use crate::ring::Ring;

/// The primes of 49 bits decide how many it takes. Where as many of 48 bits will do, those are
/// taken, for their quicker transforms.
pub(crate) struct Auxiliary {
    largest: Supply,
    roomy: Supply,
}

impl Auxiliary {
    pub fn new(ring: &Ring) -> Self {
        let [largest, roomy] =
            [Prime::NARROW_BITS, Prime::ROOMY_BITS].map(|b| Supply::new(ring, b));
        Self { largest, roomy }
    }

    /// How many primes it takes for a product of more than 2^`bits`. It is at least one.
    pub fn count_for(&mut self, bits: f64) -> usize {
        self.largest.count_for(bits)
    }

    /// The transforms modulo so many primes.
    pub fn take(&mut self, ring: &Ring, bits: f64) -> Result<Vec<Arc<Transform>>> {
        let count = self.count_for(bits);
        let roomy_will_do = self.roomy.count_for(bits) == count;
        self.supply(roomy_will_do).take(ring, count)
    }

    pub fn supply(&mut self, is_roomy: bool) -> &mut Supply {
        if is_roomy { &mut self.roomy } else { &mut self.largest }
    }

    pub fn bytes(&self) -> usize {
        self.largest.transforms.iter().chain(&self.roomy.transforms).map(|t| t.bytes()).sum()
    }
}

/// The largest primes of one width that the parameters leave free, found as they are asked for.
pub(crate) struct Supply {
    primes: Vec<Prime>,
    unseen: Box<dyn Iterator<Item = Prime> + Send>,
    /// For as many of the primes as have been taken.
    transforms: Vec<Arc<Transform>>,
}

impl Supply {
    fn new(ring: &Ring, bits: u32) -> Self {
        let taken = ring.key_primes.clone();
        let free = Prime::below(bits, ring.len).filter(move |p| !taken.contains(p));
        Self { primes: Vec::new(), unseen: Box::new(free), transforms: Vec::new() }
    }

    pub fn count_for(&mut self, mut bits: f64) -> usize {
        let mut count = 0;
        while count == 0 || bits >= 0.0 {
            if count == self.primes.len() {
                self.primes.push(self.unseen.next().expect("there are millions of such primes"));
            }
            bits -= Prime::bits(&self.primes[count..=count]);
            count += 1;
        }
        count
    }

    /// The transforms modulo the first `count` primes, which `count_for` has found.
    pub fn take(&mut self, ring: &Ring, count: usize) -> Result<Vec<Arc<Transform>>> {
        for &prime in self.primes[..count].iter().skip(self.transforms.len()) {
            let root = prime.root(2 * ring.len);
            self.transforms.push(Arc::new(Transform::new(ring.path, prime, ring.len, root)?));
        }
        Ok(self.transforms[..count].to_vec())
    }
}

pub(crate) fn primes_of(transforms: &[Arc<Transform>]) -> Vec<Prime> {
    transforms.iter().map(|transform| transform.prime()).collect()
}

/// The cost of a transform for each of its points, in multiply-adds of a base conversion. Methods
/// are chosen by such estimates, so that every host makes the same choice.
pub(crate) fn transform_cost(ring: &Ring) -> usize {
    5 * ring.len.ilog2() as usize / 4
}
