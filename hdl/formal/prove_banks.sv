// Banking is free of conflicts: whatever legal instructions the sequencer is given, and whatever
// the store unit and the inbox ask for, each access that is granted has a bank to itself, at its
// own row. A store waits at most three cycles.
module prove_banks
  import mill_pkg::*;
  import mill_step_pkg::*;
#(
    parameter int Lanes   = 16,
    parameter int RowBits = 13
) (
    input logic                      clk_i,
    input logic                      valid_i,
    input opcode_e                   opcode_i,
    input logic    [PayloadBits-1:0] payload_i,
    input logic                      bubble_i,
    input logic                      store_valid_i,
    input logic    [    RowBits-1:0] store_row_i,
    input logic                      inbox_valid_i,
    input logic    [    RowBits-1:0] inbox_row_i
);
  logic rst_i, hold, store_ready, inbox_ready;
  logic [2:0] read;
  logic [RowBits-1:0] read_row[3], write_row[2], written_q[2];
  logic [1:0] port_bank[4], write_source[4], write, write_q, waited_q;
  logic [3:0] bank_read, bank_write;
  logic [RowBits-3:0] read_index[4], write_index[4];
  logic settled_q = 1'b0;
  step_t step;

  first_cycle u_reset (.clk_i, .rst_o(rst_i));

  mill_sequencer #(.Lanes(Lanes), .RowBits(RowBits)) u_sequencer (
      .*, .ready_o(), .hold_i(hold), .busy_o(), .read_o(read), .read_row_o(read_row),
      .write_row_o(write_row), .step_o(step), .modulus_high_o()
  );

  // The lanes only delay a step's writes, and no write depends on the reads of its cycle.
  assign write = hold ? '0 : step.write;

  mill_banks #(.RowBits(RowBits)) u_banks (
      .*, .read_i(read), .read_row_i(read_row), .hold_o(hold), .store_ready_o(store_ready),
      .write_i(write), .write_row_i(write_row), .inbox_ready_o(inbox_ready),
      .inbox_parity_i(^inbox_row_i[RowBits-2:0]), .port_bank_o(port_bank), .bank_read_o(bank_read),
      .read_index_o(read_index), .bank_write_o(bank_write), .write_index_o(write_index),
      .write_source_o(write_source)
  );

  // The row that a bank holds at an index. No two rows share a place, since this is a function.
  function automatic logic [RowBits-1:0] row_at(logic [1:0] bank, logic [RowBits-3:0] index);
    return {bank[1], index, bank[0] ^ ^index};
  endfunction

  function automatic logic is_read(int port, logic [RowBits-1:0] row);
    return bank_read[port_bank[port]] && row_at(port_bank[port], read_index[port_bank[port]]) == row;
  endfunction

  function automatic logic is_written(logic [1:0] source, logic [RowBits-1:0] row);
    automatic logic [1:0] bank = {row[RowBits-1], ^row[RowBits-2:0]};
    return bank_write[bank] && write_source[bank] == source && row_at(bank, write_index[bank]) == row;
  endfunction

  always_ff @(posedge clk_i) begin
    settled_q <= !rst_i;
    write_q   <= write;
    written_q <= write_row;
    waited_q  <= !rst_i && store_valid_i && !store_ready ? waited_q + 1'b1 : '0;
  end

  ntt_t ntt, running;
  logic [4:0] stage;
  assign {ntt, running, stage} = {payload_i, u_sequencer.payload_q, u_sequencer.stage_q};
  always_comb begin
    if (opcode_i == OpNtt) begin
      assume (ntt.size < RowBits && ntt.first_stage < 24 && ntt.last_stage < 24);
      assume (ntt.inverse ? ntt.first_stage >= ntt.last_stage : ntt.first_stage <= ntt.last_stage);
    end
    if (!rst_i) begin
      for (int port = 0; port < 3; port++) begin
        if (read[port] && !hold) assert (is_read(port, read_row[port]));
      end
      if (store_valid_i && store_ready) assert (is_read(3, store_row_i));
      if (waited_q == 3) assert (store_ready);
    end
    // What makes those inductive: the banks' rule holds at each stage of the sequencer.
    if (!rst_i) begin
      if (u_sequencer.busy_o && u_sequencer.is_ntt_q) begin
        assert (running.size < RowBits && stage < 24 && running.last_stage < 24);
        assert (running.inverse ? stage >= running.last_stage : stage <= running.last_stage);
        assert (u_sequencer.row_stages_left_q == 6'(running.size) - 6'd1 - 6'(stage));
      end
      if (&u_sequencer.offsets_q.read[1:0] || u_sequencer.step_q.write[1]) begin
        assert ($countones(u_sequencer.offsets_q.apart) == 1);
      end
      if (&read[1:0]) assert (^(read_row[0] ^ read_row[1]));
      if (step.write[1]) assert (^(write_row[0] ^ write_row[1]));
      assert (read_row[0][RowBits-1] == read_row[1][RowBits-1] || read == '0);
      assert (read_row[0][RowBits-1] != read_row[2][RowBits-1] || read == '0);
      assert (write_row[0][RowBits-1] == write_row[1][RowBits-1] || !step.write[1]);
      assert (waited_q == u_banks.waited_q);
    end
    if (settled_q) begin
      for (int port = 0; port < 2; port++) begin
        if (write_q[port]) assert (is_written(2'(port), written_q[port]));
      end
      if (inbox_valid_i && inbox_ready) assert (is_written(2, inbox_row_i));
      assert ($countones(bank_write) == $countones({write_q, inbox_valid_i && inbox_ready}));
    end
  end
endmodule
