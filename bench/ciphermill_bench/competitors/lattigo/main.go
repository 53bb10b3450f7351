// Times Lattigo's FV multiplication with relinearisation. drivers.py describes the protocol.
package main

import (
	"bufio"
	"fmt"
	"math/bits"
	"math/rand"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/bgv"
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
	var numbers []int
	for _, argument := range os.Args[1:] {
		numbers = append(numbers, must(strconv.Atoi(argument)))
	}
	n, t := numbers[0], uint64(numbers[1])
	params := must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN:             bits.TrailingZeros(uint(n)),
		PlaintextModulus: t,
		LogP:             numbers[2:3],
		LogQ:             numbers[3:],
	}))
	generator, encoder := rlwe.NewKeyGenerator(params), bgv.NewEncoder(params)
	secret := generator.GenSecretKeyNew()
	keys := rlwe.NewMemEvaluationKeySet(generator.GenRelinearizationKeyNew(secret))
	evaluator := bgv.NewEvaluator(params, keys, true)

	expected := slices.Repeat([]uint64{1}, n)
	operand := func() *rlwe.Ciphertext {
		values, plain := make([]uint64, n), bgv.NewPlaintext(params, params.MaxLevel())
		for i := range values {
			values[i] = rand.Uint64() % t
			expected[i] = expected[i] * values[i] % t
		}
		check(encoder.Encode(values, plain))
		return must(rlwe.NewEncryptor(params, secret).EncryptNew(plain))
	}
	a, b, product := operand(), operand(), bgv.NewCiphertext(params, 1, params.MaxLevel())

	// Frequent collections would empty the pools that Lattigo takes its buffers from.
	debug.SetGCPercent(800)
	info, _ := debug.ReadBuildInfo()
	library := slices.IndexFunc(info.Deps, func(module *debug.Module) bool {
		return module.Path == "github.com/tuneinsight/lattigo/v6"
	})
	fmt.Printf("%.0f %s, %s\n", params.LogQ(), info.Deps[library].Version, info.GoVersion)

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if input.Text() == "run" {
			start := time.Now()
			check(evaluator.MulRelinScaleInvariant(a, b, product))
			fmt.Println(time.Since(start).Seconds())
		} else {
			found := make([]uint64, n)
			check(encoder.Decode(rlwe.NewDecryptor(params, secret).DecryptNew(product), found))
			fmt.Println(product.Degree() == 1 && slices.Equal(found, expected))
		}
	}
}
