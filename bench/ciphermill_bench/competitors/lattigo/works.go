package main

import (
	"math"
	"math/rand"
	"slices"

	"github.com/tuneinsight/lattigo/v6/core/rlwe"
	"github.com/tuneinsight/lattigo/v6/schemes/bgv"
	"github.com/tuneinsight/lattigo/v6/schemes/ckks"
)

// A work is one operation on fixed operands, into a ciphertext that it reuses.
type work struct {
	bitsOfQ float64
	run     func()
	isRight func() bool
}

// exactProduct is FV's product with relinearisation, or else BGV's.
func exactProduct(logN int, t uint64, logP, logQ []int, isFV bool) work {
	params := must(bgv.NewParametersFromLiteral(bgv.ParametersLiteral{
		LogN: logN, PlaintextModulus: t, LogP: logP, LogQ: logQ,
	}))
	generator, encoder := rlwe.NewKeyGenerator(params), bgv.NewEncoder(params)
	secret := generator.GenSecretKeyNew()
	keys := rlwe.NewMemEvaluationKeySet(generator.GenRelinearizationKeyNew(secret))
	evaluator := bgv.NewEvaluator(params, keys, isFV)

	expected := slices.Repeat([]uint64{1}, params.N())
	operand := func() *rlwe.Ciphertext {
		values, plain := make([]uint64, params.N()), bgv.NewPlaintext(params, params.MaxLevel())
		for i := range values {
			values[i] = rand.Uint64() % t
			expected[i] = expected[i] * values[i] % t
		}
		check(encoder.Encode(values, plain))
		return must(rlwe.NewEncryptor(params, secret).EncryptNew(plain))
	}
	a, b, product := operand(), operand(), bgv.NewCiphertext(params, 1, params.MaxLevel())
	multiply := evaluator.MulRelin
	if isFV {
		multiply = evaluator.MulRelinScaleInvariant
	}
	return work{params.LogQ(), func() { check(multiply(a, b, product)) }, func() bool {
		found := make([]uint64, params.N())
		check(encoder.Decode(rlwe.NewDecryptor(params, secret).DecryptNew(product), found))
		return product.Degree() == 1 && slices.Equal(found, expected)
	}}
}

// approximate is CKKS's rotation by one slot, or else its product, relinearised and rescaled.
func approximate(logN int, logP, logQ []int, rotates bool) work {
	params := must(ckks.NewParametersFromLiteral(ckks.ParametersLiteral{
		LogN: logN, LogP: logP, LogQ: logQ, LogDefaultScale: logQ[len(logQ)-1],
	}))
	generator, encoder := rlwe.NewKeyGenerator(params), ckks.NewEncoder(params)
	secret, top, slots := generator.GenSecretKeyNew(), params.MaxLevel(), params.MaxSlots()
	evaluator := ckks.NewEvaluator(params, rlwe.NewMemEvaluationKeySet(
		generator.GenRelinearizationKeyNew(secret),
		generator.GenGaloisKeyNew(params.GaloisElement(1), secret),
	))
	operand := func() ([]float64, *rlwe.Ciphertext) {
		values, plain := make([]float64, slots), ckks.NewPlaintext(params, top)
		for i := range values {
			values[i] = 2*rand.Float64() - 1
		}
		check(encoder.Encode(values, plain))
		return values, must(rlwe.NewEncryptor(params, secret).EncryptNew(plain))
	}
	x, a := operand()
	y, b := operand()
	product, result := ckks.NewCiphertext(params, 1, top), ckks.NewCiphertext(params, 1, top)
	run := func() {
		check(evaluator.MulRelin(a, b, product))
		check(evaluator.Rescale(product, result))
	}
	expected := func(i int) float64 { return x[i] * y[i] }
	if rotates {
		run = func() { check(evaluator.Rotate(a, 1, result)) }
		expected = func(i int) float64 { return x[(i+1)%slots] }
	}
	return work{params.LogQ(), run, func() bool {
		found := make([]float64, slots)
		check(encoder.Decode(rlwe.NewDecryptor(params, secret).DecryptNew(result), found))
		for i, value := range found {
			if !(math.Abs(value-expected(i)) < 1e-4) {
				return false
			}
		}
		return result.Degree() == 1
	}}
}
