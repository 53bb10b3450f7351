// A block RAM, after AMD's UG473. Yosys has models of the other primitives, but not of this one.
//
// Only as the scratchpad uses it: port A writes and port B reads, on one clock, with no output
// register. A read of the word that is being written gives its complement, since the RTL tells
// synthesis that this never matters.
module RAMB18E1 #(
    parameter RAM_MODE = "TDP",
    parameter WRITE_MODE_A = "WRITE_FIRST",
    parameter WRITE_MODE_B = "WRITE_FIRST",
    parameter int DOA_REG = 0, DOB_REG = 0,
    parameter int READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0,
    parameter logic [17:0] SRVAL_A = '0, SRVAL_B = '0
) (
    input logic CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, REGCEAREGCE, REGCEB,
    input logic RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB,
    input logic [13:0] ADDRARDADDR, ADDRBWRADDR,
    input logic [15:0] DIADI, DIBDI,
    input logic [1:0] DIPADIP, DIPBDIP, WEA,
    input logic [3:0] WEBWE,
    output logic [15:0] DOADO, DOBDO,
    output logic [1:0] DOPADOP, DOPBDOP
);
  if (RAM_MODE != "TDP" || WRITE_WIDTH_A != 9 || READ_WIDTH_B != 9 || DOB_REG != 0)
  begin : gen_unknown_mode
    $error("this model has only 2048 words of 9 bits, written on port A and read on port B");
  end

  logic [8:0] words_q[2048];
  logic writes, collides;

  assign writes   = ENARDEN && WEA[0];
  assign collides = writes && ADDRARDADDR[13:3] == ADDRBWRADDR[13:3];

  always_ff @(posedge CLKARDCLK) begin
    if (writes) words_q[ADDRARDADDR[13:3]] <= {DIPADIP[0], DIADI[7:0]};
  end

  always_ff @(posedge CLKBWRCLK) begin
    if (ENBWREN) begin
      {DOPBDOP[0], DOBDO[7:0]} <= RSTRAMB ? SRVAL_B[8:0] : words_q[ADDRBWRADDR[13:3]] ^ {9{collides}};
    end
  end
endmodule
