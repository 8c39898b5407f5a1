package bridge

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// request is a line of JSON, followed by its payload. php/Server.php is the other side.
type request struct {
	Op   string `json:"op,omitempty"`
	Path string `json:"path,omitempty"`
	URL  string `json:"url,omitempty"`
	// SettingsOnly asks for the site's settings, and no boot.
	SettingsOnly bool `json:"settings_only,omitempty"`
	// Cron asks for the boot of wp-cron.php.
	Cron bool `json:"cron,omitempty"`
	// Address is where a forked process is to connect.
	Address string `json:"address,omitempty"`

	Handler string `json:"handler,omitempty"`
	Job     int64  `json:"job,omitempty"`
	Token   int64  `json:"token,omitempty"`
	Engine  bool   `json:"engine,omitempty"`
	// Declare asks for a reply with the middleware's settings before the job runs. Proceed answers that reply.
	Declare bool `json:"declare,omitempty"`
	Proceed bool `json:"proceed,omitempty"`
	// Retain asks for a job that fails to be kept until its release, which says whether it was Buried.
	Retain bool `json:"retain,omitempty"`
	Buried bool `json:"buried,omitempty"`

	Callback *attempt.Callback  `json:"callback,omitempty"`
	Burial   *attempt.Burial    `json:"burial,omitempty"`
	Task     attempt.UpkeepTask `json:"task,omitempty"`
	// Method is that of an [attempt.Call], whose arguments are the payload.
	Method string `json:"method,omitempty"`

	// Usage answers a Question.
	Usage *usage `json:"usage,omitempty"`

	Bytes   int `json:"bytes,omitempty"`
	payload []byte
}

// reply is a line of JSON.
type reply struct {
	// Site, Packages, BootLimits and Secret come with the first reply.
	Site       json.RawMessage            `json:"site"`
	Packages   []string                   `json:"packages"`
	BootLimits map[string]json.RawMessage `json:"boot_limits"`
	Secret     string                     `json:"secret"`

	Description *description     `json:"description"`
	Declared    *description     `json:"declared"`
	Failure     *attempt.Failure `json:"failure"`
	Retained    bool             `json:"retained"`
	Note        string           `json:"note"`
	MemoryKB    *int64           `json:"memory_kb"`
	Count       int              `json:"count"`
	Answer      json.RawMessage  `json:"answer"`

	// Caught reports an error that a middleware or the plugin's engine has dealt with.
	Caught bool `json:"caught"`
	// Switched reports that the work has left another user, site or locale.
	Switched bool `json:"switched"`
	// Loaded are files that have been included, and CacheIsFull reports that OPcache takes no more.
	Loaded      []string `json:"loaded"`
	CacheIsFull bool     `json:"cache_is_full"`

	// CutOff reports that the Failure came with the loss of a database connection.
	CutOff bool `json:"cut_off"`

	// A fork server reports the id of each process that it has Forked, and the wait Status of each that has Exited.
	Forked int `json:"forked"`
	Exited int `json:"exited"`
	Status int `json:"status"`

	// Question comes in the middle of other work, which goes on once it is answered.
	Question *rows.UsageQuery `json:"question"`
	// Heard comes in the middle of a job, and gets no answer.
	Heard *heard `json:"heard"`
	// Report comes in the middle of an event or an action, and is a part of an [attempt.Report].
	Report json.RawMessage `json:"report"`
	// Died is why a process is ending in the middle of its work. Last reports that it can take no more, which is no fault.
	Died *attempt.Failure `json:"died"`
	// Fix comes with a death during the boot.
	Fix  string `json:"fix"`
	Last bool   `json:"last"`
	// Ended follows the shutdown work, with the Failure that cut it short, if any.
	Ended bool `json:"ended"`
	// Spent reports that the process must be replaced, and Memory how many bytes it holds.
	Spent  bool  `json:"spent"`
	Memory int64 `json:"memory"`
}

// usage is the state of a rate limit, in the terms of the plugin's limiter.
type usage struct {
	Registered bool   `json:"registered"`
	Limited    bool   `json:"limited"`
	Seconds    int64  `json:"seconds"`
	Error      string `json:"error,omitempty"`
}

// description is a handler's settings as PHP has them.
type description struct {
	MaxAttempts   int                 `json:"max_attempts"`
	Timeout       *int64              `json:"timeout"`
	Backoff       json.RawMessage     `json:"backoff"`
	RateLimit     json.RawMessage     `json:"rate_limit"`
	RateLimits    []json.RawMessage   `json:"rate_limits"`
	Quota         json.RawMessage     `json:"quota"`
	Isolate       *bool               `json:"isolate"`
	IgnoreOutages bool                `json:"ignore_outages"`
	HasMiddleware bool                `json:"has_middleware"`
	HasFailedHook bool                `json:"has_failed_hook"`
	Defaults      attempt.RowDefaults `json:"defaults"`
}

func (d *description) settings() policy.Settings {
	settings := policy.Settings{MaxAttempts: d.MaxAttempts, Backoff: policy.ReadBackoff(d.Backoff), RateLimit: policy.ReadLimit(d.RateLimit)}
	for _, pair := range d.RateLimits {
		settings.RateLimit = settings.RateLimit.And(policy.ReadLimit(pair))
	}
	if d.Timeout != nil {
		settings.Timeout = policy.TimeoutSeconds(*d.Timeout)
	}
	return settings
}

func writeRequest(to *bufio.Writer, req request) error {
	req.Bytes = len(req.payload)
	if err := json.NewEncoder(to).Encode(req); err != nil {
		return err
	}
	_, _ = to.Write(req.payload) // Flush repeats its error
	return to.Flush()
}

// longestReply is several times the longest that php/Failure.php lets through.
const longestReply = 4 << 20

var errProtocol = errors.New("PHP sent something that is not a reply")

func newReplyReader(from io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, longestReply)
	return lines
}

func readReply(lines *bufio.Scanner) (reply, error) {
	var rep reply
	if !lines.Scan() {
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return rep, fmt.Errorf("%w: it is too long", errProtocol)
		}
		return rep, io.EOF
	}
	if err := json.Unmarshal(lines.Bytes(), &rep); err != nil {
		return rep, fmt.Errorf("%w: %w", errProtocol, err)
	}
	return rep, nil
}
