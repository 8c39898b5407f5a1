// One job: why it waits or failed, its payload and its history.
import { get } from './api.js';
import { html } from './dom.js';
import { milliseconds, moment, number } from './format.js';
import { button, card, code, empty, factList, jobLink, jobsAddress, note, statusBadge, time } from './parts.js';
import { prettyJSON } from './payload.js';

export function jobPage(id) {
	return {
		title: `Job #${id}`,
		section: 'Jobs',
		load: () => get(`jobs/${id}`),
		view: (job) => [
			html('div', { class: 'heading' }, html('h1', {}, `#${job.id} ${job.handler} `, statusBadge(job.status)),
				job.canRetry && button('Retry', 'retry', job.id, `Retry job ${job.id}`, 'primary')),
			job.reasons && reasons(job),
			job.whyNoRetry !== '' && card('reasons', 'Why it cannot be retried', null,
				html('p', { class: 'reasons' }, job.whyNoRetry.split('`').map((part, i) => (i % 2 ? html('code', {}, part) : part)))),
			failure(job),
			html('div', { class: 'pair' }, html('div', { class: 'stack' }, facts(job), history(job)), payload(job)),
		],
	};
}

const reasons = (job) =>
	card('reasons', job.status === 'pending' ? 'Why it waits' : 'Who runs it', null,
		html('ul', { class: 'reasons' }, job.reasons.map((reason) => html('li', {}, reason.text, ' ', remedy(reason, job.queue)))));

const remedy = ({ kind, job, retry }, queue) => [
	kind === 'paused' && button('Resume', 'resume', queue, `Resume ${queue}`),
	['no_worker', 'no_handler', 'abandoned'].includes(kind) && html('a', { href: '#/' }, 'See the workers'),
	job && ['Open ', jobLink(job), ' '],
	retry && button(`Retry #${job}`, 'retry', job, `Retry job ${job}`),
];

function failure(job) {
	const last = job.history.findLast((row) => row.event === 'failed' || row.event === 'buried');
	if (job.status === 'completed' || !(last || job.error)) return null;
	// A job that was buried by hand has another message than its last attempt.
	const thrown = last && (!job.error || job.error.startsWith(last.message.slice(0, 200))) ? last : {};
	return card('failure', job.canRetry || job.whyNoRetry ? 'Error' : 'Last error', thrown.class && html('code', {}, thrown.class),
		html('p', { class: 'error' }, job.error || last.message),
		thrown.trace && code('Trace', thrown.trace));
}

function facts(job) {
	const when = (at) => at && [moment(at), ' ', html('span', { class: 'sub' }, time(at, job.now))];
	const entries = [
		['Queue', html('a', { href: jobsAddress({ status: job.status, queue: job.queue }) }, job.queue)],
		['Priority', ['low', 'normal', 'high', 'urgent'][job.priority] ?? String(job.priority)],
		['Attempts', String(job.attempts)],
		['Group', job.group],
		['Depends on', job.dependsOn && jobLink(job.dependsOn)],
		['Batch', job.batch && `#${job.batch}`],
		['Workflow', job.workflow && `#${job.workflow}`],
		['Created', when(job.created)], ['Due', when(job.due)], ['Claimed', when(job.claimed)],
		['Completed', when(job.completed)], [job.status === 'buried' ? 'Buried' : 'Failed', when(job.failed)],
	];
	return card('facts', 'Details', null, factList(entries));
}

const payload = (job) =>
	card('payload', 'Payload', html('span', { class: 'sub' }, `${number(job.payloadBytes)} bytes`),
		code('Payload', prettyJSON(job.payload)),
		job.payloadCut && note(`Only the start is shown. To see more, run: queuety-worker inspect ${job.id}`));

function history(job) {
	const entry = (row) => html('li', { 'data-key': row.id },
		html('div', { class: 'event' }, statusBadge(row.event),
			html('span', {}, [row.attempt && `attempt ${row.attempt}`, row.durationMs !== null && milliseconds(row.durationMs)].filter(Boolean).join(' · ')),
			time(row.at, job.now)),
		row.message !== '' && html('p', {}, row.message, ' ', html('code', { class: 'sub' }, row.class)),
		row.context !== '' && html('p', { class: 'sub' }, row.context),
		row.trace !== '' && html('details', {}, html('summary', {}, 'Trace'), code('Trace', row.trace)));
	return card('history', 'History', null,
		job.history.length ? html('ol', { class: 'history' }, job.history.map(entry)) : empty('Nothing is logged for this job.'),
		job.historyCut && note(`Only the newest rows are shown. To see more, run: queuety-worker inspect ${job.id}`));
}
