// Times one operation in Lattigo. drivers.py describes the protocol.
package main

import (
	"bufio"
	"fmt"
	"math/bits"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	name, arguments := "fv", os.Args[1:]
	if _, err := strconv.Atoi(arguments[0]); err != nil {
		name, arguments = arguments[0], arguments[1:]
	}
	var numbers []int
	for _, argument := range arguments {
		numbers = append(numbers, must(strconv.Atoi(argument)))
	}
	logN, logP, logQ := bits.TrailingZeros(uint(numbers[0])), numbers[2:3], numbers[3:]
	var chosen work
	if name == "fv" || name == "bgv" {
		chosen = exactProduct(logN, uint64(numbers[1]), logP, logQ, name == "fv")
	} else {
		chosen = approximate(logN, logP, logQ, name == "rotate")
	}

	// Frequent collections would empty the pools that Lattigo takes its buffers from.
	debug.SetGCPercent(800)
	info, _ := debug.ReadBuildInfo()
	library := slices.IndexFunc(info.Deps, func(module *debug.Module) bool {
		return module.Path == "github.com/tuneinsight/lattigo/v6"
	})
	fmt.Printf("%.0f %s, %s\n", chosen.bitsOfQ, info.Deps[library].Version, info.GoVersion)

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if input.Text() == "run" {
			start := time.Now()
			chosen.run()
			fmt.Println(time.Since(start).Seconds())
		} else {
			fmt.Println(chosen.isRight())
		}
	}
}
