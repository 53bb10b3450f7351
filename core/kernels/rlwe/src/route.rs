//! Which route key switching takes, and how its key is laid out, by a count of operations.

use ciphermill_ring::Prime;

use crate::basis::{Auxiliary, transform_cost};
use crate::ring::Ring;

/// No cache holds a key of more bytes than this, so reading it sets the pace.
pub(crate) const LARGE_KEY: usize = 64 << 20;
/// What it costs to bring one word of a key from main memory, in multiply-adds.
const KEY_COST: usize = 6;
/// A large key's words count for more, so that a much smaller key wins where it is barely slower.
const LARGE_KEY_COST: usize = 10;

/// The shape of the grouped route.
#[derive(Clone, Copy)]
pub(crate) struct Grouping {
    /// Key primes to a group.
    pub group_primes: usize,
    /// How many auxiliary primes hold a group's sums.
    pub width: usize,
    pub is_roomy: bool,
}

/// Whether a key of so many rows is packed, at six bytes a value.
pub(crate) fn is_packed(ring: &Ring, rows: usize, is_roomy: bool) -> bool {
    is_roomy && rows * ring.len * 6 > LARGE_KEY
}

/// The cheapest grouping, or `None` if the direct route is cheaper.
pub(crate) fn choose(
    ring: &Ring,
    auxiliary: &mut Auxiliary,
    digit_primes: usize,
) -> Option<Grouping> {
    let all = &ring.key_primes;
    let digits = ring.top_level().div_ceil(digit_primes);
    let cost = |groups: usize, width: usize, is_roomy: bool| {
        let rows = 2 * groups * digits * width;
        let words = if is_packed(ring, rows, is_roomy) { rows * 3 / 4 } else { rows };
        let key_cost = if words * ring.len * 8 > LARGE_KEY { LARGE_KEY_COST } else { KEY_COST };
        width * (digits + 2 * groups) * transform_cost(ring) + words * key_cost
    };

    // A wide prime's transform costs 9/4 of a narrow one's, and takes no digit of several primes.
    let wide = all.iter().filter(|prime| !prime.is_narrow()).count();
    let surcharge = wide * (digits + 2) * transform_cost(ring) * 5 / 4;
    let direct = cost(1, all.len(), all.iter().all(|prime| prime.is_roomy())) + surcharge;
    let mut routes = Vec::from_iter((wide == 0 || digit_primes == 1).then_some((direct, None)));

    // A sum has digits·n terms, each a digit below D times a key's value within 0.51·G, and must
    // stay within 0.49 of the auxiliary modulus for the conversion back to be exact.
    let widest = |primes: &[Prime], size| primes.chunks(size).map(Prime::bits).fold(0.0, f64::max);
    let sum_bits = ((digits * ring.n) as f64 * 0.51 / 0.49).log2()
        + widest(ring.primes(ring.top_level()), digit_primes);
    for group_primes in 1..=all.len() {
        // Roomy primes come first, and so win a tie.
        for is_roomy in [true, false] {
            let width = auxiliary.supply(is_roomy).count_for(sum_bits + widest(all, group_primes));
            let conversion = 2 * (all.len() + wide) * (width + 6);
            let cost = cost(all.len().div_ceil(group_primes), width, is_roomy) + conversion;
            if width <= 256 {
                routes.push((cost, Some(Grouping { group_primes, width, is_roomy })));
            }
        }
    }
    routes.into_iter().min_by_key(|route| route.0).expect("one prime to a group always fits").1
}
