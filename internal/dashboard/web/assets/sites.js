// The sites of a network, the troubled ones first.
import { get } from './api.js';
import { html } from './dom.js';
import { count, duration, number, plural, relative } from './format.js';
import { badge, card, empty, table } from './parts.js';

const tones = {
	'not served': 'bad', unreadable: 'bad', maintenance: 'warn', backlog: 'warn', 'buried jobs': 'bad', 'failing hooks': 'bad', paused: 'warn', working: 'good', due: 'info',
};

const isTroubled = ({ states }) => ['bad', 'warn'].includes(tones[states[0]]);

// On a large network the sites are read in turns.
const oldReading = 15;

export const sitesPage = () => ({
	title: 'Sites',
	load: () => get('sites'),
	view({ sites, hasHooks, now }) {
		const lead = ({ id, address, states, problem, figures }) => [
			html('div', { class: 'name' }, html('a', { href: `sites/${id}/` }, address), states.map((state) => [' ', badge(state, tones[state] ?? '')])),
			problem !== '' && html('div', { class: 'sub fault' }, problem),
			figures?.paused && html('div', { class: 'sub wait' }, `Paused: ${figures.paused.join(', ')}`),
			figures && now - figures.readAt > oldReading && html('div', { class: 'sub' }, `Read ${relative(figures.readAt, now)}`),
		];
		const figure = (title, show) => ({
			title, class: 'number',
			cell: ({ id, figures }) => (figures && show(figures, id)) || html('span', { class: 'zero' }, figures && title !== 'Oldest wait' ? '0' : '–'),
		});
		const alarm = (id, page, text) => html('a', { class: 'buried', href: `sites/${id}/#/${page}` }, text);
		const troubled = sites.filter(isTroubled).length;
		return card('sites', plural(sites.length, 'site'), troubled > 0 && html('span', { class: 'sub' }, `${number(troubled)} in trouble`),
			sites.length ? table([
				{ title: 'Site', class: 'lead', cell: lead },
				figure('Due', ({ due }) => due.jobs > 0 && count(due)),
				figure('Oldest wait', ({ oldestWait }) => oldestWait > 0 && duration(oldestWait)),
				figure('Buried', ({ buried }, id) => buried.jobs > 0 && alarm(id, 'jobs', count(buried))),
				hasHooks && figure('Failed runs', ({ failedRuns }, id) => failedRuns > 0 && alarm(id, 'runs?failed=1', number(failedRuns))),
			].filter(Boolean), sites, (site) => site.id) : empty('The sites are being listed.'));
	},
});
