//go:build race

package rigtest

const raceEnabled = true
