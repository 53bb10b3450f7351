// What the sequencer tells the lanes, and how long they take.
package mill_step_pkg;
  import mill_pkg::*;

  // One cycle's work. All zeros does nothing.
  typedef struct packed {
    logic       retire;     // the instruction's last step
    logic [1:0] write;      // which results go to the scratchpad
    logic       restart;    // start a new sum of products
    logic       inverse;    // subtract before the product rather than after
    logic       unshuffle;  // u is the even words of the two rows read, and v the odd ones
    logic       shuffle;    // x is the even words of the two rows written, and y the odd ones
    logic       pass;       // x is u and y is the product, with no sum or difference
    logic       carry;      // carry between words instead of reducing
    logic       first_row;  // no carry comes in
    // Lane i multiplies by word (i & keep) ^ flip of row w.
    logic [5:0] keep;
    logic [5:0] flip;
  } step_t;

  localparam int ShifterLatency = 17;

  // The block of a shift-accumulate unit, and zero for the multipliers that have lanes.
  function automatic int block_bits(int multiplier);
    case (multiplier)
      MulShift64: return 64;
      MulShift128: return 128;
      MulShift256: return 256;
      default: return 0;
    endcase
  endfunction

  // The word that a multiplier needs, and zero if it takes either 32 or 64 bits.
  function automatic int fixed_word_bits(int multiplier);
    case (multiplier)
      MulMontgomery: return 0;
      MulProth: return 16;
      MulSolinas64, MulFermat32: return 64;
      MulFermat64: return 128;
      default: return 32;
    endcase
  endfunction

  // The bits of a word that the lanes use.
  function automatic int value_bits(int multiplier, int word_bits);
    return multiplier == MulFermat32 || multiplier == MulFermat64 ? word_bits / 2 + 1 : word_bits;
  endfunction

  // The bits of a long integer that a word holds: the largest power of two that fits.
  function automatic int digit_bits(int word_bits);
    return 1 << $clog2(word_bits + 1) - 1;
  endfunction

  // The bits of an instruction's modulus_high that the lanes use.
  function automatic int high_bits(int word_bits);
    return (word_bits < 64 ? word_bits : 64) - StepBits;
  endfunction

  // The bits that one step of the reduction clears. The modulus is 1 modulo this power of two.
  function automatic int step_bits(int multiplier);
    case (multiplier)
      MulProth: return 12;
      MulSolinas32: return 20;
      MulSolinas64, MulFermat32: return 32;
      MulFermat64: return 64;
      default: return StepBits;
    endcase
  endfunction

  // R = 2^(step_bits·steps) leaves room for a sum of 128 products of values.
  function automatic int reduction_steps(int multiplier, int word_bits);
    return (value_bits(multiplier, word_bits) + 6) / step_bits(multiplier) + 1;
  endfunction

  // Whether a step's product takes two DSPs, whose results are subtracted one after the other.
  function automatic bit splits_steps(int multiplier, int word_bits);
    return multiplier == MulMontgomery && high_bits(word_bits) > 24 && high_bits(word_bits) <= 48;
  endfunction

  function automatic int reduction_cycles(int multiplier, int word_bits);
    return 2 * reduction_steps(multiplier, word_bits) + int'(splits_steps(multiplier, word_bits));
  endfunction

  // A cycle in the DSPs, one to join a limb's tiles, and a tree over the limbs of up to 17 bits.
  function automatic int product_cycles(int bits);
    return 2 + $clog2((bits + 16) / 17);
  endfunction

  // The rounds of AES that are built. Narrow rows use key stream slowly enough for two to do.
  function automatic int cipher_stages(int digits_width);
    return digits_width > 256 ? 10 : 2;
  endfunction

  // Cycles from a step's reads until another step can read its results.
  function automatic int latency(int multiplier, int word_bits);
    if (block_bits(multiplier) != 0) return ShifterLatency;
    return 11 + product_cycles(value_bits(multiplier, word_bits))
        + reduction_cycles(multiplier, word_bits);
  endfunction
endpackage
