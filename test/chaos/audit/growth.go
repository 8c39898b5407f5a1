package audit

import (
	"fmt"
	"slices"
)

// Series is one quantity, sampled at even intervals.
type Series struct {
	Name string
	// Slack is by how much it may grow, beyond a quarter of its size.
	Slack   float64
	Samples []float64
}

// Start is the median of the samples from 10% to 30% of the run, which leaves out the warming up.
func (s Series) Start() float64 {
	return s.median(1, 3)
}

// End is the median of the last 20%.
func (s Series) End() float64 {
	return s.median(8, 10)
}

func (s Series) median(fromTenth, toTenth int) float64 {
	n := len(s.Samples)
	part := slices.Sorted(slices.Values(s.Samples[n*fromTenth/10 : (n*toTenth+9)/10]))
	return part[len(part)/2]
}

// CheckGrowth requires that each series is flat. None may be empty.
func CheckGrowth(all []Series) (violations []Violation) {
	for _, s := range all {
		if s.End() > s.Start()*1.25+s.Slack {
			violations = append(violations, Violation{Rule: "growth", Detail: fmt.Sprintf("%s went from %.0f to %.0f", s.Name, s.Start(), s.End())})
		}
	}
	return violations
}
