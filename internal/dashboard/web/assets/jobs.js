// The list of jobs of one status.
import { get } from './api.js';
import { html } from './dom.js';
import { button, card, empty, jobLink, jobsAddress, table, tabs, time } from './parts.js';

const statuses = {
	buried: { name: 'Failed', when: 'Failed', none: 'No failed jobs.' },
	pending: { name: 'Pending', when: 'Due', none: 'No pending jobs.' },
	processing: { name: 'Running', when: 'Claimed', none: 'No running jobs.' },
	completed: { name: 'Completed', when: 'Completed', none: 'No completed jobs.' },
};

export function jobsPage(query) {
	const status = Object.hasOwn(statuses, query.get('status')) ? query.get('status') : 'buried';
	const [queue, before] = [query.get('queue') ?? '', query.get('before') ?? ''];
	const title = `${statuses[status].name} jobs`;
	return {
		title,
		section: 'Jobs',
		load: () => get(`jobs?${new URLSearchParams({ status, queue, before })}`),
		view: ({ jobs, more, now }) => [
			html('div', { class: 'heading' }, html('h1', {}, 'Jobs'), finder(),
				tabs('Status', Object.entries(statuses).map(([key, { name }]) => ({ text: name, href: jobsAddress({ status: key, queue }), current: key === status })))),
			card('jobs', queue ? `${title} in ${queue}` : title, queue !== '' && html('a', { href: jobsAddress({ status }) }, 'All queues'),
				jobTable(jobs, status, now),
				(more || before !== '') && html('footer', {},
					before !== '' && html('a', { 'data-key': 'newest', href: jobsAddress({ status, queue }) }, 'Newest'),
					more && html('a', { 'data-key': 'older', href: jobsAddress({ status, queue, before: jobs.at(-1).id }) }, 'Older'))),
		],
	};
}

const finder = () =>
	html('form', { id: 'finder', role: 'search' },
		html('input', { name: 'job', inputmode: 'numeric', pattern: '\\s*#?\\d+\\s*', required: '', placeholder: 'Job id', 'aria-label': 'Job id', autocomplete: 'off' }),
		html('button', {}, 'Open'));

export function jobTable(jobs, status, now) {
	if (!jobs.length) return empty(statuses[status].none);
	const failed = status === 'buried';
	const columns = [
		{ title: 'Job', class: 'lead', cell: (job) => html('div', { class: 'name' }, jobLink(job.id), ' ', job.handler) },
		failed && { title: 'Error', class: 'text wide', cell: (job) => html('div', { class: 'clip', title: job.error }, job.error || '–') },
		{ title: 'Queue', class: 'short', cell: (job) => job.queue },
		{ title: 'Attempts', class: 'number', cell: (job) => job.attempts },
		{ title: statuses[status].when, class: 'number', cell: (job) => time(job.at, now) },
		failed && { title: 'Action', class: 'action', cell: (job) => button('Retry', 'retry', job.id, `Retry job ${job.id}`) },
	];
	return table(columns.filter(Boolean), jobs, (job) => job.id);
}
