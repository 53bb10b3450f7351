// Runs SHIFT_ADD: adds a long integer, times a multiplier with few set bits, to a sum.
//
// It stands in for the sequencer and the lanes, and has their ports on the scratchpad. Each cycle
// that is not held takes one block of 64, 128 or 256 bits through all the taps; there is no DSP.
// The next instruction starts when this one has retired, ShifterLatency cycles after its last read.
module mill_shifter
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter  int BlockBits = 64,
    parameter  int RowBits   = 12,
    localparam int RowWidth  = 256
) (
    input  logic                      clk_i,
    input  logic                      rst_i,
    input  logic                      valid_i,
    output logic                      ready_o,
    input  shift_add_t                shift_add_i,
    input  logic                      hold_i,
    output logic                      busy_o,
    output logic       [         2:0] read_o,
    output logic       [ RowBits-1:0] read_row_o  [3],
    input  logic       [RowWidth-1:0] read_data_i [3],
    output logic       [         1:0] write_o,
    output logic       [ RowBits-1:0] write_row_o [2],
    output logic       [RowWidth-1:0] write_data_o[2],
    output logic                      retire_o
);
  localparam int Blocks = RowWidth / BlockBits;
  localparam int Words = BlockBits / 32;
  localparam int Out = ShifterLatency - 1;
  typedef logic [RowBits-2:0] offset_t;  // rows within a half
  typedef struct packed {
    logic opens;  // reads the positions
    logic valid;  // reads a block
    logic first;
    logic last;
    logic [1:0] slot;
  } token_t;

  // Reads. The sum comes on port v, and all else on port w from the other half.
  token_t token, tokens_q[1:Out];
  offset_t sum_row_q, source_row_q, next_source_q, write_row_q;
  logic [RowBits-1:0] rows_q, source_rows_q;
  logic [1:0] slot_q;
  logic half_q, add_q, opening_q, running_q, first_q, source_q, start;

  assign ready_o = !busy_o;
  assign start = valid_i && ready_o;
  assign read_o = {opening_q || (running_q && source_q), running_q && add_q, 1'b0};
  assign read_row_o = '{'0, {half_q, sum_row_q}, {!half_q, source_row_q}};
  assign token = '{
          opens: opening_q && !hold_i,
          valid: running_q && !hold_i,
          first: first_q,
          last: rows_q == 1 && slot_q == 2'(Blocks - 1),
          slot: slot_q
      };

  always_ff @(posedge clk_i) begin
    if (start) begin
      {half_q, sum_row_q} <= shift_add_i.dst[RowBits-1:0];
      source_row_q <= offset_t'(shift_add_i.positions);
      next_source_q <= offset_t'(shift_add_i.src);
      rows_q <= shift_add_i.rows[RowBits-1:0];
      source_rows_q <= shift_add_i.src_rows[RowBits-1:0];
      add_q <= shift_add_i.add;
      {first_q, source_q, slot_q} <= {2'b11, 2'd0};
    end else if (token.opens) begin
      source_row_q <= next_source_q;
    end else if (token.valid) begin
      first_q <= 1'b0;
      slot_q  <= slot_q + 1'b1 & 2'(Blocks - 1);
      if (slot_q == 2'(Blocks - 1)) begin
        sum_row_q <= sum_row_q + 1'b1;
        source_row_q <= source_row_q + 1'b1;
        rows_q <= rows_q - 1'b1;
        source_rows_q <= source_rows_q - 1'b1;
        if (source_rows_q == 1) source_q <= 1'b0;
      end
    end

    tokens_q[1] <= token;
    for (int cycle = 2; cycle <= Out; cycle++) tokens_q[cycle] <= tokens_q[cycle-1];
    if (rst_i) begin
      {busy_o, opening_q, running_q} <= '0;
      for (int cycle = 1; cycle <= Out; cycle++) tokens_q[cycle].valid <= 1'b0;
    end else begin
      busy_o <= start || (busy_o && !retire_o);
      opening_q <= start || (opening_q && hold_i);
      running_q <= token.opens || (running_q && !(token.valid && token.last));
    end
  end

  // Rows come at cycle 3. The taps take a block at 4 and give it back at 8.
  logic [BlockBits-1:0] block_q, terms[Taps+1];
  logic [8:4][BlockBits-1:0] addend_q;
  logic [PositionBits-$clog2(BlockBits)-1:0] count_q;
  logic [1:0] slot;

  assign slot = tokens_q[3].slot & 2'(Blocks - 1);
  assign terms[Taps] = addend_q[8];
  always_ff @(posedge clk_i) begin
    block_q  <= read_data_i[2][slot*BlockBits+:BlockBits];
    addend_q <= {addend_q[7:4], read_data_i[1][slot*BlockBits+:BlockBits]};
    count_q  <= tokens_q[4].opens ? '0 : count_q + $bits(count_q)'(tokens_q[4].valid);
  end

  for (genvar tap = 0; tap < Taps; tap++) begin : gen_taps
    mill_tap #(
        .BlockBits(BlockBits)
    ) u_tap (
        .clk_i,
        .open_i(tokens_q[3].opens),
        .used_i(read_data_i[2][16*tap+15]),
        .position_i(read_data_i[2][16*tap+:PositionBits]),
        .valid_i(tokens_q[4].valid),
        .count_i(count_q),
        .block_i(block_q),
        .block_o(terms[tap])
    );
  end

  // Each 32-bit column has its own tree of additions, so that no carry crosses the block in one
  // cycle. The sums are ready at 12, and carried at 15.
  logic [63:0] sums[Words];
  logic [31:0] words[Words];

  for (genvar word = 0; word < Words; word++) begin : gen_columns
    for (genvar level = 0; level <= 4; level++) begin : gen_levels
      for (genvar i = 0; i < 16 >> level; i++) begin : gen_sums
        logic [31+level:0] sum;
        if (level == 0) begin : gen_term
          assign sum = terms[i][32*word+:32];
        end else begin : gen_pair
          always_ff @(posedge clk_i) begin
            sum <= {1'b0, gen_levels[level-1].gen_sums[2*i].sum}
                + {1'b0, gen_levels[level-1].gen_sums[2*i+1].sum};
          end
        end
      end
    end
    assign sums[word] = 64'(gen_levels[4].gen_sums[0].sum);
  end

  mill_carry #(
      .WordBits(32),
      .Lanes(Words)
  ) u_carry (
      .clk_i,
      .valid_i(tokens_q[12].valid),
      .first_i(tokens_q[12].first),
      .sums_i (sums),
      .words_o(words)
  );

  logic [Blocks-1:0][Words-1:0][31:0] row_q;
  assign write_o = {1'b0, tokens_q[Out-1].valid && tokens_q[Out-1].slot == 2'(Blocks - 1)};
  assign retire_o = tokens_q[Out].valid && tokens_q[Out].last;
  assign write_row_o = '{{half_q, write_row_q}, '0};
  assign write_data_o = '{row_q, '0};

  always_ff @(posedge clk_i) begin
    for (int block = 0; block < Blocks; block++) begin
      for (int word = 0; word < Words; word++) begin
        if (tokens_q[Out-1].slot == 2'(block)) row_q[block][word] <= words[word];
      end
    end
    write_row_q <= start ? offset_t'(shift_add_i.dst) : write_row_q + offset_t'(write_o[0]);
  end

  logic unused;
  assign unused = ^{shift_add_i, read_data_i[0]};
endmodule
