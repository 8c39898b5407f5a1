package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// commitPacket is the query COMMIT as a client sends it without TLS: length, sequence number, command, text.
var commitPacket = []byte("\x07\x00\x00\x00\x03COMMIT")

// Proxy stands between clients and a database server on loopback, and fails as a network does.
// It is safe for concurrent use.
type Proxy struct {
	// Port is open on 127.0.0.1.
	Port int

	target      string
	listener    net.Listener
	goroutines  sync.WaitGroup
	loseReply   atomic.Bool
	lostReplies atomic.Int64
	delay       atomic.Int64

	mu       sync.Mutex
	changed  *sync.Cond // silent, held or links has changed
	links    map[*link]bool
	refusing bool
	silent   bool
	// holdReply asks for held to be set to the link of the next COMMIT.
	holdReply bool
	held      *link
}

// link is a client's connection and the one made to the server for it.
type link struct {
	client, server net.Conn
	// doomed means that the server's next answer is to be lost.
	doomed atomic.Bool
	// answered means that the client's next bytes begin a request.
	answered atomic.Bool
}

// StartProxy forwards a new port to targetPort on 127.0.0.1. The context bounds only the start.
func StartProxy(ctx context.Context, targetPort int) (*Proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	p := &Proxy{
		Port:     listener.Addr().(*net.TCPAddr).Port,
		target:   net.JoinHostPort("127.0.0.1", strconv.Itoa(targetPort)),
		listener: listener,
		links:    map[*link]bool{},
	}
	p.changed = sync.NewCond(&p.mu)
	p.goroutines.Go(func() { p.accept(context.WithoutCancel(ctx)) })
	return p, nil
}

// Delay adds d to each round trip.
func (p *Proxy) Delay(d time.Duration) {
	p.delay.Store(int64(d))
}

// Cut drops every connection. New ones are welcome.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		p.dropLocked(l)
	}
}

// Refuse says whether new connections are closed at once. Those that are open go on.
func (p *Proxy) Refuse(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = on
}

// Blackhole says whether nothing gets through, on old connections or new, not even that one end has closed.
// As with TCP, what was sent meanwhile arrives afterwards, unless Cut comes first.
func (p *Proxy) Blackhole(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = on
	p.changed.Broadcast()
}

// LoseNextCommitReply lets the server carry out the next COMMIT, and drops that connection in place of the answer.
// It cannot see into TLS.
func (p *Proxy) LoseNextCommitReply() {
	p.loseReply.Store(true)
}

// HoldNextCommitReply lets the server carry out the next COMMIT, and keeps that one connection silent from then on,
// until release is called.
func (p *Proxy) HoldNextCommitReply() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holdReply = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.holdReply, p.held = false, nil
		p.changed.Broadcast()
	}
}

// LostReplies counts the answers to COMMIT that have been lost so far.
func (p *Proxy) LostReplies() int {
	return int(p.lostReplies.Load())
}

// Close drops every connection and gives up the port. Calling it again does nothing.
func (p *Proxy) Close() {
	p.Refuse(true)
	p.listener.Close()
	p.Cut()
	p.goroutines.Wait()
}

func (p *Proxy) accept(ctx context.Context) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
		if err != nil {
			client.Close()
			continue
		}
		p.join(&link{client: client, server: server})
	}
}

func (p *Proxy) join(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusing {
		p.dropLocked(l)
		return
	}
	p.links[l] = true
	p.goroutines.Go(func() { p.forward(l, l.client, l.server) })
	p.goroutines.Go(func() { p.forward(l, l.server, l.client) })
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	defer p.drop(l)
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.awaitPassage(l)
		switch {
		case err != nil:
			return
		case from == l.server && l.doomed.Load():
			p.lostReplies.Add(1)
			return
		case from == l.client && bytes.Equal(buffer[:n], commitPacket):
			p.noteCommit(l)
		}
		if l.answered.Swap(from == l.server) && from == l.client {
			time.Sleep(time.Duration(p.delay.Load()))
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) noteCommit(l *link) {
	l.doomed.Store(p.loseReply.Swap(false))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holdReply {
		p.holdReply, p.held = false, l
	}
}

func (p *Proxy) awaitPassage(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for (p.silent || p.held == l) && p.links[l] {
		p.changed.Wait()
	}
}

func (p *Proxy) drop(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropLocked(l)
}

func (p *Proxy) dropLocked(l *link) {
	l.client.Close()
	l.server.Close()
	delete(p.links, l)
	p.changed.Broadcast()
}
