package admin_test

import (
	"fmt"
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

func TestCausesKeepCodesApartAndIDsTogether(t *testing.T) {
	t.Parallel()
	for _, format := range []string{
		"HTTP %d", "HTTP/1.1 %d", "%d from the API", "api.example.com/v2/orders/7 gave %d", `{"status_code":%d,"id":9}`, "cURL error %d: no route",
		"Client error: `POST https://a.example/7` resulted in a `%d Nope` response", "SQLSTATE[HY000] [1%d] no", "Declined (2%d)", "Refused with E%d",
		"errno=9%d", "550 5.1.%d no mailbox", "POST https://a.example/" + strings.Repeat("long/", 60) + " gave HTTP %d",
	} {
		causes := map[string]bool{}
		for _, code := range []int{401, 422, 503} {
			causes[admin.CauseOf(fmt.Sprintf(format, code))] = true
		}
		assert.Len(t, causes, 3, format)
	}
	for _, format := range []string{
		"Order %d not found", "HTTP 500 for #%d", "GET /orders/%d: HTTP 500", "error: %d ms passed", "order_id=%d", "No orders 7, %d", "in a.php on line %d",
		"Error: ann%d@example.com", "Status 500 at 2026-01-31 10:00:00.%d", "Cannot refund $%d",
	} {
		assert.Equal(t, admin.CauseOf(fmt.Sprintf(format, 404)), admin.CauseOf(fmt.Sprintf(format, 503)), format)
	}
}
