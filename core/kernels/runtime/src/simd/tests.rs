//! Every operation of each instruction set that the host has, against plain numbers.

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::{MAX_LANES, Register};
use crate::{Isa, call_vectorized, call_with_ifma};

const WORDS: [u64; MAX_LANES] =
    [u64::MAX, 1, 1 << 63, 0x1234_5678_9abc_def0, 0, 63, 64, 0xfedc_ba98_0000_0007];
const COUNTS: [u64; MAX_LANES] = [1, 63, 64, 17, 200, 0, 32, u64::MAX];

fn words<V: Register>(vector: V) -> Vec<u64> {
    cast_slice(&[vector]).to_vec()
}

fn check_words<V: Register>() {
    let check = |name, got: V, expected: fn(u64, u64) -> u64| {
        let expected: Vec<_> = (0..V::LANES).map(|i| expected(WORDS[i], COUNTS[i])).collect();
        assert_eq!(words(got), expected, "{name}");
    };
    let (a, b) = (V::load_bits(&WORDS), V::load_bits(&COUNTS));
    check("and", a.and(b), |a, b| a & b);
    check("or", a.or(b), |a, b| a | b);
    check("xor", a.xor(b), |a, b| a ^ b);
    check("add", a.wrapping_add(b), u64::wrapping_add);
    check("sub", a.wrapping_sub(b), u64::wrapping_sub);
    check("halves", a.mul_halves(b), |a, b| (a & 0xffff_ffff) * (b & 0xffff_ffff));
    check("left", a.shift_left_each(b), |a, b| if b < 64 { a << b } else { 0 });
    check("right", a.shift_right_each(b), |a, b| if b < 64 { a >> b } else { 0 });
    check("negative", a.add_where_negative(b), |a, b| a.wrapping_add((a >> 63) * b));
    check("mul", a.wrapping_mul(b), u64::wrapping_mul);
}

fn check_products<V: Register>() {
    let edges = [WORDS, WORDS.map(|word| !word), WORDS.map(|word| word >> 12)];
    for (a, &b) in edges.iter().flat_map(|a| edges.as_flattened().iter().map(move |b| (a, b))) {
        let estimates = words(V::load_bits(a).mul_high_estimate(V::splat_bits(b)));
        for (estimate, &a) in estimates.into_iter().zip(a) {
            let exact = ((u128::from(a) * u128::from(b)) >> 64) as u64;
            assert!(estimate <= exact && exact - estimate <= 2, "{a} times {b}");
        }
    }
    for bound in [1, 5, (1 << 63) - 1, 1 << 63] {
        for word in [0, bound - 1, bound, bound - 1 + bound] {
            let reduced = V::splat_bits(word).reduce_once(V::splat_bits(bound));
            assert_eq!(words(reduced), vec![word % bound; V::LANES]);
        }
    }
}

fn check_doubles<V: Register>() {
    let values: [f64; MAX_LANES] = from_fn(|i| (1u64 << 40) as f64 + i as f64);
    let check = |name, got: V, expected: fn(f64) -> f64| {
        let expected: Vec<_> = values[..V::LANES].iter().map(|&x| expected(x)).collect();
        assert_eq!(cast_slice::<_, f64>(&words(got)), expected, "{name}");
    };
    let (x, three) = (V::load_bits(cast_slice(&values)), V::splat(3.0));
    check("arithmetic", x * three + three - x, |x| 2.0 * x + 3.0);
    check("mul_add", x.mul_add(three, x), |x| 4.0 * x);
    check("neg_mul_add", x.neg_mul_add(three, x), |x| -2.0 * x);
    // (2^40 + i)² rounds to a multiple of 2^28, which loses exactly i².
    check("mul_sub_exact", x.mul_sub_exact(x, x * x), |x| (x % 8.0) * (x % 8.0));
    check("neg_mul_add_exact", x.neg_mul_add_exact(x, x * x), |x| -(x % 8.0) * (x % 8.0));
}

fn check_shuffles<V: Register>() {
    let reversed: Vec<_> = WORDS[..V::LANES].iter().rev().copied().collect();
    assert_eq!(words(V::load_bits(&WORDS).reverse()), reversed);

    let sources = [3, 0, 0, 2, 7, 4, 6, 5];
    let moved: Vec<_> = sources[..V::LANES].iter().map(|&lane| WORDS[lane as usize]).collect();
    assert_eq!(words(V::load_bits(&WORDS).permute(V::load_bits(&sources))), moved);

    let (mut square, lanes) = (V::Square::zeroed(), V::LANES as u64);
    (0..).zip(cast_slice_mut::<_, u64>(square.as_mut())).for_each(|(i, word)| *word = i);
    V::transpose(square.as_mut());
    let expected: Vec<_> = (0..lanes * lanes).map(|i| i % lanes * lanes + i / lanes).collect();
    assert_eq!(cast_slice::<_, u64>(square.as_ref()), expected);
}

fn check_all<V: Register>() {
    check_words::<V>();
    check_products::<V>();
    check_doubles::<V>();
    check_shuffles::<V>();
}

#[test]
fn every_operation() {
    println!("instruction sets: {:?}", Isa::supported());
    for isa in Isa::supported() {
        call_vectorized!(isa, 4, check_all());
        call_with_ifma!(isa, MAX_LANES, check_all());
    }
}
