package monitor

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const contentSecurityPolicy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"

// openWithMadeToken matches the metrics, and the files of the pages, which hold no data. Their script takes the token from the link.
var openWithMadeToken = regexp.MustCompile(`^/metrics$|^(/sites/\d+)?/(assets/\w+\.\w+)?$`)

// guard lets through only the operator's own requests.
func (c Config) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !c.allowsHost(hostName(r.Host)):
			http.Error(w, "This worker does not answer to that host name. If it is yours, add it to --listen-hosts.", http.StatusForbidden)
		case isEmbeddedElsewhere(r):
			http.Error(w, "This worker refuses requests from other sites.", http.StatusForbidden)
		case c.madeToken && r.Method == http.MethodGet && openWithMadeToken.MatchString(r.URL.Path), c.authorizes(r):
			next.ServeHTTP(w, r)
		case c.madeToken:
			header.Set("WWW-Authenticate", `Bearer realm="queuety-worker"`)
			http.Error(w, "Open the link that the worker gave at its start, or give the token in it as a Bearer token.", http.StatusUnauthorized)
		default:
			header.Set("WWW-Authenticate", `Basic realm="queuety-worker", charset="UTF-8"`)
			http.Error(w, "Give the worker's --listen-token: as the password with any user name, or as a Bearer token.", http.StatusUnauthorized)
		}
	})
}

// allowsHost stops DNS rebinding, where a foreign page points its own name at us. It cannot do that to an IP address.
func (c Config) allowsHost(name string) bool {
	ip, err := netip.ParseAddr(name)
	return name == "localhost" || slices.Contains(c.hosts, name) || (err == nil && (ip.IsLoopback() || !c.isLoopback()))
}

// isEmbeddedElsewhere reports a request that another site's page makes, other than a link that is followed.
// CrossOriginProtection lets every GET pass, and a GET here costs queries.
func isEmbeddedElsewhere(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
}

func (c Config) authorizes(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	// Digests, so that the time taken does not tell the token's length either.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(c.token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
