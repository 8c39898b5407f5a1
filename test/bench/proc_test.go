package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShareOfStolenTime(t *testing.T) {
	t.Parallel()
	before := parseMachineTime("100 0 50 800 10 0 5 35 7 0")
	after := parseMachineTime("200 0 70 820 15 0 10 85 90 0")
	require.InDelta(t, 25, after.percentStolenSince(before), 0.001)
	require.Positive(t, readMachineTime().total)
}
