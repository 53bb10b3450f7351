//! From residues modulo Q to the limbs of x/Q.
//!
//! By the Chinese remainder theorem x/Q ≡ Σ xᵢ·θᵢ mod 1, where the xᵢ are *pieces* of the residues
//! and each θᵢ is a fixed fraction. The θᵢ are written in the limbs' radix, with a few *guard*
//! places more. So each place is an exact sum of products, and carrying gives the limbs.

use ciphermill_runtime::simd::{CACHE_LINE, Pack, Vector, vectors_mut};

use super::Limbs;
use super::fourier::Fourier;
use super::layout::{BLOCKS, Layout, STRIP, WIDTH};
use crate::ahead::Ahead;
use crate::modular::{from_words, rounded_product, two_to};
use crate::path::kernel;
use crate::{Path, Prime, Result, Rows};

/// The residue modulo a prime of more bits is cut into two pieces.
const PIECE_BITS: u32 = 30;
/// Vectors in a *group* of coefficients, which are split together.
const GROUP: usize = 4;
type Group<V> = Pack<V, GROUP>;
/// The most places that are summed together, in a *run*.
const MAX_RUN: usize = 4;

/// The places that the registers hold for a group. A run has so many, or one less.
const fn longest_run(lanes: usize) -> usize {
    if lanes == 8 { MAX_RUN } else { MAX_RUN - 1 }
}

pub(super) struct Split {
    path: Path,
    layout: Layout,
    limbs: Limbs,
    guards: usize,
    /// For each prime, the bits of its residue's low piece, if there are two.
    cuts: Vec<Option<u32>>,
    /// From the lowest places up.
    runs: Vec<Run>,
    /// That which fetches a panel while another is made.
    step: usize,
}

struct Run {
    len: usize,
    terms: Vec<Term>,
}

/// One piece's share of a run.
struct Term {
    /// Its θ's digits at those places.
    digits: [f64; MAX_RUN],
    /// The word to fetch meanwhile, from the first of a later group's residues.
    ahead: usize,
}

impl Split {
    /// `None` if the sum at some place could pass what a double holds exactly.
    pub fn new(path: Path, layout: Layout, primes: &[Prime], limbs: Limbs) -> Option<Self> {
        let cut = |q: &Prime| (q.width() > PIECE_BITS).then_some(q.width() / 2);
        let cuts: Vec<_> = primes.iter().map(cut).collect();
        // For each piece: θ as a numerator and a prime, and the piece's bound.
        let mut pieces = Vec::new();
        for (&q, cut) in primes.iter().zip(&cuts) {
            let others = primes.iter().filter(|&&other| other != q);
            let inverse = q.inverse(others.fold(1, |all, other| q.mul(all, other.value())));
            let low = cut.unwrap_or(q.width());
            pieces.push((inverse, q, two_to(low)));
            pieces.extend(cut.map(|_| (q.mul(inverse, 1 << low), q, two_to(q.width() - low))));
        }

        // The lowest place takes all the rest of each θ, so its sum is rounded. The guards keep that
        // error below 1/(4Q√n), which adds under a fiftieth to the variance of a product's noise.
        let radix = limbs.radix as f64;
        let norm = pieces.iter().map(|piece| piece.2 * piece.2).sum::<f64>().sqrt();
        let error = norm * radix * (pieces.len() as f64).sqrt() / 12.0 * (f64::EPSILON / 2.0);
        let bits = Prime::bits(primes) + (error * 4.0 * (layout.n as f64).sqrt()).log2();
        let places = ((bits / radix.log2()).ceil() as usize).max(limbs.count + 1);
        // Runs of three and four make any number from three up, except five.
        let places = if places == 5 { 6 } else { places };

        let digits: Vec<_> =
            pieces.iter().map(|&(u, q, _)| digits(u, q, limbs.radix, places)).collect();
        let largest_sum = |place: usize, sign: f64| -> f64 {
            let terms = digits.iter().zip(&pieces);
            terms.map(|(digits, piece)| (sign * digits[place]).max(0.0) * piece.2).sum()
        };
        // A carry is below 2^53/β, and β is above 2^10.
        let fits =
            |place| largest_sum(place, 1.0).max(largest_sum(place, -1.0)) < 0.99 * two_to(53);
        if !(0..places).all(fits) {
            return None;
        }

        // A row need not be aligned, so a group's residues may reach into one line more.
        let (lanes, line, run) = (GROUP * path.lanes(), CACHE_LINE / 8, longest_run(path.lanes()));
        let (lines, ticks) = (lanes.div_ceil(line) + 1, places.div_ceil(run) * pieces.len());
        let mut wanted = (0..ticks).map(|tick| tick * (lines * primes.len()).min(ticks) / ticks);
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < places {
            let len = if (places - first).is_multiple_of(run) { run } else { run - 1 };
            let term = |(digits, index): (&Vec<f64>, usize)| Term {
                digits: std::array::from_fn(|i| digits[first + i.min(len - 1)]),
                ahead: index % primes.len() * layout.n + index / primes.len() * line,
            };
            runs.push(Run { len, terms: digits.iter().zip(&mut wanted).map(term).collect() });
            first += len;
        }
        let step = Ahead::step(8 * limbs.count * STRIP, ticks * 2 * WIDTH / lanes);
        Some(Self { path, layout, limbs, guards: places - limbs.count, cuts, runs, step })
    }

    /// Fills each of `blocks`, which has whole panels from number `first` on, and runs the
    /// transform's first stages on them. `words` has a row for each prime.
    pub fn run(
        &self,
        fourier: &Fourier,
        words: &[u64],
        first: usize,
        blocks: &mut [&mut [f64]],
    ) -> Result<()> {
        let mut pieces = Rows::scratch(1, self.runs[0].terms.len() * GROUP * self.path.lanes())?;
        split(self.path, self, fourier, words, first, blocks, &mut pieces[0]);
        Ok(())
    }

    /// Cuts the residues of the group of coefficients that `words` starts with.
    #[inline(always)]
    fn cut<G: Vector>(&self, words: &[u64], pieces: &mut [G]) {
        let mut i = 0;
        for (index, cut) in self.cuts.iter().enumerate() {
            let residue = G::load_bits(&words[index * self.layout.n..]);
            if let &Some(bits) = cut {
                pieces[i] = from_words(residue.and(G::splat_bits((1 << bits) - 1)));
                // The remainder tells the compiler that the shift stays within a word.
                pieces[i + 1] = from_words(residue.shift_right(bits % 64));
                i += 2;
            } else {
                pieces[i] = from_words(residue);
                i += 1;
            }
        }
    }

    /// Sums the next N places, and writes those that are limbs to the start of their strips.
    #[inline(always)]
    fn run_places<V: Vector, const N: usize>(
        &self,
        run: &Run,
        pieces: &[Group<V>],
        state: &mut Carrying<Group<V>>,
        strips: &mut [f64],
        (later_words, later_panel): (*const u64, &mut Ahead),
    ) {
        let mut sums = [Group::<V>::splat(0.0); N];
        for (piece, term) in pieces.iter().zip(&run.terms) {
            V::prefetch_far(later_words.wrapping_add(term.ahead));
            later_panel.tick::<V>();
            let digits: [V; N] = std::array::from_fn(|i| V::splat(term.digits[i]));
            for k in 0..GROUP {
                let piece = piece.0[k];
                for i in 0..N {
                    sums[i].0[k] = piece.mul_add(digits[i], sums[i].0[k]);
                    sums[i].0[k].pin();
                }
            }
        }
        let radix = self.limbs.radix as f64;
        let (radix, inverse) = (Group::splat(radix), Group::splat(1.0 / radix));
        for i in 0..N {
            let sum = sums[i] + state.carry;
            state.carry = rounded_product(sum, inverse, 0);
            let mut limb = state.carry.neg_mul_add(radix, sum);
            if state.place <= self.guards {
                limb = state.fraction.mul_add(inverse, limb);
                state.fraction = limb;
            }
            if state.place >= self.guards {
                let strip = self.limbs.count + self.guards - 1 - state.place;
                limb.store_bits(bytemuck::cast_slice_mut(&mut strips[strip * STRIP..]));
            }
            state.place += 1;
        }
    }
}

struct Carrying<G> {
    /// How many places are done.
    place: usize,
    carry: G,
    /// Those places as one number, while they are guards.
    fraction: G,
}

/// The digits of u/q modulo 1, within half the radix, from the lowest of `places` up. The lowest
/// has all the rest after its point.
fn digits(numerator: u64, q: Prime, radix: u64, places: usize) -> Vec<f64> {
    let (mut rest, mut digits) = (i128::from(q.centre(numerator)), vec![0.0; places]);
    let (q, radix) = (i128::from(q.value()), i128::from(radix));
    for digit in digits.iter_mut().rev() {
        let whole = (rest * radix + q / 2).div_euclid(q);
        (*digit, rest) = (whole as f64, rest * radix - whole * q);
    }
    digits[0] += rest as f64 / q as f64;
    digits
}

kernel! {
    fn split<V>(
        plan: &Split,
        fourier: &Fourier,
        words: &[u64],
        first: usize,
        blocks: &mut [&mut [f64]],
        pieces: &mut [f64],
    ) {
        for (panel, start) in (first..).zip((0..blocks[0].len()).step_by(plan.layout.panel)) {
            for block in 0..BLOCKS {
                let (next_block, turn) = ((block + 1) % BLOCKS, (block + 1) / BLOCKS);
                let next = blocks[next_block].as_ptr().wrapping_add(start + turn * plan.layout.panel);
                let mut next = Ahead::new(next, plan.step);
                let sources = [(block, panel, 0), (block, panel, 1), (next_block, panel + turn, 0)]
                    .map(|(block, panel, part)| plan.layout.coefficient(block, panel, part));
                for part in 0..2 {
                    let strips = &mut blocks[block][start + part * WIDTH..];
                    let later = (words.as_ptr().wrapping_add(sources[part + 1]), &mut next);
                    split_part::<V>(plan, &words[sources[part]..], strips, later, pieces);
                }
            }
            fourier.across::<V, true>(blocks, start, plan.limbs.count);
        }
    }
}

/// Makes the real or the imaginary parts of a panel.
#[inline(always)]
fn split_part<V: Vector>(
    plan: &Split,
    words: &[u64],
    strips: &mut [f64],
    (later_words, later_panel): (*const u64, &mut Ahead),
    pieces: &mut [f64],
) {
    let pieces = vectors_mut::<Group<V>>(pieces);
    for at in (0..WIDTH).step_by(GROUP * V::LANES) {
        plan.cut(&words[at..], pieces);
        let mut state =
            Carrying { place: 0, carry: Group::splat(0.0), fraction: Group::splat(0.0) };
        for run in &plan.runs {
            let (strips, later) =
                (&mut strips[at..], (later_words.wrapping_add(at), &mut *later_panel));
            match run.len {
                4 if const { longest_run(V::LANES) == 4 } => {
                    plan.run_places::<V, 4>(run, pieces, &mut state, strips, later)
                }
                2 if const { longest_run(V::LANES) == 3 } => {
                    plan.run_places::<V, 2>(run, pieces, &mut state, strips, later)
                }
                _ => plan.run_places::<V, 3>(run, pieces, &mut state, strips, later),
            }
        }
    }
}
