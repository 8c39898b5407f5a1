// Command lowstock is a worker that runs check_stock of low-stock.php in Go, and leaves the mail to PHP.
package main

import (
	"context"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
)

type product struct {
	ID int64 `json:"product_id"`
}

type settings struct {
	Below float64  `json:"below"`
	To    []string `json:"to"`
}

func checkStock(ctx context.Context, _ *jobs.Job, p product) error {
	stock, _, err := jobs.GetPostMeta[*float64](ctx, p.ID, "_stock") // nil if it is missing or empty
	if err != nil || stock == nil {
		return err
	}
	alerts, found, err := jobs.GetOption[settings](ctx, "low_stock_alerts")
	if err != nil || !found || *stock >= alerts.Below {
		return err
	}
	_, err = jobs.Dispatch(ctx, jobs.Request{Handler: "mail_low_stock", Payload: map[string]any{"product_id": p.ID, "to": alerts.To}})
	return err
}

func handlers() *jobs.Registry {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "check_stock", checkStock, jobs.MaxAttempts(5))
	return reg
}

func main() {
	app.Main(handlers())
}
