# Stands in for Vivado: checks what it can of each call, and prints the design that the flow makes.
# The environment sets what Vivado would find: PROGRESS, SETUP, HOLD and BOARD_FILES.
proc say {args} { puts [join $args \t] }
set cells {}

proc object {kind path} {
    if {[lindex [split $path /] 0] ni $::cells} { error "no cell holds the $kind $path" }
    return $path
}
foreach kind {pins intf_pins addr_spaces addr_segs} {
    interp alias {} get_bd_$kind {} object $kind
}
foreach command {
    create_project update_compile_order create_bd_design validate_bd_design save_bd_design
    generate_target wait_on_run open_run report_utilization report_timing_summary
    connect_bd_net connect_bd_intf_net assign_bd_address make_bd_intf_pins_external
    apply_bd_automation
} {
    interp alias {} $command {} say $command
}
foreach command {current_project current_fileset get_files get_runs} {
    interp alias {} $command {} list $command
}

proc add_files {_ files} {
    foreach file $files {
        if {![file exists $file]} { error "no file $file" }
        say add_files $file
    }
}
proc create_bd_cell {args} {
    set name [lindex $args end]
    if {$name in $::cells} { error "the cell $name exists" }
    lappend ::cells $name
    say create_bd_cell $name [lindex $args end-1]
    return $name
}
proc get_ipdefs {_ filter} { string map {* 1.0} [lindex $filter end] }
proc get_board_parts {args} { return $::env(BOARD_FILES) }
proc get_timing_paths {check args} { string toupper [string range $check 1 end] }
proc set_property {name value target} {
    if {$name ne "-dict"} { set value [list $name $value] }
    dict for {key setting} $value { say set_property $target $key $setting }
}
proc get_property {name target} {
    switch $name {
        SLACK    { return $::env($target) }
        PROGRESS { return $::env(PROGRESS) }
        STATUS   { return "place_design ERROR" }
    }
    error "no property $name"
}
proc touch {path} {
    file mkdir [file dirname $path]
    close [open $path w]
    return $path
}
proc make_wrapper {args} { touch project/system_wrapper.v }
proc launch_runs {args} {
    touch project/ciphermill.runs/impl_1/system_wrapper.bit
    set hwh [open [touch project/ciphermill.gen/sources_1/bd/system/hw_handoff/system.hwh] w]
    foreach index {0 1} {
        puts $hwh "<PARAMETER NAME=\"PCW_FCLK0_PERIPHERAL_DIVISOR$index\" VALUE=\"4\"/>"
    }
    close $hwh
}

set flow [lindex $argv [expr {[lsearch $argv -source] + 1}]]
set argv [lrange $argv [expr {[lsearch $argv -tclargs] + 1}] end]
source $flow
