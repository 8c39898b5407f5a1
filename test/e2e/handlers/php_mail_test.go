package handlers

import (
	"fmt"
	"net"
	"net/textproto"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// serveOneMail then answers as a server does once a connection has timed out.
func serveOneMail(conn *textproto.Conn, mails chan<- string) {
	defer conn.Close()
	for answer, sent := "220 ready", false; conn.PrintfLine("%s", answer) == nil && answer[0] != '4'; {
		line, err := conn.ReadLine()
		switch answer = "250 OK"; {
		case err != nil:
			return
		case line == "QUIT":
			answer = "221 bye"
		case sent && line != "RSET":
			answer = "421 timed out"
		case line == "DATA":
			_ = conn.PrintfLine("354 go on")
			mail, _ := conn.ReadDotBytes()
			mails <- string(mail)
			sent = true
		}
	}
}

func TestMailGoesThroughTheMailerOfTheBoot(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	mails := make(chan string, 3)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serveOneMail(textproto.NewConn(conn), mails)
		}
	})

	env := withSite(t, rig.SiteOptions{
		Config: fmt.Sprintf(`define('SMTP_ADDRESS', '%s');`, listener.Addr()), MustUse: []string{rigtest.Fixture("php/handlers-mailer.php")},
	})
	tags := []string{"first", "after a kept connection", "after a job replaced the mailer"}
	addPHP(env, tags[0], `return wp_mail('a@example.test', 'first', 'Hello');`)
	addPHP(env, tags[1], `$sent = wp_mail('a@example.test', 'after a kept connection', 'Hello'); $GLOBALS['phpmailer'] = null; return $sent;`)
	addPHP(env, tags[2], `return wp_mail('a@example.test', 'after a job replaced the mailer', 'Hello');`)
	env.MustRun("flush", "--workers=1")

	require.Len(t, mails, len(tags))
	for _, tag := range tags {
		assert.Equal(t, "true", string(markOf(t, env, tag).Data))
		assert.Contains(t, <-mails, "Subject: "+tag)
	}
}
