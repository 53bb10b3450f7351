//! Both kernels against num-bigint, on every instruction set that the host has.

use _integer::product::{Shape, Task, whole_bits};
use _integer::sums::{Layout, MAX_MULTIPLIER_BYTES, Multipliers};
use _integer::{Error, Kernels, rounding};
use ciphermill_runtime::{Control, Isa, Pool};
use fastrand::Rng;
use num_bigint::{BigInt, BigUint};

fn every_path() -> Vec<Kernels> {
    println!("instruction sets: {:?}", Isa::supported());
    let threads = [1, 3].into_iter().cycle();
    let on = |(isa, threads)| Kernels::new(isa, Pool::new(threads).unwrap()).unwrap();
    Isa::supported().into_iter().zip(threads).map(on).collect()
}

fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

/// `len` bytes of `width`-bit digits, which repeat `cycle`.
fn pattern(len: usize, width: usize, cycle: &[u32]) -> Vec<u8> {
    let bit = |at: usize| (cycle[at / width % cycle.len()] >> (at % width) & 1) as u8;
    (0..len).map(|byte| (0..8).map(|k| bit(8 * byte + k) << k).sum()).collect()
}

/// Digits that are all ones, zero, or as large as signed digits get, with one sign or both.
fn edge_cycles(width: usize) -> Vec<Vec<u32>> {
    let half = 1 << (width - 1);
    vec![vec![2 * half - 1], vec![0], vec![half], vec![half - 1], vec![half, half - 1]]
}

fn check_sums(kernels: &Kernels, terms: &[Vec<u8>], bytes: &[u8], width: usize) {
    let numbers: Vec<_> = terms.iter().map(|term| BigUint::from_bytes_le(term)).collect();
    let words: Vec<_> = numbers.iter().map(BigUint::to_u64_digits).collect();
    let rows = bytes.chunks(terms.len() * width);
    let mut outs = vec![vec![u64::MAX; (terms[0].len() + width) / 8 + 2]; rows.len()];
    let mut slices: Vec<_> = outs.iter_mut().map(Vec::as_mut_slice).collect();
    let (control, multipliers) =
        (Control::default(), Multipliers { bytes, count: terms.len(), width });
    kernels.sums(&words, multipliers, &mut slices, &control, 1000).unwrap();
    assert_eq!(control.done(), 1000);
    for (index, (row, out)) in rows.zip(&outs).enumerate() {
        let products = row.chunks(width).zip(&numbers).map(|(b, x)| BigUint::from_bytes_le(b) * x);
        let right = BigUint::from_bytes_le(bytemuck::cast_slice(out)) == products.sum();
        assert!(right, "row {index}: {} terms of {} by {width} bytes", terms.len(), terms[0].len());
    }
}

#[test]
fn random_sums() {
    let mut rng = Rng::with_seed(1);
    for kernels in every_path() {
        for rows in [1, 2, 3, 8, 9, 65] {
            for width in [1, 2, 9, 117, 320] {
                let (count, len) = (rng.usize(1..150 / rows), rng.usize(1..20_000));
                let terms: Vec<_> = (0..count).map(|_| random_bytes(&mut rng, len)).collect();
                check_sums(&kernels, &terms, &random_bytes(&mut rng, rows * count * width), width);
            }
        }
    }
}

#[test]
fn sums_of_extreme_digits_over_a_full_chunk() {
    for kernels in every_path() {
        for (width, count) in [(117, 64), (320, 64), (MAX_MULTIPLIER_BYTES, 3)] {
            for long in edge_cycles(16) {
                let terms = vec![pattern(12_000, 16, &long); count];
                let rows = edge_cycles(16).into_iter().map(|short| pattern(width, 16, &short));
                let rows: Vec<_> = rows.map(|short| short.repeat(count)).collect();
                check_sums(&kernels, &terms, &rows.concat(), width);
                check_sums(&kernels, &terms, &rows[2], width);
            }
        }
    }
}

#[test]
fn every_multiplier_length_has_a_layout() {
    for width in (1..=MAX_MULTIPLIER_BYTES).rev().step_by(37) {
        let layout = Layout::choose(width, 1 << 18, 64, 4);
        assert!(8 * layout.overlap + 1 >= width && layout.stride() > 0 && layout.chunk > 0);
    }
}

fn check_product(kernels: &Kernels, shape: Shape, a: &[u8], b: &[u8], whole: bool) {
    let mut out = vec![u64::MAX; shape.bits() / 64 + 1];
    kernels.products(vec![Task { shape, a, b, out: &mut out }], &Control::default()).unwrap();
    let product = BigInt::from(BigUint::from_bytes_le(a) * BigUint::from_bytes_le(b));
    let mut difference = BigInt::from_signed_bytes_le(bytemuck::cast_slice(&out)) - product;
    if !whole {
        difference %= (BigInt::from(1) << shape.bits()) + 1;
    }
    assert!(difference == BigInt::ZERO, "{} by {} bytes in {shape:?}", a.len(), b.len());
}

fn whole_shape(a_len: usize, b_len: usize) -> Shape {
    Shape::choose(8 * a_len, 8 * b_len, whole_bits(8 * a_len, 8 * b_len)).unwrap()
}

#[test]
fn random_products() {
    let mut rng = Rng::with_seed(2);
    for kernels in every_path() {
        for step in 0..40 {
            let len = 1.35f64.powi(step) as usize - 1;
            let (a, shorter) = (random_bytes(&mut rng, len), rng.usize(..=len));
            let b = random_bytes(&mut rng, shorter);
            check_product(&kernels, whole_shape(len, shorter), &a, &b, true);
            check_product(&kernels, whole_shape(len, len), &a, &a, true);
            check_product(&kernels, Shape::choose(8 * len, 8 * shorter, 0).unwrap(), &b, &a, false);
        }
    }
}

#[test]
fn products_of_extreme_digits_where_the_shape_changes() {
    let lens = (1..60_000).filter(|&len| whole_shape(len, len) != whole_shape(len + 1, len + 1));
    let lens: Vec<_> = lens.step_by(3).collect();
    for kernels in every_path() {
        for &len in &lens {
            let shape = whole_shape(len, len);
            for cycle in edge_cycles(shape.width) {
                let a = pattern(len, shape.width, &cycle);
                check_product(&kernels, shape, &a, &a.clone(), true);
            }
        }
    }
}

#[test]
fn shapes_reach_the_longest_operands_within_the_bound() {
    for bits in [1 << 20, 1 << 24, 1 << 28, (1 << 28) + 64] {
        let shape = Shape::choose(bits, bits, whole_bits(bits, bits)).unwrap();
        assert!(shape.error(bits, bits) < rounding::LIMIT && shape.bits() > 2 * bits);
    }
}

#[test]
fn cancelled_work_stops() {
    let control = Control::default();
    control.cancel();
    for kernels in every_path() {
        let mut out = [0; 4];
        let task = Task { shape: whole_shape(1, 1), a: &[1], b: &[1], out: &mut out };
        assert_eq!(kernels.products(vec![task], &control), Err(Error::Cancelled));
        let multipliers = Multipliers { bytes: &[1], count: 1, width: 1 };
        let result = kernels.sums(&vec![vec![1]], multipliers, &mut [&mut out], &control, 1);
        assert_eq!(result, Err(Error::Cancelled));
    }
}
