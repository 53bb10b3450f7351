// Turns the lanes' instructions into steps, one a cycle, with no gap between them.
//
// Three stages (counters, offsets, addresses) move together unless `hold_i`. Stages of a short
// transform are spaced so that none reads a row that is still in the lanes; between instructions
// that is the program's duty. Rows wrap within their half.
module mill_sequencer
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter int WordBits = 32,
    parameter int Latency = latency(MulMontgomery, WordBits),
    parameter int Lanes = 16,
    parameter int RowBits = 13
) (
    input  logic                                 clk_i,
    input  logic                                 rst_i,
    input  logic                                 valid_i,
    output logic                                 ready_o,
    input  opcode_e                              opcode_i,
    input  logic    [           PayloadBits-1:0] payload_i,
    input  logic                                 hold_i,
    output logic                                 busy_o,
    output logic    [                       2:0] read_o,
    output logic    [               RowBits-1:0] read_row_o    [3],
    output logic    [               RowBits-1:0] write_row_o   [2],
    output step_t                                step_o,
    output logic    [WordBits-StepBits-1:0]      modulus_high_o
);
  localparam int LaneBits = $clog2(Lanes);
  typedef logic [RowBits-1:0] row_t;
  typedef logic [RowBits-2:0] offset_t;  // rows within a half
  typedef logic [RowBits+LaneBits-2:0] word_t;  // words within a half

  // Counters.
  logic is_ntt_q, is_permute_q, is_join_q, is_widen_q, opening_q;
  logic [PayloadBits-1:0] payload_q;
  ntt_t ntt, next_ntt;
  dot_t dot, next_dot;
  permute_t permute, next_permute;
  offset_t index_q, last_index_q, source_q;  // index: the pair of rows, or the row
  logic [7:0] term_q, last_term_q;
  logic [4:0] stage_q, stages_left_q;
  logic signed [5:0] row_stages_left_q;  // negative once the stages are within rows
  logic [5:0] gap_q, stage_gap_q;
  logic [$bits(word_t):0] factor_q;
  logic stepping, row_ends, stage_ends, ends;

  assign {ntt, dot, permute} = {3{payload_q}};
  assign {next_ntt, next_dot, next_permute} = {3{payload_i}};
  assign stepping = busy_o && gap_q == '0;
  assign row_ends = term_q == last_term_q;
  assign stage_ends = row_ends && index_q == last_index_q;
  assign ends = stepping && stage_ends && (!is_ntt_q || stage_q == ntt.last_stage);
  assign ready_o = !hold_i && (!busy_o || ends);

  always_ff @(posedge clk_i) begin
    if (ready_o) begin
      payload_q <= payload_i;
      is_ntt_q <= opcode_i == OpNtt;
      is_permute_q <= opcode_i == OpPermute;
      is_join_q <= opcode_i == OpJoin;
      is_widen_q <= opcode_i == OpWiden;
      opening_q <= 1'b1;
      {index_q, source_q, term_q, gap_q} <= '0;
      stage_q <= next_ntt.first_stage;
      row_stages_left_q <= 6'(next_ntt.size) - 1'b1 - 6'(next_ntt.first_stage);
      stages_left_q <= 5'(next_ntt.size) + 5'(LaneBits - 1) - next_ntt.first_stage;
      last_index_q <= offset_t'(next_dot.rows >> (opcode_i == OpNtt || opcode_i == OpWiden)) - 1'b1;
      // A stage reads no row sooner than a quarter of `rows` steps after the last stage did.
      stage_gap_q <= next_ntt.rows < 14'(4 * Latency) ? 6'(Latency) - next_ntt.rows[7:2] : '0;
      factor_q <= opcode_i == OpPermute ? $bits(factor_q)'(next_permute.start) : '0;
      unique case (opcode_i)
        OpNtt, OpJoin, OpWiden: last_term_q <= '0;
        OpPermute: last_term_q <= 8'(Lanes - 1);
        default: last_term_q <= next_dot.terms - 8'(!next_dot.add);
      endcase
    end else if (!hold_i && !stepping) begin
      gap_q <= gap_q - 1'b1;
    end else if (!hold_i) begin
      term_q <= row_ends ? '0 : term_q + 1'b1;
      source_q <= row_ends ? '0 : source_q + offset_t'(dot.src_stride);
      if (is_permute_q) factor_q <= factor_q + $bits(factor_q)'(permute.step);
      else if (row_ends) factor_q <= '0;
      else if (dot.by_rows) factor_q <= factor_q + $bits(factor_q)'({dot.factor_stride, LaneBits'(0)});
      else factor_q <= factor_q + 1'b1;
      if (row_ends) index_q <= stage_ends ? '0 : index_q + 1'b1;
      if (stage_ends) begin
        stage_q   <= ntt.inverse ? stage_q - 1'b1 : stage_q + 1'b1;
        row_stages_left_q <= row_stages_left_q + (ntt.inverse ? 6'sd1 : -6'sd1);
        stages_left_q <= stages_left_q + (ntt.inverse ? 5'd1 : -5'd1);
        opening_q <= 1'b0;
        gap_q     <= stage_gap_q;
      end
    end
    if (rst_i) busy_o <= 1'b0;
    else if (ready_o) busy_o <= valid_i;
  end

  // Offsets. Where a step reads or writes two rows, they differ in the bit `apart`.
  typedef struct packed {
    logic [2:0] read;
    row_t read_base;
    offset_t read_offset;
    row_t write_base;
    offset_t write_offset;
    offset_t apart;
    word_t factor_base;
    word_t factor_offset;
  } offsets_t;
  offsets_t offsets_d, offsets_q;
  step_t step_d, step_q;
  logic [WordBits-StepBits-1:0] modulus_high_q;

  // What depends on the stage alone.
  offset_t apart, below, pair_mask, spread_mask;
  word_t groups;
  assign apart = row_stages_left_q < 0 ? offset_t'(1) : offset_t'(1) << row_stages_left_q[3:0];
  assign below = row_stages_left_q < 0 ? '0 : ~({$bits(offset_t) {1'b1}} << row_stages_left_q[3:0]);
  assign pair_mask = ~({$bits(offset_t) {1'b1}} << ntt.size) >> 1;
  assign spread_mask = ({$bits(offset_t) {1'b1}} << ntt.size) | ~({$bits(offset_t) {1'b1}} << ntt.size) >> stage_q;
  assign groups = word_t'(1) << stage_q;

  always_comb begin
    automatic word_t group = {index_q & pair_mask, LaneBits'(0)} >> stages_left_q;
    automatic logic within_rows = ntt.in_rows && stages_left_q <= 5'(LaneBits);
    automatic logic adding = !is_permute_q && dot.add && row_ends;

    step_d = '{retire: ends, restart: term_q == '0, first_row: index_q == '0, default: '0};
    offsets_d = '{
        read_base: row_t'(dot.src),
        write_base: row_t'(dot.dst),
        write_offset: index_q,
        factor_base: word_t'(dot.factors),
        default: '0
    };
    if (is_ntt_q) begin
      offsets_d.read = 3'b111;
      offsets_d.apart = apart;
      offsets_d.write_offset = (index_q & ~below) << 1 | index_q & below;
      offsets_d.read_offset = offsets_d.write_offset & (opening_q && ntt.spread ? spread_mask : '1);
      if (!opening_q) offsets_d.read_base = row_t'(ntt.dst);
      offsets_d.factor_offset = groups | (ntt.inverse ? group ^ ~({$bits(word_t) {1'b1}} << stage_q) : group);
      step_d.write = 2'b11;
      step_d.inverse = ntt.inverse;
      step_d.pass = ntt.inverse;
      step_d.unshuffle = within_rows && ntt.inverse;
      step_d.shuffle = within_rows && !ntt.inverse;
      step_d.keep = 6'(Lanes - 1) >> stages_left_q;
    end else if (is_join_q) begin
      offsets_d.read = 3'b111;
      offsets_d.apart = offset_t'(1);
      offsets_d.read_offset = index_q << 1;
      step_d.write = 2'b01;
      step_d.unshuffle = 1'b1;
    end else if (is_widen_q) begin
      // The ports that do not read give zeros, so the product is zero.
      offsets_d.read = 3'b001;
      offsets_d.apart = offset_t'(1);
      offsets_d.read_offset = index_q;
      offsets_d.write_offset = index_q << 1;
      step_d.write = 2'b11;
      step_d.pass = 1'b1;
      step_d.shuffle = 1'b1;
    end else begin
      offsets_d.read = adding ? 3'b001 : 3'b110;
      step_d.write = {1'b0, row_ends};
      if (is_permute_q) begin
        offsets_d.read_offset = offset_t'({1'(factor_q >> permute.size), term_q[LaneBits-1:0]});
        offsets_d.factor_offset = word_t'(factor_q) & ~({$bits(word_t) {1'b1}} << permute.size);
      end else begin
        if (adding) offsets_d.read_base = row_t'(dot.addend);
        offsets_d.read_offset = adding ? index_q : index_q + source_q;
        offsets_d.factor_offset = word_t'(factor_q);
        if (dot.by_rows) begin
          offsets_d.factor_offset += {index_q & ~({$bits(offset_t) {1'b1}} << dot.period), LaneBits'(0)};
        end
        step_d.keep  = dot.by_rows ? 6'(Lanes - 1) : '0;
        step_d.carry = dot.carry;
        step_d.pass  = dot.carry;
      end
    end
    if (!stepping) {step_d, offsets_d.read} = '0;
  end

  // Addresses.
  function automatic row_t in_half(row_t base, offset_t offset);
    return {base[RowBits-1], offset_t'(base[RowBits-2:0] + offset)};
  endfunction

  row_t  read_row, write_row;
  word_t factor;
  assign read_row = in_half(offsets_q.read_base, offsets_q.read_offset);
  assign write_row = in_half(offsets_q.write_base, offsets_q.write_offset);
  assign factor = offsets_q.factor_base + offsets_q.factor_offset;

  always_ff @(posedge clk_i) begin
    if (!hold_i) begin
      offsets_q <= offsets_d;
      step_q <= step_d;
      modulus_high_q <= dot.modulus_high[WordBits-StepBits-1:0];

      read_o <= offsets_q.read;
      read_row_o[0] <= read_row;
      read_row_o[1] <= read_row ^ row_t'(offsets_q.apart);
      read_row_o[2] <= {!read_row[RowBits-1], factor[$bits(word_t)-1:LaneBits]};
      write_row_o[0] <= write_row;
      write_row_o[1] <= write_row ^ row_t'(offsets_q.apart);
      step_o <= step_q;
      step_o.flip <= 6'(factor[LaneBits-1:0]);
      modulus_high_o <= modulus_high_q;
    end
    if (rst_i) {offsets_q.read, step_q, read_o, step_o} <= '0;
  end

  logic unused;
  assign unused = ^{ntt, dot, permute, next_ntt, next_dot, next_permute};
endmodule
