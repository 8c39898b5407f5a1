// What the buttons and the form do.
import { post } from './api.js';

const actions = {
	retry: (id) => post(`jobs/${id}/retry`),
	pause: (queue) => post('queues/pause', { queue }),
	resume: (queue) => post('queues/resume', { queue }),
};

const toast = document.getElementById('toast');
let toastTimer;

function announce(text, tone) {
	toast.textContent = text;
	toast.className = `toast ${tone}`;
	clearTimeout(toastTimer);
	toastTimer = setTimeout(() => toast.replaceChildren(), 6000);
}

export function watchActions(refresh) {
	let busy = false;
	document.addEventListener('click', async (event) => {
		const button = event.target.closest('[data-action]');
		// The second click of a double click would hit the opposite action, or the next job's button.
		if (!button || busy || event.detail > 1) return;
		busy = true;
		const rows = [...(button.closest('tbody')?.querySelectorAll('[data-action]') ?? [])];
		const neighbour = rows[rows.indexOf(button) + 1] ?? rows[rows.indexOf(button) - 1];
		try {
			announce((await actions[button.dataset.action](button.dataset.target)).message, '');
		} catch (failure) {
			announce(failure.message || 'The worker did not accept that.', 'bad');
		}
		await refresh();
		if (!button.isConnected && document.activeElement.id === 'main') neighbour?.focus({ preventScroll: true });
		busy = false;
	});
	document.addEventListener('submit', (event) => {
		event.preventDefault();
		location.hash = `#/jobs/${event.target.elements.job.value.replace(/\D/g, '')}`;
	});
}
