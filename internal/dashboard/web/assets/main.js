// Picks the page for the address, keeps it fresh, and says when it cannot.
import { watchActions } from './actions.js';
import { get } from './api.js';
import { watchCharts } from './chart.js';
import { html, update } from './dom.js';
import { clock } from './format.js';
import { hooksPage } from './hooks.js';
import { jobPage } from './job.js';
import { jobsPage } from './jobs.js';
import { overviewPage } from './overview.js';
import { runPage, runsPage } from './runs.js';
import { sitesPage } from './sites.js';

const refreshEvery = 2000;
const [main, nav, pulse, outage] = ['main', 'nav', 'pulse', 'outage'].map((id) => document.getElementById(id));

const outages = {
	worker: ['Worker away', 'The worker that serves this page does not answer.'],
	database: ['Database away', 'The worker cannot read the database.'],
	login: ['Signed out', 'The worker wants its token. Open the link that it gave at its last start or, if you set the token, reload the page.'],
};

const lists = new Map([['/jobs', jobsPage], ['/hooks', hooksPage], ['/runs', runsPage]]);

// On a network, each site has its pages below the list of sites.
const isList = document.body.dataset.page === 'sites';
const isSite = /\/sites\/\d+\/$/.test(location.pathname);

let page, path, data, loadedAt, timer;
let newestRequest = 0;
let aimedAt = -Infinity;

function route() {
	const [nextPath, query] = location.hash.slice(1).split('?');
	const [, kind, id] = nextPath.match(/^\/(jobs|runs)\/(\d+)$/) ?? [];
	if (isList) page = sitesPage();
	else page = id ? { jobs: jobPage, runs: runPage }[kind](id) : (lists.get(nextPath) ?? overviewPage)(new URLSearchParams(query));
	data = undefined;
	document.title = `${page.title} · Queuety worker`;
	update(nav, !isList && [['Overview', '#/'], ['Jobs', '#/jobs'], ['Hooks', '#/hooks'], ['Runs', '#/runs']].map(([text, href]) =>
		html('a', { href, 'aria-current': text === page.section && 'page' }, text)));
	// A tab or a filter keeps the reader's place.
	if (path !== undefined && path !== (nextPath || '/')) {
		main.replaceChildren();
		main.focus();
		scrollTo(0, 0);
	}
	path = nextPath || '/';
	// What is still shown belongs to the last address. The next drawing enables them.
	main.querySelectorAll('[data-action]').forEach((button) => { button.disabled = true; });
	showPulse('Loading', '');
	refresh();
}

function draw() {
	if (data) update(main, page.view(data));
}

async function refresh() {
	clearTimeout(timer);
	const [request, began] = [++newestRequest, performance.now()];
	if (isSite) get('site').then(showSite, () => {});
	const { loaded, failure } = await page.load().then((loaded) => ({ loaded }), (failure) => ({ failure }));
	if (request !== newestRequest) return;
	// A long search is repeated less often.
	timer = setTimeout(refreshUnasked, loaded ? Math.min(Math.max(refreshEvery, 4 * (performance.now() - began)), 5 * refreshEvery) : refreshEvery);
	if (loaded) {
		[data, loadedAt] = [loaded, Date.now() / 1000];
		draw();
	} else if (failure.kind === 'refused') {
		data = undefined;
		update(main, page.head?.() ?? html('div', { class: 'heading' }, html('h1', {}, page.title)), html('p', { class: 'card empty' }, failure.message));
	} else if (!data) {
		main.replaceChildren();
	}
	showOutage(loaded || failure.kind === 'refused' ? null : failure);
}

// A tab that nobody sees costs the database nothing, and rows stay put while the pointer is picking one.
function refreshUnasked() {
	if (performance.now() - aimedAt < refreshEvery) {
		showPulse('Held while you point', 'held');
		timer = setTimeout(refreshUnasked, refreshEvery / 4);
	} else if (!document.hidden) refresh();
}

function showSite({ site, problem }) {
	if (!document.getElementById('site')) nav.before(html('a', { id: 'site', href: '../../', title: 'All sites' }, site));
	update(document.getElementById('problem'), problem !== '' && [html('strong', {}, 'No work of this site runs.'), html('div', {}, problem)]);
}

function showPulse(label, tone) {
	update(pulse, label);
	pulse.className = `pulse ${tone}`;
}

function showOutage(failure) {
	document.body.classList.toggle('stale', Boolean(failure));
	const [label, text] = failure ? (outages[failure.kind] ?? outages.worker) : ['Live'];
	showPulse(label, failure ? 'bad' : 'good');
	update(outage, failure && [
		html('strong', {}, text), data && ` What you see is from ${clock(loadedAt)} UTC.`, ' Still trying.',
		failure.message !== '' && html('div', {}, failure.message),
	]);
}

addEventListener('hashchange', route);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
main.addEventListener('pointermove', (event) => {
	if (event.target.closest('tbody')?.querySelector('[data-action=retry], [data-action=retryRun], [data-action$=Hook]')) aimedAt = performance.now();
});
watchActions(refresh);
watchCharts(draw);
route();
