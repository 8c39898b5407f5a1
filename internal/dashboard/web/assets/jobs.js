// The list of jobs, its filter, and the causes of those that are buried.
import { get } from './api.js';
import { html } from './dom.js';
import { number, plural } from './format.js';
import { button, card, empty, jobLink, jobsAddress, note, statusBadge, table, tabs, time, twoLines } from './parts.js';

const statuses = {
	buried: { name: 'Buried', when: 'Buried' },
	failed: { name: 'Failed', when: 'Failed', unlisted: true },
	due: { name: 'Due', when: 'Due' },
	delayed: { name: 'Delayed', when: 'Due' },
	pending: { name: 'Pending', when: 'Due', unlisted: true },
	processing: { name: 'Claimed', when: 'Claimed' },
	completed: { name: 'Completed', when: 'Completed' },
	all: { name: 'All', when: 'When' },
};

const fields = {
	search: 'Search payloads and errors', where: 'Field, as in order.id=36', handler: 'Handler', queue: 'Queue', since: 'Since, as in 12h', until: 'Until (UTC)',
};

// A cause is picked together with its handler, and neither outlasts a new search or another status.
const withoutCause = (filter) => (filter.cause ? { ...filter, cause: '', handler: '' } : filter);

export function jobsPage(query) {
	const status = Object.hasOwn(statuses, query.get('status')) ? query.get('status') : 'buried';
	const filter = Object.fromEntries([...Object.keys(fields), 'cause'].map((name) => [name, query.get(name) ?? '']));
	const [before, skip] = [query.get('before') ?? '', Number(query.get('skip'))];
	const address = (changes) => jobsAddress({ status, ...filter, ...changes });
	const link = (text, changes) => html('a', { 'data-key': text, href: address(changes) }, text);
	const inStatus = (key) => jobsAddress({ status: key, ...withoutCause(filter) });
	const asked = new URLSearchParams({ status, ...filter, before });
	const title = `${statuses[status].name} jobs`;
	const head = () => [
		html('div', { class: 'heading' }, html('h1', {}, 'Jobs'), finder(),
			tabs('Status', Object.entries(statuses).filter(([key, { unlisted }]) => !unlisted || key === status)
				.map(([key, { name }]) => ({ text: name, href: inStatus(key), current: key === status })))),
		filterForm(status, withoutCause(filter)),
		filter.cause !== '' && html('p', { id: 'cause', 'data-key': 'cause' }, `Only the cause “${filter.cause}”${filter.handler && ` of ${filter.handler}`}. `,
			html('a', { href: inStatus(status) }, 'Show all causes')),
	];
	return {
		title,
		section: 'Jobs',
		head,
		load: () => get(`jobs?${asked}&skip=${skip}`),
		view: ({ jobs, more, stoppedAt, failures, elsewhere, now }) => [
			head(),
			elsewhere && html('p', { id: 'elsewhere', 'data-key': 'elsewhere' }, `The search ${jobs.length ? 'also ' : ''}has matches under `,
				elsewhere.map((key, i) => [i > 0 && ', ', html('a', { href: inStatus(key) }, statuses[key].name)]), '.'),
			failures?.jobs > 0 && causes(failures, stoppedAt, { ...filter, before }, address, now),
			card('jobs', filter.queue ? `${title} in ${filter.queue}` : title, before !== '' && html('span', { class: 'sub' }, `before #${before}`),
				jobs.length ? jobTable(jobs, status, now) : empty(stoppedAt ? 'None so far.' : 'No jobs found.'),
				stoppedAt && note([`The search stopped at job #${stoppedAt}. `, link('Search the older jobs', { before: stoppedAt })]),
				(more || before !== '' || skip > 0) && html('footer', {},
					(before !== '' || skip > 0) && link('Newest'),
					more && link('Older', failures ? { before, skip: skip + jobs.length } : { before: jobs.at(-1).id }))),
		],
	};
}

const finder = () =>
	html('form', { id: 'finder', role: 'search' },
		html('input', { name: 'job', inputmode: 'numeric', pattern: '\\s*#?\\d+\\s*', required: '', placeholder: 'Job id', 'aria-label': 'Job id', autocomplete: 'off' }),
		html('button', {}, 'Open'));

// The key makes a new form for a new filter, since what was typed would outlast a change of the attribute.
const filterForm = (status, filter) =>
	html('form', { id: 'filter', role: 'search', 'aria-label': 'Filter', 'data-key': JSON.stringify(filter) },
		html('input', { type: 'hidden', name: 'status', value: status }),
		Object.entries(fields).map(([name, label]) =>
			html('input', { name, value: filter[name], placeholder: label, title: label, 'aria-label': label, autocomplete: 'off', autocapitalize: 'none' })),
		html('button', {}, 'Search'),
		Object.values(filter).some(Boolean) && html('a', { href: jobsAddress({ status }) }, 'Clear'));

function retryAll(retryable, selection, filter) {
	const terms = Object.entries(filter).filter(([, value]) => value).map(([name, value]) => `${name}: ${value}`);
	const question = `Retry ${plural(retryable, 'buried job')}?\n\n${terms.join('\n') || 'No filter is applied.'}`;
	return html('button', { type: 'button', class: 'primary', 'data-action': 'retryAll', 'data-target': JSON.stringify(selection), 'data-question': question },
		`Retry ${plural(retryable, 'job')}`);
}

function causes({ jobs, groups, others, retryable, selection }, stoppedAt, filter, address, now) {
	const columns = [
		{ title: 'Cause', class: 'lead', cell: ({ handler, cause }) => twoLines(html('a', { href: address({ handler, cause }) }, cause), handler) },
		{ title: 'Jobs', class: 'number', cell: (group) => number(group.jobs) },
		{ title: 'First', class: 'number', cell: (group) => time(group.first, now) },
		{ title: 'Last', class: 'number', cell: (group) => time(group.last, now) },
	];
	return card('causes', `Causes of ${stoppedAt ? 'the first ' : ''}${plural(jobs, 'buried job')}`,
		retryable > 0 && retryAll(retryable, selection, filter),
		table(columns, groups, (group) => `${group.handler} ${group.cause}`),
		others > 0 && note(`Jobs with other causes: ${number(others)}.`),
		retryable < jobs && note(`Steps of workflows that have ended or been resumed, which cannot be retried here: ${number(jobs - retryable)}.`),
		stoppedAt && note(`The jobs before #${stoppedAt} are neither counted nor retried. They come next, once these have been retried.`));
}

export function jobTable(jobs, status, now) {
	const failed = status === 'buried';
	const columns = [
		{ title: 'Job', class: 'lead', cell: (job) => html('div', { class: 'name' }, jobLink(job.id), ' ', job.handler, ' ', status === 'all' && statusBadge(job.status)) },
		failed && { title: 'Error', class: 'text wide', cell: (job) => html('div', { class: 'clip', title: job.error }, job.error || '–') },
		{ title: 'Queue', class: 'short', cell: (job) => job.queue },
		{ title: 'Attempts', class: 'number', cell: (job) => job.attempts },
		{ title: statuses[status].when, class: 'number', cell: (job) => time(job.at, now) },
		failed && { title: 'Action', class: 'action', cell: (job) => (job.stranded ? html('span', { class: 'sub' }, 'workflow step') : button('Retry', 'retry', job.id, `Retry job ${job.id}`)) },
	];
	return table(columns.filter(Boolean), jobs, (job) => job.id);
}
