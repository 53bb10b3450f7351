use ciphermill_runtime::simd::{Portable, Vector, vectors_mut};

use super::*;
use crate::arithmetic::Prepared;
use crate::butterfly::{Butterflies, Recentre};
use crate::fraction::{Fractions, needs_reductions, to_fractions};
use crate::path::kernel;

const CENTRE: i64 = 3 << 51;

/// The most that a stage adds.
fn growth(prime: Prime, is_fused: bool) -> u64 {
    match (prime.is_roomy(), is_fused) {
        (true, _) => 2 * prime.value(),
        (false, true) => (3 * prime.value()).div_ceil(4),
        (false, false) => prime.value(),
    }
}

/// Replaces the rows x and a by x ± a·w, for the fractions w in the next two.
#[inline(always)]
fn one_stage<V: Vector>(p: impl Butterflies<V>, reduces: bool, rows: &mut Rows<f64>) {
    let [x, a, high, low] = &mut rows.rows_mut()[..] else { unreachable!() };
    let [x, a, high, low] = [x, a, high, low].map(|row| vectors_mut::<V>(row));
    for i in 0..x.len() {
        let (mut values, w) = ([a[i]; 8], [Prepared { value: high[i], over_p: low[i] }; 8]);
        values[0] = x[i];
        p.recentre::<2>(&mut values, if reduces { Recentre::AfterTwo } else { Recentre::None });
        p.stages::<2, true>(
            &mut values,
            #[inline(always)]
            |slot| w[slot],
        );
        (x[i], a[i]) = (values[0], values[1]);
    }
}

kernel! {
    fn butterflies<V>(prime: Prime, reduces: bool, rows: &mut Rows<f64>) {
        match prime.is_roomy() {
            true => one_stage(Fractions::<V, true>::new(prime), reduces, rows),
            false => one_stage(Fractions::<V, false>::new(prime), reduces, rows),
        }
    }
}

#[test]
fn butterflies_are_exact_to_the_edges_of_the_room() {
    on_each_path(LEN, |path, _, rng| {
        let least_tight = smallest_above(Prime::ROOMY_BITS, LEN);
        let primes = [20, 44, 48, 49].map(|bits| largest(bits, LEN));
        for (prime, reduces) in primes.into_iter().chain([least_tight]).flat_map(both) {
            let (p, len) = (prime.value(), 1 << 14);
            let growth = growth(prime, path.isa() != Isa::Portable || Portable::<1>::FUSED);
            let mut around =
                |room| signed(rng, room, len).iter().map(|x| CENTRE + x).collect::<Vec<_>>();
            let (x, a) = (around((1 << 51) - 1 - growth), around((1 << 51) - 1));
            let w = signed(rng, p / 2, len);
            let mut rows = floats(&[&x, &a, &w, &w]);
            let [_, _, high, low] = &mut rows.rows_mut()[..] else { unreachable!() };
            to_fractions(path, prime, high, low);
            butterflies(path, prime, reduces, &mut rows);
            for (i, (row, sign)) in (0..len).flat_map(|i| [(i, (0, 1)), (i, (1, -1))]) {
                let exact = i128::from(x[i]) + sign * i128::from(a[i]) * i128::from(w[i]);
                assert_eq!(checked(rows[row][i], 1 << 53, prime), residue(exact, prime));
                // The centre is within p/2 of the middle of the range.
                let (from, slack) = if reduces { (CENTRE, p + 2) } else { (x[i], 0) };
                assert!((rows[row][i] as i64).abs_diff(from) <= growth + slack);
            }
        }
    });
}

#[test]
fn a_transform_reduces_unless_its_growth_fits_the_room() {
    for (bits, stages) in (30..=49).flat_map(|bits| (4..=22).map(move |stages| (bits, stages))) {
        let prime = largest(bits, 16);
        let farthest = (1 << 50) + 2 * prime.value() * stages + prime.value() / 2;
        assert!(needs_reductions(prime, 1 << stages) || farthest < 1 << 51);
    }
}

kernel! {
    /// Recentres the eight rows of a pass of three stages that follows another.
    fn recentre_after_three<V>(prime: Prime, rows: &mut Rows<f64>, is_fused: &mut bool) {
        let mut values = [V::splat(rows[0][0]); 8];
        match prime.is_roomy() {
            true => Fractions::<V, true>::new(prime).recentre::<8>(&mut values, Recentre::AfterThree),
            false => Fractions::<V, false>::new(prime).recentre::<8>(&mut values, Recentre::AfterThree),
        }
        rows.iter_mut().zip(values).for_each(|(row, x)| vectors_mut(row).fill(x));
        *is_fused = V::FUSED;
    }
}

#[test]
fn passes_of_three_stages_stay_within_the_room() {
    on_each_path(LEN, |path, _, _| {
        for prime in [48, 49].map(|bits| largest(bits, 16)) {
            let (p, mut is_fused) = (prime.value(), false);
            let mut rows = floats(&[[CENTRE + (1 << 51) - 1; 8]; 8]);
            recentre_after_three(path, prime, &mut rows, &mut is_fused);
            // How many stages each value passes before it is multiplied, or the pass ends.
            for (row, stages) in [3, 2, 1, 1, 0, 0, 0, 0].into_iter().enumerate() {
                let was_recentred = (rows[row][0] as i64).abs_diff(CENTRE) <= p + 2;
                let stages = if was_recentred { stages } else { 3 + stages };
                assert!(p / 2 + 2 + stages * growth(prime, is_fused) < (1 << 51) - p / 2);
            }
        }
    });
}
