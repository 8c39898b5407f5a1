package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/words"
)

// writeText has the lines of `wp queuety inspect`, and the reasons and the trace besides.
func (in *inspection) writeText(to io.Writer) error {
	lines := in.fields()
	if len(in.reasons) > 0 {
		lines = append(lines, "", map[bool]string{true: "Why it waits:", false: "Now:"}[in.job.Status == "pending"])
	}
	for _, reason := range in.reasons {
		lines = append(lines, "  "+reason.Text)
	}
	lines = slices.Concat(lines, []string{"", "Payload:"}, in.payloadLines(), in.lastFailure())
	if len(in.logs) == mostHistory {
		lines = append(lines, "", fmt.Sprintf("Log history (the newest %d rows; `log --job=%d` has the others):", mostHistory, in.job.ID))
	} else if len(in.logs) > 0 {
		lines = append(lines, "", "Log history:")
	}
	for i, line := range lines {
		lines[i] = words.Printable(line)
	}
	if _, err := fmt.Fprintln(to, strings.Join(lines, "\n")); err != nil || len(in.logs) == 0 {
		return err
	}
	return in.history().writeAligned(to)
}

func (in *inspection) fields() []string {
	job := in.job
	lines := []string{fmt.Sprintf("Job #%d", job.ID)}
	// The one column that is in UTC is shown like the others.
	available, zone := job.AvailableAt, any(nil)
	if offset := in.clock.Offset; offset != 0 {
		zone = time.Unix(0, 0).In(time.FixedZone("", int(offset.Seconds()))).Format("UTC-07:00")
		if available != nil && !available.IsZero() {
			available = new(available.Add(offset))
		}
	}
	for _, field := range []struct {
		label string
		value any
	}{
		{"Handler", job.Handler},
		{"Queue", job.Queue},
		{"Status", job.Status},
		{"Priority", job.Priority},
		{"Attempts", fmt.Sprintf("%d/%d", job.Attempts, job.MaxAttempts)},
		{"Created", timeCell(job.CreatedAt)},
		{"Available at", timeCell(available)},
		{"Reserved at", timeCell(job.ReservedAt)},
		{"Completed at", timeCell(job.CompletedAt)},
		{"Failed at", timeCell(job.FailedAt)},
		{"Time zone", zone},
		{"Error", cell(job.Error)},
		{"Workflow ID", cell(job.WorkflowID)},
		{"Step index", cell(job.StepIndex)},
		{"Depends on", cell(job.DependsOn)},
		{"Batch ID", cell(job.BatchID)},
		{"Group", cell(job.Group)},
		{"Progress", cell(job.Progress)},
	} {
		if field.value != nil {
			lines = append(lines, fmt.Sprintf("%-14s%v", field.label+":", field.value))
		}
	}
	return lines
}

// mostIndentation is in levels, summed over all lines.
const mostIndentation = 100_000

// indentation is about how many levels the lines of indented JSON would have in all.
func indentation(payload []byte) (levels int) {
	depth, quoted := 0, false
	for i := 0; i < len(payload); i++ {
		switch b := payload[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '[' || b == '{':
			depth++
			levels += 2 * depth
		case b == ']' || b == '}':
			depth--
		case b == ',':
			levels += depth
		}
	}
	return levels
}

func (in *inspection) payloadLines() []string {
	var indented bytes.Buffer
	switch {
	case in.unreadable != nil:
		return []string{string(in.job.Payload), "(" + in.unreadable.Error() + ")"}
	case indentation(in.payload) > mostIndentation:
		return []string{string(in.payload), "(too large or too deeply nested to indent)"}
	case json.Indent(&indented, in.payload, "", "    ") != nil:
		return []string{string(in.payload)}
	}
	return strings.Split(strings.TrimSpace(indented.String()), "\n")
}

// lastFailure indents the trace, so that none of its lines can pass for one of ours.
func (in *inspection) lastFailure() []string {
	for _, log := range slices.Backward(in.logs) {
		if log.ErrorClass == nil || log.Error == nil {
			continue
		}
		lines := []string{"", "Last failure:", "  " + *log.ErrorClass + ": " + *log.Error}
		if log.Trace != nil {
			for line := range strings.Lines(*log.Trace) {
				lines = append(lines, "  "+strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
			}
		}
		return lines
	}
	return nil
}
