// The hooks of WP-Cron and Action Scheduler: all of them, or one with its rules and its newest runs.
import { get } from './api.js';
import { html } from './dom.js';
import { count, duration, length, number, plural } from './format.js';
import { address, badge, button, card, empty, hookLink, note, runLink, statusBadge, table, tile, time, twoLines } from './parts.js';
import { runTable } from './runs.js';

export function hooksPage(query) {
	const [hook, search] = [query.get('hook') ?? '', query.get('search') ?? ''];
	const head = () => html('div', { class: 'heading' }, html('h1', {}, hook || 'Hooks'), hook === '' && finder(search));
	return {
		title: hook || 'Hooks',
		section: 'Hooks',
		head,
		async load() {
			const [hooks, newest] = await Promise.all([get(`hooks?${new URLSearchParams({ hook, search })}`), hook && get(`runs?${new URLSearchParams({ hook, few: 1 })}`)]);
			return { ...hooks, newest };
		},
		view: (data) => [
			head(),
			data.problem !== '' && card('problems', 'WP-Cron cannot be read', null, html('p', { class: 'error' }, data.problem)),
			hook === '' && html('dl', { class: 'headlines four', id: 'headlines' }, hookTiles(data.totals)),
			card('hooks', search ? `Hooks with “${search}”` : 'Events and actions', null,
				data.hooks.length ? hookTable(data.hooks, data.now) : empty('No event, action or run matches.'),
				data.others > 0 && note(`Not shown: ${plural(data.others, 'more hook')}. Search for them.`)),
			hook !== '' && [
				rules(data.rules),
				card('runs', 'Newest runs', html('a', { href: address('runs', { hook }) }, 'See all'),
					data.newest.runs.length ? runTable(data.newest.runs, data.newest.now) : empty('It has not run under a worker lately.')),
			],
		],
	};
}

const finder = (search) =>
	html('form', { id: 'filter', role: 'search', 'data-page': 'hooks', 'data-key': search },
		html('input', { name: 'search', value: search, placeholder: 'Hook, plugin or start_*', 'aria-label': 'Hook or plugin', autocomplete: 'off', autocapitalize: 'none' }),
		html('button', {}, 'Search'),
		search !== '' && html('a', { href: '#/hooks' }, 'Clear'));

export const hookTiles = (totals) => [
	totals.map(({ kind, due, waited, running }) =>
		tile(`Due ${kind}s`, count(due), `${waited === null ? '' : `oldest for ${duration(waited)}; `}${number(running)} running`)),
	totals.map(({ kind, failures }) => tile(`Failed ${kind}s`, number(failures), 'in the last 24 hours', failures ? 'alarming' : '')),
];

const toggle = (pattern, isPaused) => (isPaused
	? button('Resume', 'resumeHook', pattern, `Resume ${pattern}`, 'primary')
	: button('Pause', 'pauseHook', pattern, `Pause ${pattern}`));

export function hookTable(hooks, now) {
	const zero = html.bind(null, 'span', { class: 'zero' });
	const lead = (hook) => [
		twoLines([hookLink(hook.name), ' ', hook.pausedBy !== '' && badge('paused', 'warn'), ' ', hook.running > 0 && badge(`${number(hook.running)} running`, 'info')],
			[hook.kind || 'matches no hook', hook.plugin, ...hook.rules].filter(Boolean).join(' · ')),
		hook.waits.map((wait) => html('div', { class: 'sub wait' }, `Waits for ${wait.subject}${wait.for ? `, for ${duration(wait.for)}` : ''}`)),
	];
	const last = ({ last }) => (last
		? [html('div', {}, runLink(last.id, statusBadge(last.outcome))), html('div', { class: 'sub' }, time(last.started, now), last.duration !== null && `, took ${length(last.duration)}`)]
		: zero('–'));
	// A pause that other hooks share is ended on its own page, which shows them.
	const action = ({ name, pausedBy }) => (pausedBy === '' || pausedBy === name
		? toggle(name, pausedBy !== '')
		: html('a', { href: address('hooks', { hook: pausedBy }), 'aria-label': `The pause of ${pausedBy}` }, 'Its pause'));
	return table([
		{ title: 'Hook', class: 'lead', cell: lead },
		{ title: 'Due', class: 'number double', cell: (hook) => (hook.due.jobs ? twoLines(count(hook.due), hook.waited !== null && `for ${duration(hook.waited)}`) : zero('0')) },
		{ title: 'Next', class: 'number', cell: (hook) => time(hook.next, now) },
		{ title: 'Last run', class: 'number double', cell: last },
		{ title: 'Failures', class: 'number', cell: ({ name, failures }) => (failures ? html('a', { class: 'buried', title: 'In the last 24 hours', href: address('runs', { hook: name, failed: 1 }) }, number(failures)) : zero('0')) },
		{ title: 'Action', class: 'action', cell: action },
	], hooks, (hook) => `${hook.kind} ${hook.name}`);
}

const settings = { concurrent: 'Run at once', attempts: 'Attempts', backoff: 'Backoff, as in 1m', timeout: 'Timeout, as in 10m' };

// The key makes a new form when the stored rule changes, since what was typed would outlast a change of the attribute.
function rules([own, ...others]) {
	const columns = [
		{ title: 'Other rules that bear on it', class: 'lead', cell: (rule) => twoLines([hookLink(rule.pattern), ' ', rule.paused && badge('paused', 'warn')], rule.text) },
	];
	return card('rules', `Rules of ${own.pattern}`, toggle(own.pattern, own.paused),
		html('form', { id: 'settings', 'data-submit': 'setHook', 'data-target': own.pattern, 'data-key': `${own.pattern} ${own.text}` },
			Object.entries(settings).map(([name, label]) =>
				html('label', {}, label, html('input', { name, value: own.settings[name], placeholder: 'default', autocomplete: 'off', autocapitalize: 'none' }))),
			html('button', {}, 'Save')),
		others.length > 0 && table(columns, others, (rule) => rule.pattern));
}
