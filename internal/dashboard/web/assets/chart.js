// The two charts. Their plots are SVG stretched over a 100 by 100 box, so they need no redrawing when the window changes.
import { html, svg } from './dom.js';
import { clock, compact, duration, number } from './format.js';
import { card } from './parts.js';

// cursor is the start of the step that the reader points at in both charts, or null.
let cursor = null;
let shown = [];

export function charts(history) {
	shown = history.points;
	const pointed = shown.find((point) => point.at === cursor);
	return [throughput(history, pointed), wait(history, pointed)];
}

export function watchCharts(redraw) {
	const moveTo = (index) => {
		const at = shown[index]?.at ?? null;
		if (at === cursor) return;
		cursor = at;
		redraw();
	};
	const follow = (event) => {
		const box = event.target.closest('.plot')?.getBoundingClientRect();
		if (box) moveTo(Math.floor(((event.clientX - box.left) / box.width) * shown.length));
		else if (!document.activeElement.matches('.plot:focus-visible')) moveTo(-1);
	};
	document.addEventListener('pointermove', follow);
	document.addEventListener('pointerdown', follow);
	document.addEventListener('focusout', (event) => event.target.matches('.plot') && queueMicrotask(() => moveTo(-1)));
	document.addEventListener('keydown', (event) => {
		const last = shown.length - 1;
		const now = shown.findIndex((point) => point.at === cursor);
		const next = { ArrowLeft: now < 0 ? last : Math.max(now - 1, 0), ArrowRight: Math.min(now + 1, last), Home: 0, End: last }[event.key];
		if (next === undefined || event.altKey || !event.target.matches('.plot')) return;
		event.preventDefault();
		moveTo(next);
	});
}

const sum = (points, field) => points.reduce((all, point) => all + point[field], 0);

export const meanWait = (points) => (sum(points, 'starts') ? sum(points, 'waited') / sum(points, 'starts') : null);

function throughput(history, pointed) {
	const { points } = history;
	const top = roundUp(Math.max(...points.map((point) => point.completed + point.failed)));
	const width = 100 / points.length;
	const bar = (i, below, jobs, tone) => {
		const height = jobs && Math.max((100 * jobs) / top, 1);
		return svg('rect', { class: tone, x: (i + 0.14) * width, width: 0.72 * width, y: 100 - (100 * below) / top - height, height });
	};
	const read = pointed ? [pointed] : points;
	return chart('throughput', 'Throughput', `jobs per ${duration(history.step)}`, history, pointed, {
		axis: [top, top / 2, 0].map(compact),
		legend: [['Completed', number(sum(read, 'completed')), 'main'], ['Failed', number(sum(read, 'failed')), 'bad']],
		marks: points.map((point, i) => [bar(i, 0, point.completed, 'main'), bar(i, point.completed, point.failed, 'bad')]),
	});
}

function wait(history, pointed) {
	const { points } = history;
	const longest = (some) => Math.max(...some.map((point) => point.longestWait));
	const unit = [86400, 3600, 60].find((size) => longest(points) > size) ?? 1;
	const top = unit * roundUp(longest(points) / unit);
	// A step in which nothing started has no wait, so the lines break there.
	const runs = [[]];
	points.forEach((point, i) => (point.starts ? runs.at(-1).push(i) : runs.push([])));
	const path = (valueOf, close) => runs.filter((run) => run.length).map((run) => {
		const x = (position) => (100 * position) / points.length;
		const y = (i) => 100 - (100 * valueOf(points[i])) / top;
		const [first, last] = [run[0], run.at(-1)];
		const line = `M${x(first)},${y(first)} ${run.map((i) => `${x(i + 0.5)},${y(i)}`).join(' ')} ${x(last + 1)},${y(last)}`;
		return close ? `${line} V100 H${x(first)} Z` : line;
	}).join(' ');
	const mean = (point) => meanWait([point]);
	const read = pointed ? [pointed] : points;
	const known = (seconds) => (sum(read, 'starts') ? duration(seconds) : '–');
	return chart('wait', 'Wait', 'from due to started', history, pointed, {
		axis: [top, top / 2, 0].map(duration),
		legend: [['Mean', known(meanWait(read)), 'second'], ['Longest', known(longest(read)), 'faint']],
		marks: [
			svg('path', { class: 'area second', d: path(mean, true) }),
			svg('path', { class: 'line faint', d: path((point) => point.longestWait) }),
			svg('path', { class: 'line second', d: path(mean) }),
		],
	});
}

// The top of an axis is even, so that its middle is a whole number.
function roundUp(value) {
	const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
	return [10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100].map((tenths) => (tenths * power) / 10).find((top) => top >= value && top % 2 === 0);
}

function chart(id, title, unit, { points, step }, pointed, { axis, legend, marks }) {
	const width = 100 / points.length;
	const label = (at) => clock(at, step < 60);
	const state = points.every((point) => point.read) ? unit : 'still reading…';
	const caption = pointed ? `${label(pointed.at)} to ${label(pointed.at + step)}` : state;
	return card(id, [title, html('small', {}, caption)],
		html('ul', { class: 'legend', 'aria-live': pointed ? 'polite' : 'off' },
			legend.map(([name, value, tone]) => html('li', { class: tone }, `${name} `, html('b', {}, value)))),
		html('div', { class: 'chart' },
			html('div', { class: 'y-axis', 'aria-hidden': 'true' }, axis.map((text) => html('span', {}, text))),
			html('div', { class: 'plot', tabindex: 0, role: 'img', 'aria-label': `${title}, ${unit}. The arrow keys read each step.` },
				svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
					svg('path', { class: 'line grid', d: 'M0,0H100 M0,50H100 M0,100H100' }),
					svg('rect', { class: 'cursor', x: points.indexOf(pointed) * width, width: pointed ? width : 0, height: 100 }),
					marks)),
			html('div', { class: 'x-axis', 'aria-hidden': 'true' },
				[label(points[0].at), label(points[points.length / 2].at), 'now'].map((text) => html('span', {}, text)))));
}
