package admin_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

func TestCauseOf(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		"Order #1,042 has a total of 12.50.":                       "Order #* has a total of *.",
		"Timed out after 5001ms at 10.0.0.7\n#0 trace":             "Timed out after * at *",
		"No cart 550e8400-e29b-41d4-a716-446655440000":             "No cart *",
		"No customer cus_NffrFeUfNVxHib for ann.lee+x@example.com": "No customer * for *",
		"Call to undefined wc_get_order() in WC_Order_Factory":     "Call to undefined wc_get_order() in WC_Order_Factory",
		"No mailbox müller@bücher.example for orders #7, #8, #9":   "No mailbox * for orders #*",
		"订单12不存在":                        "订单*不存在",
		"Refused:\tno\x1b stock\r\nmore": "Refused: no  stock",
		" ":                              "(no message)",
		"a" + strings.Repeat("é", 300):   "a" + strings.Repeat("é", 99),
	} {
		assert.Equal(t, want, admin.CauseOf(message))
		assert.Equal(t, want, admin.CauseOf(want), "a cause picks its own group")
	}
}
