package schedulers_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// withBootState gives a site with testdata/php/boot-state.php.
func withBootState(t *testing.T) *harness.Env {
	t.Helper()
	env := newSite(t, rig.SiteOptions{})
	addFixture(env, "boot-state.php")
	return env
}

// nth waits until n tags begin with a prefix, and returns the last of them.
func nth(env *harness.Env, n int, prefix string) string {
	env.T.Helper()
	env.WaitFor(prefix, func() bool { return len(tagsLike(env, prefix)) >= n })
	return tagsLike(env, prefix)[n-1]
}

func TestWorkSeesAnOptionThatIsReadAtBoot(t *testing.T) {
	t.Parallel()
	for kind, dispatch := range map[string]func(env *harness.Env){
		"job":    func(env *harness.Env) { env.Add(`BootState\Greets`, `{}`) },
		"event":  func(env *harness.Env) { env.Eval(`wp_schedule_single_event(time(), 'greets', [uniqid()]);`) },
		"action": func(env *harness.Env) { env.Eval(`as_enqueue_async_action('greets');`) },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			env := withBootState(t)
			if kind == "action" {
				env.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
				addActionScheduler(env)
				env.Eval(``) // in which it creates its tables
			}
			worker := env.Work("--cron", "--action-scheduler")
			for i, greeting := range []string{"hello", "goodbye"} {
				env.Eval(`update_option('greeting', '` + greeting + `');`)
				dispatch(env)
				assert.Equal(t, "greets "+greeting, nth(env, i+1, "greets"))
			}
			worker.Stop()
		})
	}
}

func TestEventOfAFeatureThatWasJustTurnedOnStays(t *testing.T) {
	t.Parallel()
	whileRunning(t, func(t *testing.T, start startRunner) {
		env := withBootState(t)
		waitFor := start(env)
		env.Eval(`update_option('mail_queue', true); wp_schedule_event(time(), 'hourly', 'sends_mail');`)
		waitFor("the sender", func() bool { return len(tagsLike(env, "mail")) > 0 })
		assert.Equal(t, []string{"mail sent"}, tagsLike(env, "mail"))
		assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('sends_mail') > time();`))
	})
}

func TestPluginThatWasJustActivatedHearsItsEvents(t *testing.T) {
	t.Parallel()
	whileRunning(t, func(t *testing.T, start startRunner) {
		env := newSite(t, rig.SiteOptions{})
		// As many do, it sets itself up in the background, and adds its other callbacks only once that is done.
		harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "plugins", "forms.php"), `<?php // Plugin Name: Forms
			register_activation_hook(__FILE__, fn () => wp_schedule_single_event(time(), 'forms_set_up'));
			add_action('forms_set_up', function () {
				update_option('forms_ready', true);
				wp_schedule_single_event(time(), 'forms_scan');
				Plain\mark('forms set up');
			});
			get_option('forms_ready') && add_action('forms_scan', fn () => Plain\mark('forms scanned'));`)
		env.AddMustUse(`foreach (['forms_set_up', 'forms_scan'] as $hook) {
			add_action('shutdown', fn () => did_action($hook) && !has_action($hook) && Plain\mark("forms did not hear $hook"));
		}`)
		waitFor := start(env)
		activate(env, "forms.php")
		waitFor("the scan", func() bool {
			return slices.Contains(env.Tags(), "forms scanned") || len(tagsLike(env, "forms did not")) > 0
		})
		assert.Equal(t, []string{"forms set up", "forms scanned"}, tagsLike(env, "forms"))
	})
}

func TestWPFormsThatWasJustActivatedHearsItsActions(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	whileRunning(t, func(t *testing.T, start startRunner) {
		const migration, scan = "action_scheduler/migration_hook", "wpforms_process_forms_locator_scan"
		env := newSite(t, rig.SiteOptions{Parts: []string{"wpforms-lite"}})
		waitFor := start(env)
		activate(env, "wpforms-lite/wpforms.php")
		requestCron(env) // in which it creates its tables

		// It has no actions until Action Scheduler has set itself up, which is due in a minute.
		env.Exec("UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = UTC_TIMESTAMP() WHERE hook = ?", migration)
		waitFor("Action Scheduler to set itself up", func() bool {
			return env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name = 'action_scheduler_migration_status'") > 0
		})
		env.Eval(``) // in which it schedules the scan
		waitFor("the scan", func() bool { return count(env, "status IN ('complete', 'failed') AND hook = '"+scan+"'") > 0 })
		requireCompleted(env, scan)
	})
}

func TestMailIsSentOnceWPMailSMTPQueuesIt(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	whileRunning(t, func(t *testing.T, start startRunner) {
		const sender = "wp_mail_smtp_queue_process"
		env := newSite(t, rig.SiteOptions{Parts: []string{"wp-mail-smtp"}})
		outbox := harness.WriteFile(t, filepath.Join(env.Dir, "outbox"), "")
		sent := func() int {
			mails, err := os.ReadFile(outbox)
			require.NoError(t, err)
			return strings.Count(string(mails), "Subject: Your order")
		}
		sendmail := harness.WriteFile(t, filepath.Join(env.Dir, "sendmail"), "#!/bin/sh\ncat >>'"+outbox+"'\n")
		env.AddMustUse(`add_action('plugins_loaded', fn () => remove_filter('pre_wp_mail', '__return_true'));
			add_action('wp_mail_smtp_mailcatcher_smtp_pre_send_before', fn ($mail) => [$mail->Mailer, $mail->Sendmail] = ['sendmail', '` + sendmail + `']);
			add_action('` + sender + `', fn () => register_shutdown_function(fn () => Plain\mark('sender has ended')));`)
		env.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
		activate(env, "wp-mail-smtp/wp_mail_smtp.php")
		const migrate = `(new WPMailSMTP\Migrations())->init_migrations_on_request();` // as a visit to wp-admin does
		env.Eval(migrate)
		postponeAll(env)
		waitFor := start(env)

		env.Eval(`WPMailSMTP\Options::init()->set(['general' => ['optimize_email_sending_enabled' => true]], false, false);`)
		// The next request schedules the sender as it boots, and the first turn is over before it has a mail to queue.
		checkout := request(env, migrate+`Plain\act(['tag' => 'checkout', 'until' => 'paid']); wp_mail('ann@example.test', 'Your order', 'Thank you');`)
		waitForTag(env, "checkout")
		waitFor("the sender's first turn", func() bool { return slices.Contains(env.Tags(), "sender has ended") })
		env.Release("paid")
		checkout()
		require.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_wpmailsmtp_emails_queue"))
		canceled := func() int { return count(env, "status = 'canceled' AND hook = '"+sender+"'") }
		waitFor("the mail, or the end of its sender", func() bool {
			// Its next turn would be in a minute.
			env.Exec("UPDATE wp_actionscheduler_actions SET scheduled_date_gmt = UTC_TIMESTAMP() WHERE hook = ? AND status = 'pending'", sender)
			return sent() > 0 || canceled() > 0
		})
		assert.Equal(t, 1, sent(), "mails")
		assert.Zero(t, canceled(), "canceled actions of the sender")
	})
}

func TestEachBootMakesUpAndDefersItsOwn(t *testing.T) {
	t.Parallel()
	env := withBootState(t)
	worker := env.Work("--cron", "--action-scheduler")
	for round := range 2 {
		env.Add(`BootState\Greets`, `{}`)
		nth(env, 2*round+1, "greets")
		env.Eval(`wp_schedule_single_event(time(), 'greets', [uniqid()]);`)
		nth(env, 2*round+2, "greets")
	}
	worker.Stop()

	var ids []string
	deferred, randoms, beginnings := map[string]int{}, map[int]bool{}, map[float64]bool{}
	for _, mark := range env.Trace() {
		var madeUp struct {
			ID     string
			Random int
			Began  float64
		}
		require.NoError(t, json.Unmarshal(mark.Data, &madeUp))
		if strings.HasPrefix(mark.Tag, "greets") {
			ids, randoms[madeUp.Random], beginnings[madeUp.Began] = append(ids, madeUp.ID), true, true
		} else {
			deferred[madeUp.ID]++
		}
	}
	assert.Len(t, randoms, 4, "values of mt_rand()")
	assert.Len(t, beginnings, 4, "values of REQUEST_TIME_FLOAT")
	for _, id := range ids {
		assert.Equal(t, 1, deferred[id], "runs of what the boot %s deferred", id)
	}
}
