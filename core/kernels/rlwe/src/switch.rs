//! Key switching: Σ digitᵢ·(bᵢ, aᵢ) modulo the key's primes, divided by the special one.
//!
//! The *direct* route transforms every digit modulo every prime. The *grouped* route (Kim, Lee, Seo
//! and Song, 2023) takes the key modulo each group of its primes as an integer polynomial, and
//! forms the sums exactly, over the integers, in a few auxiliary primes. The digits' transforms
//! then serve every group, and no transform is modulo a wide prime. Both give SEAL's bits.

use std::array;
use std::sync::Arc;

use bytemuck::cast_slice;
use ciphermill_ring::{
    Automorphism, Conversion, Interleaved, Places, Prime, Result, Rows, Transform, Workers, ensure,
    pointwise, words,
};

use crate::basis::{Auxiliary, primes_of};
use crate::digits::Digits;
use crate::ring::{MAX_PRIMES, Ring};
use crate::route::{self, Grouping, LARGE_KEY};

/// Columns in one thread's task.
const TILE: usize = 1024;
/// Columns of the digits that are finished or moved together, and summed while they are in the cache.
const SUM_TILE: usize = 512;

/// The spectra of a key, with a stream of digits for each transform prime and group.
/// Residues modulo the ciphertext's primes are already divided by the special prime.
pub struct Key(Interleaved);

impl Key {
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    /// How many polynomials should share a pass over it. Sharing multiplies the scratch memory, so
    /// it pays only for a key that no cache holds.
    pub(crate) fn batch_size(&self) -> usize {
        if self.bytes() > LARGE_KEY { 4 } else { 1 }
    }
}

/// The spectra of a polynomial's digits, by transform and then digit, for automorphisms to share
/// (Halevi and Shoup, 2018). The images of its digits are digits of its image, and just as small.
pub(crate) struct Decomposition {
    spectra: Rows<f64>,
    level: usize,
}

/// What a key switches.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    /// Polynomials at one level, which share each pass over the key.
    Batch(&'a [Digits<'a>]),
    /// One polynomial under an automorphism.
    Image(&'a Decomposition, &'a Automorphism),
}

impl Operand<'_> {
    fn count(self) -> usize {
        match self {
            Self::Batch(batch) => batch.len(),
            Self::Image(..) => 1,
        }
    }

    fn level(self) -> usize {
        match self {
            Self::Batch(batch) => batch[0].level(),
            Self::Image(decomposition, _) => decomposition.level,
        }
    }
}

pub(crate) type Prepare<'a> = &'a (dyn Fn(usize, &mut [u64]) -> Result<()> + Sync);

pub(crate) struct Switcher {
    digit_primes: usize,
    /// Whether the sums modulo the ciphertext's primes stay transformed. The key for all others is
    /// divided by the transform's length.
    ntt_form: bool,
    /// The inverse of the special prime, or 1, modulo each key prime. It is 1 modulo itself.
    inverses: Vec<u64>,
    /// Those of each group. The direct route has one group, in the key's own primes.
    transforms: Vec<Arc<Transform>>,
    /// Empty on the direct route.
    groups: Vec<Group>,
    group_primes: usize,
}

struct Group {
    to_auxiliary: Conversion,
    back: Conversion,
}

impl Switcher {
    /// For polynomials in coefficient form, on the cheaper route.
    pub fn new(ring: &Ring, auxiliary: &mut Auxiliary, digit_primes: usize) -> Result<Self> {
        let (all, direct) = (&ring.key_primes, Self::direct(ring, digit_primes, false));
        let Some(Grouping { group_primes, width, is_roomy }) =
            route::choose(ring, auxiliary, digit_primes)
        else {
            return Ok(direct);
        };
        let transforms = auxiliary.supply(is_roomy).take(ring, width)?;
        let own = &primes_of(&transforms);
        let group = |primes| Group {
            to_auxiliary: Conversion::new(ring.path, primes, 1, &Prime::product(primes), own),
            back: Conversion::new(ring.path, own, ring.len as u64, &Prime::product(own), primes),
        };
        let groups = all.chunks(group_primes).map(group).collect();
        Ok(Self { transforms, groups, group_primes, ..direct })
    }

    pub fn direct(ring: &Ring, digit_primes: usize, ntt_form: bool) -> Self {
        let all = &ring.key_primes;
        let inverse = |(i, prime): (usize, &Prime)| match ring.specials {
            1 if i > 0 => prime.inverse(all[0].value()),
            _ => 1,
        };
        let inverses = all.iter().enumerate().map(inverse).collect();
        let (transforms, group_primes) = (ring.transforms.clone(), all.len());
        Self { digit_primes, ntt_form, inverses, transforms, groups: Vec::new(), group_primes }
    }

    /// (digits, 2, key primes, n).
    pub fn key_shape(&self, ring: &Ring) -> [usize; 4] {
        [self.digits(ring.top_level()), 2, ring.key_primes.len(), ring.n]
    }

    fn digits(&self, level: usize) -> usize {
        level.div_ceil(self.digit_primes)
    }

    /// Streams of a key for each transform prime.
    fn streams(&self) -> usize {
        self.groups.len().max(1)
    }

    /// `words` has the special prime last.
    pub fn load(
        &self,
        workers: Workers,
        ring: &Ring,
        shape: &[usize],
        words: &[u64],
    ) -> Result<Key> {
        let expected = self.key_shape(ring);
        ensure!(
            shape == expected && words.len() == shape.iter().product::<usize>(),
            "a key has the shape {expected:?}, not {shape:?}"
        );
        let (count, digits) = (ring.key_primes.len(), self.digits(ring.top_level()));
        let width = self.transforms.len();
        let streams = width * self.streams();
        let is_roomy = self.transforms.iter().all(|transform| transform.prime().is_roomy());
        let is_packed = route::is_packed(ring, 2 * streams * digits, is_roomy);
        let mut key = Interleaved::new(ring.path, streams, digits, ring.len, is_packed)?;
        let mut spectra = Rows::scratch(2 * digits * width, ring.len)?;
        for group in 0..self.streams() {
            let polynomials = words.chunks_exact(count * ring.n);
            let mut rows = spectra.rows_mut();
            workers.for_each(polynomials.zip(rows.chunks_mut(width)), |(words, spectra)| {
                let mut rows: Vec<_> = words.chunks_exact(ring.n).collect();
                rows.rotate_right(ring.specials);
                if self.groups.is_empty() {
                    self.load_direct(ring, &rows, spectra);
                    return Ok(());
                }
                self.load_group(workers, ring, group, &rows, spectra)?;
                self.transforms
                    .iter()
                    .zip(spectra)
                    .for_each(|(transform, row)| transform.forward(row));
                Ok(())
            })?;
            key.set(workers, group, self.streams(), &spectra.rows())?;
        }
        Ok(Key(key))
    }

    fn load_direct(&self, ring: &Ring, rows: &[&[u64]], spectra: &mut [&mut [f64]]) {
        for (i, (row, spectrum)) in rows.iter().zip(spectra).enumerate() {
            let (transform, prime) = (&ring.transforms[i], ring.key_primes[i]);
            let inv_len = if self.ntt_form && i >= ring.specials { 1 } else { ring.inv_len[i] };
            let factor = prime.mul(self.inverses[i], inv_len);
            if ring.is_negacyclic() {
                transform.import(row, factor, spectrum);
            } else {
                pointwise::lift(ring.path, prime, row, prime, spectrum);
                pointwise::scale(ring.path, prime, factor, spectrum);
                transform.forward(spectrum);
            }
        }
    }

    /// Sets `to` to the coefficients of one group of `rows`, modulo the auxiliary primes.
    fn load_group(
        &self,
        workers: Workers,
        ring: &Ring,
        group: usize,
        rows: &[&[u64]],
        to: &mut [&mut [f64]],
    ) -> Result<()> {
        let first = group * self.group_primes;
        let mut coefficients = Rows::scratch(self.group_primes.min(rows.len() - first), ring.n)?;
        for (i, out) in (first..).zip(coefficients.rows_mut()) {
            ring.coefficients(i, rows[i], self.inverses[i], out);
        }
        self.groups[group].to_auxiliary.to_floats(workers, &coefficients.rows(), to)
    }

    /// Cuts a polynomial in coefficient form.
    pub fn cut<'a>(
        &self,
        workers: Workers,
        ring: &'a Ring,
        residues: &'a [&'a [u64]],
    ) -> Result<Digits<'a>> {
        Digits::new(workers, ring.primes(residues.len()), self.digit_primes, residues)
    }

    /// The transforms and the number of groups that a level takes.
    fn active(&self, ring: &Ring, level: usize) -> (&[Arc<Transform>], usize) {
        match (self.groups.is_empty(), ring.specials + level) {
            (true, primes) => (&self.transforms[..primes], 1),
            (false, primes) => (&self.transforms, primes.div_ceil(self.group_primes)),
        }
    }

    pub fn decompose(
        &self,
        workers: Workers,
        ring: &Ring,
        digits: &Digits,
    ) -> Result<Decomposition> {
        let (level, count) = (digits.level(), digits.count());
        let (transforms, _) = self.active(ring, level);
        let mut spectra = Rows::scratch(transforms.len() * count, ring.len)?;
        workers.for_each(spectra.iter_mut().enumerate(), |(index, row)| {
            let (transform, digit) = (&transforms[index / count], index % count);
            if let Some(words) = digits.known(digit, transform.prime()) {
                transform.import(words, 1, row);
            } else {
                digits.begin(ring.path, digit, transform, row, None);
                let next =
                    Places::of(digits.source((digit + 1) % count).as_ptr(), row.as_ptr_range().end);
                transform.finish(0, &mut [row], Some(next));
            }
            Automorphism::prepare(ring.path, row);
            Ok(())
        })?;
        Ok(Decomposition { spectra, level })
    }

    /// Adds the two polynomials that each switch gives to `to`, which has a row of `len` words for
    /// each operand, part and prime. `prepare` first gets each row with its index, just in time
    /// for it to stay in the cache.
    pub fn add_switched(
        &self,
        workers: Workers,
        ring: &Ring,
        key: &Key,
        operand: Operand,
        mut to: Vec<&mut [u64]>,
        prepare: Prepare,
    ) -> Result<()> {
        if self.groups.is_empty() {
            return self.add_direct(workers, ring, key, operand, to, prepare);
        }
        let (level, (transforms, groups)) = (operand.level(), self.active(ring, operand.level()));
        let scratch = |_| Rows::scratch(operand.count() * groups * 2, ring.len);
        let mut sums = transforms.iter().map(scratch).collect::<Result<Vec<_>>>()?;
        workers.for_each(sums.iter_mut().enumerate(), |(i, sums)| {
            self.spectra_of_sums(workers, ring, i, key, operand, &mut sums.rows_mut())?;
            workers.for_each(sums.iter_mut(), |sum| {
                self.transforms[i].inverse_lazy(sum);
                Ok(())
            })
        })?;
        workers.for_each(to.iter_mut().enumerate(), |(index, row)| prepare(index, row))?;
        for (first, to) in (0..).step_by(2 * groups).zip(to.chunks_mut(2 * level)) {
            let of_stream = |stream| sums.iter().map(|rows| &rows[stream]).collect();
            let streams: Vec<_> = (first..first + 2 * groups).map(of_stream).collect();
            self.finish_grouped(workers, ring, &streams, to)?;
        }
        Ok(())
    }

    /// The sums' reduced spectra for the `i`-th transform, by polynomial, group and part.
    pub fn spectra_of_sums(
        &self,
        workers: Workers,
        ring: &Ring,
        i: usize,
        key: &Key,
        operand: Operand,
        sums: &mut [&mut [f64]],
    ) -> Result<()> {
        let (transform, count) = (&self.transforms[i], self.digits(operand.level()));
        let (prime, first) = (transform.prime(), i * self.streams());
        let batch = match operand {
            Operand::Batch(batch) => batch,
            Operand::Image(decomposition, automorphism) => {
                return workers.for_each_tile(sums, SUM_TILE, |start, sums| {
                    let mut moved = Rows::scratch(count, sums[0].len())?;
                    let mut rest = moved.iter_mut();
                    let mut rows: [_; MAX_PRIMES] =
                        array::from_fn(|_| rest.next().unwrap_or_default());
                    for (index, row) in (i * count..).zip(&mut rows[..count]) {
                        automorphism.spectrum(&decomposition.spectra[index], start, row);
                    }
                    key.0.dot(prime, &rows[..count], count, first, start, sums);
                    Ok(())
                });
            }
        };
        let known = |index: usize| batch[index / count].known(index % count, prime);
        let mut spectra = Rows::scratch(batch.len() * count, ring.len)?;
        let total = batch.len() * count;
        workers.for_each(spectra.iter_mut().enumerate(), |(index, spectrum)| {
            // The next row follows this one in memory. After the last, the sums are wanted.
            let next = (index + 1) % total;
            let row = if next > 0 { spectrum.as_ptr_range().end } else { spectrum.as_ptr() };
            let ahead = Places::of(batch[next / count].source(next % count).as_ptr(), row);
            match known(index) {
                Some(words) => transform.import(words, 1, spectrum),
                None => batch[index / count].begin(
                    ring.path,
                    index % count,
                    transform,
                    spectrum,
                    Some(ahead),
                ),
            }
            Ok(())
        })?;
        // The transforms end a tile at a time, while the key's share of those columns is fetched.
        let mut rows = spectra.rows_mut();
        rows.extend(sums.iter_mut().map(|sum| &mut **sum));
        workers.for_each_tile(&mut rows, SUM_TILE, |start, tile| {
            let (leaves, sums) = tile.split_at_mut(total);
            for (first_row, tiles) in (0..).step_by(count).zip(leaves.chunks_mut(count)) {
                let ahead = key.0.places(first, start, tiles[0].len());
                let skipped = (0..count).find(|digit| known(first_row + digit).is_some());
                let (before, after) = tiles.split_at_mut(skipped.unwrap_or(count));
                transform.finish(start, before, Some(ahead));
                if let [known, after @ ..] = after {
                    transform.finish(start, after, Some(ahead.after(before.len() * known.len())));
                }
            }
            key.0.dot(prime, leaves, count, first, start, sums);
            Ok(())
        })
    }

    fn add_direct(
        &self,
        workers: Workers,
        ring: &Ring,
        key: &Key,
        operand: Operand,
        to: Vec<&mut [u64]>,
        prepare: Prepare,
    ) -> Result<()> {
        let sums_of = |i| {
            let mut sums = Rows::scratch(2 * operand.count(), ring.len)?;
            self.spectra_of_sums(workers, ring, i, key, operand, &mut sums.rows_mut())
                .map(|()| sums)
        };
        let mut remainders = (ring.specials == 1).then(|| sums_of(0)).transpose()?;
        // Doubles take the remainders as they are. Beside a wide prime, all are first made words.
        let as_words = ring.key_primes.iter().any(|prime| !prime.is_narrow());
        let settle = if as_words { pointwise::to_words } else { pointwise::centre };
        workers.for_each(remainders.iter_mut().flat_map(Rows::iter_mut), |row| {
            self.transforms[0].inverse_lazy(row);
            settle(ring.path, ring.key_primes[0], row);
            Ok(())
        })?;
        let (level, mut rows) = (operand.level(), Vec::from_iter(to.into_iter().enumerate()));
        rows.sort_unstable_by_key(|&(index, _)| (index % level, index));
        workers.for_each(
            (ring.specials..).zip(rows.chunks_mut(2 * operand.count())),
            |(i, rows)| {
                let mut sums = sums_of(i)?;
                workers.for_each(
                    sums.iter_mut().zip(rows).enumerate(),
                    |(part, (sum, (index, words)))| {
                        let (prime, remainders) =
                            (ring.key_primes[i], remainders.as_ref().map(|r| &r[part]));
                        self.transforms[i].inverse_lazy(sum);
                        prepare(*index, words)?;
                        if as_words {
                            pointwise::to_words(ring.path, prime, sum);
                            self.add_divided(
                                ring,
                                i,
                                cast_slice(sum),
                                cast_slice(remainders.unwrap_or(&[])),
                                words,
                            );
                        } else {
                            let special =
                                remainders.map(|remainders| (self.inverses[i], remainders));
                            pointwise::add_to_words(ring.path, prime, sum, special, words);
                        }
                        Ok(())
                    },
                )
            },
        )
    }

    /// `streams` has the sums of one operand, by group, part and transform.
    fn finish_grouped(
        &self,
        workers: Workers,
        ring: &Ring,
        streams: &[Vec<&[f64]>],
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        let level = to.len() / 2;
        let count = ring.key_primes.len().min(streams.len() / 2 * self.group_primes);
        workers.for_each_tile(to, TILE, |start, tile| {
            let mut residues = Rows::scratch(count, tile[0].len())?;
            let mut rest = residues.iter_mut();
            let mut rows: [_; MAX_PRIMES + 1] = array::from_fn(|_| rest.next().unwrap_or_default());
            for (part, to) in tile.chunks_mut(level).enumerate() {
                for (group, rows) in rows[..count].chunks_mut(self.group_primes).enumerate() {
                    self.groups[group].back.tile_to_words(
                        &streams[2 * group + part],
                        start,
                        rows,
                    )?;
                }
                for (i, to) in (ring.specials..).zip(to) {
                    self.add_divided(ring, i, rows[i], rows[0], to);
                }
            }
            Ok(())
        })
    }

    /// Adds `row` to `to` modulo key prime `i`, less the centred `remainders` over the special one.
    fn add_divided(&self, ring: &Ring, i: usize, row: &[u64], remainders: &[u64], to: &mut [u64]) {
        let prime = ring.key_primes[i];
        if ring.specials == 0 {
            return to.iter_mut().zip(row).for_each(|(to, &x)| *to = prime.add(*to, x));
        }
        let remainders = (ring.key_primes[0], self.inverses[i], remainders);
        words::add_divided(ring.path, prime, row, remainders, to);
    }
}
