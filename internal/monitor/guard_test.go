package monitor

import (
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const token = "0123456789abcdef"

type headers map[string]string

// handlerFor gives the routes of a server without opening its port.
func handlerFor(t *testing.T, address, token string, hosts ...string) http.Handler {
	t.Helper()
	config, err := NewConfig(address, token, hosts)
	require.NoError(t, err)
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "private") })
	server := &Server{}
	server.Publish(Pages{Ready: func() bool { return true }, Metrics: page, Dashboard: page})
	return server.routes(config)
}

func ask(handler http.Handler, method, url string, sent headers) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, url, nil) //nolint:noctx // it is never sent
	for name, value := range sent {
		request.Header.Set(name, value)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func basic(login string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}

func TestTokenGuardsAllButTheProbes(t *testing.T) {
	t.Parallel()
	handler := handlerFor(t, ":9180", token)
	for _, path := range []string{"/", "/metrics", "/api/jobs", "/healthz/more"} {
		url := "http://192.0.2.1:9180" + path
		for _, right := range []string{"Bearer " + token, "bearer  " + token, basic(":" + token), basic("anyone:" + token)} {
			assert.Equal(t, "private", ask(handler, "GET", url, headers{"Authorization": right}).Body.String(), right)
		}
		for _, wrong := range []string{"", "Bearer", "Bearer " + token[1:], "Bearer " + token + "0", token, basic(token + ":")} {
			response := ask(handler, "GET", url, headers{"Authorization": wrong})
			assert.Equal(t, http.StatusUnauthorized, response.Code, wrong)
			assert.Contains(t, response.Header().Get("WWW-Authenticate"), "Basic")
			assert.NotContains(t, response.Body.String(), "private")
		}
	}
	for _, probe := range []string{"/healthz", "/readyz"} {
		assert.Equal(t, "ok\n", ask(handler, "GET", "http://any.example"+probe, nil).Body.String())
	}
	assert.Equal(t, http.StatusUnauthorized, ask(handlerFor(t, "9180", "short"), "GET", "http://localhost/", nil).Code, "a token holds on loopback too")
}

func TestAMadeTokenGuardsAllData(t *testing.T) {
	t.Parallel()
	config, err := NewConfig("9180", "", nil)
	require.NoError(t, err)
	other, err := NewConfig("9180", "", nil)
	require.NoError(t, err)
	handler := config.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	for _, path := range []string{"/metrics", "/", "/assets/main.js", "/sites/2/", "/sites/2/assets/base.css"} {
		assert.Equal(t, http.StatusOK, ask(handler, "GET", "http://localhost"+path, nil).Code, path)
		assert.Equal(t, http.StatusUnauthorized, ask(handler, "POST", "http://localhost"+path, nil).Code, path)
	}
	for _, path := range []string{"/api/jobs/1", "/api/sites", "/sites/2/api/overview", "/assets/../api/jobs", "/metrics/more", "/api/jobs?token=" + config.token} {
		for _, wrong := range []string{"", "Bearer ", basic(":"), "Bearer " + other.token} {
			assert.Equal(t, http.StatusUnauthorized, ask(handler, "GET", "http://localhost"+path, headers{"Authorization": wrong}).Code, path)
		}
		response := ask(handler, "GET", "http://localhost"+path, headers{"Authorization": "Bearer " + config.token})
		assert.Equal(t, http.StatusOK, response.Code, path)
		assert.Empty(t, response.Header().Get("Set-Cookie"), "other ports of the host would get it")
	}
}

func TestForeignHostsAreRefused(t *testing.T) {
	t.Parallel()
	local := handlerFor(t, "9180", token)
	open := handlerFor(t, ":9180", token, "Jobs.Example.com", "https://ops.example.com:8443/")
	for host, want := range map[string]struct{ local, open bool }{
		"localhost:9180": {true, true}, "LOCALHOST.": {true, true}, "127.0.0.1:8000": {true, true}, "[::1]:9180": {true, true},
		"192.0.2.1:9180": {false, true}, "[2001:db8::1]": {false, true}, "jobs.example.com": {false, true}, "ops.example.com:1": {false, true},
		"other.example": {}, "localhost.other.example": {}, "127.0.0.1.other.example": {}, "a.jobs.example.com": {},
	} {
		status := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}
		sent := headers{"Authorization": "Bearer " + token, "X-Forwarded-Host": "localhost"}
		assert.Equal(t, status[want.local], ask(local, "GET", "http://"+host+"/", sent).Code, host)
		assert.Equal(t, status[want.open], ask(open, "GET", "http://"+host+"/metrics", sent).Code, host)
	}
}

func TestCrossSiteRequestsAreRefused(t *testing.T) {
	t.Parallel()
	handler := handlerFor(t, "9180", token)
	for name, c := range map[string]struct {
		method string
		sent   headers
		passes bool
	}{
		"a script's POST":          {"POST", nil, true},
		"the dashboard's POST":     {"POST", headers{"Sec-Fetch-Site": "same-origin"}, true},
		"its POST over plain HTTP": {"POST", headers{"Origin": "http://localhost:9180"}, true},
		"a link that is followed":  {"GET", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, true},
		"a foreign form":           {"POST", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, false},
		"a foreign Origin":         {"POST", headers{"Origin": "http://other.example"}, false},
		"a hidden Origin":          {"POST", headers{"Origin": "null"}, false},
		"another port":             {"POST", headers{"Origin": "http://localhost:8080"}, false},
		"a foreign frame":          {"GET", headers{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, false},
		"a neighbour's fetch":      {"GET", headers{"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "empty"}, false},
	} {
		sent := headers{"Authorization": "Bearer " + token}
		maps.Copy(sent, c.sent)
		response := ask(handler, c.method, "http://localhost:9180/", sent)
		assert.Equal(t, c.passes, response.Body.String() == "private", name)
		assert.Equal(t, c.passes, response.Code != http.StatusForbidden, name)
		assert.Contains(t, response.Header().Get("Content-Security-Policy"), "default-src 'self';")
		assert.NotContains(t, response.Header().Get("Content-Security-Policy"), "unsafe")
	}
}

func TestOnlyHealthzPassesDuringStartUp(t *testing.T) {
	t.Parallel()
	handler := new(Server).routes(Config{token: token, madeToken: true})
	assert.Equal(t, http.StatusOK, ask(handler, "GET", "http://localhost/healthz", nil).Code)
	for _, path := range []string{"/readyz", "/metrics", "/"} {
		assert.Equal(t, http.StatusServiceUnavailable, ask(handler, "GET", "http://localhost"+path, nil).Code, path)
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"9180", "127.0.0.1:9180", "localhost:9180", "[::1]:9180", "HTTP://127.0.0.1:9180/"} {
		config, err := NewConfig(address, "", nil)
		require.NoError(t, err, address)
		assert.True(t, config.isLoopback(), address)
		assert.Equal(t, 9180, config.address.Port)
	}
	for _, address := range []string{":9180", "0.0.0.0:9180", "[::]:9180", "192.0.2.1:9180"} {
		_, err := NewConfig(address, "", nil)
		require.ErrorContains(t, err, "needs a token", address)
		_, err = NewConfig(address, token[1:], nil)
		require.ErrorContains(t, err, "16 characters", address)
	}
	for _, address := range []string{"localhost", "127.0.0.1", "127.0.0.1:", "70000", "-1", "::1", "https://localhost:9180"} {
		_, err := NewConfig(address, token, nil)
		require.ErrorContains(t, err, "must be a port or an address", address)
	}
	_, err := NewConfig("9180", "", []string{"*.example.com"})
	require.ErrorContains(t, err, "--listen-hosts")
}
