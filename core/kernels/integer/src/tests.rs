//! Every kernel against num-bigint, on each instruction set that the host has and on eight lanes.

use ciphermill_runtime::{Control, Isa, Pool};
use fastrand::Rng;
use num_bigint::{BigInt, BigUint};

use crate::linear::{MAX_MODULUS_BITS, residue};
use crate::product::{Factor, Shape, Task};
use crate::sums::{Cut, Layout, MAX_MULTIPLIER_BYTES, Multipliers, Seeded, Sizes, Sum, Terms};
use crate::table::MAX_TERMS;
use crate::table::batch::{MIN_BATCH_ROWS, MIN_BATCH_TERMS, PIECE_TERMS};
use crate::{Error, Kernels, on_path};

fn every_path() -> Vec<Kernels> {
    println!("instruction sets: {:?}", Isa::supported());
    let threads = [1, 3].into_iter().cycle();
    let on = |(isa, threads)| Kernels::new(isa, Pool::new(threads).unwrap());
    let wide = Kernels { eight_lanes: true, ..on((Isa::Portable, 2)) };
    Isa::supported().into_iter().zip(threads).map(on).chain([wide]).collect()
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
    check_rows(terms, bytes, width, |multipliers, outs, control| {
        kernels.sums(&terms.to_vec(), multipliers, outs, control, 1000)
    });
}

fn sizes(kernels: &Kernels, len: usize, width: usize, rows: usize) -> Sizes {
    Sizes { multiplier_bytes: width, words: (len + width) / 8 + 2, rows, lanes: kernels.lanes() }
}

/// Whether the sums pass their check in this layout.
fn rounds_well(
    kernels: &Kernels,
    layout: Layout,
    terms: &[Vec<u8>],
    bytes: &[u8],
    width: usize,
) -> bool {
    let multipliers = Multipliers { bytes, count: terms.len(), width };
    let mut outs = vec![vec![0; (terms[0].len() + width) / 8 + 2]; multipliers.rows()];
    let mut outs: Vec<_> = outs.iter_mut().map(Vec::as_mut_slice).collect();
    let (terms, control) = (terms.to_vec(), Control::default());
    on_path!(kernels, V => {
        Sum::<V>::new(kernels, &terms, multipliers, layout, &control).run(&mut outs, 0).unwrap()
    })
}

fn check_table(kernels: &Kernels, terms: &[Vec<u8>], bytes: &[u8], width: usize) {
    let layout = kernels.table_layout(terms.len(), terms[0].len().div_ceil(8), width).unwrap();
    let table = kernels.table(&terms.to_vec(), layout, &Control::default()).unwrap();
    check_rows(terms, bytes, width, |multipliers, outs, control| {
        kernels.table_sums(&table, multipliers, outs, control, 1000)
    });
}

fn check_rows(
    terms: &[Vec<u8>],
    bytes: &[u8],
    width: usize,
    sums: impl Fn(Multipliers, &mut [&mut [u64]], &Control) -> Result<(), Error>,
) {
    let numbers: Vec<_> = terms.iter().map(|term| BigUint::from_bytes_le(term)).collect();
    let rows = bytes.chunks(terms.len() * width);
    let mut outs = vec![vec![u64::MAX; (terms[0].len() + width) / 8 + 2]; rows.len()];
    let mut slices: Vec<_> = outs.iter_mut().map(Vec::as_mut_slice).collect();
    let (control, multipliers) =
        (Control::default(), Multipliers { bytes, count: terms.len(), width });
    sums(multipliers, &mut slices, &control).unwrap();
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
        for rows in [1, 6, 7, 8, 9, 65] {
            for width in [1, 2, 9, 10, 117, 320] {
                let (count, len) = (rng.usize(1..150 / rows), rng.usize(1..20_000));
                let terms: Vec<_> = (0..count).map(|_| random_bytes(&mut rng, len)).collect();
                check_sums(&kernels, &terms, &random_bytes(&mut rng, rows * count * width), width);
            }
        }
    }
}

#[test]
fn sums_of_extreme_digits_over_a_full_chunk() {
    const LEN: usize = 6000;
    for kernels in every_path() {
        for (width, rows) in [(117, 1), (185, 5), (320, 1), (320, 5), (MAX_MULTIPLIER_BYTES, 5)] {
            let layout = Layout::safe(sizes(&kernels, LEN, width, rows));
            // The largest digits come first, for the cases with one row.
            let shorts = edge_cycles(16).into_iter().cycle().skip(2).take(rows);
            let bytes: Vec<_> =
                shorts.flat_map(|s| pattern(width, 16, &s).repeat(layout.chunk)).collect();
            for long in [vec![0], vec![0xffff], vec![0, 0xffff]] {
                let terms = vec![pattern(LEN, 16, &long); layout.chunk];
                check_rows(&terms, &bytes, width, |multipliers, outs, control| {
                    on_path!(kernels, V => {
                        Sum::<V>::new(&kernels, &terms, multipliers, layout, control).run(outs, 1000).map(drop)
                    })
                });
            }
        }
    }
}

#[test]
fn a_full_chunk_of_random_digits_passes_its_check() {
    let mut rng = Rng::with_seed(9);
    for kernels in every_path() {
        for (width, rows) in [(117, 1), (320, 1), (1360, 1), (320, 7), (MAX_MULTIPLIER_BYTES, 1)] {
            let layout = Layout::quick(sizes(&kernels, 5001, width, rows));
            let terms: Vec<_> = (0..layout.chunk).map(|_| random_bytes(&mut rng, 5001)).collect();
            let bytes = random_bytes(&mut rng, rows * layout.chunk * width);
            assert!(rounds_well(&kernels, layout, &terms, &bytes, width), "{layout:?}");
        }
    }
}

#[test]
fn sums_that_fail_their_check_are_still_right() {
    for kernels in every_path() {
        // Every piece is as large as it gets, and all of a sum's products point one way.
        for (rows, digit) in [(1, 0x7fef_fbff), (7, 0xf_ffff)] {
            let layout = Layout::quick(sizes(&kernels, 3000, 320, rows));
            let terms = vec![vec![0xff; 3000]; layout.chunk];
            let bytes = pattern(320, layout.cut.digit_bits(), &[digit]).repeat(rows * terms.len());
            assert!(!rounds_well(&kernels, layout, &terms, &bytes, 320));
            check_sums(&kernels, &terms, &bytes, 320);
        }
    }
}

#[test]
fn narrow_sums_of_extreme_digits() {
    for kernels in every_path() {
        for (cycle, count) in edge_cycles(24).iter().zip([256, 1, 64, 256, 65]) {
            // Two tiles and a word, for the widest vector.
            let terms = vec![pattern(3080, 24, cycle); count];
            check_sums(&kernels, &terms, &vec![0xff; 2 * count * 9], 9);
        }
        // One term too many.
        check_sums(&kernels, &vec![vec![0xff; 3080]; 257], &[0xff; 257 * 9], 9);
    }
}

#[test]
fn sparse_sums_with_a_bit_at_each_edge_of_a_word() {
    let mut rng = Rng::with_seed(3);
    for kernels in every_path() {
        for (width, len) in
            [(1, 1), (15, 4072), (16, 4096), (320, 9000), (MAX_MULTIPLIER_BYTES, 99)]
        {
            let terms = [vec![0xff; len], random_bytes(&mut rng, len), vec![0xff; len]];
            let places = [0, 1, 63, 64, 65, 8 * width - 1].map(|place| place % (8 * width));
            let mut bytes = vec![0; (places.len() + 2) * terms.len() * width];
            for (index, multiplier) in bytes.chunks_mut(width).enumerate() {
                // Each place alone, then all of them, then none.
                let row = index / terms.len();
                let set = if row == places.len() {
                    &places
                } else {
                    places.get(row..=row).unwrap_or_default()
                };
                set.iter().for_each(|place| multiplier[place / 8] |= 1 << (place % 8));
            }
            check_sums(&kernels, &terms, &bytes, width);
        }
    }
}

#[test]
fn few_rows_on_both_sides_of_the_widest_that_is_streamed() {
    let mut rng = Rng::with_seed(7);
    for kernels in every_path() {
        for (rows, width) in [(1, 1360), (2, 1360), (2, 1364), (1, MAX_MULTIPLIER_BYTES)] {
            let layout = Layout::quick(sizes(&kernels, 1 << 21, width, rows));
            assert_eq!(layout.cut == Cut::Stream, width == 1360);
            let terms: Vec<_> = (0..4).map(|_| random_bytes(&mut rng, 8000 - width / 2)).collect();
            check_sums(&kernels, &terms, &random_bytes(&mut rng, rows * 4 * width), width);
        }
    }
}

#[test]
fn batches_whose_table_is_made_in_pieces() {
    let mut rng = Rng::with_seed(8);
    for kernels in every_path() {
        // Two pieces of unequal counts, and then several pieces along the terms.
        for (count, len, width) in [(PIECE_TERMS + 1, 300, 10), (MIN_BATCH_TERMS, 9500, 30)] {
            let terms: Vec<_> = (0..count).map(|_| random_bytes(&mut rng, len)).collect();
            let mut bytes = random_bytes(&mut rng, MIN_BATCH_ROWS * count * width);
            bytes[..count * width].fill(0xff);
            check_sums(&kernels, &terms, &bytes, width);
        }
    }
}

#[test]
fn random_sums_from_a_table() {
    let mut rng = Rng::with_seed(6);
    for kernels in every_path() {
        for (rows, count, len, width) in [
            (1, 1, 1, 1),
            (1, 97, 4000, 7),
            (2, 96, 999, 24),
            (3, 5, 20_000, 185),
            (9, 100, 700, 117),
            (65, 3, 3100, 9),
        ] {
            let terms: Vec<_> = (0..count).map(|_| random_bytes(&mut rng, len)).collect();
            check_table(&kernels, &terms, &random_bytes(&mut rng, rows * count * width), width);
        }
    }
}

#[test]
fn tables_at_the_most_terms_and_primes() {
    for kernels in every_path() {
        // Half of the largest prime is its largest residue.
        let half = ((1u32 << 20) - 5).to_le_bytes();
        let (terms, row) = (vec![half.to_vec(); MAX_TERMS], half.repeat(MAX_TERMS));
        check_table(&kernels, &terms, &row, 4);
        check_table(&kernels, &terms, &row.repeat(3), 4);
        assert!(kernels.table_layout(MAX_TERMS + 1, 1, 4).is_none());
        // The largest sums, for the widest multipliers beside short blocks and beside long ones.
        for words in [1, 24 * 50] {
            let fits = |&width: &usize| kernels.table_layout(7, words, width).is_some();
            let widest = (1..1000).take_while(fits).last().unwrap();
            assert!((185..999).contains(&widest));
            for width in widest - 8..=widest {
                let terms = vec![vec![0xff; 8 * words]; 7];
                check_table(&kernels, &terms, &vec![0xff; 7 * width], width);
            }
        }
    }
}

#[test]
fn the_key_stream_is_the_same_however_it_is_cut() {
    let (stream, mut whole) =
        (Seeded::new(&every_path()[0], [0; 16], 64 * 300 + 5, 0), vec![1; 320]);
    stream.fill(0, 0, &mut whole);
    // AES-128 of the zero block under the zero key.
    assert_eq!([whole[0], whole[1]].map(u64::swap_bytes), [0x66e94bd4ef8a2c3b, 0x884cfa59ca342b2e]);
    assert!(whole[300] < 32 && whole[301..].iter().all(|&word| word == 0));
    for (start, len) in
        (0..320).step_by(22).flat_map(|s| (0..=320 - s).step_by(2).map(move |n| (s, n)))
    {
        let mut piece = vec![1; len];
        stream.fill(0, start, &mut piece);
        assert_eq!(piece, whole[start..][..len]);
    }
}

#[test]
fn residues_at_the_widest_moduli() {
    let mut rng = Rng::with_seed(4);
    let widest = 1 << MAX_MODULUS_BITS;
    for modulus in [1, 2, 3, widest - 1, widest, rng.u64(widest / 2..widest)] {
        for len in [0, 1, 8, 255, 256, 257, 5000] {
            for number in [vec![0xff; len], random_bytes(&mut rng, len)] {
                let expected = BigUint::from_bytes_le(&number) % modulus;
                assert_eq!(BigUint::from(residue(&number, modulus)), expected);
            }
        }
    }
}

#[test]
fn every_multiplier_length_has_a_layout() {
    for width in (1..=MAX_MULTIPLIER_BYTES).rev().step_by(37) {
        for rows in [1, 64] {
            let sizes = Sizes { multiplier_bytes: width, words: 1 << 18, rows, lanes: 4 };
            for layout in [Layout::quick(sizes), Layout::safe(sizes)] {
                // A multiplier's top digit needs no overlap.
                let top_bytes = (layout.cut.digit_bits() - 1) / 8;
                assert!(8 * layout.overlap + top_bytes >= width);
                assert!(layout.stride() > 0 && layout.chunk > 0);
            }
        }
    }
}

fn check_product(kernels: &Kernels, shape: Shape, a: &[u8], b: &[u8], whole: bool) {
    check_copies(kernels, shape, (a, b), 1, whole);
}

/// The sum of so many copies of a·b, whose rounding errors all point one way.
fn check_copies(
    kernels: &Kernels,
    shape: Shape,
    (a, b): (&[u8], &[u8]),
    copies: usize,
    whole: bool,
) {
    let mut out = vec![u64::MAX; shape.bits() / 64 + 1];
    let task = Task { shape, pairs: vec![(a, Factor::Number(b)); copies], out: &mut out };
    kernels.products(vec![task], &Control::default()).unwrap();
    let product = BigInt::from(BigUint::from_bytes_le(a) * BigUint::from_bytes_le(b) * copies);
    let mut difference = BigInt::from_signed_bytes_le(bytemuck::cast_slice(&out)) - product;
    if !whole {
        difference %= (BigInt::from(1) << shape.bits()) + 1;
    }
    assert!(difference == BigInt::ZERO, "{} by {} bytes in {shape:?}", a.len(), b.len());
}

fn whole_shape(a_len: usize, b_len: usize) -> Shape {
    Shape::whole(8 * a_len, 8 * b_len, 1).unwrap()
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
            check_product(
                &kernels,
                Shape::choose(8 * len, 8 * shorter, 0, 1).unwrap(),
                &b,
                &a,
                false,
            );
        }
    }
}

#[test]
fn products_of_all_ones_at_every_width() {
    let cuts = (3..=9).flat_map(|digits| (20..=23).map(move |bits| (digits, bits)));
    let (mut tightest, paths) = (0, every_path());
    for (digits, bits) in cuts.filter(|(digits, bits)| digits * bits >= 64) {
        let with = |terms| Shape::new(512, (digits, bits), 512 * digits * bits, terms);
        let Some(shape) = with(1) else { continue };
        // Where a few copies fill the primes' room, take just that many.
        let copies = [1, 2, 4, 8].into_iter().find(|copies| with(copies + 1) != Some(shape));
        tightest += usize::from(copies.is_some());
        let ones = vec![0xff; shape.bits() / 8];
        for kernels in &paths {
            check_copies(kernels, shape, (&ones, &ones), copies.unwrap_or(1), false);
            let (a, b) = ones.split_at(ones.len() / 2);
            check_product(kernels, shape, a, b, true);
        }
    }
    assert!(tightest >= 2);
}

#[test]
fn sums_of_distinct_products_with_some_factors_kept() {
    let mut rng = Rng::with_seed(5);
    for kernels in every_path() {
        let numbers: Vec<_> = (0..10).map(|i| random_bytes(&mut rng, 40_000 - 700 * i)).collect();
        let product = |pair: &[Vec<u8>]| -> BigUint {
            pair.iter().map(|number| BigUint::from_bytes_le(number)).product()
        };
        let (shape, control) = (Shape::whole(320_000, 320_000, 5).unwrap(), Control::default());
        let kept = [1, 7].map(|index| kernels.spectra(shape, &numbers[index], &control).unwrap());
        let mut pairs: Vec<_> =
            numbers.chunks(2).map(|p| (&*p[0], Factor::Number(&p[1]))).collect();
        (pairs[0].1, pairs[3].1) = (Factor::Kept(&kept[0]), Factor::Kept(&kept[1]));
        let mut out = vec![u64::MAX; 10_001];
        kernels.products(vec![Task { shape, pairs, out: &mut out }], &control).unwrap();
        let expected: BigUint = numbers.chunks(2).map(product).sum();
        assert!(BigUint::from_bytes_le(bytemuck::cast_slice(&out)) == expected);
        assert_eq!(control.done(), 5);
    }
}

#[test]
fn shapes_reach_the_longest_operands() {
    for bits in [1 << 20, 1 << 24, 1 << 28, (1 << 28) + 64] {
        assert!(Shape::whole(bits, bits, 1).unwrap().bits() >= 2 * bits);
    }
}

#[test]
fn cancelled_work_stops() {
    let control = Control::default();
    control.cancel();
    for kernels in every_path() {
        let mut out = [0; 4];
        let task = Task {
            shape: whole_shape(1, 1),
            pairs: vec![(&[1], Factor::Number(&[1]))],
            out: &mut out,
        };
        assert_eq!(kernels.products(vec![task], &control), Err(Error::Cancelled));
        let multipliers = Multipliers { bytes: &[1], count: 1, width: 1 };
        let result = kernels.sums(&vec![vec![1]], multipliers, &mut [&mut out], &control, 1);
        assert_eq!(result, Err(Error::Cancelled));
        let (terms, layout) = (vec![[1]], kernels.table_layout(1, 1, 1).unwrap());
        assert_eq!(kernels.table(&terms, layout, &control).err(), Some(Error::Cancelled));
        let table = kernels.table(&terms, layout, &Control::default()).unwrap();
        let result = kernels.table_sums(&table, multipliers, &mut [&mut out], &control, 1);
        assert_eq!(result, Err(Error::Cancelled));
    }
}
