package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

//go:embed php/shop.php
var shopHandlers []byte

const (
	// shopItems is enough products or orders that few come twice in a turn, which would reward a stale cache.
	shopItems = 200
	apiWait   = time.Second
)

// shop is a bench whose database and site are those of a WooCommerce shop.
type shop struct {
	bench
	redis    *rig.Redis
	api      *http.Server
	apiCalls atomic.Int64
	// nextNumber is that of the next job. None comes twice, so each save changes a price.
	nextNumber int
}

// onShop makes a section that has a new shop to itself, or is skipped if a part of one is absent.
func onShop(redis bool, measure func(*shop, context.Context) ([]figure, error)) func(*bench, context.Context) ([]figure, error) {
	return func(b *bench, ctx context.Context) (figures []figure, err error) {
		s := &shop{bench: *b, nextNumber: 1000}
		s.db, s.site = nil, nil
		defer func() { err = errors.Join(err, s.close()) }()

		opts, cache := rig.SiteOptions{Shop: true}, "Shop: "
		if redis {
			opts.Redis, cache = new(rig.Redis), "Shop with Redis: "
		}
		if absence := opts.CheckParts(); absence != nil {
			fmt.Fprintf(os.Stderr, "NOTICE: the section %s is skipped: %v\n", b.section, absence)
			return nil, nil
		}
		if err := s.open(ctx, opts); err != nil {
			return nil, err
		}
		b.shopVersions, err = s.site.Eval(ctx, `echo "WordPress $wp_version and WooCommerce ", WC()->version;`)
		if err != nil {
			return nil, err
		}
		figures, err = measure(s, ctx)
		for i := range figures {
			figures[i].work = cache + figures[i].work
		}
		return figures, err
	}
}

func (s *shop) open(ctx context.Context, opts rig.SiteOptions) (err error) {
	if opts.Redis != nil {
		if s.redis, err = rig.StartRedis(ctx); err != nil {
			return err
		}
	}
	address, err := s.startAPI(ctx)
	if err != nil {
		return err
	}
	if s.db, err = s.server.NewDatabase(ctx); err != nil {
		return err
	}
	opts.Redis, opts.Cache, opts.Config = s.redis, rig.Cache(s.dir), fmt.Sprintf("define('BENCH_API', 'http://%s');", address)
	opts.MustUse = []string{s.path("handlers.php"), s.path("shop.php")}
	if err := os.WriteFile(s.path("shop.php"), shopHandlers, 0o600); err != nil {
		return err
	}
	if s.site, err = rig.NewSite(ctx, s.db, opts); err != nil {
		return err
	}
	// The flush creates the worker's own tables, so that no measured run has to.
	_, err = s.runWorker(ctx, launch{args: []string{"flush"}})
	return cmp.Or(err, s.createNumbers(ctx))
}

// startAPI serves, on loopback, an API that answers with the request's path after apiWait.
func (s *shop) startAPI(ctx context.Context) (net.Addr, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the API: %w", err)
	}
	s.api = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.apiCalls.Add(1)
		time.Sleep(apiWait)
		_, _ = io.WriteString(w, r.URL.Path) // the handler checks it
	})}
	go s.api.Serve(listener) //nolint:errcheck // it ends with Close, and a failure before that fails the jobs
	return listener.Addr(), nil
}

func (s *shop) close() (err error) {
	if s.site != nil {
		err = s.site.Remove()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	if s.api != nil {
		err = errors.Join(err, s.api.Close())
	}
	if s.redis != nil {
		s.redis.Stop()
	}
	return err
}

// stock adds the products or orders that the work needs.
func (s *shop) stock(ctx context.Context, work shopWork) error {
	if work.addItem == "" {
		return nil
	}
	_, err := s.site.Eval(ctx, fmt.Sprintf(`update_option('bench_items', array_map('%s', range(1, %d)), true);`, work.addItem, s.count(shopItems)))
	return err
}
