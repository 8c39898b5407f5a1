// The history of events and actions, and one run whole.
import { get } from './api.js';
import { html } from './dom.js';
import { length, moment, number } from './format.js';
import { address, button, card, code, empty, factList, hookLink, note, runLink, statusBadge, table, tabs, time } from './parts.js';
import { prettyJSON } from './payload.js';

const fields = { search: 'Search arguments, errors and output', hook: 'Hook, or start_*' };

export function runsPage(query) {
	const filter = Object.fromEntries(['search', 'hook', 'failed'].map((name) => [name, query.get(name) ?? '']));
	const before = query.get('before') ?? '';
	const link = (text, changes) => html('a', { 'data-key': text, href: address('runs', { ...filter, ...changes }) }, text);
	const head = () => [
		html('div', { class: 'heading' }, html('h1', {}, 'Runs'), tabs('Outcome', [['All', ''], ['Failed', '1']].map(([text, failed]) =>
			({ text, href: address('runs', { ...filter, failed }), current: Boolean(failed) === Boolean(filter.failed) })))),
		html('form', { id: 'filter', role: 'search', 'aria-label': 'Filter', 'data-page': 'runs', 'data-key': JSON.stringify(filter) },
			html('input', { type: 'hidden', name: 'failed', value: filter.failed }),
			Object.entries(fields).map(([name, label]) =>
				html('input', { name, value: filter[name], placeholder: label, title: label, 'aria-label': label, autocomplete: 'off', autocapitalize: 'none' })),
			html('button', {}, 'Search'),
			Boolean(filter.search || filter.hook) && link('Clear', { search: '', hook: '' })),
	];
	return {
		title: 'Runs',
		section: 'Runs',
		head,
		load: () => get(`runs?${new URLSearchParams({ ...filter, before })}`),
		view: ({ runs, next, outOfTime, now }) => [
			head(),
			card('runs', `${filter.failed ? 'Failed runs' : 'Runs'} of ${filter.hook || 'events and actions'}`, before !== '' && html('span', { class: 'sub' }, `before #${before}`),
				runs.length ? runTable(runs, now) : empty([outOfTime ? 'None so far. ' : 'No runs found. ', filter.failed !== '' && link('Look among all runs', { failed: '' })]),
				outOfTime && note([`The search stopped at run #${next}. `, link('Search the older runs', { before: next })]),
				(before !== '' || (next && !outOfTime)) && html('footer', {}, before !== '' && link('Newest'), next && !outOfTime && link('Older', { before: next }))),
		],
	};
}

const retry = (run, tone) => run.canRetry && button('Retry', 'retryRun', run.id, `Retry run ${run.id}`, tone);

const known = (seconds) => (seconds === null ? '–' : length(seconds));

export function runTable(runs, now) {
	const lead = (run) => [
		html('div', { class: 'name' }, runLink(run.id), ' ', run.hook, ' ', statusBadge(run.outcome)),
		html('div', { class: 'sub' }, [run.attempt > 1 && `attempt ${run.attempt}`, run.arguments].filter(Boolean).join(' · ')),
		run.error !== '' && html('div', { class: 'sub fault' }, run.error),
		run.waitedFor !== '' && html('div', { class: 'sub wait' }, `Waited for ${run.waitedFor}`),
	];
	return table([
		{ title: 'Run', class: 'lead', cell: lead },
		{ title: 'Started', class: 'number double', cell: (run) => (run.started ? time(run.started, now) : ['due ', time(run.due, now)]) },
		{ title: 'Waited', class: 'number', cell: (run) => known(run.waited) },
		{ title: 'Took', class: 'number', cell: (run) => known(run.duration) },
		{ title: 'Action', class: 'action', cell: (run) => retry(run) || (run.retryId && runLink(run.retryId, 'Its retry')) },
	], runs, (run) => run.id);
}

export function runPage(id) {
	return {
		title: `Run #${id}`,
		section: 'Runs',
		load: () => get(`runs/${id}`),
		view: (run) => [
			html('div', { class: 'heading' }, html('h1', {}, `#${run.id} ${run.hook} `, statusBadge(run.outcome)), retry(run, 'primary')),
			run.whyNoRetry !== '' && card('reasons', 'Why it cannot be retried', null, html('p', { class: 'reasons' }, run.whyNoRetry)),
			run.error !== '' && card('failure', 'Error', run.class !== '' && html('code', {}, run.class),
				html('p', { class: 'error' }, run.error), run.trace !== '' && code('Trace', run.trace)),
			html('div', { class: 'pair' }, facts(run), html('div', { class: 'stack' },
				card('payload', 'Arguments', null, run.arguments ? code('Arguments', prettyJSON(run.arguments)) : empty('They were not kept.')),
				run.printed !== '' && card('printed', 'Printed', null, code('Printed', run.printed)))),
		],
	};
}

function facts(run) {
	const when = (at) => at > 0 && [moment(at), ' ', html('span', { class: 'sub' }, time(at, run.now))];
	return card('facts', 'Details', null, factList([
		['Hook', hookLink(run.hook)], ['Kind', run.kind], ['Plugin', run.plugin], ['Group', run.group], ['Action', run.actionId && `#${run.actionId}`],
		['Attempt', String(run.attempt)], ['Its retry', run.retryId && runLink(run.retryId)],
		['Due', when(run.due)], ['Started', when(run.started)], ['Ended', when(run.ended)],
		['Waited', run.waited !== null && `${length(run.waited)}${run.waitedFor && `, for ${run.waitedFor}`}`],
		['Took', run.duration !== null && length(run.duration)], ['Memory', run.memoryKB !== null && `${number(run.memoryKB)} KB`],
	]));
}
