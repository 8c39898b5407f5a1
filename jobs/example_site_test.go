package jobs_test

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
)

func ExampleGetOption() {
	type settings struct {
		Lists []string `json:"lists"`
	}
	reg := jobs.NewRegistry()
	jobs.Register(reg, "sync", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		crm, found, err := jobs.GetOption[settings](ctx, "crm")
		fmt.Println(crm.Lists, found)
		return err
	})

	options := map[string]any{"crm": `a:1:{s:5:"lists";a:1:{i:0;s:4:"news";}}`}
	_, _ = jobstest.Run(context.Background(), reg, jobstest.Job{Handler: "sync", Options: options})
	// Output: [news] true
}

func ExampleGetPostMeta() {
	reg := jobs.NewRegistry()
	jobs.Register(reg, "prices", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		for _, key := range []string{"_price", "_sale_price", "_cost"} {
			price, found, err := jobs.GetPostMeta[float64](ctx, 7, key)
			if err != nil {
				return err
			}
			fmt.Println(key, price, found)
		}
		return nil
	})

	meta := map[int64]map[string]any{7: {"_price": "19.90", "_sale_price": ""}}
	_, _ = jobstest.Run(context.Background(), reg, jobstest.Job{Handler: "prices", PostMeta: meta})
	// Output:
	// _price 19.9 true
	// _sale_price 0 true
	// _cost 0 false
}
