package main

import (
	"math"
	"slices"
	"time"
)

func milliseconds(d time.Duration) float64 {
	return float64(d) / float64(time.Millisecond)
}

// percentile99 takes the nearest rank, so it is always one of the values.
func percentile99(values []float64) float64 {
	rank := int(math.Ceil(99 * float64(len(values)) / 100))
	return slices.Sorted(slices.Values(values))[rank-1]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// worstWindow is the most starts in any sliding window.
func worstWindow(starts []time.Time, window time.Duration) (worst int) {
	first := 0
	for last, start := range starts {
		for start.Sub(starts[first]) >= window {
			first++
		}
		worst = max(worst, last-first+1)
	}
	return worst
}

// percentUsed compares the window with the mean time until a place is used again.
// Counting starts instead would credit the first window, whose places are all free at once.
func percentUsed(starts []time.Time, l limit) float64 {
	var total time.Duration
	reuses := starts[l.runs:]
	for i, start := range reuses {
		total += start.Sub(starts[i])
	}
	return 100 * l.window.Seconds() * float64(len(reuses)) / total.Seconds()
}

// rateBetween is the jobs a second of handlers that each take wait. A job counts for the part of it
// that lies in the period, since such jobs start in waves.
func rateBetween(starts []time.Time, wait time.Duration, from time.Time, period time.Duration) float64 {
	var busy time.Duration
	for _, start := range starts {
		offset := start.Sub(from)
		busy += max(0, min(offset+wait, period)-max(offset, 0))
	}
	return busy.Seconds() / wait.Seconds() / period.Seconds()
}
