# What differs between boards: the processor, and the names of its pins.

# The one version of a Xilinx core that this Vivado has.
proc create_core {type name args} {
    set found [get_ipdefs -filter "VLNV =~ xilinx.com:ip:$type:*"]
    if {![llength $found]} {
        error "this Vivado has no $type core"
    }
    set cell [create_bd_cell -type ip -vlnv [lindex [lsort -dictionary $found] end] $name]
    configure $cell {*}$args
    return $cell
}

proc configure {cell args} {
    set properties {}
    dict for {key value} $args {
        lappend properties CONFIG.$key $value
    }
    if {[llength $properties]} {
        set_property -dict $properties $cell
    }
}

# Creates the cell `ps`, with a 100 MHz clock, and returns its pins by their roles. `memory` has a
# port, its clock and its address segment for each of the overlay's masters. Neighbouring ports
# share an entry to the DRAM controller, so the two loads get ports that do not.
proc create_processor {board port_bits} {
    switch -- $board {
        pynq-z2 { return [create_zynq_7000 $port_bits] }
        kv260   { return [create_ultrascale *:kv260_som:* $port_bits] }
        zcu104  { return [create_ultrascale *:zcu104:* $port_bits] }
        default { error "unknown board $board" }
    }
}

# The boot loader has set up the DRAM and the pins, so no board files are needed.
proc create_zynq_7000 {port_bits} {
    set ps [create_core processing_system7 ps \
        PCW_CRYSTAL_PERIPHERAL_FREQMHZ 50 PCW_APU_PERIPHERAL_FREQMHZ 650 \
        PCW_FPGA0_PERIPHERAL_FREQMHZ 100 PCW_USE_M_AXI_GP0 1 \
        PCW_USE_FABRIC_INTERRUPT 1 PCW_IRQ_F2P_INTR 1]
    foreach port {1 0 2 3} {
        configure $ps PCW_USE_S_AXI_HP$port 1 PCW_S_AXI_HP${port}_DATA_WIDTH $port_bits
        lappend memory S_AXI_HP$port S_AXI_HP${port}_ACLK S_AXI_HP$port/HP${port}_DDR_LOWOCM
    }
    make_bd_intf_pins_external [get_bd_intf_pins ps/DDR]
    make_bd_intf_pins_external [get_bd_intf_pins ps/FIXED_IO]
    return [dict create clock FCLK_CLK0 reset FCLK_RESET0_N interrupt IRQ_F2P \
        control M_AXI_GP0 control_clock M_AXI_GP0_ACLK registers 0x40000000 memory $memory]
}

# pynq's contiguous memory lies in the low 2 GB, which is all that the masters are given.
proc create_ultrascale {pattern port_bits} {
    set found [get_board_parts -quiet -latest_file_version $pattern]
    if {![llength $found]} {
        error "this Vivado has no board files for $pattern: install them from the Vivado Store"
    }
    set_property board_part [lindex $found 0] [current_project]
    set ps [create_core zynq_ultra_ps_e ps]
    apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config {apply_board_preset 1} $ps
    configure $ps PSU__USE__M_AXI_GP0 0 PSU__USE__M_AXI_GP1 0 PSU__USE__M_AXI_GP2 1 \
        PSU__MAXIGP2__DATA_WIDTH 32 PSU__USE__IRQ0 1 PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ 100
    foreach port {1 0 3 2} {
        set number [expr {$port + 2}]
        configure $ps PSU__USE__S_AXI_GP$number 1 PSU__SAXIGP${number}__DATA_WIDTH $port_bits
        lappend memory S_AXI_HP${port}_FPD saxihp${port}_fpd_aclk SAXIGP$number/HP${port}_DDR_LOW
    }
    return [dict create clock pl_clk0 reset pl_resetn0 interrupt pl_ps_irq0 \
        control M_AXI_HPM0_LPD control_clock maxihpm0_lpd_aclk registers 0x80000000 memory $memory]
}
