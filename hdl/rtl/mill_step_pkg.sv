// What the sequencer tells the lanes, and how long they take.
package mill_step_pkg;
  import mill_pkg::*;

  // One cycle's work. All zeros does nothing.
  typedef struct packed {
    logic       retire;     // the instruction's last step
    logic [1:0] write;      // which results go to the scratchpad
    logic       restart;    // start a new sum of products
    logic       inverse;    // subtract before the product rather than after
    logic       shuffle;    // the stage pairs words within two rows
    logic       carry;      // carry between words instead of reducing
    logic       first_row;  // no carry comes in
    // Lane i multiplies by word (i & keep) ^ flip of row w.
    logic [5:0] keep;
    logic [5:0] flip;
  } step_t;

  // R = 2^(StepBits·steps) leaves room for a sum of 128 products of words.
  function automatic int reduction_steps(int word_bits);
    return (word_bits + 7 + StepBits - 1) / StepBits;
  endfunction

  // Cycles from a step's reads until another step can read its results.
  function automatic int latency(int word_bits);
    return 13 + 2 * reduction_steps(word_bits);
  endfunction
endpackage
