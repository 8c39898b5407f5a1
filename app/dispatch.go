package app

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/jobs"
)

func (p *program) dispatchCommand() *cli.Command {
	return command{
		name: "dispatch", usage: "queue a job", arguments: []string{"HANDLER"},
		example: `dispatch send_email --payload='{"to":"a@example.com"}' --priority=high --delay=5m`,
		flags: []cli.Flag{
			textFlag("payload", "a `JSON` object or list; @FILE reads it from a file, and - from standard input"),
			textFlag("queue", "the `QUEUE` (default: default)"),
			textFlag("priority", "`low`, normal, high or urgent, or 0 to 3 (default: low)"),
			textFlag("delay", "the `TIME` before the job may run, such as 90, 90s or 5m"),
			switchFlag("unique", "give the id of a pending or running job with this handler and payload, if there is one"),
		},
		action: func(c *cli.Context) error {
			request, err := parseRequest(c)
			if err != nil {
				return err
			}
			return booted(func(c *cli.Context, conn *connection) error {
				id, err := conn.site.Dispatch(c.Context, request)
				return conn.confirm(err, "Dispatched job #%d", id)
			})(c)
		},
	}.build()
}

func parseRequest(c *cli.Context) (request jobs.Request, err error) {
	request = jobs.Request{Handler: strings.TrimSpace(c.Args().First()), Queue: text(c, "queue"), Unique: c.Bool("unique")}
	if strings.Contains(request.Queue, ",") {
		return request, fmt.Errorf("--queue is %q, but a job goes to one queue", request.Queue)
	}
	if request.Priority, err = parsePriority(text(c, "priority")); err != nil {
		return request, err
	}
	if request.Delay, err = parseDuration("--delay", text(c, "delay")); err != nil {
		return request, err
	}
	stored, err := readPayload(text(c, "payload"))
	if typedEmpty(c, "payload") {
		err = errEmptyPayload
	}
	if err != nil {
		return request, fmt.Errorf("cannot read --payload: %w", err)
	}
	if request.Payload, err = jobs.DecodePayload(stored); err == nil {
		_, err = jobs.EncodePayload(request.Payload)
	}
	if err != nil {
		return request, fmt.Errorf(`--payload is not valid: %w; give a JSON object, as in --payload='{"id":7}'`, err)
	}
	return request, request.Validate()
}

var errEmptyPayload = errors.New("it is empty; for a job without arguments, leave the flag out")

// typedEmpty tells an empty flag from an empty variable, which means the same as none.
func typedEmpty(c *cli.Context, flag string) bool {
	value, inEnvironment := os.LookupEnv(environmentName(flag)[0])
	return c.IsSet(flag) && text(c, flag) == "" && (!inEnvironment || strings.TrimSpace(value) != "")
}

func readPayload(value string) ([]byte, error) {
	from := os.Stdin
	if path, found := strings.CutPrefix(value, "@"); found {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	} else if value != "-" {
		return []byte(value), nil
	}
	// One byte more than the limit is enough to be refused.
	payload, err := io.ReadAll(io.LimitReader(from, jobs.MaxPayloadSize+1))
	if err == nil && len(bytes.Trim(payload, "\ufeff \t\r\n")) == 0 {
		return nil, errEmptyPayload
	}
	return payload, err
}

func parsePriority(value string) (jobs.Priority, error) {
	for priority, name := range []string{"low", "normal", "high", "urgent"} {
		if strings.EqualFold(cmp.Or(value, "low"), name) || value == strconv.Itoa(priority) {
			return jobs.Priority(priority), nil
		}
	}
	return 0, errors.New("--priority is " + strconv.Quote(value) + ", but must be low, normal, high or urgent, or 0 to 3")
}
