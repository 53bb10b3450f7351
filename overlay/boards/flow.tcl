# From the HDL to ciphermill.bit and ciphermill.hwh, in the working directory.
#
#   vivado -mode batch -source flow.tcl -tclargs settings.tcl
#
# build.py writes the settings. Neither file is left behind unless the design meets its timing.
set here [file dirname [file normalize [info script]]]
source -encoding utf-8 [lindex $argv 0]
source [file join $here processors.tcl]
source [file join $here design.tcl]

file delete ciphermill.bit ciphermill.hwh
create_project -force ciphermill project -part $part
add_files -norecurse $sources
update_compile_order -fileset sources_1

create_bd_design system
create_design [create_processor $board $port_bits] $block $masters $clock_mhz $window_bytes
validate_bd_design
save_bd_design

set design [get_files system.bd]
set_property synth_checkpoint_mode None $design
generate_target all $design
add_files -norecurse [make_wrapper -files $design -top]
set_property top system_wrapper [current_fileset]

set_property strategy Performance_ExplorePostRoutePhysOpt [get_runs impl_1]
launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    error "implementation failed: [get_property STATUS [get_runs impl_1]]"
}

open_run impl_1
report_utilization -file utilization.txt
report_timing_summary -file timing.txt
foreach check {setup hold} {
    set slack [get_property SLACK [get_timing_paths -$check -max_paths 1]]
    if {![string is double -strict $slack]} {
        error "no $check path was timed, so the clock is not constrained"
    }
    if {$slack < 0} {
        error "timing is missed at $clock_mhz MHz: $check slack is $slack ns (see timing.txt)"
    }
}

file copy project/ciphermill.gen/sources_1/bd/system/hw_handoff/system.hwh ciphermill.hwh
file copy project/ciphermill.runs/impl_1/system_wrapper.bit ciphermill.bit
