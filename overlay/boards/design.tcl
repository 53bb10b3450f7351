# The block design, which is the same on every board.

proc wire_pins {from args} {
    foreach to $args {
        connect_bd_net [get_bd_pins $from] [get_bd_pins $to]
    }
}

proc wire_bus {master slave} {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}

# An interconnect from one master to the slaves. It converts AXI4 to AXI3 or AXI4-Lite as they need.
proc create_bridge {name master args} {
    create_core axi_interconnect $name NUM_SI 1 NUM_MI [llength $args] S00_HAS_REGSLICE 1
    wire_bus $master $name/S00_AXI
    set prefixes {{} S00_}
    for {set index 0} {$index < [llength $args]} {incr index} {
        wire_bus $name/M0${index}_AXI [lindex $args $index]
        lappend prefixes M0${index}_
    }
    foreach prefix $prefixes {
        wire_pins clock/clk_out1 $name/${prefix}ACLK
        wire_pins reset/interconnect_aresetn $name/${prefix}ARESETN
    }
}

proc create_design {pins block masters clock_mhz window_bytes} {
    dict for {role pin} $pins {
        dict set ps $role ps/$pin
    }

    # The processor's own dividers give 143 or 167 MHz on a PYNQ-Z2, so an MMCM makes the clock.
    create_core clk_wiz clock PRIM_SOURCE No_buffer USE_RESET false \
        CLKOUT1_REQUESTED_OUT_FREQ $clock_mhz
    create_core proc_sys_reset reset
    wire_pins [dict get $ps clock] clock/clk_in1
    wire_pins [dict get $ps reset] reset/ext_reset_in
    wire_pins clock/locked reset/dcm_locked

    create_bd_cell -type module -reference $block mill
    # pynq finds an interrupt only behind an AXI interrupt controller.
    create_core axi_intc interrupts C_IRQ_CONNECTION 1
    wire_pins mill/irq interrupts/intr
    wire_pins interrupts/irq [dict get $ps interrupt]

    wire_pins clock/clk_out1 reset/slowest_sync_clk mill/clk interrupts/s_axi_aclk \
        [dict get $ps control_clock]
    wire_pins reset/peripheral_reset mill/rst
    wire_pins reset/peripheral_aresetn interrupts/s_axi_aresetn

    create_bridge control [dict get $ps control] mill/S_AXI interrupts/s_axi
    set registers [dict get $pins registers]
    assign_bd_address -offset $registers -range $window_bytes \
        -target_address_space [get_bd_addr_spaces ps/Data] [get_bd_addr_segs mill/S_AXI/reg0]
    assign_bd_address -offset [format 0x%x [expr {$registers + 0x10000}]] -range 64K \
        -target_address_space [get_bd_addr_spaces ps/Data] [get_bd_addr_segs interrupts/S_AXI/Reg]

    foreach master $masters {port clock segment} [dict get $pins memory] {
        create_bridge bridge_[string tolower $master] mill/$master ps/$port
        wire_pins clock/clk_out1 ps/$clock
        assign_bd_address -target_address_space [get_bd_addr_spaces mill/$master] \
            [get_bd_addr_segs ps/$segment]
    }
}
