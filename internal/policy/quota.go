package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Quota is what an outside API allows. Its JSON is a stored format.
type Quota struct {
	Name    string   `json:"name"`
	Windows []Window `json:"windows"`
	// Per and Units name payload fields.
	Per        string `json:"per,omitempty"`
	Units      string `json:"units,omitempty"`
	Concurrent int64  `json:"concurrent,omitempty"`
	// Malformed says why a declaration makes no sense. Such a quota allows nothing.
	Malformed string `json:"malformed,omitempty"`
}

// Window allows Max units in any Length of time.
type Window struct {
	Max    int64         `json:"max"`
	Length time.Duration `json:"nanoseconds"`
}

// mostUnits keeps running totals within 64 bits.
const mostUnits = 1_000_000_000_000

var quotaName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)

// QuotaName checks a name, and returns it in lower case.
func QuotaName(given string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(given))
	if !quotaName.MatchString(name) {
		return "", fmt.Errorf("the quota's name is %.80q, but must be up to 64 letters, digits, dots, hyphens and underscores", given)
	}
	return name, nil
}

// ParseQuota reads the words of `quota set`: a name, each MAX/WINDOW, and flags other than --handlers.
func ParseQuota(words []string) (q Quota, err error) {
	if len(words) == 0 {
		return q, errors.New("the quota is empty; write it as in: mailchimp 40/10s --per=account")
	}
	if q.Name, err = QuotaName(words[0]); err != nil {
		return q, err
	}
	for _, word := range words[1:] {
		switch flag, value, _ := strings.Cut(word, "="); {
		case flag == "--per":
			q.Per, err = value, checkField(flag, value)
		case flag == "--units":
			q.Units, err = value, checkField(flag, value)
		case flag == "--concurrent":
			q.Concurrent, err = parseUnits(flag, value)
		case strings.HasPrefix(word, "--"):
			err = fmt.Errorf("%.80q is not one of --per=FIELD, --units=FIELD and --concurrent=N", word)
		default:
			err = q.addWindow(word)
		}
		if err != nil {
			return q, fmt.Errorf("quota %s: %w", q.Name, err)
		}
	}
	if len(q.Windows) == 0 {
		return q, fmt.Errorf("quota %s: MAX/WINDOW is missing, as in 40/10s", q.Name)
	}
	return q, nil
}

func checkField(flag, field string) error {
	if slices.Contains(strings.Split(field, "."), "") {
		return fmt.Errorf("%s is %.80q, but must be a payload field such as %[1]s=shop.id", flag, field)
	}
	return nil
}

func parseUnits(what, value string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil || n < 1 || n > mostUnits {
		return 0, fmt.Errorf("%s is %.80q, but must be a whole number from 1 to %d", what, value, int64(mostUnits))
	}
	return n, nil
}

func (q *Quota) addWindow(word string) error {
	units, length, found := strings.Cut(word, "/")
	if !found {
		return fmt.Errorf("%.80q is not a MAX/WINDOW such as 40/10s", word)
	}
	most, err := parseUnits("MAX", units)
	if err != nil {
		return err
	}
	d, err := ParseDuration("WINDOW", length)
	if err == nil && (d < time.Millisecond || d > LongestWindow) {
		err = fmt.Errorf("WINDOW is %q, but must be from 1ms to 366d", length)
	}
	q.Windows = append(q.Windows, Window{Max: most, Length: d.Truncate(time.Millisecond)})
	return err
}

// AddQuota parses a handler's declaration, and appends it to its others.
func AddQuota(quotas []Quota, declaration string) ([]Quota, error) {
	q, err := ParseQuota(strings.Fields(declaration))
	if err == nil && slices.ContainsFunc(quotas, func(other Quota) bool { return other.Name == q.Name }) {
		err = fmt.Errorf("quota %s is declared twice; give all its windows in one declaration", q.Name)
	}
	if err != nil {
		q = Quota{Name: q.Name, Malformed: err.Error()}
	}
	return append(quotas, q), err
}

// ReadQuotas reads the quota of a config(): a declaration, or a list of them.
func ReadQuotas(value json.RawMessage) (quotas []Quota) {
	declarations := make([]string, 1)
	switch {
	case slices.Contains([]string{"", "null", "false"}, string(value)):
		return nil
	case json.Unmarshal(value, &declarations[0]) != nil && json.Unmarshal(value, &declarations) != nil:
		return []Quota{{Malformed: fmt.Sprintf("the quota is %.200s, but must be text such as 'mailchimp 40/10s --per=account', or a list of such", value)}}
	}
	for _, declaration := range declarations {
		quotas, _ = AddQuota(quotas, declaration) // a malformed quota keeps the cause
	}
	return quotas
}

func (w Window) String() string {
	return fmt.Sprintf("%d/%s", w.Max, FormatDuration(w.Length))
}

// String spells the quota as it is declared.
func (q Quota) String() string {
	text := q.Name
	for _, w := range q.Windows {
		text += " " + w.String()
	}
	if q.Per != "" {
		text += " --per=" + q.Per
	}
	if q.Units != "" {
		text += " --units=" + q.Units
	}
	if q.Concurrent > 0 {
		text += fmt.Sprint(" --concurrent=", q.Concurrent)
	}
	return text
}
