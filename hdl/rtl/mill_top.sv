// Ciphermill's overlay: a microprogrammed vector coprocessor. docs/coprocessor.md describes it.
//
// One AXI4-Lite slave (s_*) and AXI4 masters (m_*): read port 0 fetches the program, read ports 1
// and 2 load, and the write port stores. Bursts are INCR, of full-width aligned beats with every
// strobe set, and use one ID. The slave's responses are always OKAY. `irq_o` is a level. Reset is
// synchronous, and must come when no burst is open or reset the interconnect too.
module mill_top
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter int Multiplier = MulMontgomery,
    parameter int WordBits = 32,  // 32 or 64, or the one that the multiplier needs
    parameter int DroppedBits = 0,  // the top bits of a 64-bit word that the chip does not hold
    parameter int Lanes = 16,  // a power of two, 8 to 64
    parameter int Rows = 8192,  // a power of two, 1024 to 16384
    parameter int PortBits = 64,  // 64 or 128
    parameter int MaxBurst = 16,  // 16 on Zynq-7000, whose ports are AXI3
    parameter int AddressBits = 32,
    parameter int ClockMhz = 150
) (
    input  logic                   clk_i,
    input  logic                   rst_i,
    output logic                   irq_o,
    input  logic [           11:0] s_aw_addr_i,
    input  logic                   s_aw_valid_i,
    output logic                   s_aw_ready_o,
    input  logic [           31:0] s_w_data_i,
    input  logic                   s_w_valid_i,
    output logic                   s_w_ready_o,
    output logic                   s_b_valid_o,
    input  logic                   s_b_ready_i,
    input  logic [           11:0] s_ar_addr_i,
    input  logic                   s_ar_valid_i,
    output logic                   s_ar_ready_o,
    output logic [           31:0] s_r_data_o,
    output logic                   s_r_valid_o,
    input  logic                   s_r_ready_i,
    output logic [AddressBits-1:0] m_ar_addr_o [3],
    output logic [            7:0] m_ar_len_o  [3],
    output logic [            2:0] m_ar_valid_o,
    input  logic [            2:0] m_ar_ready_i,
    input  logic [   PortBits-1:0] m_r_data_i  [3],
    input  logic [            1:0] m_r_resp_i  [3],
    input  logic [            2:0] m_r_last_i,
    input  logic [            2:0] m_r_valid_i,
    output logic [            2:0] m_r_ready_o,
    output logic [AddressBits-1:0] m_aw_addr_o,
    output logic [            7:0] m_aw_len_o,
    output logic                   m_aw_valid_o,
    input  logic                   m_aw_ready_i,
    output logic [   PortBits-1:0] m_w_data_o,
    output logic                   m_w_last_o,
    output logic                   m_w_valid_o,
    input  logic                   m_w_ready_i,
    input  logic [            1:0] m_b_resp_i,
    input  logic                   m_b_valid_i,
    output logic                   m_b_ready_o
);
  localparam int KeptBits = WordBits - DroppedBits;
  localparam int DigitBits = digit_bits(KeptBits);
  localparam int RowWidth = Lanes * KeptBits;
  localparam int MemoryRowWidth = Lanes * WordBits;
  localparam int RowBits = $clog2(Rows);
  localparam int Latency = latency(Multiplier, KeptBits);
  localparam int Sources = UnitExpand + 1;  // the units that feed the inbox come first

  if (Multiplier > MulShift256 || (Multiplier == MulMontgomery ?
      WordBits != 32 && WordBits != 64 : WordBits != fixed_word_bits(Multiplier)))
  begin : gen_bad_word
    $error("WordBits must be 32 or 64, or the one that the multiplier needs");
  end
  if (DroppedBits != 0 && (Multiplier != MulMontgomery || WordBits != 64 || KeptBits < 37))
  begin : gen_bad_drop
    $error("DroppedBits must leave at least 37 bits of a 64-bit word, in lanes for any modulus");
  end
  if (!(PortBits inside {64, 128}) || RowWidth < 256) begin : gen_bad_widths
    $error("PortBits must be 64 or 128, and a row at least 256 bits");
  end
  if (block_bits(Multiplier) != 0 && Lanes != 8) begin : gen_bad_shifter
    $error("the shift-accumulate unit needs Lanes = 8");
  end
  if (!(Lanes inside {8, 16, 32, 64}) || Rows != 1 << RowBits) begin : gen_bad_shape
    $error("Lanes must be 8, 16, 32 or 64, and Rows a power of two");
  end
  if (Rows < 1024 || Rows > 16384 || Rows * Lanes > 1 << 18) begin : gen_bad_size
    $error("the scratchpad must have 1024 to 16384 rows, and at most 2^18 words");
  end

  // Control.
  control_t control;
  status_t  status;
  logic [31:0] cycles, wait_cycles, retired, stream_block, stream_bits;
  logic [AddressBits-1:0] program_address;
  logic [Spaces-1:0][AddressBits-1:0] bases;
  logic [23:0] length;
  logic [63:0] stream_term;
  logic [10:0][127:0] round_keys;
  logic start, bus_error_q, lanes_busy;
  logic fetch_valid, fetch_ready, fetch_finished, fetch_at_rest;
  instruction_t fetched, instructions[Units];
  logic [Units-1:0] valid, ready, retire;

  assign irq_o = status.done;
  assign m_r_ready_o[0] = 1'b1;
  assign m_b_ready_o = 1'b1;

  always_ff @(posedge clk_i) begin
    automatic logic failed = m_b_valid_i && m_b_resp_i != '0;
    for (int port = 0; port < 3; port++) failed |= m_r_valid_i[port] && m_r_resp_i[port] != '0;
    bus_error_q <= failed;
  end

  mill_registers #(
      .AddressBits(AddressBits)
  ) u_registers (
      .*,
      .shape_i('{
          word_bits: 4'($clog2(WordBits)),
          lanes: 4'($clog2(Lanes)),
          rows: 4'(RowBits),
          port_bits: 4'($clog2(PortBits)),
          max_burst: 4'($clog2(MaxBurst)),
          default: '0
      }),
      .build_i('{
          clock_mhz: 12'(ClockMhz),
          dropped_bits: 8'(DroppedBits),
          address_bits: 8'(AddressBits),
          multiplier: 4'(Multiplier),
          default: '0
      }),
      .status_i(status),
      .cycles_i(cycles),
      .wait_cycles_i(wait_cycles),
      .retired_i(retired),
      .control_o(control),
      .program_o(program_address),
      .length_o(length),
      .bases_o(bases),
      .stream_term_o(stream_term),
      .stream_block_o(stream_block),
      .stream_bits_o(stream_bits),
      .round_keys_o(round_keys)
  );

  mill_fetch #(
      .PortBits(PortBits),
      .AddressBits(AddressBits)
  ) u_fetch (
      .clk_i,
      .rst_i,
      .start_i(start),
      .stop_i(status.stopped),
      .program_i(program_address),
      .length_i(length),
      .ar_addr_o(m_ar_addr_o[0]),
      .ar_len_o(m_ar_len_o[0]),
      .ar_valid_o(m_ar_valid_o[0]),
      .ar_ready_i(m_ar_ready_i[0]),
      .r_data_i(m_r_data_i[0]),
      .r_valid_i(m_r_valid_i[0]),
      .valid_o(fetch_valid),
      .ready_i(fetch_ready),
      .instruction_o(fetched),
      .finished_o(fetch_finished),
      .at_rest_o(fetch_at_rest)
  );

  mill_dispatch #(
      .Multiplier(Multiplier)
  ) u_dispatch (
      .clk_i,
      .rst_i,
      .control_i(control),
      .bus_error_i(bus_error_q),
      .lanes_busy_i(lanes_busy),
      .start_o(start),
      .status_o(status),
      .cycles_o(cycles),
      .wait_cycles_o(wait_cycles),
      .retired_o(retired),
      .fetch_valid_i(fetch_valid),
      .fetch_ready_o(fetch_ready),
      .fetched_i(fetched),
      .fetch_finished_i(fetch_finished),
      .fetch_at_rest_i(fetch_at_rest),
      .valid_o(valid),
      .ready_i(ready),
      .instructions_o(instructions),
      .retire_i(retire)
  );

  // Rows coming in.
  logic [Sources-1:0] source_valid, source_ready, source_last;
  logic [RowBits-1:0] source_row[Sources], inbox_row;
  logic [RowWidth-1:0] source_data[Sources], inbox_data;
  logic inbox_valid, inbox_ready, inbox_parity, bubble;

  for (genvar unit = UnitLoad0; unit <= UnitLoad1; unit++) begin : gen_loads
    localparam int Port = unit - UnitLoad0 + 1;
    logic [Lanes-1:0][WordBits-1:0] words;
    logic unused;
    assign unused = ^words;
    for (genvar i = 0; i < Lanes; i++) begin : gen_words
      assign source_data[unit][i*KeptBits+:KeptBits] = words[i][KeptBits-1:0];
    end

    mill_load #(
        .RowWidth(MemoryRowWidth),
        .RowBits(RowBits),
        .PortBits(PortBits),
        .MaxBurst(MaxBurst),
        .AddressBits(AddressBits)
    ) u_load (
        .clk_i,
        .rst_i,
        .valid_i(valid[unit]),
        .ready_o(ready[unit]),
        .transfer_i(instructions[unit].payload),
        .bases_i(bases),
        .ar_addr_o(m_ar_addr_o[Port]),
        .ar_len_o(m_ar_len_o[Port]),
        .ar_valid_o(m_ar_valid_o[Port]),
        .ar_ready_i(m_ar_ready_i[Port]),
        .r_data_i(m_r_data_i[Port]),
        .r_last_i(m_r_last_i[Port]),
        .r_valid_i(m_r_valid_i[Port]),
        .r_ready_o(m_r_ready_o[Port]),
        .row_valid_o(source_valid[unit]),
        .row_ready_i(source_ready[unit]),
        .row_o(source_row[unit]),
        .row_data_o(words),
        .row_last_o(source_last[unit])
    );
  end

  if (Multiplier == MulMontgomery) begin : gen_expand
    logic [Lanes-1:0][DigitBits-1:0] digits;
    for (genvar i = 0; i < Lanes; i++) begin : gen_words
      assign source_data[UnitExpand][i*KeptBits+:KeptBits] = KeptBits'(digits[i]);
    end

    mill_expand #(
        .RowWidth(Lanes * DigitBits),
        .RowBits (RowBits),
        .Stages  (cipher_stages(Lanes * DigitBits))
    ) u_expand (
        .clk_i,
        .rst_i,
        .valid_i(valid[UnitExpand]),
        .ready_o(ready[UnitExpand]),
        .expand_i(instructions[UnitExpand].payload),
        .round_keys_i(round_keys),
        .stream_term_i(stream_term),
        .stream_block_i(stream_block),
        .stream_bits_i(stream_bits),
        .row_valid_o(source_valid[UnitExpand]),
        .row_ready_i(source_ready[UnitExpand]),
        .row_o(source_row[UnitExpand]),
        .row_data_o(digits),
        .row_last_o(source_last[UnitExpand])
    );
  end else begin : gen_no_expand
    logic unused;
    assign unused = ^{round_keys, stream_term, stream_block, stream_bits, source_ready[UnitExpand]};
    assign {ready[UnitExpand], source_valid[UnitExpand], source_last[UnitExpand]} = '0;
    assign source_row[UnitExpand] = '0;
    assign source_data[UnitExpand] = '0;
  end

  mill_inbox #(
      .Sources (Sources),
      .RowWidth(RowWidth),
      .RowBits (RowBits),
      .Latency (Latency)
  ) u_inbox (
      .clk_i,
      .rst_i,
      .valid_i(source_valid),
      .ready_o(source_ready),
      .row_i(source_row),
      .data_i(source_data),
      .last_i(source_last),
      .valid_o(inbox_valid),
      .ready_i(inbox_ready),
      .row_o(inbox_row),
      .parity_o(inbox_parity),
      .data_o(inbox_data),
      .retire_o(retire[Sources-1:0]),
      .bubble_o(bubble)
  );

  // Rows going out.
  logic store_valid, store_ready;
  logic [ RowBits-1:0] store_row;
  logic [RowWidth-1:0] store_data;
  logic [Lanes-1:0][WordBits-1:0] store_words;
  for (genvar i = 0; i < Lanes; i++) begin : gen_store_words
    assign store_words[i] = WordBits'(store_data[i*KeptBits+:KeptBits]);
  end

  mill_store #(
      .RowWidth(MemoryRowWidth),
      .RowBits(RowBits),
      .PortBits(PortBits),
      .MaxBurst(MaxBurst),
      .AddressBits(AddressBits)
  ) u_store (
      .clk_i,
      .rst_i,
      .valid_i(valid[UnitStore]),
      .ready_o(ready[UnitStore]),
      .transfer_i(instructions[UnitStore].payload),
      .bases_i(bases),
      .retire_o(retire[UnitStore]),
      .read_valid_o(store_valid),
      .read_ready_i(store_ready),
      .read_row_o(store_row),
      .read_data_i(store_words),
      .aw_addr_o(m_aw_addr_o),
      .aw_len_o(m_aw_len_o),
      .aw_valid_o(m_aw_valid_o),
      .aw_ready_i(m_aw_ready_i),
      .w_data_o(m_w_data_o),
      .w_last_o(m_w_last_o),
      .w_valid_o(m_w_valid_o),
      .w_ready_i(m_w_ready_i),
      .b_valid_i(m_b_valid_i)
  );

  // The vector unit.
  logic [2:0] read;
  logic [1:0] write;
  logic [RowBits-1:0] read_row[3], write_row[2];
  logic [RowWidth-1:0] read_data[3], write_data[2];
  logic hold;

  if (block_bits(Multiplier) == 0) begin : gen_lanes
    step_t step;
    logic [high_bits(KeptBits)-1:0] modulus_high;
    logic [RowBits-1:0] step_write_row[2];

    mill_sequencer #(
        .WordBits(high_bits(KeptBits) + StepBits),
        .Latency(Latency),
        .Lanes(Lanes),
        .RowBits(RowBits)
    ) u_sequencer (
        .clk_i,
        .rst_i,
        .valid_i(valid[UnitVector]),
        .ready_o(ready[UnitVector]),
        .opcode_i(instructions[UnitVector].opcode),
        .payload_i(instructions[UnitVector].payload),
        .hold_i(hold),
        .busy_o(lanes_busy),
        .read_o(read),
        .read_row_o(read_row),
        .write_row_o(step_write_row),
        .step_o(step),
        .modulus_high_o(modulus_high)
    );

    mill_lanes #(
        .Multiplier(Multiplier),
        .WordBits(KeptBits),
        .Lanes(Lanes),
        .RowBits(RowBits)
    ) u_lanes (
        .clk_i,
        .rst_i,
        .step_i(hold ? '0 : step),
        .modulus_high_i(modulus_high),
        .write_row_i(step_write_row),
        .read_data_i(read_data),
        .write_o(write),
        .write_row_o(write_row),
        .write_data_o(write_data),
        .retire_o(retire[UnitVector])
    );
  end else begin : gen_shifter
    mill_shifter #(
        .BlockBits(block_bits(Multiplier)),
        .RowBits  (RowBits)
    ) u_shifter (
        .clk_i,
        .rst_i,
        .valid_i(valid[UnitVector]),
        .ready_o(ready[UnitVector]),
        .shift_add_i(instructions[UnitVector].payload),
        .hold_i(hold),
        .busy_o(lanes_busy),
        .read_o(read),
        .read_row_o(read_row),
        .read_data_i(read_data),
        .write_o(write),
        .write_row_o(write_row),
        .write_data_o(write_data),
        .retire_o(retire[UnitVector])
    );
  end

  mill_scratchpad #(
      .RowWidth(RowWidth),
      .RowBits (RowBits)
  ) u_scratchpad (
      .clk_i,
      .rst_i,
      .read_i(read),
      .read_row_i(read_row),
      .read_data_o(read_data),
      .bubble_i(bubble),
      .hold_o(hold),
      .store_valid_i(store_valid),
      .store_ready_o(store_ready),
      .store_row_i(store_row),
      .store_data_o(store_data),
      .write_i(write),
      .write_row_i(write_row),
      .write_data_i(write_data),
      .inbox_valid_i(inbox_valid),
      .inbox_ready_o(inbox_ready),
      .inbox_row_i(inbox_row),
      .inbox_parity_i(inbox_parity),
      .inbox_data_i(inbox_data)
  );

  logic unused;
  assign unused = m_r_last_i[0];
endmodule
