package main

import (
	"fmt"
	"html"
	"strings"
)

// drawChart gives an SVG with a pair of bars for each rate that has one of the plugin's, or of bare SQL, beside it.
func drawChart(figures []figure) string {
	const width, longestBar, rowHeight = 760, 420.0, 78
	var pairs []figure
	var highest float64
	for _, f := range figures {
		if strings.HasSuffix(f.unit, "/s") && (strings.HasPrefix(f.against, "the plugin") || strings.HasPrefix(f.against, "bare")) {
			pairs, highest = append(pairs, f), max(highest, f.ours, f.theirs)
		}
	}

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n", width, 16+rowHeight*len(pairs))
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, f := range pairs {
		top := 24 + i*rowHeight
		fmt.Fprintf(&svg, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", top, html.EscapeString(f.work))
		bar := func(y int, name, colour string, value float64) {
			length := longestBar * value / highest
			fmt.Fprintf(&svg, `<rect x="12" y="%d" width="%.1f" height="18" fill="%s"/><text x="%.1f" y="%d">%s: %s</text>`+"\n",
				y, length, colour, 18+length, y+14, html.EscapeString(name), formatAmount(value, f.unit))
		}
		bar(top+8, "queuety-worker", "#2563eb", f.ours)
		bar(top+30, f.against, "#9ca3af", f.theirs)
	}
	return svg.String() + "</svg>\n"
}
