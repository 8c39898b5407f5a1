package alert

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/words"
)

// Kind names a kind of trouble for programs, which may rely on it.
type Kind string

// The kinds.
const (
	Waiting  Kind = "waiting"
	Failures Kind = "failures"
	Outage   Kind = "outage"
	Boot     Kind = "boot"
	Database Kind = "database"
	Test     Kind = "test"
)

// headlines have what is said as a trouble begins, and when it is over.
var headlines = map[Kind][2]string{
	Waiting:  {"Due work is waiting", "Over: due work was waiting"},
	Failures: {"Work is failing", "Over: these failures have stopped"},
	Outage:   {"An API is down", "Over: an outage's hold has ended"},
	Boot:     {"The site does not boot", "Over: the site boots again"},
	Database: {"The database is away", "Over: the database is back"},
	Test:     {"Test"},
}

// Trouble is one thing that is wrong. Its JSON is what programs get, and a stored format.
type Trouble struct {
	// Type says what Name is of: a queue, handler, hook, quota, key, site or worker.
	Type  string `json:"type,omitempty"`
	Name  string `json:"name,omitempty"`
	Cause string `json:"cause,omitempty"`
	// Count is of the due work, or of the failures so far.
	Count int64     `json:"count,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Text  string    `json:"text"`
}

// Message is the body of a post. None of its keys but text means anything to a chat service.
type Message struct {
	Text     string     `json:"text"`
	Kind     Kind       `json:"kind"`
	State    string     `json:"state"`
	Site     string     `json:"site"`
	Host     string     `json:"host"`
	Troubles []*Trouble `json:"troubles"`
}

// mostLines keeps the text within what chat services show whole.
const mostLines = 8

func newMessage(site string, kind Kind, isOver bool, troubles []*Trouble) Message {
	m := Message{Text: headlines[kind][0], Kind: kind, State: "began", Site: site, Host: thisHost(), Troubles: troubles}
	if isOver {
		m.Text, m.State = headlines[kind][1], "over"
	}
	if site != "" {
		m.Text += " (" + inert(site) + ")"
	}
	for _, t := range troubles[:min(len(troubles), mostLines)] {
		line := t.Text
		if isOver && kind != Failures {
			line = fmt.Sprintf("The %s, after %s.", strings.TrimSpace(t.Type+" "+t.Name), words.Duration(time.Since(t.Since).Truncate(time.Second)))
		}
		m.Text += "\n• " + inert(line)
	}
	if more := len(troubles) - mostLines; more > 0 {
		m.Text += fmt.Sprintf("\n• and %d more", more)
	}
	return m
}

// markup is what makes a mention, a link with a label or emphasis in Slack, Mattermost and their like.
var markup = strings.NewReplacer("@", "@\u200b", "<", "‹", ">", "›", "](", "] (", "*", "∗")

// inert makes users' text one line that pings nobody.
func inert(text string) string {
	return markup.Replace(words.Printable(fmt.Sprintf("%.400s", strings.Join(strings.Fields(text), " "))))
}

func thisHost() string {
	host, _ := os.Hostname() // it is only shown to people
	return host
}
