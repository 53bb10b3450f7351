// A rule for Yosys's `techmap`: a block RAM of 2048 × 18 bits becomes its two halves of 9 bits.
//
// They take the same room, and the placer, the timing and the simulation then meet one kind only.
// Port A writes and port B reads, as in the scratchpad.
(* techmap_celltype = "RAMB36E1" *)
module yosys_rams (
    input CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN, REGCEAREGCE, REGCEB,
    input RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB,
    input [15:0] ADDRARDADDR, ADDRBWRADDR,
    input [31:0] DIADI, DIBDI,
    input [3:0] DIPADIP, DIPBDIP, WEA,
    input [7:0] WEBWE,
    output [31:0] DOADO, DOBDO,
    output [3:0] DOPADOP, DOPBDOP
);
  parameter RAM_MODE = "", WRITE_MODE_A = "", WRITE_MODE_B = "", DOA_REG = 0, DOB_REG = 0;
  parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0;

  wire _TECHMAP_FAIL_ = RAM_MODE != "TDP" || DOB_REG != 0 || READ_WIDTH_A != 0 ||
      READ_WIDTH_B != 18 || WRITE_WIDTH_A != 18 || WRITE_WIDTH_B != 0;

  genvar half;
  for (half = 0; half < 2; half = half + 1) begin : gen_halves
    wire [15:0] data;
    wire [1:0] parity;
    assign {DOPBDOP[half], DOBDO[8*half+:8]} = {parity[0], data[7:0]};

    RAMB18E1 #(
        .RAM_MODE("TDP"), .WRITE_MODE_A(WRITE_MODE_A), .WRITE_MODE_B(WRITE_MODE_B),
        .DOA_REG(0), .DOB_REG(0),
        .READ_WIDTH_A(0), .READ_WIDTH_B(9), .WRITE_WIDTH_A(9), .WRITE_WIDTH_B(0)
    ) u_half (
        .CLKARDCLK(CLKARDCLK), .CLKBWRCLK(CLKBWRCLK), .ENARDEN(ENARDEN), .ENBWREN(ENBWREN),
        .REGCEAREGCE(REGCEAREGCE), .REGCEB(REGCEB), .RSTRAMARSTRAM(RSTRAMARSTRAM),
        .RSTRAMB(RSTRAMB), .RSTREGARSTREG(RSTREGARSTREG), .RSTREGB(RSTREGB),
        .ADDRARDADDR({ADDRARDADDR[14:4], 3'b0}), .ADDRBWRADDR({ADDRBWRADDR[14:4], 3'b0}),
        .DIADI({8'b0, DIADI[8*half+:8]}), .DIPADIP({1'b0, DIPADIP[half]}), .WEA({2{WEA[half]}}),
        .DIBDI(16'b0), .DIPBDIP(2'b0), .WEBWE(4'b0), .DOBDO(data), .DOPBDOP(parity)
    );
  end
endmodule
