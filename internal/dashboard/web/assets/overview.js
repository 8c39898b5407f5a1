// The first page: headline figures, charts, queues, hooks, limits, workers and the newest buried jobs.
import { get } from './api.js';
import { charts, meanWait } from './chart.js';
import { html } from './dom.js';
import { count, duration, number, plural, total } from './format.js';
import { hookTable, hookTiles } from './hooks.js';
import { jobTable } from './jobs.js';
import { badge, button, card, empty, jobLink, jobsAddress, meter, note, runLink, table, tabs, tile, twoLines } from './parts.js';

const ranges = { '5m': '5 min', '1h': '1 hour', '24h': '24 hours' };

export function overviewPage(query) {
	const range = Object.hasOwn(ranges, query.get('range')) ? query.get('range') : '5m';
	return {
		title: 'Overview',
		section: 'Overview',
		async load() {
			const fleet = await get('overview');
			const [recent, history, hooks] = await Promise.all([
				fleet.hasJobs && get('history/5m'), fleet.hasJobs && range !== '5m' && get(`history/${range}`), fleet.hasHooks && get('hooks?active=1')]);
			return { ...fleet, recent, history: history || recent, hooks };
		},
		view: (data) => (data.hasJobs ? [
			html('div', { class: 'heading' }, html('h1', {}, 'Overview'),
				tabs('Time range', Object.entries(ranges).map(([key, text]) => ({ text, href: `#/?range=${key}`, current: key === range })))),
			problems(data), malformed(data), holds(data),
			headlines(data),
			data.hooks && hookHeadlines(data.hooks),
			html('div', { class: 'pair' }, charts(data.history)),
			html('div', { class: 'pair' }, queues(data), html('div', { class: 'stack' }, workers(data), limits(data))),
			data.hooks && activeHooks(data.hooks),
			data.quotas.length > 0 && quotas(data),
			card('failed', 'Buried jobs', html('a', { href: jobsAddress({ status: 'buried' }) }, 'See all'),
				data.failed.length ? jobTable(data.failed, 'buried', data.now) : empty('No buried jobs.')),
		] : [
			html('div', { class: 'heading' }, html('h1', {}, 'Overview')),
			problems(data), holds(data), hookHeadlines(data.hooks), activeHooks(data.hooks), workers(data), data.quotas.length > 0 && quotas(data),
		]),
	};
}

const hookHeadlines = ({ totals }) => html('dl', { class: 'headlines four', id: 'hook-headlines', 'data-key': 'hooks' }, hookTiles(totals));

const activeHooks = ({ hooks, others, now }) =>
	card('hooks', 'Events and actions', html('a', { href: '#/hooks' }, others ? `See all, and ${number(others)} more like these` : 'See all'),
		hooks.length ? hookTable(hooks, now) : empty('None is due, running, paused or failing.'));

function problems({ workers }) {
	const troubled = workers.filter((w) => w.problem);
	return troubled.length > 0 && card('problems', `${number(troubled.length)} of ${plural(workers.length, 'worker')} cannot work`, null,
		troubled.slice(0, 3).map((w) => html('p', { class: 'error' }, `${w.host}:${w.pid} · ${w.problem}`)));
}

function malformed({ limits, quotas }) {
	const all = [...limits.filter((l) => l.problem).map((l) => l.problem), ...quotas.filter((q) => q.problem).map((q) => `${q.quota}: ${q.problem}`)];
	return all.length > 0 && card('malformed', 'Jobs wait until this is mended', null, all.map((problem) => html('p', { class: 'error' }, problem)));
}

function holds({ holds }) {
	const until = ({ isOutage, freesIn }) => {
		if (!isOutage) return `in ${duration(freesIn)}`;
		return freesIn ? `one is tried in ${duration(freesIn)}` : 'one is tried now';
	};
	const columns = [
		{ title: 'Handler or hook', class: 'lead', cell: (hold) => twoLines([hold.name, ' ', badge(`held ${hold.kind}`, 'warn')], hold.why) },
		{ title: 'Next start', class: 'number', cell: until },
	];
	return holds.length > 0 && card('holds', 'Holds', null, table(columns, holds, (hold) => `${hold.kind} ${hold.name}`));
}

function headlines({ queues, moreQueues, workers, running, claimed, recent, hooks }) {
	// The newest step is not over yet.
	const minute = recent.points.slice(-1 - 60 / recent.step, -1);
	const sum = (rows, valueOf) => rows.reduce((all, row) => all + valueOf(row), 0);
	const all = (field) => total([...queues.map((queue) => queue[field]), { jobs: 0, more: moreQueues }]);
	const scope = moreQueues ? `, in the first ${queues.length} queues` : '';
	const alive = workers.filter((worker) => worker.alive);
	const wait = meanWait(minute);
	const onceRead = (text) => (minute.every((point) => point.read) ? text : '…');
	return html('dl', { class: 'headlines', id: 'headlines' },
		tile('Jobs per minute', onceRead(number(sum(minute, (point) => point.completed))),
			onceRead(`and ${plural(sum(minute, (point) => point.failed), 'failed attempt')}`)),
		tile('Mean wait', onceRead(wait === null ? '–' : duration(wait)), 'in the last minute'),
		tile(hooks ? 'Due jobs' : 'Due', count(all('due')), `and ${count(all('delayed'))} delayed${scope}`),
		tile('Running', number(running), [
			alive.length ? `${plural(sum(alive, (w) => w.slots), 'slot')} in ${plural(alive.length, 'worker')}` : 'jobs',
			claimed > running && `; ${number(claimed - running)} more claimed`]),
		tile(hooks ? 'Buried jobs' : 'Buried', count(all('buried')), `until they are retried${scope}`, all('buried').jobs ? 'alarming' : ''));
}

function oldestDue(queue, now) {
	if (queue.oldestDue) return `oldest due for ${duration(now - queue.oldestDue)}`;
	return queue.due.jobs ? 'waiting for other jobs' : 'nothing due';
}

function queues({ queues, moreQueues, now }) {
	const state = (queue) => {
		if (queue.paused) return badge('paused', 'warn');
		return queue.unserved && badge('no worker', queue.due.jobs ? 'bad' : '');
	};
	const counted = (title, field, status) => ({
		title, class: 'number',
		cell: (queue) => (queue[field].jobs
			? html('a', { class: field, href: jobsAddress({ status, queue: queue.name }) }, count(queue[field]))
			: html('span', { class: 'zero' }, '0')),
	});
	const toggle = ({ name, paused }) => (paused
		? button('Resume', 'resume', name, `Resume ${name}`, 'primary')
		: button('Pause', 'pause', name, `Pause ${name}`));
	const columns = [
		{ title: 'Queue', class: 'lead', cell: (queue) => twoLines([queue.name, ' ', state(queue)], oldestDue(queue, now)) },
		counted('Due', 'due', 'due'), counted('Delayed', 'delayed', 'delayed'),
		counted('Claimed', 'running', 'processing'), counted('Buried', 'buried', 'buried'),
		{ title: 'Action', class: 'action', cell: toggle },
	];
	return card('queues', 'Queues', null,
		queues.length ? table(columns, queues, (queue) => queue.name) : empty('No queue has jobs yet.'),
		moreQueues && note('There are more queues. The status command lists them all.'));
}

function workers({ workers, now }) {
	const running = ({ longest, busy, problem }) => (longest
		? [html('div', { class: 'clip', title: longest.handler }, (longest.isRun ? runLink : jobLink)(longest.id), ' ', longest.handler), busy > 1 && html('div', { class: 'sub' }, `and ${number(busy - 1)} more`)]
		: html('span', { class: 'zero' }, busy ? 'between runs' : problem ? 'nothing' : 'idle'));
	const columns = [
		{ title: 'Worker', class: 'lead', cell: (w) => twoLines([`${w.host}:${w.pid} `, !w.alive && badge('silent', 'bad'), w.problem !== '' && badge('blocked', 'bad')], `${w.queues.join(', ')} · up ${duration(now - w.started)}`) },
		{ title: 'Running', class: 'text', cell: running },
		{ title: 'Slots', class: 'gauge', cell: (w) => [`${number(w.busy)} of ${number(w.slots)}`, meter(w.slots, [[w.busy, 'main']])] },
	];
	return card('workers', 'Workers', null, workers.length ? table(columns, workers, (w) => w.id) : empty('No worker is running.'));
}

function limits({ limits }) {
	const use = (limit) => [
		`${number(limit.used + limit.running)} of ${number(limit.max)}`,
		meter(limit.max, [[limit.used, limit.full ? 'warn' : 'main'], [limit.running, 'second']]),
	];
	const rule = (limit) => limit.problem || `${number(limit.max)} per ${duration(limit.window)} · ${limit.source}`;
	const columns = [
		{ title: 'Handler', class: 'lead', cell: (limit) => twoLines(limit.handler, rule(limit)) },
		{ title: 'Pending', class: 'number', cell: (limit) => count(limit.pending) },
		{ title: 'Next place', class: 'number', cell: (limit) => (limit.problem ? 'never' : limit.full ? `in ${duration(limit.freesIn)}` : 'now') },
		{ title: 'Use', class: 'gauge', cell: (limit) => (limit.problem ? badge('invalid', 'bad') : use(limit)) },
	];
	return card('limits', 'Rate limits', null, limits.length ? table(columns, limits, (limit) => limit.handler) : empty('No handler has a rate limit.'));
}

function quotas({ quotas, moreKeys }) {
	const next = ({ problem, cause, freesIn, hasUnits, nextUnits }) => {
		if (problem) return 'never';
		if (cause === 'hold' && !freesIn) return 'if its probe succeeds';
		if (cause === 'concurrent') return 'when a job ends';
		const when = cause ? `in ${duration(freesIn)}` : 'now';
		return hasUnits ? [when, html('div', { class: 'sub' }, `for ${plural(nextUnits || 1, 'unit')}`)] : when;
	};
	// What belongs to the whole quota stands beside its first key.
	const isFirst = (row) => quotas.find((other) => other.quota === row.quota && other.rule === row.rule) === row;
	const about = (row) => [row.problem || row.rule, row.handlers.join(', ')].filter(Boolean).join(' · ');
	const use = (row) => [`${number(row.used)} of ${row.window}`, meter(row.max, [[row.used, row.cause ? 'warn' : 'main']])];
	const columns = [
		{ title: 'Quota', class: 'lead', cell: (row) => twoLines([row.quota, ' ', row.hold !== '' && badge('held', 'warn')], [isFirst(row) && about(row), row.hold].filter(Boolean).join(' · ')) },
		{ title: 'Key', class: 'text', cell: ({ key }) => html('div', { class: 'clip', title: key }, key || '–') },
		{ title: 'Pending in all keys', class: 'number', cell: (row) => (isFirst(row) ? count(row.pending) : '') },
		{ title: 'Next job', class: 'number', cell: next },
		{ title: 'Use', class: 'gauge', cell: (row) => (row.problem ? badge('invalid', 'bad') : use(row)) },
	];
	return card('quotas', 'Quotas', null, table(columns, quotas, (row) => JSON.stringify([row.quota, row.rule, row.key])),
		moreKeys && note('More keys are in use. The command quota list shows them.'));
}
