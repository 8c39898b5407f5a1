// The pieces that the pages share.
import { html, svg } from './dom.js';
import { moment, relative } from './format.js';

export const card = (id, title, aside, ...body) =>
	html('section', { class: 'card', id, 'data-key': id, 'aria-labelledby': `${id}-title` },
		html('header', {}, html('h2', { id: `${id}-title` }, title), aside),
		body);

export const empty = (text) => html('p', { class: 'empty' }, text);

export const note = (text) => html('p', { class: 'note' }, text);

export const badge = (text, tone) => html('span', { class: `badge ${tone}` }, text);

const tones = {
	pending: 'warn', processing: 'info', completed: 'good', failed: 'bad', buried: 'bad', started: 'info', retried: 'warn',
	waiting: 'warn', running: 'info', succeeded: 'good', stopped: 'bad', lost: 'bad',
};

export const statusBadge = (status) => badge(status, tones[status] ?? '');

export const time = (at, now) => (at ? html('time', { title: moment(at) }, relative(at, now)) : '–');

export const jobLink = (id) => html('a', { href: `#/jobs/${id}` }, `#${id}`);

export const runLink = (id, text = `#${id}`) => html('a', { href: `#/runs/${id}` }, text);

export const address = (page, filter) => `#/${page}?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value))}`;

export const jobsAddress = (filter) => address('jobs', filter);

export const hookLink = (hook) => html('a', { href: address('hooks', { hook }) }, hook);

export const tile = (title, value, detail, tone = '') =>
	html('div', { class: `card ${tone}` }, html('dt', {}, title), html('dd', { class: 'figure' }, value), html('dd', { class: 'sub' }, detail));

// The box scrolls, so the keyboard must reach it.
export const code = (label, content) => html('pre', { tabindex: 0, role: 'group', 'aria-label': label }, content);

// Each entry is a name and a value. One without a value is left out.
export const factList = (entries) => html('dl', { class: 'facts' },
	entries.filter(([, value]) => value).map(([name, value]) => html('div', { 'data-key': name }, html('dt', {}, name), html('dd', {}, value))));

// actions.js handles the click.
export const button = (label, action, target, description, tone = '') =>
	html('button', { type: 'button', class: tone, 'data-action': action, 'data-target': target, 'aria-label': description }, label);

export const tabs = (label, links) =>
	html('nav', { class: 'tabs', 'aria-label': label },
		links.map(({ text, href, current }) => html('a', { href, 'aria-current': current && 'true' }, text)));

// Each part is an amount and a class.
export function meter(most, parts) {
	let start = 0;
	return svg('svg', { class: 'meter', 'aria-hidden': 'true' }, parts.map(([amount, tone]) => {
		const width = Math.min(100 - start, (100 * amount) / Math.max(most, 1));
		start += width;
		return svg('rect', { class: tone, x: `${start - width}%`, width: `${width}%`, height: '100%' });
	}));
}

// A column has a title, a cell function and perhaps a class. On a phone each row becomes a block, labelled by data-title.
export const table = (columns, rows, keyOf) =>
	html('table', {},
		html('thead', {}, html('tr', {}, columns.map((c) => html('th', { scope: 'col', class: c.class }, html('span', {}, c.title))))),
		html('tbody', {}, rows.map((row) => html('tr', { 'data-key': keyOf(row) },
			columns.map((c) => html('td', { class: c.class, 'data-title': c.title }, c.cell(row)))))));

export const twoLines = (first, second) => [html('div', { class: 'name' }, first), html('div', { class: 'sub' }, second)];
