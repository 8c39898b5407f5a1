// What the buttons and the forms do.
import { post } from './api.js';
import { address } from './parts.js';

const actions = {
	retry: (id) => post(`jobs/${id}/retry`),
	retryAll: (selection) => post('jobs/retry', JSON.parse(selection)),
	pause: (queue) => post('queues/pause', { queue }),
	resume: (queue) => post('queues/resume', { queue }),
	pauseHook: (hook) => post('hooks/pause', { hook }),
	resumeHook: (hook) => post('hooks/resume', { hook }),
	// The form shows all the settings, so one that it leaves empty is taken back.
	setHook: (hook, form) => post('hooks/set', { ...Object.fromEntries(Object.entries(form).map(([name, value]) => [name, value.trim() || 'default'])), hook }),
	retryRun: (id) => post(`runs/${id}/retry`),
};

const toast = document.getElementById('toast');
let toastTimer;

function announce(text, tone) {
	toast.textContent = text;
	toast.className = `toast ${tone}`;
	clearTimeout(toastTimer);
}

// A message stays for as long as the figures are old.
function fade() {
	clearTimeout(toastTimer);
	toastTimer = setTimeout(() => (document.body.classList.contains('stale') ? fade() : toast.replaceChildren()), 6000);
}

async function act({ action, target }, form) {
	const slow = setTimeout(announce, 2000, 'No answer yet, so the outcome is unknown. Still waiting.', '');
	try {
		announce((await actions[action](target, form)).message, '');
	} catch ({ kind, message }) {
		if (kind === 'refused' || kind === 'login') announce(message || 'The worker wants its token.', 'bad');
		else announce(`The outcome is unknown: it may have been done, or may still be. Check once the page is live. ${message}`, 'bad');
	}
	clearTimeout(slow);
}

export function watchActions(refresh) {
	// Only the same action on the same thing has to wait.
	const pending = new Set();
	document.addEventListener('click', async (event) => {
		const button = event.target.closest('[data-action]');
		// The second click of a double click would hit the opposite action, or the next job's button.
		if (!button || event.detail > 1) return;
		const { action, target, question } = button.dataset;
		const key = `${action} ${target}`;
		if (pending.has(key)) return announce('That is under way.', '');
		if (question && !confirm(question)) return;
		pending.add(key);
		const rows = [...(button.closest('tbody')?.querySelectorAll('[data-action]') ?? [])];
		const neighbour = rows[rows.indexOf(button) + 1] ?? rows[rows.indexOf(button) - 1];
		await act({ action, target });
		await refresh();
		pending.delete(key);
		fade();
		if (!button.isConnected && document.activeElement.id === 'main') neighbour?.focus({ preventScroll: true });
	});
	document.addEventListener('submit', async (event) => {
		event.preventDefault();
		const form = Object.fromEntries(new FormData(event.target));
		const { page = 'jobs', submit, target } = event.target.dataset;
		if (submit) {
			await act({ action: submit, target }, form);
			await refresh();
			fade();
		} else if (page === 'hooks' && form.search.trim().endsWith('*')) {
			location.hash = address(page, { hook: form.search.trim() });
		} else {
			location.hash = form.job ? `#/jobs/${form.job.replace(/\D/g, '')}` : address(page, form);
		}
	});
}
